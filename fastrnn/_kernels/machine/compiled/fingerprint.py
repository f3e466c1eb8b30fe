"""Names compiled code by all that it depends on."""

import hashlib
import sys
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import config

from .. import processor
from ..parts import holds_kernels


def _digest(*things: Any) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]


def _kernel_files(folder: Traversable, *place: str) -> Iterator[bytes]:
    """The contents of those below a folder, which may be in an archive."""
    for item in sorted(folder.iterdir(), key=lambda item: item.name):
        if item.name.endswith((".py", ".pyc")):
            if holds_kernels(place):
                yield item.read_bytes()
        elif item.is_dir() and item.name != "__pycache__":
            yield from _kernel_files(item, *place, item.name)


def source_digest() -> str:
    package = resources.files("fastrnn")
    if package.is_dir() and (contents := list(_kernel_files(package))):
        return _digest(contents)
    with Path(sys.executable).open("rb") as program:  # a packaged one, with the kernels inside
        return _digest(hashlib.file_digest(program, "sha256").digest())


SOURCE = source_digest()
_COMPILER = _digest(
    sys.implementation.cache_tag,
    getattr(sys, "abiflags", ""),
    numba.__version__,
    llvmlite.__version__,
)
BUILD = f"entry_{SOURCE}_{_COMPILER}"  # how the names of this install's files begin
SIZED = "_sized"  # how the names end of those that serve one table of sizes and settings


def fingerprint(name: str) -> str:
    """An identifier that changes with `name`, the kernels' source, the compiler and the CPU."""
    switches = [vars(config)[switch] for switch in ("BOUNDSCHECK", "DEBUGINFO_DEFAULT")]
    return f"{BUILD}_{_digest(name, processor.current(), switches)}"
