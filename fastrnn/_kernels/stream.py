"""The one predict-then-learn loop. `step`, `run`, fleets and users' own loops all go through it."""

import math
from typing import Any

import numpy as np

from .linalg import assign
from .machine import (
    Part,
    Tensor,
    constant,
    flush_denormals,
    inline,
    kernel,
    matrix_at,
    restore_float_mode,
    scratch,
    state,
)

# The mode of a call is a sum of these.
CHECK = 1  # first make sure that every row is acceptable
PREDICT = 2
ADVANCE = 4
LEARN = 8
ALONE = 16  # the scratch memory serves this stream only, so a prediction may be left in it
OWN_MODES = 32  # from here up to WEIGHTED, the bits belong to subclasses of `Stream`
WEIGHTED = 2**16  # each row of targets ends in that row's weight
STEP = PREDICT | ADVANCE

# The results of a call are these, refused(row) and diverged(row).
OK = 0
FIRST_WILD = 2**62  # as OK, but the rows held the first wild value that this stream has ignored


@inline
def refused(row: int) -> int:
    return -1 - row


@inline
def diverged(row: int) -> int:
    return 1 + row


class Predictor(Part):
    """What the loop needs of a model. Rows are float64, unpadded, and NaN where missing.

    `accepts(x, y) -> bool`
        Whether the row is valid.
    `predict(x)`
        Fills `prediction`, and writes to nothing but scratch memory.
    `advance(y, weight) -> bool`
        Follows `predict`, moves time on, and learns from the row unless its weight is zero.
        False if the model has diverged.
    """

    def __init__(self, n_inputs: int, n_outputs: int, cost: int) -> None:
        self.n_inputs, self.n_outputs = n_inputs, n_outputs
        self.prediction = scratch(n_outputs, registers=0)
        self.cost = cost  # multiply-adds in a step, roughly


class Stream(Part):
    """The root part of every model."""

    prefetches = False  # in a fleet, it fetches the next stream's state itself

    def __init__(self, model: Any) -> None:
        self.model = model
        self.n_rows = state((), np.int64)
        self.has_diverged = state((), np.int64, below=2)
        self.no_target = constant(np.full(model.n_outputs, np.nan), registers=0)
        # The usual loop calls predict and then step; the second forward pass is saved.
        self.is_predicted = scratch((), np.int64)
        self.predicted_x = scratch(model.n_inputs, registers=0)

    @property
    def row_cost(self) -> int:
        """The multiply-adds in a step, roughly."""
        return int(self.model.cost)

    @inline
    def main(self, x: int, y: int, out: int, n_rows: int, mode: int) -> int:
        """Go through the rows at these addresses. With `y` = 0 there are no targets."""
        return self.go_through(x, y, out, n_rows, mode)

    @inline
    def go_through(self, x: int, y: int, out: int, n_rows: int, mode: int) -> int:
        inputs = matrix_at(x, n_rows, self.model.n_inputs)
        float_mode = flush_denormals()
        result = self.serve(inputs, y, out, mode)
        restore_float_mode(float_mode)
        return result

    @inline
    def run(self, inputs: Tensor, y: int, out: Tensor, mode: int) -> int:
        n = self.model.n_outputs
        targets = matrix_at(y, len(inputs), n + 1 if mode & WEIGHTED else n)
        for row in range(len(inputs) if mode & CHECK else 0):
            if not self.model.accepts(inputs[row], targets[row, :n] if y else self.no_target):
                return refused(row)
        for row in range(len(inputs) if mode & PREDICT else 0):
            weight = (targets[row, n] if mode & WEIGHTED else 1.0) if mode & LEARN else 0.0
            if not self.step(inputs[row], targets[row, :n] if y else self.no_target, weight, mode):
                return diverged(row)
            self.answer(out[row], mode)
        return OK

    @inline
    def serve(self, inputs: Tensor, y: int, out: int, mode: int) -> int:
        """A model with further modes overrides this."""
        return self.run(inputs, y, matrix_at(out, len(inputs), self.model.n_outputs), mode)

    @inline
    def answer(self, out: Tensor, mode: int) -> None:
        assign(out, self.model.prediction)

    @kernel
    def step(self, x: Tensor, y: Tensor, weight: float, mode: int) -> bool:
        model = self.model
        if self.has_diverged:
            return False
        if not (self.is_predicted and _same(x, self.predicted_x)):
            model.predict(x)
        self.is_predicted = 0
        for o in range(len(model.prediction)):
            if not abs(model.prediction[o]) < math.inf:
                return False
        if mode & ADVANCE:
            self.has_diverged = not model.advance(y, weight)
            self.n_rows += 1
        elif mode & ALONE:
            self.is_predicted = 1
            assign(self.predicted_x, x)
        return not self.has_diverged


@inline
def _same(a: Tensor, b: Tensor) -> bool:
    same = True
    for i in range(len(a)):
        same &= a[i] == b[i] or (math.isnan(a[i]) and math.isnan(b[i]))
    return same
