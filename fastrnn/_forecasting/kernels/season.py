"""Running statistics of a series at every lag, and the lags at which it repeats."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._kernels.linalg import clear
from ..._kernels.machine import (
    Part,
    Tensor,
    constant,
    inline,
    kernel,
    maximum,
    minimum,
    scratch,
    sequence,
    state,
    vectors,
    where,
    zeros,
)
from .lags import Lags
from .numbers import clipped
from .periods import Periods, PeriodSpec

BATCH = 32  # rows that are taken in together, so that most rows touch none of this memory

_N_ECHOES = 8
_PANEL = 2  # vectors of lags at a time, whose sums do not wait for each other
_MEMORY = 1000.0  # rows, for the autocovariance; the variogram remembers four times as many
_LARGEST = 1e15  # whose square fits single precision


@functools.lru_cache(maxsize=1)
def _lag_numbers(longest: int) -> Any:
    """One table for all of a model's targets."""
    return constant(np.arange(longest), np.float32, registers=_PANEL)


class Season(Part):
    """Keeps the autocovariance of the changes, for one step, and the variogram, for the periods.

    The echoes are the highest peaks of the autocovariance. Multiples of a period are peaks too, so
    `echo` averages over several cycles, and over days and weeks alike.
    """

    def __init__(self, longest: int, given: Sequence[int]) -> None:
        """Lags below `longest` are watched. The user may give the periods."""
        self.longest = longest
        self.periods = Periods(longest, given, PeriodSpec())
        self.echoes = state(_N_ECHOES, np.int64, below=longest)
        self.weights = state(_N_ECHOES)
        self.count = state()
        self.n_compared = state()  # the rows behind the variogram
        self.reviewed = state()  # how many there were when the periods were last chosen
        self.pending = sequence(dtype=np.int64, below=BATCH + 1)  # rows not yet taken in
        self.covariance = state(longest, np.float32, registers=_PANEL)
        self.variogram = state(longest, np.float32, registers=_PANEL)
        self.lag = _lag_numbers(longest)
        self.levels = scratch(longest + BATCH, np.float32, registers=_PANEL)
        self.changes = scratch(longest + BATCH, np.float32, registers=_PANEL)
        self.newest = scratch(BATCH, np.float32)  # the changes of the rows being taken in, clipped
        self.ages = scratch(BATCH, np.int64)

    @kernel
    def echo(self, past: Tensor, back: int) -> float:
        """The value one season before the row that lies `back` rows before the next one."""
        total = 0.0
        for k in range(_N_ECHOES):
            total += self.weights[k] * past[max(self.echoes[k] - 1 + back, 0)]
        return total if self.echoes[0] > 0 else float(past[0])

    @kernel
    def follow(self, lags: Lags, pace: float, spread: float, learn: bool) -> None:
        """Follows each push. A young series is reviewed on every row."""
        self.pending = min(self.pending + 1, BATCH)
        if not learn or self.pending < min(self.count / 32 - 3, BATCH):
            return
        n_rows = 0
        for age in range(min(self.pending, lags.depth - 1)):
            self.ages[n_rows] = age
            n_rows += lags.may_fit(age)
        self.pending = 0
        if n_rows == 0:
            return
        self.count += n_rows
        self.n_compared += n_rows
        n_lags = min(self.longest, lags.depth)
        self._take_in(lags.values(), self.ages[:n_rows], n_lags, 4 * pace, 8 * spread)
        self._choose_echoes()
        self.review(lags.depth)

    @kernel
    def review(self, depth: int) -> None:
        """Choose the periods anew, if that is due. So many rows are stored."""
        count = self.n_compared
        if len(self.periods.given):
            self.periods.accept_given(depth)
        elif count >= min(1.03 * self.reviewed, self.reviewed + 512):
            self.reviewed, seen = count, int(min(self.longest, 0.6 * count + 2))
            self.periods.choose(self.variogram[:seen], min(count, 4 * _MEMORY))

    @kernel
    def _take_in(
        self,
        past: Tensor,
        ages: Tensor,
        n_lags: int,
        largest_change: float,
        largest_difference: float,
    ) -> None:
        """Changes and differences are clipped, or two peaks would make a season."""
        levels, changes, n_rows = self.levels, self.changes, len(ages)
        for age in range(n_lags + ages[n_rows - 1]):
            levels[age] = clipped(past[age] - past[0], -_LARGEST, _LARGEST)
            changes[age] = clipped(past[age] - past[age + 1], -_LARGEST, _LARGEST)
        for i in range(n_rows):
            self.newest[i] = clipped(changes[ages[i]], -largest_change, largest_change)
        kept = (1 - 1 / _MEMORY) ** float(n_rows)
        for j in vectors(self.covariance[:n_lags], _PANEL):
            products = squares = zeros(levels, j)
            for i in range(n_rows):
                age = ages[i]
                products += self.newest[i] * changes[age:][j]
                difference = minimum(abs(levels[age:][j] - levels[age]), largest_difference)
                squares += difference * difference
            covariance, variogram = self.covariance[j], self.variogram[j]
            # Each lag is a running mean over the pairs that it has had.
            pairs = minimum(maximum(self.n_compared + 1 - self.lag[j], float(n_rows)), 4 * _MEMORY)
            mean = variogram + (squares - n_rows * variogram) / pairs
            self.covariance[j] = where(j < n_lags, kept * covariance + products, covariance)
            self.variogram[j] = where(j < n_lags, mean, variogram)

    @kernel
    def _choose_echoes(self) -> None:
        covariance, echoes, weights = self.covariance, self.echoes, self.weights
        clear(weights)
        for k in range(_N_ECHOES):
            echoes[k] = 0
        least = 0.0  # a lower peak cannot be among the chosen
        for lag in range(3, int(min(len(covariance) - 1, self.count))):
            height = float(covariance[lag])
            if height <= least or height <= covariance[lag - 1] or height < covariance[lag + 1]:
                continue
            weight, k = self._weight(lag), _N_ECHOES - 1
            if weight > weights[k]:
                while k > 0 and weight > weights[k - 1]:
                    echoes[k], weights[k] = echoes[k - 1], weights[k - 1]
                    k -= 1
                echoes[k], weights[k] = lag, weight
                if echoes[_N_ECHOES - 1] > 0 and self.count > 2 * len(covariance):
                    least = 0.9 * covariance[echoes[_N_ECHOES - 1]]
        total = 0.0
        for k in range(_N_ECHOES):
            total += weights[k]
        for k in range(_N_ECHOES):
            weights[k] = weights[k] / total if total > 0 else 0.0

    @inline
    def _weight(self, lag: int) -> float:
        # A long lag has had fewer pairs, and its estimate is marked down by its error.
        pairs = _remembered(self.count - lag + 4)
        share = min(self.covariance[lag] / self.covariance[0], 1.0)
        r = min(share * _remembered(self.count) / pairs, 0.9999) - (1 - share) / math.sqrt(pairs)
        return (r / (1 - r)) ** 2 if r > 0 else 0.0


@inline
def _remembered(rows: float) -> float:
    return rows * _MEMORY / (rows + _MEMORY)
