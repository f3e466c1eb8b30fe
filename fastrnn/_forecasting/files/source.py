"""A file or a pipe as blocks of whole lines."""

import codecs
import contextlib
import gzip
import importlib
import io
import os
import queue
import stat
import sys
import threading
import zlib
from collections.abc import Generator, Iterator

from pyarrow import parquet

from .faults import Unclear
from .typed import format_of

BLOCK_SIZE = 2**18
_LONGEST_LINE = 2**24
_PATIENCE = 0.1  # seconds


class Source:
    """Iterates over blocks of lines that each end in a plain newline.

    A pipe `is_live`: it gives whatever has arrived, and an empty block whenever it has been quiet
    for a moment, so that its reader can attend to other things.
    """

    def __init__(self, path: str, encoding: str) -> None:
        self.name = "standard input" if path == "-" else path
        where = sys.stdin.fileno() if path == "-" else path
        self._file = open(where, "rb", closefd=path != "-")  # noqa: SIM115
        self.status = os.fstat(self._file.fileno())
        self.is_live = not stat.S_ISREG(self.status.st_mode)
        self.position = 0  # in a file, in bytes
        self.format = format_of(path)
        try:
            self.parquet = parquet.ParquetFile(self._file) if self.format == "parquet" else None
        except ValueError as error:
            self._file.close()
            raise ValueError(f"{path} is not what its suffix says: {error}") from None
        self._encoding = encoding
        self._start = 0 if self.is_live else self._file.tell()
        self._arriving = _as_they_arrive(self._lines())

    def __iter__(self) -> Iterator[str]:
        """A pipe goes on where it was, and a file begins again."""
        return self._arriving if self.is_live else self._lines()

    def close(self) -> None:
        self._arriving.close()
        if not self.is_live:  # a pipe belongs to the thread that waits on it
            self._file.close()

    def _bytes(self) -> Iterator[bytes]:
        if not self.is_live:
            self._file.seek(self._start)
        with self._file if self.is_live else contextlib.nullcontext(self._file) as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(1)[:1] == b"\x1f" else file
            read = stream.read1 if self.is_live else stream.read
            try:
                while data := read(BLOCK_SIZE):
                    self.position = 0 if self.is_live else file.tell()
                    yield data
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{self.name} is a damaged gzip file: {error}") from None
        yield b""

    def _lines(self) -> Generator[str, None, None]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)(), True)
        line, rest = 1, ""
        for data in self._bytes():
            try:
                rest += decoder.decode(data, final=not data)
            except UnicodeError as error:
                raise Unclear(
                    line + data.count(b"\n", 0, getattr(error, "start", 0)),
                    f"this is not {self._encoding.removesuffix('-sig')} text. Save it as CSV in "
                    "UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16",
                ) from None
            end = rest.rfind("\n") + 1
            block, rest = rest[:end], rest[end:]
            if block:
                line += block.count("\n")
                yield block
            if len(rest) > _LONGEST_LINE:
                raise Unclear(line, f"it is longer than {_LONGEST_LINE:,} characters")
        if rest:
            yield rest + "\n"


def _as_they_arrive(blocks: Generator[str, None, None]) -> Generator[str, None, None]:
    """Wait for `blocks` in a thread, and join those that have piled up."""
    arrived: queue.Queue[str | Exception | None] = queue.Queue(16)

    def collect() -> None:
        try:
            for block in blocks:
                arrived.put(block)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    if sys.platform == "win32":
        # Numba may load SciPy's BLAS, which there waits for a thread that reads standard input.
        with contextlib.suppress(ImportError):
            importlib.import_module("scipy.linalg")
    threading.Thread(target=collect, daemon=True).start()
    while True:
        text = ""
        with contextlib.suppress(queue.Empty):
            while len(text) < BLOCK_SIZE:
                item = arrived.get(block=not text, timeout=_PATIENCE)
                if not isinstance(item, str):
                    yield text
                    if item:
                        raise item
                    return
                text += item
        yield text
