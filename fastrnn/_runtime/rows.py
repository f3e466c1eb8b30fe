"""From whatever holds a user's rows to clean float64 matrices, and back."""

import itertools
import struct
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .frames import cells_of, column_names, is_absent, is_labelled, is_pandas

Matrix = NDArray[np.float64]
Columns = dict[str, list[str]]  # the recorded names, under "inputs" and "targets"

FLOAT64 = np.dtype(np.float64)
_OUT_TYPES = frozenset([FLOAT64, np.dtype(np.float32)])
_PLAIN_NUMBERS = frozenset([float, int, bool, np.float64, np.float32, np.int64])
# These are no real numbers, though float() takes them.
_NOT_REAL = str, bytes, np.complexfloating, np.datetime64, np.timedelta64
_NO_INPUTS = "the model has no inputs, so give the series as y=, or build it with n_inputs"


def row_address(matrix: Matrix | None, row: int = 0) -> int:
    return 0 if matrix is None else matrix.ctypes.data + row * matrix.itemsize * matrix.shape[1]


def as_floats(name: str, data: Any) -> Matrix:
    """`data` as a C-ordered float64 array, with NaN for None, pandas' NA and masked entries."""
    is_list = type(data) is list
    data = data if is_list else cells_of(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if is_list and array.dtype is FLOAT64 and array.flags.c_contiguous:
        return array
    if array.dtype.kind in "OUS":
        array = _from_objects(name, np.asarray(data, dtype=object))
    elif array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if np.ma.is_masked(data):
        array = np.where(data.mask, np.nan, array)
    return np.require(array, np.float64, ["C", "A", "E"])


def _from_objects(name: str, objects: NDArray[Any]) -> Matrix:
    floats = np.empty(objects.shape)
    for index, cell in np.ndenumerate(objects):
        try:
            if isinstance(cell, _NOT_REAL):
                raise TypeError
            floats[index] = np.nan if is_absent(cell) else float(cell)
        except (TypeError, ValueError, OverflowError):
            place = {1: " at position {}", 2: " at row {}, column {}"}.get(len(index), "")
            message = f"{name} has {cell!r}{place.format(*index)}, which is not a number"
            raise ValueError(message) from None
    return floats


def as_row(name: str, data: Any, width: int) -> Matrix:
    """One row; a scalar will do for a width of one, and so will a matrix with one row."""
    if data is None and width:
        raise ValueError(f"{name} is required: the model has {width} input(s)")
    row = as_floats(name, () if data is None else data)
    if row.shape not in ((width,), (1, width)) and not (row.shape == () and width == 1):
        message = f"{name} must be one row of {width} value(s), not of shape {row.shape}"
        raise ValueError(message if width else f"{message}: {_NO_INPUTS}")
    return row.reshape(width)


class RowBuffer:
    """A place of fixed address, through which single rows pass to and from a kernel."""

    __slots__ = ("_layout", "_name", "address", "array", "cells", "shape", "spare", "width")

    def __init__(self, name: str, width: int, spare: int = 0) -> None:
        self._name, self._layout = name, struct.Struct(f"{width}d")
        whole = np.zeros(width + spare)
        self.array, self.spare = whole[:width], whole[width:]
        self.address, self.width, self.shape = self.array.ctypes.data, width, self.array.shape
        self.cells: Any = self.array.data

    def fill(self, data: Any) -> bool:
        """Copy a row in. True if it came with labels."""
        kind = type(data)
        if kind is np.ndarray and data.shape == self.shape and data.dtype.kind in "biuf":
            self.array[...] = data
            return False
        values = data if kind is list or kind is tuple else (data,)
        if len(values) == self.width and _PLAIN_NUMBERS.issuperset(map(type, values)):
            try:
                self._layout.pack_into(self.cells, 0, *values)
                return False
            except struct.error:
                pass  # too large an integer, which the general route reports
        self.array[...] = as_row(self._name, data, self.width)
        return is_labelled(data)


def as_matrix(name: str, data: Any, width: int) -> tuple[Matrix, int]:
    """Many rows, and the number of axes they came with; one axis means one column."""
    array = as_floats(name, data)
    if array.ndim == 1 and (width == 1 or not len(array)):
        return array.reshape(len(array), width), 1 if width == 1 else 2
    if array.ndim != 2 or array.shape[1] != width:
        message = f"{name} must have shape (rows, {width}), not {array.shape}"
        raise ValueError(message if width else f"{message}: {_NO_INPUTS}")
    return array, 2


def check_out(out: Any, n_rows: int, width: int) -> None:
    """`out` must be able to take the predictions. For a single output it may lack the last axis."""
    if not isinstance(out, np.ndarray) or out.dtype not in _OUT_TYPES:
        found = out.dtype if isinstance(out, np.ndarray) else type(out).__name__
        raise ValueError(f"out must be a NumPy array of float32 or float64, not {found}")
    if not ((width == 1 and out.shape == (n_rows,)) or out.shape == (n_rows, width)):
        shapes = f"({n_rows},) or " * (width == 1) + f"({n_rows}, {width})"
        raise ValueError(f"out must have shape {shapes}, not {out.shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def row_weights(name: str, data: Any, n_rows: int) -> Matrix:
    """A weight for each row, from as many or from one for all."""
    weights = as_floats(name, data)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"{name} must be a number, or one for each of the {n_rows} rows, "
            f"not of shape {weights.shape}"
        )
    weights = np.broadcast_to(weights, n_rows)
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf))):
        raise ValueError(
            f"{name} has {weights[row]} at row {row}: it must be finite, and 0 or more"
        )
    return weights


def match_columns(known: Columns, x: Any, y: Any, *, one_row: bool) -> Columns:
    """`known` with the names that x and y carry added; raises if they contradict it."""
    matched = dict(known)
    for role, argument, data in [("inputs", "x" if one_row else "X", x), ("targets", "y", y)]:
        names = column_names(data, known.get(role, []), one_row=one_row)
        if names is not None and matched.setdefault(role, names) != names:
            raise ValueError(f"{argument} has columns {names}, but the model has {known[role]}")
    return matched


def check_indexes(**arguments: Any) -> None:
    """Rows are paired by position, so those that come from pandas must be in the same order."""
    indexed = [(name, data.index) for name, data in arguments.items() if is_pandas(data)]
    for (one, index), (other, its_index) in itertools.pairwise(indexed):
        if not index.equals(its_index):
            raise ValueError(
                f"{one} and {other} have different indexes, so their rows may not correspond"
            )


class Batch:
    """The checked arguments of a `run`: `inputs`, `targets` (or None) and their number of rows."""

    def __init__(
        self, X: Any, y: Any, expected: dict[str, int], n_inputs: int, n_outputs: int
    ) -> None:
        if X is None and n_inputs:
            raise ValueError(f"X is required: the model has {n_inputs} input(s)")
        self._X, self._y, self._ids = X, y, None
        self.is_weighted = False
        lengths = dict(expected)
        self.targets, self._ndim = None, 1 if n_outputs == 1 else 2
        if X is not None:
            self.inputs, _ = as_matrix("X", X, n_inputs)
            lengths["X"] = len(self.inputs)
        if y is not None:
            self.targets, self._ndim = as_matrix("y", y, n_outputs)
            lengths["y"] = len(self.targets)
        if not lengths:
            raise ValueError("give X, y or steps, to say how many rows there are")
        if len(set(lengths.values())) > 1:
            counts = " and ".join(f"{count} for {name}" for name, count in lengths.items())
            raise ValueError(f"the numbers of rows differ: {counts}")
        check_indexes(X=X, y=y)
        self.n_rows = max(lengths.values())
        if X is None:
            self.inputs = np.empty((self.n_rows, 0))

    def weigh(self, weight: Any) -> None:
        """Add to the targets a last column of weights: one for each row, or one for all."""
        check_indexes(weight=weight, X=self._X, y=self._y)
        weights = row_weights("weight", weight, self.n_rows)
        if self.targets is not None:
            self.targets, self.is_weighted = np.column_stack([self.targets, weights]), True

    def pair_with(self, ids: Any) -> None:
        """A fleet's ids must be in the rows' order, and may lend their index to the answers."""
        check_indexes(ids=ids, X=self._X, y=self._y)
        self._ids = ids

    def like_targets(self, values: Matrix, names: list[str] | None = None) -> Any:
        """The first rows' `values` in y's shape, and on an argument's index if one has it."""
        shaped = values[:, 0] if self._ndim == 1 else values
        source = next(filter(is_pandas, [self._y, self._X, self._ids]), None)
        if source is None:
            return shaped
        pandas, index = sys.modules["pandas"], source.index[: len(values)]
        labels: Any = names
        if source is self._y:
            labels = [source.name] if self._ndim == 1 else source.columns
        if self._ndim == 1:
            return pandas.Series(shaped, index, name=labels[0] if labels else None)
        return pandas.DataFrame(shaped, index, labels)
