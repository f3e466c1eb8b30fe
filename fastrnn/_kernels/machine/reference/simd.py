"""Vectors as immutable NumPy arrays, which remember the lanes that hold stray padding."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..buffers import Array
from ..processor import vector_bytes


def _lanewise(operation: Callable[[Any, Any], Array]) -> Callable[[Any, Any], "Vector"]:
    def apply(a: Any, b: Any) -> "Vector":
        # A Python float takes the precision of the array beside it, as a broadcast scalar does.
        if type(a) is not Vector:
            return Vector(operation(float(a), b.values), b.stray)
        if type(b) is not Vector:
            return Vector(operation(a.values, float(b)), a.stray)
        stray = b.stray if a.stray is None else a.stray if b.stray is None else a.stray | b.stray
        return Vector(operation(a.values, b.values), stray)

    return apply


def _arithmetic(operation: Callable[[Any, Any], Array]) -> tuple[Any, Any]:
    """An operator and its reflection."""
    apply = _lanewise(operation)
    return apply, lambda b, a: apply(a, b)


class Vector:
    """`stray` marks the lanes, if any, whose values come from padding that was not zero.

    A kernel may compute what it likes in the padding of scratch memory, as long as it never counts.
    """

    __slots__ = ("stray", "values")
    __array_ufunc__ = None  # so that a NumPy scalar on the left leaves the operation to us

    def __init__(self, values: Array, stray: Array | None = None) -> None:
        self.values = values
        self.stray = None if stray is None else stray & counts(values)

    __add__, __radd__ = _arithmetic(np.add)
    __sub__, __rsub__ = _arithmetic(np.subtract)
    __mul__, __rmul__ = _arithmetic(np.multiply)
    __truediv__, __rtruediv__ = _arithmetic(np.divide)
    __lt__, __le__ = _lanewise(np.less), _lanewise(np.less_equal)
    __gt__, __ge__ = _lanewise(np.greater), _lanewise(np.greater_equal)

    def __pow__(self, exponent: int) -> "Vector":
        return Vector(self.values ** float(operator.index(exponent)), self.stray)

    def __neg__(self) -> "Vector":
        return Vector(-self.values, self.stray)

    def __abs__(self) -> "Vector":
        return Vector(np.abs(self.values), self.stray)

    @property
    def itemsize(self) -> int:
        return self.values.itemsize

    def __getitem__(self, lane: int) -> Any:
        if not 0 <= lane < vector_bytes() // self.itemsize:
            raise IndexError(f"Lane {lane} lies outside the first register.")
        return self.values[lane]

    def __bool__(self) -> bool:
        raise TypeError("A vector has no truth value: choose between lanes with `where`.")

    def __repr__(self) -> str:
        return repr(self.values.tolist())


class Lanes(NamedTuple):
    """The index of `width` consecutive elements."""

    start: int
    width: int

    def __lt__(self, length: Any) -> Any:
        return Vector(np.arange(self.start, self.start + self.width) < length)

    def __repr__(self) -> str:
        return repr(self.start)


def counts(values: Array) -> Array:
    """The lanes that are not zero. NaN and infinity are left to the check for divergence."""
    found: Array = (values != 0) & np.isfinite(values)
    return found


def _smaller(a: Any, b: Any) -> Any:
    return np.where(b < a, b, a)


minimum = _lanewise(_smaller)
maximum = _lanewise(lambda a, b: np.where(b > a, b, a))


def sqrt(v: Vector) -> Vector:
    return Vector(np.sqrt(v.values), v.stray)


def splat(value: Any, like: Vector) -> Vector:
    return Vector(np.full_like(like.values, value))


def _strays(v: Vector) -> Array:
    return np.zeros(len(v.values), bool) if v.stray is None else v.stray


def where(mask: Vector, a: Any, b: Any) -> Vector:
    a, b = a if type(a) is Vector else splat(a, b), b if type(b) is Vector else splat(b, a)
    is_clean = a.stray is None and b.stray is None
    stray = None if is_clean else np.where(mask.values, _strays(a), _strays(b))
    return Vector(np.where(mask.values, a.values, b.values), stray)


def _reduce(merge: Callable[[Any, Any], Array], v: Vector) -> Any:
    if v.stray is not None and v.stray.any():
        raise AssertionError(f"Padding that is not zero has reached a result, in {v}.")
    merged = functools.reduce(merge, v.values.reshape(-1, vector_bytes() // v.itemsize))
    while half := len(merged) // 2:
        merged = merge(merged[:half], merged[half:])
    return merged[0]


horizontal_sum = functools.partial(_reduce, np.add)
horizontal_min = functools.partial(_reduce, _smaller)


def add_up(terms: Sequence[Any]) -> Any:
    def total(some: Sequence[Any]) -> Any:
        return sum(some[1:], start=some[0])

    sums = [total(terms[i::4]) for i in range(min(4, len(terms)))]
    return total(sums[0::2]) + total(sums[1::2])


def transposed(rows: Sequence[Vector]) -> tuple[Vector, ...]:
    columns = np.transpose([row.values for row in rows])
    if all(row.stray is None for row in rows):
        return tuple(map(Vector, columns))
    return tuple(map(Vector, columns, np.transpose([_strays(row) for row in rows])))


def power_of_two(biased: Vector) -> Vector:
    values = biased.values
    bits = values.view(f"u{values.itemsize}") << np.finfo(values.dtype).nmant
    return Vector(bits.view(values.dtype), biased.stray)
