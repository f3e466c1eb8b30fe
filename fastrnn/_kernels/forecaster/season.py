"""Finds the periods of a series online, from the running autocorrelation of its changes."""

import math

import numpy as np

from ..linalg import clear
from ..machine import Part, Tensor, kernel, state, vectors

SHORTEST = 3
OVERHANG = 8  # history beyond the longest period

_N_PERIODS = 8
_MEMORY = 1000.0
_REVIEW = 32  # rows between two choices of periods


class Season(Part):
    """A weighted set of lags at which the series repeats.

    They are the highest peaks of the autocorrelation. Multiples of a period are peaks too, so
    `echo` averages over several cycles, and over days and weeks alike.
    """

    def __init__(self, longest: int) -> None:
        self.covariance = state(longest)  # of a change with the one this many rows before it
        self.lags = state(_N_PERIODS, np.int64, below=longest)
        self.weights = state(_N_PERIODS)
        self.count = state(dtype=np.int64)

    @kernel
    def echo(self, history: Tensor, back: int) -> float:
        """The value one season before the row that lies `back` rows before the next one."""
        total = 0.0
        for k in range(_N_PERIODS):
            total += self.weights[k] * history[max(self.lags[k] - 1 + back, 0)]
        return total if self.lags[0] > 0 else float(history[0])

    @kernel
    def learn(self, history: Tensor, largest: float) -> None:
        """Take in the change from history[1] to history[0], the newest value."""
        change, older = min(max(history[0] - history[1], -largest), largest), history[1:]
        for j in vectors(self.covariance):
            kept = (1 - 1 / _MEMORY) * self.covariance[j]
            self.covariance[j] = kept + change * (history[j] - older[j])
        self.count += 1
        if self.count % _REVIEW == 0 or self.count < 4 * _REVIEW:
            self._choose()

    @kernel
    def _choose(self) -> None:
        covariance, lags, weights = self.covariance, self.lags, self.weights
        clear(weights)
        for k in range(_N_PERIODS):
            lags[k] = 0
        for lag in range(SHORTEST, min(len(covariance) - 1, self.count)):
            height = covariance[lag]
            if height <= max(0.0, covariance[lag - 1]) or height < covariance[lag + 1]:
                continue
            # A long lag has had fewer pairs, and its estimate is marked down by its error.
            pairs = _remembered(self.count - lag + 4)
            share = min(height / covariance[0], 1.0)
            r = min(share * _remembered(self.count) / pairs, 0.9999)
            r -= (1 - share) / math.sqrt(pairs)
            weight = (r / (1 - r)) ** 2 if r > 0 else 0.0
            k = _N_PERIODS - 1
            if weight > weights[k]:
                while k > 0 and weight > weights[k - 1]:
                    lags[k], weights[k] = lags[k - 1], weights[k - 1]
                    k -= 1
                lags[k], weights[k] = lag, weight
        total = 0.0
        for k in range(_N_PERIODS):
            total += weights[k]
        for k in range(_N_PERIODS):
            weights[k] = weights[k] / total if total > 0 else 0.0


@kernel
def _remembered(rows: int) -> float:
    return rows * _MEMORY / (rows + _MEMORY)
