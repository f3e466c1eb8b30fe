"""Recursive least squares for a whole family of nested models at once."""

from collections.abc import Sequence

import numpy as np

from ..linalg import add_scaled, clear, dot
from ..machine import Part, Tensor, constant, kernel, scratch, state, vectors

BLOCK = 256  # features that share a covariance; the cost is linear in the number of blocks

_SURPRISE = 15.0**2  # a larger squared error, against the running one, loses weight
_TINY = 1e-30


class Ladder(Part):
    """Rung r regresses the target on the first `rungs[r]` features.

    The covariance is P = U diag(1 / information) Uᵀ with U unit upper triangular, updated column
    by column (Bierman, 1977). Its leading block is the covariance of a shorter model, so every
    rung's gain appears on the way to the last one's. P is positive by construction, and
    `information` never decays below the prior, so it cannot wind up.
    """

    def __init__(self, rungs: Sequence[int], forgetting: float, prior: float) -> None:
        n = rungs[-1]
        self.rungs = constant(rungs, np.int64)
        self.forgetting = forgetting
        self.prior = prior  # in rows' worth of information
        self.weights = state((len(rungs), n))
        self.factor = state((n, min(n, BLOCK)))  # row j: column j of U, above the diagonal
        self.information = state(n)
        self.noise = state()  # the last rung's running squared error
        self.count = state()
        self.gain = scratch(n)
        self.decorrelated = scratch(n)

    @kernel
    def predict(self, features: Tensor, out: Tensor) -> None:
        for r in range(len(self.rungs)):
            out[r] = dot(self.weights[r, : self.rungs[r]], features)

    @kernel
    def learn(self, features: Tensor, sizes: Tensor, errors: Tensor, forgetting: float) -> None:
        """One step on each rung's error. `sizes` are the features' usual magnitudes."""
        squared = errors[len(self.rungs) - 1] ** 2
        if self.noise < _TINY:
            self.noise = max(squared, _TINY)
        variance = max(1.0, squared / (_SURPRISE * self.noise))
        self.count = min(self.count + 1, 100.0)
        self.noise += (min(squared, 25 * self.noise) - self.noise) / self.count

        for j in range(len(self.gain)):
            start = j - j % BLOCK
            self.decorrelated[j] = features[j] + dot(self.factor[j, : j - start], features[start:])
        clear(self.gain)
        rung = 0
        for j in range(len(self.gain)):
            information = max(forgetting * self.information[j], self.prior * sizes[j] ** 2)
            if information > _TINY:
                f = self.decorrelated[j]
                step, pull = f / information, f / variance
                self.information[j] = information + f * pull
                variance += f * step
                column, gain = self.factor[j, : j % BLOCK], self.gain[j - j % BLOCK :]
                for i in vectors(column):
                    u = column[i]
                    column[i] = u - pull * gain[i]
                    gain[i] += step * u
                self.gain[j] = step
            if j + 1 == self.rungs[rung]:
                add_scaled(self.weights[rung], errors[rung] / variance, self.gain[: j + 1])
                rung += 1

    @kernel
    def reopen(self) -> None:
        """Keep the weights, but trust them no more than a prior."""
        for j in range(len(self.factor)):
            clear(self.factor[j])
        clear(self.information)
        self.noise = self.count = 0.0
