"""The root part of an export, which does for a C program what `Model.run` does for Python."""

import math
from typing import Any

from .._kernels.linalg import assign
from .._kernels.machine import Part, Tensor, address, inline, kernel, matrix_like, scratch
from .._kernels.stream import CHECK, FIRST_WILD, LEARN, OK, STEP, Stream

# What `main` returns, besides OK.
REFUSED, DIVERGED = 1, 2

_VALUES_IN_A_BLOCK = 192


class Caller(Part):
    """Takes rows in the model's precision through its stream, which reads and writes float64."""

    def __init__(self, stream: Stream, dtype: str) -> None:
        n_x, n_y = stream.model.n_inputs, stream.model.n_outputs
        block = max(1, _VALUES_IN_A_BLOCK // (n_x + 2 * n_y))
        self.stream = stream
        self.real = scratch(0, dtype)  # only its type matters
        self.x = scratch((block, n_x), registers=0)
        self.y = scratch((block, n_y), registers=0)
        self.out = scratch((block, n_y), registers=0)

    @kernel
    def main(self, x: int, y: int, out: int, n_rows: int) -> int:
        """With `y` = 0 there are no targets. After a divergence the rest of `out` is NaN."""
        inputs = matrix_like(self.real, x, n_rows, self.x.shape[1])
        targets = matrix_like(self.real, y, n_rows if y else 0, self.y.shape[1])
        answers = matrix_like(self.real, out, n_rows, self.out.shape[1])
        for start in range(0, n_rows, len(self.x)):
            n = self._take(inputs, targets, start)
            if self._through(n, y != 0, CHECK) < 0:
                return REFUSED
        for start in range(0, n_rows, len(self.x)):
            # A single block is still in place from the check.
            n = n_rows if n_rows <= len(self.x) else self._take(inputs, targets, start)
            result = self._through(n, y != 0, STEP | LEARN)
            has_diverged = result != OK and result != FIRST_WILD
            n_answered = result - 1 if has_diverged else n
            _assign_rows(answers[start:], self.out[:n_answered])
            if has_diverged:
                _fill_with_nan(answers[start + n_answered :])
                return DIVERGED
        return OK

    @inline
    def _take(self, inputs: Tensor, targets: Tensor, start: int) -> int:
        """Widen the block that begins at this row, and return its length."""
        stop = min(start + len(self.x), len(inputs))
        _assign_rows(self.x, inputs[start:stop])
        if len(targets):
            _assign_rows(self.y, targets[start:stop])
        return stop - start

    @inline
    def _through(self, n_rows: int, has_targets: bool, mode: int) -> Any:
        y = address(self.y) if has_targets else 0
        return self.stream.main(address(self.x), y, address(self.out), n_rows, mode)


@inline
def _assign_rows(out: Tensor, rows: Tensor) -> None:
    for i in range(len(rows)):
        assign(out[i], rows[i])


@inline
def _fill_with_nan(rows: Tensor) -> None:
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            rows[i, k] = math.nan
