"""Small calls, whose cost would otherwise be that of checking and converting their arguments.

Calls of a few rows tend to come again in the same shapes and types. Those are checked once, and
each later call only copies its numbers to a place whose address is known.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from .rows import Batch, as_floats, row_address

_MOST_VALUES = 8192  # in a block; with more, the rows outweigh the checks
_MOST_FORMS = 4


class Block:
    """Room for the rows and predictions of one form of call."""

    __slots__ = (
        "X",
        "arguments",
        "checked_dtype",
        "inputs",
        "n_rows",
        "out",
        "places",
        "targets",
        "y",
    )

    def __init__(self, batch: Batch, X: Any, y: Any, n_outputs: int) -> None:
        self.n_rows = batch.n_rows
        self.inputs = np.empty(batch.inputs.shape)
        self.targets = None if batch.targets is None else np.empty(batch.targets.shape)
        out = np.empty((batch.n_rows, n_outputs))
        matrices = self.inputs, self.targets, out
        x_at, y_at, out_at = map(row_address, matrices)
        self.arguments = x_at, y_at, out_at, batch.n_rows  # those of an entry
        self.places = [(row_address(m), row_address(m, 1) - row_address(m)) for m in matrices]
        # The same memory, in the caller's shapes.
        self.X: Any = None if X is None else self.inputs.reshape(X.shape)
        self.y: Any = None if self.targets is None else self.targets.reshape(y.shape)
        self.out = batch.like_targets(out)
        self.checked_dtype: Any = None  # that of the caller's last `out`


class BlockPool:
    """The blocks of a stream's last few forms of call."""

    __slots__ = ("_by_form", "_most_rows", "_sizes")

    def __init__(self, n_inputs: int, n_outputs: int, most_rows: int) -> None:
        self._sizes = n_inputs, n_outputs
        self._most_rows = min(most_rows, _MOST_VALUES // (n_inputs + 2 * n_outputs))
        self._by_form: dict[tuple[Any, ...], Block] = {}

    def holding(self, X: Any, y: Any) -> Block | None:
        """A block with these rows in it, or None unless they are a few rows of plain numbers."""
        if type(X) is list and len(X) <= self._most_rows:
            X = as_floats("X", X)
        if type(y) is list and len(y) <= self._most_rows:
            y = as_floats("y", y)
        form = (
            (X.shape, X.dtype) if type(X) is ndarray else type(X),
            (y.shape, y.dtype) if type(y) is ndarray else type(y),
        )
        if block := self._by_form.get(form) or self._add(form, X, y):
            if X is not None:
                block.X[...] = X
            if y is not None:
                block.y[...] = y
        return block

    def _add(self, form: tuple[Any, ...], X: Any, y: Any) -> Block | None:
        given = [rows for rows in (X, y) if rows is not None]
        if not (given and all(map(self._suits, given))):
            return None
        block = Block(Batch(X, y, {}, *self._sizes), X, y, self._sizes[1])
        if len(self._by_form) == _MOST_FORMS:
            del self._by_form[next(iter(self._by_form))]
        self._by_form[form] = block
        return block

    def _suits(self, rows: Any) -> bool:
        is_plain = type(rows) is ndarray and rows.dtype.kind in "biuf" and rows.ndim > 0
        return is_plain and len(rows) <= self._most_rows
