"""Where the output goes, and the care that no file is lost on the way."""

import contextlib
import dataclasses
import gzip
import itertools
import os
import secrets
import stat
import sys
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.csv
from click import ClickException
from pyarrow import parquet

from .._forecasting.files.faults import quoted
from .._forecasting.files.kinds import folded
from .._forecasting.files.typed import format_of, read_typed
from .._saving.files import replacing
from .messages import printable, warn
from .options import Options
from .writing import as_csv, as_jsonl

_TAIL_BYTES = 1024
_OTHER_FORMATS = ".json .xls .xlsx .ods .feather .arrow .h5 .npz .pkl .zip .bz2 .xz .zst".split()  # noqa: SIM905
_ELSEWHERE = "name another file, or move that one away"


def check_writable(option: str, path: str) -> None:
    """Find out now, not after the run."""
    folder = Path(path).resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        problem = "is not writable" if folder.is_dir() else "does not exist"
        raise ClickException(f"{option} {path}: the folder {folder} {problem}")
    if Path(path).exists() and not (Path(path).is_file() and os.access(path, os.W_OK)):
        raise ClickException(f"{option} {path}: that is not a file that can be written")


def _is_device(path: str) -> bool:
    """Whether it is such as /dev/null or a named pipe, which must be written in place."""
    return Path(path).exists() and not Path(path).is_file()


def check_files(options: Options, input_status: os.stat_result) -> None:
    """Refuse to write where something else is read or written, or in a format that we lack."""

    def identity(status: os.stat_result, name: str | None) -> object:
        if stat.S_ISREG(status.st_mode) and status.st_ino:  # which some network drives lack
            return status.st_dev, status.st_ino
        return Path(name).resolve() if name and name != "-" else object()

    files = {"the input": identity(input_status, options.file)}
    if options.future:
        files["--future"] = identity(Path(options.future).stat(), options.future)
    written = {"--state": options.state, "--plot": options.plot}
    if options.output in (None, "-"):
        with contextlib.suppress(OSError):
            files["standard output"] = identity(os.fstat(sys.stdout.fileno()), None)
    elif not _is_device(options.output):
        written["--output"] = options.output
    for option, name in written.items():
        if name is not None:
            check_writable(option, name)
            path = Path(name)
            files[option] = identity(path.stat(), name) if path.exists() else path.resolve()
    for one, other in itertools.combinations(files, 2):
        if files[one] == files[other] and other != "--future":
            raise ClickException(f"{one} and {other} are the same file")
    output = written.get("--output") or ""
    suffix = Path(output.lower().removesuffix(".gz")).suffix
    if suffix in _OTHER_FORMATS or output.lower().endswith(".parquet.gz"):
        raise ClickException(f"--output {output}: end the name with .csv, .gz, .jsonl or .parquet")
    if suffix not in ("", ".csv", ".txt") and format_of(output) == "csv":
        warn(f"--output {output} is written as CSV, since {suffix} is no format that we know")


@dataclasses.dataclass(frozen=True)
class Bookmark:
    """How far an output file had come when a state was saved, and a CRC-32 of its last bytes."""

    header: str
    size: int
    checksum: int

    @classmethod
    def of(cls, path: Path, header: str, size: int) -> "Bookmark":
        with path.open("rb") as file:
            start = file.seek(max(size - _TAIL_BYTES, 0))
            return cls(header, size, zlib.crc32(file.read(size - start)))


def open_destination(name: str | None, header: str, bookmark: Bookmark | None) -> "Destination":
    kind = _Parquet if format_of(name or "") == "parquet" else Destination
    return kind(name, header, bookmark)


class Destination:
    """Standard output, a device, or a file that holds only what has been committed.

    A file takes the place of an older one at the first `commit`, unless it is the one that the
    `bookmark` was left in: that is continued. An error undoes what came after the last commit.
    """

    can_commit_often = True

    def __init__(self, name: str | None, header: str, bookmark: Bookmark | None) -> None:
        self.format = format_of(name or "")
        self._header, self._has_header = header, self.format != "csv"
        self._is_zipped = (name or "").lower().endswith(".gz")
        self._path: Path | None = None
        self._committed_size: int | None = None
        self._may_replace = False
        self._files = contextlib.ExitStack()
        self._file: BinaryIO
        if name is None or name == "-":
            self._file = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        elif _is_device(name):
            self._file = self._files.enter_context(Path(name).open("wb"))  # noqa: SIM115
        else:
            self._path = path = Path(name).resolve()
            if not (bookmark and path.exists() and self._holds(path, bookmark)):
                self._file = self._files.enter_context(replacing(path))
            elif folded(bookmark.header) == folded(header):
                self._continue(path, bookmark.size)
            else:
                raise ClickException(
                    f"--output {name} has the columns {quoted(bookmark.header.strip())}, but this "
                    f"run writes {quoted(header.strip())}: {_ELSEWHERE}"
                )

    def _holds(self, path: Path, bookmark: Bookmark) -> bool:
        """Judged by the bytes, since files get moved."""
        return bool(bookmark.size) and bookmark == Bookmark.of(path, bookmark.header, bookmark.size)

    def refuse_to_replace(self, target: str) -> None:
        """For a run that leaves earlier rows out. Only a file with no `target` cell may go."""
        path = self._path
        if path is None or self._committed_size is not None or self._may_replace:
            return
        if path.exists() and path.stat().st_size and not self._is_only_a_forecast(path, target):
            raise ClickException(
                f"--output {path} is not as the state left it, so it cannot be continued, and "
                f"replacing it would lose the rows of earlier runs: {_ELSEWHERE}"
            )
        self._may_replace = True

    def _is_only_a_forecast(self, path: Path, target: str) -> bool:
        with contextlib.suppress(ValueError, KeyError, OSError):
            table = pyarrow.csv.read_csv(path) if self.format == "csv" else read_typed(str(path))
            return bool(table[target].null_count == len(table))
        return False

    def _continue(self, path: Path, size: int) -> None:
        self._file = self._files.enter_context(path.open("r+b", buffering=0))
        self._file.seek(size)
        self._committed_size, self._has_header, self._has_written = size, True, False

    def __enter__(self) -> "Destination":
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0] and self._committed_size is not None and self._has_written:
            self._file.truncate(self._committed_size)
        self._files.__exit__(*error)

    @property
    def is_terminal(self) -> bool:
        return self._file.isatty()

    def write(self, table: pa.Table) -> None:
        if len(table):
            self._put(as_jsonl(table) if self.format == "jsonl" else as_csv(table))

    def _put(self, lines: bytes) -> None:
        if not self._has_header:
            lines, self._has_header = self._header.encode() + lines, True
        if self._path is None:  # it may be shown on a terminal
            lines = printable(lines.decode()).encode()
        if self._committed_size is not None and not self._has_written:
            self._file.truncate()  # an earlier forecast, or rows whose learning was not saved
        self._has_written = True
        data = memoryview(gzip.compress(lines, 1, mtime=0) if self._is_zipped and lines else lines)
        while data:  # a signal can cut an unbuffered write short
            data = data[self._file.write(data) :]
        self._file.flush()

    def publish(self) -> None:
        """Put the file in place, so that others can watch it grow."""
        if self._path and self._committed_size is None:
            size = self._file.tell()
            self._files.close()
            self._continue(self._path, size)

    def bookmark(self) -> Bookmark | None:
        """The place after all that has been written."""
        self._put(b"")
        if self._path is None:
            return None
        return Bookmark.of(Path(self._file.name), self._header, self._file.tell())

    def commit(self) -> None:
        """Make all that has been written last."""
        self._put(b"")
        if self._path:
            self.publish()
            os.fsync(self._file.fileno())
            self._committed_size = self._file.tell()


class _Parquet(Destination):
    """It cannot grow, so it is written anew. A bookmark counts rows, and names the file's token."""

    can_commit_often = False

    def __init__(self, name: str | None, header: str, bookmark: Bookmark | None) -> None:
        self._writer: Any = None
        self._n_rows, self._token = 0, secrets.randbits(32)
        super().__init__(name, header, bookmark)

    def _holds(self, path: Path, bookmark: Bookmark) -> bool:
        with contextlib.suppress(ValueError, KeyError, TypeError, OSError):
            return int(parquet.read_schema(path).metadata[b"fastrnn"]) == bookmark.checksum
        return False

    def _continue(self, path: Path, size: int) -> None:
        earlier = parquet.read_table(path)
        self._file, self._may_replace = self._files.enter_context(replacing(path)), True
        self._token = int(earlier.schema.metadata[b"fastrnn"])
        self.write(earlier[:size])

    def write(self, table: pa.Table) -> None:
        if self._writer is None:
            schema = table.schema.with_metadata({"fastrnn": str(self._token)})
            self._writer = self._files.enter_context(parquet.ParquetWriter(self._file, schema))
        schema = self._writer.schema
        self._writer.write_table(table.rename_columns(schema.names).cast(schema))
        self._n_rows += len(table)

    def publish(self) -> None:
        """Half a Parquet file is of no use to a reader."""

    def bookmark(self) -> Bookmark:
        return Bookmark(self._header, self._n_rows, self._token)

    def commit(self) -> None:
        self._files.close()
