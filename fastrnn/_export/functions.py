"""The functions that the header declares, in LLVM's intermediate form.

A C program's state is the stream's state with its scratch memory behind it. The table of settings
and layouts is a constant, which lets the optimiser fold every size into the code.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir

from .._kernels.machine import CACHE_LINE, Buffer, Lifetime, Memory
from .._kernels.machine.buffers import Array
from . import float_mode
from .caller import DIVERGED, Caller
from .handover import taken_spans
from .linking import pointer_bits
from .targets import Target

_I1, _I8, _I32, _I64, _VOID = *map(ir.IntType, (1, 8, 32, 64)), ir.VoidType()
_POINTER = _I8.as_pointer()
_ALIGNMENT = 8  # of every buffer


class Functions:
    """A module that defines them all. `symbols` names the root part's kernels."""

    def __init__(
        self, name: str, memory: Memory, state_bytes: int, symbols: dict[str, str], target: Target
    ) -> None:
        assert isinstance(memory.root, Caller)
        self.module, self.name, self.target = ir.Module(), name, target
        self.memory, self.stream = memory, memory.root.stream
        self.scratch = slice(len(memory.state), state_bytes)
        self.table = _constant(self.module, memory.table, CACHE_LINE)
        self._define_init()
        self._define_reset()
        self._define_runs(self._entry(symbols["main"], n_arguments=6))
        self._define_take_weights(self._entry(symbols["take_units"], n_arguments=1))
        self._define_count("n_rows", self.stream.n_rows)
        self._define_count("n_ignored", self.stream.model.n_ignored)

    def _public(self, name: str, result: Any, *others: Any) -> "_Body":
        return _Body(self.module, f"{self.name}_{name}", result, others)

    def _define_init(self) -> None:
        memory, body = self.memory, self._public("init", _VOID)
        body.clear(slice(0, self.scratch.stop))
        buffers = memory.saved().values()
        body.restore(memory, (b for b in buffers if memory.state[memory.span(b)].any()))
        body.builder.ret_void()

    def _define_reset(self) -> None:
        fresh, body = self.memory.copy(), self._public("reset", _VOID)
        fresh.reset_sequence()
        body.restore(fresh, (b for b in fresh.saved().values() if b.lifetime is Lifetime.SEQUENCE))
        flag = self.scratch.start + fresh.span(self.stream.is_predicted).start
        body.clear(slice(flag, flag + self.stream.is_predicted.nbytes))
        body.builder.ret_void()

    def _define_runs(self, main: Any) -> None:
        size_t, null = ir.IntType(pointer_bits(self.target)), _POINTER(None)
        body = self._public("run", _I32, *[_POINTER] * 3, size_t)
        x, y, out, n_rows = body.others
        body.builder.ret(self._call(body, main, x, y, null, out, n_rows, _I1(True)))
        body = self._public("run_weighted", _I32, *[_POINTER] * 4, size_t)
        body.builder.ret(self._call(body, main, *body.others, _I1(True)))
        body = self._public("predict", _I32, *[_POINTER] * 2)
        x, out = body.others
        body.builder.ret(self._call(body, main, x, null, null, out, size_t(1), _I1(False)))

    def _define_take_weights(self, take_units: Any) -> None:
        body = self._public("take_weights", _VOID, _POINTER)
        builder, (source,) = body.builder, body.others
        source.attributes.align = _ALIGNMENT
        gap = builder.sub(*(builder.ptrtoint(each, _I64) for each in (source, body.state)))
        has_diverged = body.integer(self.memory.span(self.stream.has_diverged), source)
        is_sound = builder.icmp_signed("==", has_diverged, _I64(0))
        with builder.if_then(builder.and_(is_sound, builder.icmp_signed("!=", gap, _I64(0)))):
            self._call(body, take_units, gap)
            for span in taken_spans(self.memory, self.stream.model):
                body.copy(span, source)
        builder.ret_void()

    def _define_count(self, name: str, count: Buffer) -> None:
        body = self._public(name, _I64)
        body.builder.ret(body.integer(self.memory.span(count), body.state))

    def _entry(self, symbol: str, n_arguments: int) -> Any:
        """The one copy of a kernel, as a function of the state and of that many integers."""
        body = _Body(self.module, self.module.get_unique_name("kernel"), _I32, [_I64] * n_arguments)
        builder, part = (
            body.builder,
            (self.table, body.state, body.at(self.scratch.start, body.state)),
        )
        builder.function.linkage = "internal"
        builder.function.attributes.add("noinline")
        # Numba's functions begin with places for their result and for an exception.
        result, exception = builder.alloca(_I64), builder.alloca(_POINTER)
        args = result, exception, *part, *body.others
        signature = ir.FunctionType(_I32, [arg.type for arg in args])
        builder.call(ir.Function(self.module, signature, symbol), args)
        code = builder.trunc(builder.load(result), _I32)
        with builder.if_then(builder.icmp_signed("==", code, _I32(DIVERGED)), likely=False):
            body.clear(self.scratch)  # NaN may have reached the padding
        builder.ret(code)
        return builder.function

    def _call(self, body: "_Body", entry: Any, *args: Any) -> Any:
        builder = body.builder
        numbers = [
            (builder.ptrtoint if a.type == _POINTER else builder.zext)(a, _I64) for a in args
        ]
        with float_mode.for_kernels(builder, self.target.processor.triple):
            return builder.call(entry, [body.state, *numbers])


class _Body:
    """Writes a function whose first argument is the state."""

    def __init__(self, module: Any, name: str, result: Any, others: Iterable[Any]) -> None:
        function = ir.Function(module, ir.FunctionType(result, [_POINTER, *others]), name)
        self.module, self.builder = module, ir.IRBuilder(function.append_basic_block())
        self.state, *self.others = function.args
        self.state.add_attribute("noalias")
        self.state.attributes.align = _ALIGNMENT

    def at(self, offset: int, state: Any) -> Any:
        return self.builder.gep(state, [_I64(offset)], inbounds=True)

    def integer(self, span: slice, state: Any) -> Any:
        return self.builder.load(
            self.builder.bitcast(self.at(span.start, state), _I64.as_pointer())
        )

    def _write(self, intrinsic: str, span: slice, source: Any) -> None:
        pointers = [_POINTER] * (2 if intrinsic == "llvm.memcpy" else 1)
        function = self.module.declare_intrinsic(intrinsic, [*pointers, _I64])
        size, is_volatile = _I64(span.stop - span.start), _I1(False)
        args = self.at(span.start, self.state), source, size, is_volatile
        call = self.builder.call(function, args, arg_attrs=dict.fromkeys(range(len(pointers)), ()))
        for attributes in call.arg_attributes.values():
            attributes.align = _ALIGNMENT  # without which LLVM 20 aborts for Arm

    def clear(self, span: slice) -> None:
        self._write("llvm.memset", span, _I8(0))

    def copy(self, span: slice, other_state: Any) -> None:
        self._write("llvm.memcpy", span, self.at(span.start, other_state))

    def restore(self, memory: Memory, buffers: Iterable[Buffer]) -> None:
        """Give these buffers the values that they have in `memory`. Zeros take up no room."""
        for span in map(memory.span, buffers):
            if (data := memory.state[span]).any():
                self._write("llvm.memcpy", span, _constant(self.module, data, _ALIGNMENT))
            else:
                self.clear(span)


def _constant(module: Any, data: Array, alignment: int) -> Any:
    value = ir.ArrayType(_I8, len(data))(bytearray(data))
    variable = ir.GlobalVariable(module, value.type, module.get_unique_name("data"))
    variable.initializer, variable.global_constant, variable.align = value, True, alignment
    variable.linkage, variable.unnamed_addr = "private", True
    return variable.bitcast(_POINTER)
