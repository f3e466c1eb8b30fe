"""The three functions that the header declares, in LLVM's intermediate form.

A C program's state is the stream's state with its scratch memory behind it. The table of settings
and layouts is a constant, which lets the optimiser fold every size into the code.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir

from .._kernels.machine import CACHE_LINE, Buffer, Lifetime, Memory
from .._kernels.machine.buffers import Array
from .caller import DIVERGED

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_POINTER = _I8.as_pointer()


def define(name: str, memory: Memory, state_bytes: int, main: str, pointer_bits: int) -> ir.Module:
    """NAME_init, NAME_reset and NAME_run. `main` is the symbol of the root part's kernel."""
    module = ir.Module()
    buffers = memory.saved().values()
    init = _Body(module, f"{name}_init", ir.VoidType(), memory)
    init.clear(slice(0, state_bytes))
    init.restore(buffer for buffer in buffers if memory.state[memory.span(buffer)].any())
    init.builder.ret_void()

    fresh = memory.copy()
    fresh.reset_sequence()
    reset = _Body(module, f"{name}_reset", ir.VoidType(), fresh)
    reset.restore(buffer for buffer in buffers if buffer.lifetime is Lifetime.SEQUENCE)
    reset.builder.ret_void()

    size_t = ir.IntType(pointer_bits)
    run = _Body(module, f"{name}_run", _I32, memory, _POINTER, _POINTER, _POINTER, size_t)
    run.call_main(main, scratch=slice(len(memory.state), state_bytes))
    return module


class _Body:
    """Writes a function whose first argument is the state."""

    def __init__(self, module: Any, name: str, result: Any, memory: Memory, *others: Any) -> None:
        function = ir.Function(module, ir.FunctionType(result, [_POINTER, *others]), name)
        self.module, self.memory = module, memory
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.state, *self.others = function.args
        self.state.add_attribute("noalias")

    def _at(self, offset: int) -> Any:
        return self.builder.gep(self.state, [_I64(offset)], inbounds=True)

    def _constant(self, data: Array, alignment: int) -> Any:
        value = ir.ArrayType(_I8, len(data))(bytearray(data))
        variable = ir.GlobalVariable(self.module, value.type, self.module.get_unique_name("data"))
        variable.initializer, variable.global_constant, variable.align = value, True, alignment
        variable.linkage, variable.unnamed_addr = "private", True
        return self.builder.bitcast(variable, _POINTER)

    def _write(self, intrinsic: str, span: slice, source: Any) -> None:
        pointers = [_POINTER] * (2 if intrinsic == "llvm.memcpy" else 1)
        function = self.module.declare_intrinsic(intrinsic, [*pointers, _I64])
        size, is_volatile = _I64(span.stop - span.start), ir.IntType(1)(0)
        self.builder.call(function, [self._at(span.start), source, size, is_volatile])

    def clear(self, span: slice) -> None:
        self._write("llvm.memset", span, _I8(0))

    def restore(self, buffers: Iterable[Buffer]) -> None:
        """Give these buffers the values that they have in `memory`. Zeros take up no room."""
        for span in map(self.memory.span, buffers):
            if (data := self.memory.state[span]).any():
                self._write("llvm.memcpy", span, self._constant(data, 8))
            else:
                self.clear(span)

    def call_main(self, main: str, scratch: slice) -> None:
        builder, (*rows, n_rows) = self.builder, self.others
        part = self._constant(self.memory.table, CACHE_LINE), self.state, self._at(scratch.start)
        numbers = *(builder.ptrtoint(each, _I64) for each in rows), builder.zext(n_rows, _I64)
        # Numba's functions begin with places for their result and for an exception.
        result, exception = builder.alloca(_I64), builder.alloca(_POINTER)
        args = result, exception, *part, *numbers
        signature = ir.FunctionType(_I32, [arg.type for arg in args])
        builder.call(ir.Function(self.module, signature, main), args)
        code = builder.trunc(builder.load(result), _I32)
        with builder.if_then(builder.icmp_signed("==", code, _I32(DIVERGED)), likely=False):
            self.clear(scratch)  # NaN may have reached the padding
        builder.ret(code)
