"""What all learning rules share: from a user's row to the engine and back."""

import math
from typing import Any

import numpy as np

from ..linalg import assign
from ..losses import CROSS_ENTROPY, apply_link, loss_value
from ..machine import Tensor, inline, kernel, scratch, state
from ..stream import Predictor
from ..trace import Trace

# One-hot rows that passed through float32 or a text file still count as summing to one.
SUM_TOLERANCE = 1e-5


class Rule(Predictor):
    """A predictor made of an engine, a loss, and a subclass's `update(learning) -> healthy`.

    `update` finds the target in `y`, prediction - target in `error` and the row's `weight`. It
    moves the engine on by one row, and changes the network's weights if `learning`. An output
    that is missing has NaN in `y`, and no error.
    """

    def __init__(self, engine: Any, loss: int, trace: int, traced: tuple[str, ...] = ()) -> None:
        sizes = engine._sizes
        super().__init__(sizes.n_inputs, sizes.n_outputs, cost=engine.cost)
        self.engine, self.loss = engine, loss
        self.largest = float(np.finfo(sizes.dtype).max)
        self.y = scratch(sizes.n_outputs, registers=0)
        self.error = scratch(sizes.n_outputs, sizes.dtype)
        self.weight = scratch()
        # What 1 stands for, in each target: for settings that are given in the user's units.
        self.target_scale = state(sizes.n_outputs, registers=0, initial=1.0)
        self.trace = Trace(trace, traced, engine._weights)

    @inline
    def accepts_inputs(self, x: Tensor) -> bool:
        valid = True
        for i in range(len(x)):
            valid &= abs(x[i]) <= self.largest
        return valid

    @inline
    def accepts(self, x: Tensor, y: Tensor) -> bool:
        valid, total = self.accepts_inputs(x), 0.0
        for o in range(len(y)):
            valid &= not abs(y[o]) > self.largest
            if self.loss == CROSS_ENTROPY:
                valid &= not (y[o] < 0 or y[o] > 1)
            total += y[o]
        if self.loss == CROSS_ENTROPY and len(y) > 1:
            valid &= not abs(total - 1) > SUM_TOLERANCE
        return valid

    @kernel
    def predict(self, x: Tensor) -> None:
        self.engine.take_inputs(x, self.engine)
        self.engine.forward()
        self._conclude()

    @kernel
    def glance(self, x: Tensor, context: Any) -> None:
        """Predict from another context than the engine's own."""
        self.engine.take_inputs(x, context)
        self.engine.glance(context)
        self._conclude()

    @inline
    def _conclude(self) -> None:
        assign(self.prediction, self.engine.logits)
        apply_link(self.loss, self.prediction)

    @kernel
    def advance(self, y: Tensor, weight: float) -> bool:
        n_known = count_known(y)
        known = n_known >= (len(y) if self.loss == CROSS_ENTROPY else 1)
        learning, self.weight = known and weight > 0, weight
        for o in range(len(y)):
            # A window must not keep a target that is not to be learned.
            self.y[o] = y[o] if learning else math.nan
            self.error[o] = 0.0 if math.isnan(self.y[o]) else self.prediction[o] - y[o]
        loss = math.nan
        if self.trace.on and known:
            loss = loss_value(self.loss, self.engine.logits, y)
        healthy: bool = self.update(learning)
        if self.trace.on:
            self.trace.finish_row(loss)
        return healthy

    def update(self, learning: bool) -> bool:
        raise NotImplementedError

    @inline
    def start_afresh(self) -> None:
        """The units have changed: keep the weights, but not what made their steps small."""


@inline
def count_known(y: Tensor) -> int:
    count = 0
    for o in range(len(y)):
        count += not math.isnan(y[o])
    return count
