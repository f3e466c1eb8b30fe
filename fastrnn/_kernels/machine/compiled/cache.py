"""A disk cache of compiled entries that is safe against edits, races, damage and read-only folders.

Numba's own cache checks only the file that defines a function, lets the signatures and CPUs of one
function race for file names, and runs whatever machine code it finds. Here each entry has one file,
named by digests of all that its code depends on, so two processes can only race to write the same
contents. The file begins with a checksum.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from numba.core import caching, config, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys

from .fingerprint import BUILD, SIZED, SOURCE, source_digest

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Containers that share a folder may run different releases, as during a rolling upgrade.
_OTHER_SOURCES_KEPT = 2
# There are few types of model, but a search through settings has no end of tables.
_SIZED_KEPT = 64
_UNUSED_SECONDS = 30 * 24 * 3600
_UNFINISHED_SECONDS = 3600


@functools.cache
def _folder() -> Path | None:
    """Where Numba would cache this file's functions, if anywhere."""
    home, in_tree = __file__, [caching.InTreeCacheLocator]
    if not Path(home).exists():  # it is inside an archive or a packaged program
        home, in_tree = getattr(__spec__.loader, "archive", sys.executable), []
    if vars(config)["CACHE_DIR"]:
        chosen = Path(caching.UserProvidedCacheLocator(_prune, home).get_cache_path())
        if os.path.isdir(chosen):  # noqa: PTH112
            return chosen  # it may have been filled beforehand, and be read-only now
    for kind in caching.UserProvidedCacheLocator, *in_tree, caching.UserWideCacheLocator:
        if locator := kind.from_function(_prune, home):
            return Path(locator.get_cache_path())
    return None


def _prune(folder: Path) -> None:
    """Delete what other builds have left unused, and all but the sized entries used last.

    Code for other CPUs is part of this build.
    """
    ages = {path: time.time() - path.stat().st_atime for path in folder.glob("*entry_*")}
    sources = {path: path.name.split("_")[1] for path in sorted(ages, key=ages.__getitem__)}
    by_last_use = list(dict.fromkeys([SOURCE, *sources.values()]))
    surplus = [path for path in sources if path.stem.endswith(SIZED)][_SIZED_KEPT:]
    for path, age in ages.items():
        if (
            path in surplus
            or by_last_use.index(sources[path]) > _OTHER_SOURCES_KEPT
            or (age > _UNUSED_SECONDS and not path.name.startswith(BUILD))
            or (age > _UNFINISHED_SECONDS and path.suffix == ".tmp")
        ):
            path.unlink(missing_ok=True)


def path_of(name: str) -> Path | None:
    """None if no folder can be written."""
    folder = _folder()
    return folder / name if folder else None


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def read(path: Path) -> bytes | None:
    """What `write` was given, unless the file is missing or damaged."""
    try:
        contents = path.read_bytes()
    except OSError:
        return None
    code = contents[_CHECKSUM_BYTES:]
    if contents[:_CHECKSUM_BYTES] != _checksum(path, code):
        return None
    with contextlib.suppress(OSError):
        # `_prune` goes by the last use, which many file systems do not record by themselves.
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
    return code


def write(path: Path, code: bytes) -> None:
    """Write the whole file or, if that cannot be done, nothing."""
    unfinished = path.with_suffix(f".{uuid.uuid4().hex[:8]}.tmp")
    with contextlib.suppress(Exception):
        if source_digest() != SOURCE:  # the code may come from files that an upgrade replaced
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            unfinished.write_bytes(_checksum(path, code) + code)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        _prune(path.parent)


class EntryCache(caching.NullCache):
    """The file of one entry, in the form that a Numba dispatcher expects of its cache."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def cache_path(self) -> str:
        return str(self.path.parent)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (code := read(self.path)) is None:
            return None
        with contextlib.suppress(Exception):  # on an untested Numba, compile rather than fail
            # Numba's cache loads the whole compiler here, which takes longer than all the rest.
            rtsys.initialize(target_context)
            return CompileResult._rebuild(target_context, *pickle.loads(code))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with contextlib.suppress(Exception):
            if not cres.library.has_dynamic_globals:  # which are addresses of this process
                write(self.path, serialize.dumps(cres._reduce()))


def enable_cache(dispatcher: Any, identifier: str) -> Path | None:
    """Keep the dispatcher's code on disk. Returns its file, or None if no folder can be written."""
    if path := path_of(f"{identifier}.nbc"):
        dispatcher._cache = EntryCache(path)
    return path
