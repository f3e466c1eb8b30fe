"""What kernels run on: the backend, and the processor that they are laid out and compiled for."""

import functools
from typing import NamedTuple

import llvmlite.binding as llvm
from numba.core import config
from numba.core.codegen import get_host_cpu_features

IS_REFERENCE = bool(vars(config)["DISABLE_JIT"])


class Processor(NamedTuple):
    """In LLVM's words."""

    triple: str
    name: str
    features: str

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bytes(self) -> int:
        """Where there are no vectors, the compiler splits those of 16 bytes into scalars."""
        features = self.features.split(",")
        return 64 if "+avx512f" in features else 32 if "+avx" in features else 16

    @property
    def register_count(self) -> int:
        has_neon = self.triple.startswith(("aarch64", "arm64"))
        return 32 if has_neon or self.vector_bytes == 64 else 16


def _host() -> Processor:
    """This processor, unless Numba's settings name another."""
    name, features = (vars(config)[key] for key in ("CPU_NAME", "CPU_FEATURES"))
    return Processor(
        llvm.get_process_triple(),
        llvm.get_host_cpu_name() if name is None else name,
        get_host_cpu_features() if features is None else features,
    )


_current = _host()


def current() -> Processor:
    return _current


def choose(processor: Processor) -> None:
    """Work for another processor. Call this before the first part is built, and run no kernel."""
    global _current
    assert not vector_bytes.cache_info().currsize, "parts have already been laid out"
    _current = processor


@functools.cache
def vector_bytes() -> int:
    """The width of a vector register."""
    return _current.vector_bytes


def register_count() -> int:
    """How many vector registers there are."""
    return _current.register_count
