"""A snapshot on disk: a NumPy .npz archive with a JSON header, and no pickle."""

import contextlib
import functools
import itertools
import json
import os
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._runtime.arrays import Arrays

Header = dict[str, Any]
PathLike = str | os.PathLike[str]

# Windows refuses to replace a file while a reader has it open.
_SECONDS_BETWEEN_RENAMES = (0.01, 0.05, 0.2, 0.5, 1.0, 3.0) if os.name == "nt" else ()


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is whole and on disk."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file() and not target.is_dir():
        raise ValueError(f"{path} is a device or a pipe, and a file would take its place")
    try:
        with _temporary_beside(target) as temporary:
            mode = target.stat().st_mode & 0o7777 if target.exists() else None
            opener = functools.partial(os.open, mode=0o666 if mode is None else mode | 0o200)
            with open(temporary, "xb", opener=opener) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if mode is not None:  # which the umask may have narrowed
                temporary.chmod(mode)
            _rename(temporary, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), os.fspath(path)) from None


@contextlib.contextmanager
def _temporary_beside(target: Path) -> Iterator[Path]:
    """The first numbered name that no live writer has locked, cleared of what a killed one left."""
    import filelock

    target.parent.stat()  # or the lock would create a missing folder
    for number in itertools.count():
        temporary = target.with_name(f".{target.name[:50]}.{number}.tmp")
        lock = filelock.FileLock(temporary.with_suffix(".lock"), blocking=False)
        with contextlib.suppress(filelock.Timeout):
            lock.acquire()
            break
    try:
        temporary.unlink(missing_ok=True)
        yield temporary
    finally:
        for litter in (temporary, Path(lock.lock_file)):
            with contextlib.suppress(OSError):
                litter.unlink()
        lock.release()


def _rename(source: Path, target: Path) -> None:
    for seconds in _SECONDS_BETWEEN_RENAMES:
        with contextlib.suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def write(path: PathLike, header: Header, arrays: Arrays) -> None:
    """A value in the header that JSON lacks says what to write for it, by its `as_json`."""
    text = json.dumps(header, default=lambda value: value.as_json())
    members = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read(path: PathLike) -> tuple[Header, Arrays]:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                names = archive.namelist()
                arrays = {name.removesuffix(".npy"): _read_member(archive, name) for name in names}
            header = json.loads(arrays.pop("header").tobytes())
            if not isinstance(header["format"], int):
                raise TypeError("its format version is not a number")
        except Exception as error:  # a damaged archive fails in many ways
            raise ValueError(f"{path} is damaged, or was not saved by fastrnn: {error}") from error
    return header, arrays


def _read_member(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # Only a member that is read to its end has its checksum compared.
        if member.read():
            raise ValueError(f"{name} is longer than its array")
    return array
