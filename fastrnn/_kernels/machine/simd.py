"""Vectors of floats as Numba values, and the index that addresses one.

A vector supports + - * /, negation, `abs` and the order comparisons, with scalars broadcast.
It may span several registers; LLVM splits it for the CPU at hand.
"""

import functools
import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numba.core.datamodel import models

from .extend import I32, I64, attribute, call, extend, intrinsic

# These exist only in compiled code, where Numba checks them.
Vector: TypeAlias = Any
Lanes: TypeAlias = Any  # an index of consecutive elements: `row[j]` is then a Vector


@functools.cache
def vector_bytes() -> int:
    """The width of a vector register on the CPU that Numba compiles for."""
    chosen = vars(config)["CPU_FEATURES"]
    features = (get_host_cpu_features() if chosen is None else chosen).split(",")
    return 64 if "+avx512f" in features else 32 if "+avx" in features else 16


class VectorType(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Vector({element}x{count})")


class LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@extending.register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


@extending.register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, I64)


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    undefined = ir.VectorType(scalar.type, count)(ir.Undefined)
    first = builder.insert_element(undefined, scalar, I32(0))
    return builder.shuffle_vector(first, undefined, ir.VectorType(I32, count)(None))


def as_vector(context: Any, builder: Any, value: Any, given: Any, vector: VectorType) -> Any:
    """`value`, broadcast to the vector type if it is a scalar."""
    if given == vector:
        return value
    return _broadcast(builder, context.cast(builder, value, given, vector.element), vector.count)


def _common_vector(*operands: Any) -> Any:
    vectors = {operand for operand in operands if not isinstance(operand, types.Number)}
    return vectors.pop() if len(vectors) == 1 else None


def _operands(context: Any, builder: Any, given: Any, values: Any) -> list[Any]:
    vector = _common_vector(*given)
    return [as_vector(context, builder, *pair, vector) for pair in zip(values, given, strict=True)]


def _binary(function: Any, emit: Any, compares: bool = False) -> None:
    def infer(a: Any, b: Any) -> Any:
        vector = _common_vector(a, b)
        if vector is None:
            return None
        return (VectorType(types.boolean, vector.count) if compares else vector)(a, b)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, args))

    for left, right in [(VectorType,) * 2, (VectorType, types.Number), (types.Number, VectorType)]:
        extend(function, (left, right), infer, generate)


def _unary(function: Any, emit: Any, reduces: bool = False) -> None:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, args[0], f"v{args[0].type.count}{args[0].type.element.intrinsic_name}")

    extend(function, (VectorType,), lambda v: (v.element if reduces else v)(v), generate)


def minimum(a: Vector, b: Vector) -> Vector:
    """The smaller in each lane; `a` where either is NaN."""


def maximum(a: Vector, b: Vector) -> Vector:
    """The larger in each lane; `a` where either is NaN."""


def sqrt(v: Vector) -> Vector:
    """The square root of each lane."""


def horizontal_sum(v: Vector) -> Any:
    """The sum of the lanes, in an order that is fixed at compile time."""


def horizontal_min(v: Vector) -> Any:
    """The smallest lane."""


for _name, _instruction in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    _emit = functools.partial(getattr(ir.IRBuilder, _instruction), flags=("contract",))
    _binary(getattr(operator, _name), _emit)
    _binary(getattr(operator, f"i{_name}"), _emit)
for _name, _symbol in [("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")]:
    _binary(getattr(operator, _name), lambda b, x, y, s=_symbol: b.fcmp_ordered(s, x, y), True)
_binary(minimum, lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))
_binary(maximum, lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))
_unary(operator.neg, lambda b, v, _: b.fneg(v, flags=("contract",)))
_unary(abs, lambda b, v, suffix: call(b, f"llvm.fabs.{suffix}", v.type, v))
_unary(sqrt, lambda b, v, suffix: call(b, f"llvm.sqrt.{suffix}", v.type, v))
_unary(
    horizontal_sum,
    lambda b, v, suffix: call(
        b,
        f"llvm.vector.reduce.fadd.{suffix}",
        v.type.element,
        v.type.element(-0.0),
        v,
        fastmath=("reassoc",),
    ),
    reduces=True,
)
_unary(
    horizontal_min,
    lambda b, v, suffix: call(
        b, f"llvm.vector.reduce.fmin.{suffix}", v.type.element, v, fastmath=("nnan",)
    ),
    reduces=True,
)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where the comparison `mask` holds, else `b`. One may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *_operands(context, builder, (a, b), args[1:]))

    return _common_vector(a, b)(mask, a, b), generate


@intrinsic
def splat(typing: Any, value: Any, like: Any) -> Any:
    """A vector of the same type as `like`, with `value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vector(context, builder, args[0], value, like)

    return like(value, like), generate


@intrinsic
def power_of_two(typing: Any, biased: Any) -> Any:
    """2^k, from a float whose lowest mantissa bits hold k plus the exponent's bias."""
    bits = biased.element.bitwidth

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(bits), biased.count)
        mantissa = integers([52 if bits == 64 else 23] * biased.count)
        return builder.bitcast(
            builder.shl(builder.bitcast(args[0], integers), mantissa), args[0].type
        )

    return biased(biased), generate


def _lanes_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count = signature.args[0].count
    left = _broadcast(builder, builder.trunc(builder.sub(args[1], args[0]), I32), count)
    return builder.icmp_signed("<", left.type(list(range(count))), left)


# `j < n` masks the lanes that lie inside a row of length n.
extend(
    operator.lt,
    (LanesType, types.Integer),
    lambda j, n: VectorType(types.boolean, j.count)(j, types.int64),
    _lanes_below,
)
attribute(
    VectorType, "itemsize", lambda v: types.int64, lambda c, b, v, _: I64(v.element.bitwidth // 8)
)
