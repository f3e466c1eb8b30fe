"""Weights the rival forecasts of later steps by their errors in past trials."""

from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, Tensor, constant, inline, kernel, scratch, state
from .numbers import n_bands

ROLLOUT, DIRECT, SMOOTHING = range(3)
N_RIVALS = 3


class BlendSpec(NamedTuple):
    prior: tuple[float, float, float] = (0.2, 0.15, 0.65)
    caution: float = 0.1  # how far the weights stay even, however many trials there are
    doubt: float = 12.0  # trials, after which that is as strong as the errors themselves
    youth: float = 30.0  # trials, before which the prior leans towards smoothing
    memory: float = 300.0  # trials


class Blend(Part):
    """For each band of steps, the weights on the simplex that give the least squared error.

    Each rival's own error is inflated, the more so while trials are few. That draws the weights
    towards the prior over each rival's mean squared error.
    """

    def __init__(self, spec: BlendSpec, reach: int) -> None:
        bands = n_bands(reach)
        self.caution, self.doubt, self.memory = spec.caution, spec.doubt, spec.memory
        self.youth, self.mature_prior = spec.youth, constant(spec.prior, registers=0)
        self.prior = scratch(N_RIVALS, registers=0)
        first = np.vstack([np.eye(N_RIVALS)[ROLLOUT], np.tile([0.05, 0.05, 0.9], (bands - 1, 1))])
        self.weights = state((bands, N_RIVALS), registers=0, initial=first)
        self.products = state((bands, N_RIVALS, N_RIVALS), registers=0)  # of their errors
        self.n_trials = state(bands, registers=0)
        self.slopes = scratch(N_RIVALS, registers=0)

    @kernel
    def learn(self, band: int, errors: Tensor, share: float) -> None:
        """Take in the rivals' errors at one step, which is this share of a trial in its band."""
        self.n_trials[band] = count = min(self.n_trials[band] + share, self.memory)
        products, rate = self.products[band], share / count
        for a in range(N_RIVALS):
            for b in range(N_RIVALS):
                products[a, b] += rate * (errors[a] * errors[b] - products[a, b])
        # The other two have many weights to fit, and need more rows before they are any good.
        for a in range(N_RIVALS):
            maturity = 1.0 if a == SMOOTHING else (count + 1) / (count + 1 + self.youth)
            self.prior[a] = maturity * self.mature_prior[a]
        self._improve(self.weights[band], products, self.caution + self.doubt / count)

    @inline
    def reopen(self) -> None:
        """Some rivals have started again, so their past errors count for little."""
        for band in range(len(self.n_trials)):
            self.n_trials[band] = min(self.n_trials[band], 1.0)

    @kernel
    def _improve(self, weights: Tensor, products: Tensor, caution: float) -> None:
        """Move weight from the rival that costs the most to the one that costs the least."""
        slopes, worst, best = self.slopes, -1, 0
        for a in range(N_RIVALS):
            slopes[a] = self._penalty(products, a, caution) * weights[a]
            for b in range(N_RIVALS):
                slopes[a] += products[a, b] * weights[b]
            if weights[a] > 0 and (worst < 0 or slopes[a] > slopes[worst]):
                worst = a
            if slopes[a] < slopes[best]:
                best = a
        if worst >= 0 and slopes[worst] > slopes[best]:
            curvature = products[worst, worst] + products[best, best] - 2 * products[worst, best]
            curvature += self._penalty(products, worst, caution)
            curvature += self._penalty(products, best, caution)
            moved = min((slopes[worst] - slopes[best]) / curvature, weights[worst])
            weights[worst] -= moved
            weights[best] += moved

    @inline
    def _penalty(self, products: Tensor, rival: int, caution: float) -> float:
        return float(caution * products[rival, rival] / (N_RIVALS * self.prior[rival]))
