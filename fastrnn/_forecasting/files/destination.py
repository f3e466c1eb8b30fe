"""Where the output goes, and the care that nothing on disk is lost on the way."""

import contextlib
import dataclasses
import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
from pyarrow import parquet

from ..._saving.files import replacing
from .faults import printable, quoted
from .kinds import folded
from .typed import format_of
from .writing import as_csv, as_jsonl

_TAIL_BYTES = 1024
_HARMLESS = b"\t\n" + bytes(range(0x20, 0x7F))
_ELSEWHERE = "name another file, or move that one away"


def is_device(path: str) -> bool:
    """Whether it is such as /dev/null or a named pipe, which must be written in place."""
    return Path(path).exists() and not Path(path).is_file()


@dataclasses.dataclass(frozen=True)
class Bookmark:
    """How far an output file had come when a state was saved, and a CRC-32 of its last bytes."""

    header: str
    size: int
    checksum: int


def _checksum(file: BinaryIO, size: int) -> int:
    start = file.seek(max(size - _TAIL_BYTES, 0))
    return zlib.crc32(file.read(size - start))


def _write_at(path: Path, place: int, source: BinaryIO) -> None:
    """Have the file end with all of `source` from there."""
    with path.open("r+b") as file:
        file.seek(place)
        source.seek(0)
        shutil.copyfileobj(source, file)
        file.truncate()


def open_destination(
    name: str | None, header: str, bookmark: Bookmark | None = None, keep: str | None = None
) -> "Destination":
    kind = _Parquet if format_of(name or "") == "parquet" else Destination
    return kind(name, header, bookmark, keep)


class Destination:
    """Standard output, a device, or a file that gets its rows only when they are published.

    The file that the `bookmark` was left in is continued from there. Any other is replaced. But
    with `keep`, the name of the target's column, that is refused if a target would be lost.
    """

    can_commit_often = True

    def __init__(
        self, name: str | None, header: str, bookmark: Bookmark | None, keep: str | None
    ) -> None:
        self.format, self._header = format_of(name or ""), header
        self._is_zipped = (name or "").lower().endswith(".gz")
        self._path: Path | None = None
        self._size: int | None = None  # of the part of the file that stays
        self._is_guarded, self._may_undo = False, keep is not None
        self._files = contextlib.ExitStack()
        self._file: BinaryIO
        if name is None or name == "-":
            self._file = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        elif is_device(name):
            self._file = self._files.enter_context(Path(name).open("wb"))  # noqa: SIM115
        else:
            self._path = path = Path(name).resolve()
            if bookmark and path.exists() and self._holds(path, bookmark):
                if folded(bookmark.header) != folded(header):
                    raise ValueError(
                        f"--output {name} has the columns {quoted(bookmark.header.strip())}, but "
                        f"this run writes {quoted(header.strip())}: {_ELSEWHERE}"
                    )
                self._size = bookmark.size
            elif keep and path.exists() and path.stat().st_size:
                self._is_guarded = not self._is_only_a_forecast(path, keep)
            self._file = self._files.enter_context(tempfile.TemporaryFile(dir=path.parent))  # noqa: SIM115
        self._has_header = self.format != "csv" or self._size is not None

    def __enter__(self) -> "Destination":
        return self

    def __exit__(self, *error: Any) -> None:
        self._files.__exit__(*error)

    @property
    def is_terminal(self) -> bool:
        return self._file.isatty()

    @property
    def may_commit(self) -> bool:
        """Before the end. A guarded file must wait until it is seen to be written again."""
        return self.can_commit_often and not self._is_guarded

    def _holds(self, path: Path, bookmark: Bookmark) -> bool:
        """Judged by the bytes, since files get moved."""
        with path.open("rb") as file:
            is_long_enough = 0 < bookmark.size <= path.stat().st_size
            return is_long_enough and bookmark.checksum == _checksum(file, bookmark.size)

    def _is_only_a_forecast(self, path: Path, target: str) -> bool:
        readers = {"csv": pyarrow.csv.read_csv, "jsonl": pyarrow.json.read_json}
        with contextlib.suppress(ValueError, KeyError, OSError):
            table = readers.get(self.format, parquet.read_table)(path)
            return bool(table[target].null_count == len(table))
        return False

    def check(self, is_whole: bool = False) -> None:
        """Refuse to replace a guarded file, unless the new one begins with all of it.

        So a run that was killed between its output and its state can be run again.
        """
        if not self._is_guarded or self._path is None:
            return
        size, n_old = self._file.seek(0, os.SEEK_END), self._path.stat().st_size
        if size >= n_old or is_whole:
            self._file.seek(0)
            with self._path.open("rb") as old:
                pieces = iter(lambda: old.read(2**20), b"")
                if not all(piece == self._file.read(len(piece)) for piece in pieces):
                    raise ValueError(
                        f"--output {self._path} is not as the state left it, so it cannot be "
                        f"continued, and replacing it would lose its rows: {_ELSEWHERE}"
                    )
            self._file.seek(size)
            self._is_guarded = False

    def write(self, table: pa.Table) -> None:
        if len(table):
            self._put(as_jsonl(table) if self.format == "jsonl" else as_csv(table))
            self.check()

    def _put(self, lines: bytes) -> None:
        if not self._has_header:
            lines, self._has_header = self._header.encode() + lines, True
        if self._path is None and lines.translate(None, _HARMLESS):  # it may reach a terminal
            lines = printable(lines.decode()).encode()
        data = memoryview(gzip.compress(lines, 1, mtime=0) if self._is_zipped and lines else lines)
        while data:  # a signal can cut an unbuffered write short
            data = data[self._file.write(data) :]
        self._file.flush()

    def place(self) -> int:
        """That after all that has been written, for a `bookmark`."""
        self._put(b"")
        return (self._size or 0) + self._file.tell() if self._path else 0

    def bookmark(self, place: int) -> Bookmark | None:
        """For a place that has been published."""
        if self._path is None:
            return None
        with self._path.open("rb") as file:
            return Bookmark(self._header, place, _checksum(file, place))

    def publish(self) -> None:
        """Put what has been written in the file, so that others can watch it grow."""
        self._put(b"")
        if self._path is None:
            return
        self.check(is_whole=True)
        size = (self._size or 0) + self._file.seek(0, os.SEEK_END)
        if self._size is None:
            with replacing(self._path) as file:
                self._file.seek(0)
                shutil.copyfileobj(self._file, file)
        else:  # over an earlier forecast, or rows whose learning was not saved
            _write_at(self._path, self._size, self._file)
        self._size = size
        self._file.seek(0)
        self._file.truncate()

    @contextlib.contextmanager
    def committing(self) -> Iterator[None]:
        """Publish, and put the file back as it was if that or the work inside fails."""
        path, size = self._path, self._size
        self.check(is_whole=True)
        with contextlib.ExitStack() as files, contextlib.ExitStack() as undo:
            if path and not path.exists():
                undo.callback(path.unlink, missing_ok=True)
            elif path and self._may_undo:
                tail = files.enter_context(tempfile.TemporaryFile(dir=path.parent))
                with path.open("rb") as file:
                    file.seek(size or 0)
                    shutil.copyfileobj(file, tail)
                undo.callback(_write_at, path, size or 0, tail)
            self.publish()
            if path:
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            yield
            undo.pop_all()


def _fits(cells: pa.ChunkedArray, kind: pa.DataType) -> bool:
    """Whether they lose nothing as that type."""
    try:
        return bool(cells.type == kind or cells.cast(kind).cast(cells.type).equals(cells))
    except pa.ArrowInvalid:
        return False


class _Parquet(Destination):
    """It cannot grow, so it is written anew. A bookmark counts rows, and names the file's token."""

    can_commit_often = False

    def __init__(
        self, name: str | None, header: str, bookmark: Bookmark | None, keep: str | None
    ) -> None:
        super().__init__(name, header, bookmark, keep)
        self._writer: Any = None
        self._n_rows, n_earlier, self._size = 0, self._size, None
        self._token = bookmark.checksum if bookmark and n_earlier is not None else None
        if n_earlier is not None:
            with parquet.ParquetFile(self._path) as earlier:
                for batch in earlier.iter_batches():
                    self.write(pa.table(batch[: n_earlier - self._n_rows]))

    def _holds(self, path: Path, bookmark: Bookmark) -> bool:
        with contextlib.suppress(ValueError, KeyError, TypeError, OSError):
            is_ours = int(parquet.read_schema(path).metadata[b"fastrnn"]) == bookmark.checksum
            return is_ours and parquet.read_metadata(path).num_rows >= bookmark.size
        return False

    def write(self, table: pa.Table) -> None:
        if self._writer is None:
            if self._token is None:
                self._token = zlib.crc32(str(table[:100].to_pydict()).encode())
            self._begin(table.schema)
        schema = self._writer.schema
        table = table.rename_columns(schema.names)
        pairs = zip(schema, table.schema, table.columns, strict=True)
        wider = pa.schema(old if _fits(cells, old.type) else new for old, new, cells in pairs)
        if wider != schema:  # as when dates are followed by times of day
            self._writer.close()
            earlier = parquet.ParquetFile(self._file)
            self._file = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._begin(wider)
            for batch in earlier.iter_batches():
                self._writer.write_table(pa.table(batch).cast(wider))
        self._writer.write_table(table.cast(wider))
        self._n_rows += len(table)

    def _begin(self, schema: pa.Schema) -> None:
        schema = schema.with_metadata({"fastrnn": str(self._token)})
        self._writer = self._files.enter_context(parquet.ParquetWriter(self._file, schema))

    def place(self) -> int:
        return self._n_rows

    def bookmark(self, place: int) -> Bookmark:
        return Bookmark(self._header, place, self._token or 0)

    @contextlib.contextmanager
    def committing(self) -> Iterator[None]:
        if self._writer:
            self._writer.close()
        with super().committing():
            yield
