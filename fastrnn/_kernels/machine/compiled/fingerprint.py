"""Names compiled code by all that it depends on."""

import hashlib
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import config

from .. import processor
from ..parts import holds_kernels


def _digest(*things: Any) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]


def source_digest() -> str:
    package = Path(__file__).parents[3]
    paths = [
        path for path in package.rglob("*.py") if holds_kernels(path.relative_to(package).parts)
    ]
    return _digest([path.read_bytes() for path in sorted(paths)])


SOURCE = source_digest()
_COMPILER = _digest(
    sys.implementation.cache_tag,
    getattr(sys, "abiflags", ""),
    numba.__version__,
    llvmlite.__version__,
)
BUILD = f"entry_{SOURCE}_{_COMPILER}"  # how the names of this install's files begin


def fingerprint(name: str) -> str:
    """An identifier that changes with `name`, the kernels' source, the compiler and the CPU."""
    return f"{BUILD}_{_digest(name, processor.current(), vars(config)['BOUNDSCHECK'])}"
