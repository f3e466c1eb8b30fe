"""Primitives that act on the processor rather than on data."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .. import processor
from .extend import I32, I64, call, intrinsic

# Only x86 slows down on denormals; these MXCSR bits make it read and write them as zero.
_FLUSH_BITS = 0x8040


def _set_mode(builder: Any, mode: Any) -> None:
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), cgutils.alloca_once_value(builder, mode))


@intrinsic
def flush_denormals(typing: Any) -> Any:
    """Treat denormals as zero, so that decaying state stays fast. Returns the mode to restore."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not processor.current().is_x86:
            return I32(0)
        slot = cgutils.alloca_once(builder, I32)
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        mode = builder.load(slot)
        _set_mode(builder, builder.or_(mode, I32(_FLUSH_BITS)))
        return mode

    return types.int32(), generate


@intrinsic
def restore_float_mode(typing: Any, mode: Any) -> Any:
    """Undo `flush_denormals`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if processor.current().is_x86:
            _set_mode(builder, args[0])

    return types.none(types.int32), generate


@intrinsic
def call_entry(typing: Any, entry: Any, args: Any) -> Any:
    """Call the entry at this address with a tuple of its eight integer arguments."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], ir.FunctionType(I64, [I64] * 8).as_pointer())
        return builder.call(pointer, cgutils.unpack_tuple(builder, values[1]))

    return types.int64(types.int64, types.UniTuple(types.int64, 8)), generate


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start to bring the line at this address into the second-level cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    return types.none(types.int64), generate
