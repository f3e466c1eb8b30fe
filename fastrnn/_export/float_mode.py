"""The floating-point mode that the kernels need, whatever mode their host is in.

They compute NaN and infinity on purpose, and then leave them unused, so no exception may trap. The
activations rely on rounding to nearest. The host gets its mode back, and its flags as they were.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from .._kernels.machine.compiled.extend import I32, I64, call


class _Register(NamedTuple):
    """A processor's control or status register, and the bits that the kernels need off and on."""

    kind: Any
    getter: str
    setter: str
    off: int = 0
    on: int = 0

    def read(self, builder: Any) -> Any:
        if self is not _MXCSR:
            return call(builder, self.getter, self.kind)
        slot = cgutils.alloca_once(builder, self.kind)
        call(builder, self.getter, ir.VoidType(), slot)
        return builder.load(slot)

    def write(self, builder: Any, value: Any) -> None:
        argument = cgutils.alloca_once_value(builder, value) if self is _MXCSR else value
        call(builder, self.setter, ir.VoidType(), argument)


_X86_ROUNDING, _X86_MASKS, _X86_FLUSH_DENORMALS = 0x6000, 0x1F80, 0x8040
_ARM_ROUNDING, _ARM_TRAPS = 0xC0_0000, 0x9F00

# This one is read and written through memory.
_MXCSR = _Register(
    I32,
    "llvm.x86.sse.stmxcsr",
    "llvm.x86.sse.ldmxcsr",
    off=_X86_ROUNDING,
    on=_X86_MASKS | _X86_FLUSH_DENORMALS,
)
_FPCR = _Register(I64, "llvm.aarch64.get.fpcr", "llvm.aarch64.set.fpcr", _ARM_ROUNDING | _ARM_TRAPS)
_FPSR = _Register(I64, "llvm.aarch64.get.fpsr", "llvm.aarch64.set.fpsr")
_FPSCR = _Register(I32, "llvm.arm.get.fpscr", "llvm.arm.set.fpscr", _ARM_ROUNDING)

# By the start of a triple. WebAssembly has no modes, and nor has arithmetic in software.
_REGISTERS = {("x86_64",): [_MXCSR], ("aarch64", "arm64"): [_FPCR, _FPSR], ("thumb",): [_FPSCR]}


@contextlib.contextmanager
def for_kernels(builder: Any, triple: str) -> Iterator[None]:
    """Around a call that is not inlined, since LLVM would move arithmetic across these changes."""
    registers = [
        r for start, found in _REGISTERS.items() if triple.startswith(start) for r in found
    ]
    hosts = {register: register.read(builder) for register in registers}
    for register, value in hosts.items():
        if register.off or register.on:
            kept = builder.and_(value, register.kind(~register.off))
            register.write(builder, builder.or_(kept, register.kind(register.on)))
    yield
    for register, value in hosts.items():
        register.write(builder, value)
