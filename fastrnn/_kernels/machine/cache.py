"""Numba's disk cache, made safe against edits, races, damage and read-only folders.

Numba checks only the file that defines a function, and lets the signatures and CPUs of one
function race for file names. So each entry gets files of its own, named by a digest of all that
its code depends on; two processes can then only race to write the same contents.
"""

import contextlib
import functools
import hashlib
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config
from numba.core.registry import cpu_target


@functools.cache
def _toolchain() -> str:
    kernels = Path(__file__).parents[1]
    sources = [path.read_bytes() for path in sorted(kernels.rglob("*.py"))]
    cpu = cpu_target.target_context.codegen().magic_tuple()
    return repr((sources, cpu, numba.__version__, vars(config)["BOUNDSCHECK"]))


def fingerprint(name: str) -> str:
    """A digest of `name`, the kernels' source, the compiler and the CPU."""
    return hashlib.sha256((name + _toolchain()).encode()).hexdigest()[:24]


class _ChosenFolder(caching.UserProvidedCacheLocator):
    """NUMBA_CACHE_DIR, used also where it was filled beforehand and is now read-only."""

    def ensure_cache_path(self) -> None:
        if not Path(self.get_cache_path()).is_dir():
            super().ensure_cache_path()

    def get_source_stamp(self) -> None:
        """None: the fingerprint covers the source, and container layers alter file times."""


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = [  # noqa: RUF012
        _ChosenFolder,
        caching.InTreeCacheLocator,
        caching.UserWideCacheLocator,
    ]


class _ForgivingCache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def enable_cache(dispatcher: Any) -> None:
    """Cache the dispatcher's code on disk, if there is anywhere to put it."""
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _ForgivingCache(dispatcher.py_func)
