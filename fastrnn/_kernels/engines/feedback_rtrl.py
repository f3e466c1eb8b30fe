"""Real-time recurrent learning for the output-feedback network."""

from typing import Any

from ..history import History
from ..linalg import add_scaled, clear, clear_rows, copy_rows, dot, rescale
from ..machine import Tensor, inline, kernel, scratch, state, vectors
from .base import LARGEST_SQUARED_SLOPE, Sizes, first_order_move
from .feedback import Feedback, Taps


class FeedbackRtrl(Feedback):
    """S(k) = dy/dθ at fixed regressors + Σ over the output taps d of P W_d S(k - d).

    `theta` holds W, one regressor after another, and then V. O(taps · l² · weights) a step.
    """

    def __init__(self, sizes: Sizes, taps: Taps) -> None:
        super().__init__(sizes, taps)
        _, n_h, n_o, _, dtype, *_ = sizes
        shape = (n_o, *self.theta.shape)
        self.past_jacobians = History(self._memory, shape, dtype)
        self.jacobian = scratch(shape, dtype, slack=True)
        self.P = scratch((n_o, n_h), dtype)
        self._group, self._n_inner, self._n_units = n_h, self._n_regressors * n_h, n_h
        self.cost += (len(taps.outputs) * n_o + 2) * n_o * shape[1]

    def _declare_weights(self) -> tuple[Any, Any]:
        _, n_h, n_o, _, dtype, *_ = self._sizes
        n = self._n_regressors
        self.theta = state((n + n_o) * n_h, dtype, slack=True)
        W = self.theta.view(lambda theta: theta[: n * n_h].reshape(n, n_h), transposed=True)
        return W, self.theta.view(lambda theta: theta[n * n_h :].reshape(n_o, n_h))

    @kernel
    def commit(self) -> None:
        n, n_h = self.W.shape
        self.output_slopes(self.P)
        for o in range(len(self.V)):
            row, slopes = self.jacobian[o], self.P[o]
            clear(row[n * n_h :])
            # In this order, each store's zero padding is overwritten by the next.
            for k in range(n):
                block = row[k * n_h :]
                for j in vectors(slopes):
                    block[j] = self.regressors[k] * slopes[j]
            add_scaled(row[(n + o) * n_h :], 1.0, self.phi)
            for tap in range(len(self.output_taps)):
                past = self.past_jacobians.ago(self.output_taps[tap] - 1)
                W = self.feedback_weights(tap)
                for source in range(len(W)):
                    add_scaled(row, dot(slopes, W[source]), past[source])
        copy_rows(self.past_jacobians.push(), self.jacobian)
        # All weights' slopes explode together, so it is enough to watch V's.
        by_V = self.jacobian[0, n * n_h :]
        if not dot(by_V, by_V) < LARGEST_SQUARED_SLOPE:
            for age in range(len(self.past_jacobians.ring)):
                clear_rows(self.past_jacobians.ago(age))
        self.move_on(self)

    @inline
    def move_state_with(self, step: Tensor) -> None:
        for age in range(len(self.past_outputs.ring)):
            outputs, jacobian = self.past_outputs.ago(age)[0], self.past_jacobians.ago(age)
            for o in range(len(outputs)):
                outputs[o] += first_order_move(jacobian[o], step)

    @inline
    def shrink_sensitivities(self, factor: float) -> None:
        for age in range(len(self.past_jacobians.ring)):
            for o in range(len(self.V)):
                rescale(self.past_jacobians.ago(age)[o], factor)
