"""The output-feedback network of Wu, Yang and Song: y = V φ(W x), x being delayed u and y."""

from typing import Any, NamedTuple

import numpy as np

from ..elementary import exp_negative
from ..history import History
from ..linalg import assign, dot, vecmat
from ..machine import (
    Part,
    Tensor,
    Vector,
    constant,
    inline,
    kernel,
    scratch,
    splat,
    state,
    vectors,
    where,
)
from ..stage.frame import convert
from .base import Engine, Sizes


class Taps(NamedTuple):
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    slope: float


@inline
def logistic(drive: Vector, steepness: float) -> tuple[Vector, Vector]:
    """φ and φ'."""
    z = steepness * drive
    r = exp_negative(-abs(z))
    share = 1.0 / (1.0 + r)
    return where(z >= 0.0, splat(1.0, r), r) * share, steepness * r * share * share


class FeedbackContext(Part):
    def __init__(self, sizes: Sizes, taps: Taps) -> None:
        self.past_inputs, self.past_outputs = (
            History(max(delays, default=0), (1, width), sizes.dtype, registers=0)
            for delays, width in ((taps.inputs, sizes.n_inputs), (taps.outputs, sizes.n_outputs))
        )

    @inline
    def convert(self, column: int, is_target: bool, change: tuple[float, float]) -> None:
        history = self.past_outputs if is_target else self.past_inputs
        convert(history.ring[:, 0, column], change, 0.0)


class Feedback(Engine, FeedbackContext):
    """The forward pass. Kernels see W with one row for each regressor. O(m · (n + l)) a step."""

    def __init__(self, sizes: Sizes, taps: Taps) -> None:
        Engine.__init__(self, sizes)
        FeedbackContext.__init__(self, sizes, taps)
        n_u, n_h, n_o, dtype = sizes.n_inputs, sizes.n_hidden, sizes.n_outputs, sizes.dtype
        self._taps, self.slope = taps, taps.slope
        self.input_taps = constant(taps.inputs, np.int64, registers=0)
        self.output_taps = constant(taps.outputs, np.int64, registers=0)
        self.first_feedback = n_u * len(taps.inputs)
        self._n_regressors = n = self.first_feedback + n_o * len(taps.outputs) + sizes.bias
        self._memory = max(taps.outputs, default=0)
        self.regressors = scratch(n, dtype)
        self.phi = scratch(n_h, dtype)
        self.phi_slope = scratch(n_h, dtype)
        self.W, self.V = self._declare_weights()
        self._weights = {"W": self.W, "V": self.V}
        self.cost = 4 * n_h * (n + n_o + 20)

    def _declare_weights(self) -> tuple[Any, Any]:
        _, n_h, n_o, _, dtype, *_ = self._sizes
        return state((n_h, self._n_regressors), dtype, transposed=True), state((n_o, n_h), dtype)

    def new_context(self) -> FeedbackContext:
        return FeedbackContext(self._sizes, self._taps)

    @inline
    def feedback_weights(self, tap: int) -> Tensor:
        """The rows of W that multiply the outputs fed back at this tap."""
        start = self.first_feedback + tap * len(self.V)
        return self.W[start : start + len(self.V)]

    @inline
    def take_inputs(self, row: Tensor, context: Any) -> None:
        assign(self.x, row)
        u = self.x[: len(self.x) - self.bias]
        for tap in range(len(self.input_taps)):
            delay = self.input_taps[tap]
            delayed = context.past_inputs.ago(delay - 1)[0] if delay else u
            assign(self.regressors[tap * len(u) :], delayed)
        for tap in range(len(self.output_taps)):
            delayed = context.past_outputs.ago(self.output_taps[tap] - 1)[0]
            assign(self.regressors[self.first_feedback + tap * len(delayed) :], delayed)
        if self.bias:
            self.regressors[len(self.regressors) - 1] = 1.0

    @inline
    def glance(self, context: Any) -> None:
        self.forward()

    @kernel
    def forward(self) -> None:
        vecmat(self.phi, self.regressors, self.W)
        for j in vectors(self.phi):
            phi, slope = logistic(self.phi[j], self.slope)
            inside = j < len(self.phi)
            self.phi[j], self.phi_slope[j] = where(inside, phi, 0.0), where(inside, slope, 0.0)
        for o in range(len(self.V)):
            self.logits[o] = dot(self.phi, self.V[o])

    @inline
    def output_slopes(self, P: Tensor) -> None:
        """Fill P = V diag(φ'), the derivative of the outputs by W x."""
        for o in range(len(P)):
            for j in vectors(P):
                P[o, j] = self.V[o, j] * self.phi_slope[j]

    @inline
    def move_on(self, context: Any) -> None:
        assign(context.past_inputs.push()[0], self.x[: len(self.x) - self.bias])
        assign(context.past_outputs.push()[0], self.logits)

    @inline
    def commit(self) -> None:
        self.move_on(self)
