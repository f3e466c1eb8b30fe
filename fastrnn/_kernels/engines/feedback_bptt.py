"""Truncated backpropagation through time for the output-feedback network."""

import math

from ..history import History
from ..linalg import add_outer, assign, clear_rows, copy, dot, vecmat
from ..losses import apply_link
from ..machine import Lifetime, Tensor, inline, kernel, scratch, vectors
from .base import Sizes
from .feedback import Feedback, Taps


class FeedbackBptt(Feedback):
    """Follows the newest error back `depth` rows, with current weights and stored activations.

    Rows before the start of the sequence are zero, and so contribute nothing.
    """

    def __init__(self, sizes: Sizes, taps: Taps, depth: int) -> None:
        super().__init__(sizes, taps)
        _, n_h, n_o, _, dtype, *_ = sizes
        self.past_regressors = History(depth + 1, (1, self._n_regressors), dtype)
        self.past_activations = History(depth + 1, (2, n_h), dtype)  # φ and φ'
        self.y = scratch(n_o, dtype)
        self.weight = scratch()
        self.d_outputs = scratch((depth + 1, n_o), dtype)  # by age
        self.d_hidden = scratch(n_h, dtype)
        self.dW, self.dV = self.W.like(Lifetime.SCRATCH), self.V.like(Lifetime.SCRATCH)
        self._gradients = {"W": self.dW, "V": self.dV}
        self.cost *= depth + 1

    @inline
    def record(self, y: Tensor, weight: float) -> None:
        assign(self.y, y)
        self.weight = weight
        copy(self.past_regressors.push()[0], self.regressors)
        activations = self.past_activations.push()
        copy(activations[0], self.phi)
        copy(activations[1], self.phi_slope)

    @kernel
    def backpropagate(self, loss: int) -> None:
        d_outputs, d_hidden = self.d_outputs, self.d_hidden
        for matrix in (self.dW, self.dV, d_outputs):
            clear_rows(matrix)
        copy(d_outputs[0], self.logits)
        apply_link(loss, d_outputs[0])
        for o in range(len(self.y)):
            error = 0.0 if math.isnan(self.y[o]) else d_outputs[0, o] - self.y[o]
            d_outputs[0, o] = self.weight * error

        for age in range(len(d_outputs)):
            activations = self.past_activations.ago(age)
            vecmat(d_hidden, d_outputs[age], self.V)
            for j in vectors(d_hidden):
                d_hidden[j] *= activations[1, j]
            add_outer(self.dV, 1.0, d_outputs[age], activations[0])
            add_outer(self.dW, 1.0, self.past_regressors.ago(age)[0], d_hidden)
            for tap in range(len(self.output_taps)):
                source = age + self.output_taps[tap]
                if source < len(d_outputs):
                    W = self.feedback_weights(tap)
                    for o in range(len(W)):
                        d_outputs[source, o] += dot(d_hidden, W[o])
