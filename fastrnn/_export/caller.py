"""The root part of an export, which does for a C program what a `Model` does for Python."""

import math
from typing import Any

import numpy as np

from .._kernels.linalg import assign
from .._kernels.machine import (
    Part,
    Tensor,
    address,
    inline,
    kernel,
    matrix_like,
    relocate,
    scratch,
    state,
)
from .._kernels.stream import ALONE, CHECK, LEARN, OK, PREDICT, STEP, WEIGHTED, Stream

# What `main` returns, besides OK.
REFUSED, DIVERGED = 1, 2

_VALUES_IN_A_BLOCK = 192


class Caller(Part):
    """Takes rows in the model's precision through its stream, which reads and writes float64."""

    def __init__(self, stream: Stream, dtype: str, digest: bytes) -> None:
        """The digest tells this export's states from any other's."""
        n_x, n_y = stream.model.n_inputs, stream.model.n_outputs
        block = max(1, _VALUES_IN_A_BLOCK // (n_x + 2 * n_y + 1))
        self.digest = state(len(digest), np.uint8, registers=0, initial=list(digest))
        self.stream = stream
        self.real = scratch(0, dtype)  # only its type matters
        self.x = scratch((block, n_x), registers=0)
        self.y = scratch((block, n_y + 1), registers=0)  # each row ends in its weight
        self.out = scratch((block, n_y), registers=0)

    @kernel
    def main(self, x: int, y: int, weights: int, out: int, n_rows: int, moves_on: int) -> int:
        """`y` and `weights` may be 0. After a divergence the rest of `out` is NaN."""
        inputs = matrix_like(self.real, x, n_rows, self.x.shape[1])
        targets = matrix_like(self.real, y, n_rows if y else 0, self.out.shape[1])
        shares = matrix_like(self.real, weights, n_rows if weights else 0, 1)
        answers = matrix_like(self.real, out, n_rows, self.out.shape[1])
        for row in range(len(shares)):
            if not 0 <= shares[row, 0] < math.inf:
                return REFUSED
        for start in range(0, n_rows, len(self.x)):
            n = self._take(inputs, targets, shares, start)
            if self._through(n, y != 0, CHECK) < 0:
                return REFUSED
        mode = (STEP | LEARN if y else STEP) if moves_on else PREDICT | ALONE
        for start in range(0, n_rows, len(self.x)):
            # A single block is still in place from the check.
            n = n_rows if n_rows <= len(self.x) else self._take(inputs, targets, shares, start)
            result = self._through(n, y != 0, mode)
            n_answered = n if result == OK else result - 1
            _assign_rows(answers[start:], self.out[:n_answered])
            if result != OK:
                _fill_with_nan(answers[start + n_answered :])
                return DIVERGED
        return OK

    @kernel
    def take_units(self, gap: int) -> int:
        """Make the sequence ready for the weights of the state that lies `gap` bytes on."""
        stage, other = self.stream.model, relocate(self.stream.model, gap)
        _move_frame(stage, stage.inputs.frame, other.inputs.frame, False)
        _move_frame(stage, stage.targets.frame, other.targets.frame, True)
        stage.filter.taps_have_moved()
        self.stream.is_predicted = 0
        return OK

    @inline
    def _take(self, inputs: Tensor, targets: Tensor, shares: Tensor, start: int) -> int:
        """Widen the block that begins at this row, and return its length."""
        stop = min(start + len(self.x), len(inputs))
        _assign_rows(self.x, inputs[start:stop])
        for row in range(start, stop if len(targets) else start):
            assign(self.y[row - start], targets[row])
            self.y[row - start, targets.shape[1]] = shares[row, 0] if len(shares) else 1.0
        return stop - start

    @inline
    def _through(self, n_rows: int, has_targets: bool, mode: int) -> Any:
        y = address(self.y) if has_targets else 0
        return self.stream.serve(self.x[:n_rows], y, address(self.out), mode | WEIGHTED)


@inline
def _move_frame(stage: Any, frame: Any, wanted: Any, is_target: bool) -> None:
    for i in range(len(frame.centre)):
        centre, scale = wanted.centre[i], wanted.scale[i]
        if centre != frame.centre[i] or scale != frame.scale[i]:
            stage.convert(i, is_target, frame.move(i, centre, scale))


@inline
def _assign_rows(out: Tensor, rows: Tensor) -> None:
    for i in range(len(rows)):
        assign(out[i], rows[i])


@inline
def _fill_with_nan(rows: Tensor) -> None:
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            rows[i, k] = math.nan
