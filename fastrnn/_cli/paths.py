"""Checks of the files that the options name, before any is written."""

import contextlib
import itertools
import os
import stat
import sys
from pathlib import Path

from click import ClickException

from .._forecasting.files.destination import is_device
from .._forecasting.files.typed import format_of
from .messages import warn
from .options import Options

_OTHER_FORMATS = ".json .xls .xlsx .ods .feather .arrow .h5 .npz .pkl .zip .bz2 .xz .zst".split()  # noqa: SIM905


def check_writable(option: str, path: str) -> None:
    """Find out now, not after the run."""
    folder = Path(path).resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        problem = "is not writable" if folder.is_dir() else "does not exist"
        raise ClickException(f"{option} {path}: the folder {folder} {problem}")
    if Path(path).exists() and not (Path(path).is_file() and os.access(path, os.W_OK)):
        raise ClickException(f"{option} {path}: that is not a file that can be written")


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
    elif not is_device(options.output):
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
