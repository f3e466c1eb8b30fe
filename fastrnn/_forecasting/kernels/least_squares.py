"""Recursive least squares for a whole family of nested models at once."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.linalg import add_scaled, clear, clear_rows, dot
from ..._kernels.machine import Part, Tensor, constant, inline, kernel, scratch, state, vectors

BLOCK = 256  # features that share a covariance; the cost is linear in the number of blocks

_SURPRISE = 20.0**2  # a larger squared error, against the running one, loses weight
_WILD, _DOUBTED = 10.0**2, 10.0  # after such a one, the bias rests on so many rows at most
_TINY = 1e-30


class RlsSpec(NamedTuple):
    most_features: int  # models with more are left out, bar the first
    forgetting: float
    prior: float  # in rows' worth of information


class NestedRls(Part):
    """Model r regresses the target on the first `orders[r]` features.

    The covariance is P = U diag(1 / information) Uᵀ with U unit upper triangular, updated column
    by column (Bierman, 1977). Its leading block is the covariance of a shorter model, so every
    model's gain appears on the way to the last one's. P is positive by construction, and
    `information` never decays below the prior, so it cannot wind up.
    """

    def __init__(self, orders: Sequence[int], spec: RlsSpec) -> None:
        orders = [order for order in orders if order <= max(spec.most_features, orders[0])]
        n = orders[-1]
        self.orders = constant(orders, np.int64)
        self.forgetting, self.prior = spec.forgetting, spec.prior
        self.weights = state((len(orders), n))
        self.factor = state((n, min(n, BLOCK)))  # row j: column j of U, within its block
        self.information = state(n)
        self.noise = state()  # the last model's running squared error
        self.usual_error = state()  # its root, over a longer past
        self.count = state()
        self.gain = scratch(n)
        self.decorrelated = scratch(n)
        self.cost = 4 * n * min(n, BLOCK)

    def initialise(self, memory: Any) -> None:
        index = np.arange(self.factor.shape[0])
        memory[self.factor][index, index % BLOCK] = 1.0

    @kernel
    def predict(self, features: Tensor, out: Tensor) -> None:
        for r in range(len(self.orders)):
            out[r] = dot(self.weights[r, : self.orders[r]], features)

    @kernel
    def row_variance(self, error: float, pace: float) -> float:
        """1 for a usual row; more for one that errs wildly, or comes in a noisy spell."""
        squared = error * error
        if self.noise < _TINY:
            self.noise = max(squared, _TINY)
        variance = max(1.0, squared / max(_SURPRISE * self.noise, _usual(pace)))
        if self.count > 100:
            variance *= min(max(self.noise / (self.usual_error**2 + _TINY), 1.0), 10.0)
        self.count = min(self.count + 1, 1000.0)
        self.noise += (min(squared, 25 * self.noise) - self.noise) / min(self.count, 50.0)
        self.usual_error += (math.sqrt(self.noise) - self.usual_error) / self.count
        return float(variance)

    @kernel
    def learn(
        self, features: Tensor, sizes: Tensor, errors: Tensor, variance: float, forgetting: float
    ) -> None:
        """One step on each model's error. `sizes` are the features' usual magnitudes."""
        factor, gain, information, orders = self.factor, self.gain, self.information, self.orders
        decorrelated = self.decorrelated
        for j in range(len(gain)):
            place = j & (BLOCK - 1)
            decorrelated[j] = dot(factor[j, : place + 1], features[j - place :])
        clear(gain)
        model = 0
        for j in range(len(gain)):
            known = max(forgetting * information[j], self.prior * sizes[j] * sizes[j])
            if known > _TINY:
                f, place = decorrelated[j], j & (BLOCK - 1)
                step, pull = f / known, f / variance
                information[j] = known + f * pull
                variance += f * step
                column, block_gain = factor[j, : place + 1], gain[j - place :]
                for i in vectors(column):
                    u, g = column[i], block_gain[i]
                    column[i], block_gain[i] = u - pull * g, g + step * u
            if j + 1 == orders[model]:
                add_scaled(self.weights[model], errors[model] / variance, gain[: j + 1])
                model += 1

    @inline
    def doubt_bias_if_wild(self, error: float, pace: float) -> None:
        """The level may have moved. The bias comes first, so no other weight shares its doubt."""
        if error * error > max(_WILD * self.noise, _usual(pace)):
            self.information[0] = min(self.information[0], _DOUBTED)

    @kernel
    def forget(self, start: int, stop: int) -> None:
        """These features are new ones from now on."""
        for j in range(start, stop):
            place = j & (BLOCK - 1)
            for later in range(j, min(len(self.factor), j - place + BLOCK)):
                self.factor[later, place] = 0.0
            clear(self.factor[j])
            self.factor[j, place], self.information[j] = 1.0, 0.0
            for model in range(len(self.orders)):
                self.weights[model, j] = 0.0

    @kernel
    def reopen(self) -> None:
        """Keep the weights, but trust them no more than a prior."""
        for j in range(len(self.factor)):
            clear(self.factor[j])
            self.factor[j, j & (BLOCK - 1)] = 1.0
        clear(self.information)
        self.noise = self.usual_error = self.count = 0.0

    @kernel
    def restart(self) -> None:
        """Forget everything."""
        self.reopen()
        clear_rows(self.weights)


@inline
def _usual(pace: float) -> float:
    """No squared error below this is wild. It is like the target's changes, as a rare sale's is."""
    return 4 * pace * pace
