"""A bank of exponential smoothing models, one in each lane of a vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.linalg import clear, clear_rows
from ..._kernels.machine import (
    Lanes,
    Part,
    Vector,
    constant,
    horizontal_sum,
    inline,
    kernel,
    maximum,
    minimum,
    scratch,
    sequence,
    sqrt,
    state,
    vectors,
    where,
)
from .lags import Lags
from .numbers import band_of, clipped, n_bands
from .trials import Trials

_LARGEST = 1e12  # whose squares can be summed in single precision
_TINY = 1e-24


class Smoother(NamedTuple):
    """One model's rates. Those with a season come first in a bank."""

    level: float
    season: float = 0.0
    long_season: float = 0.0  # as a share of what the other two leave of an error
    trend: float = 0.0  # the least rate; until then, the trend is the mean of all changes
    damping: float = 1e9  # h steps add h / (1 + damping · h) times the trend


class SmoothingSpec(NamedTuple):
    models: Sequence[Smoother]
    table_rows: int  # for both seasons together
    n_trials: int
    memory: float = 600.0  # rows, over which the models are judged
    doublings: int = 4  # a model's weight goes as its loss to the power -2^doublings


class Smoothing(Part):
    """Holt-Winters models with two seasons (Taylor, 2003) and a damped trend.

    Each adds a fitted share of its last residual, for each band of steps. They are weighted by
    their errors over all the steps of past trials, to the power 1.5: with absolute errors a rare
    peak would count for too little, and with squared ones an odd row for too much.
    """

    def __init__(self, spec: SmoothingSpec, reach: int) -> None:
        models, single = [Smoother(*model) for model in spec.models], np.float32
        n, bands = len(models), n_bands(reach)
        rates = np.array(models).T
        self.n_seasonal = sum(model.season > 0 for model in models)
        self.table_rows, self.memory, self.doublings = spec.table_rows, spec.memory, spec.doublings
        self.level_rate, self.season_rate = constant(rates[0], single), constant(rates[1], single)
        self.long_share, self.trend_rate = constant(rates[2], single), constant(rates[3], single)
        self.damping = constant(rates[4], single)
        self.period = state(dtype=np.int64, initial=1, below=spec.table_rows + 1)
        self.long_period = state(dtype=np.int64, below=spec.table_rows + 1)  # or 0
        self.count = state()
        self.level = sequence(n, single)
        self.residual = sequence(n, single)
        self.trend = state(n, single)
        self.losses = state(n, single)
        self.weights = state(n, single, initial=1 / n)
        # The regression of each band's errors on the residual at the origin.
        self.covariance, self.variance = state((bands, n), single), state((bands, n), single)
        self.trials = Trials(spec.n_trials, reach)
        self.trial_residuals = sequence((spec.n_trials, n), single)
        self.trial_paths = sequence((spec.n_trials, reach, n), single)
        # A row for each phase of the first season, then of the second, and room for a last load.
        self.table = state((spec.table_rows + 1) * self.n_seasonal + n, single, slack=True)
        self.rows = scratch(2, np.int64)  # where the two seasons' rows for some time begin

    @kernel
    def forecast(self, time: int, step: int) -> float:
        """The weighted mean for a step, where the next row has this number and step zero."""
        band, total = band_of(min(step, self.trials.reach - 1)), 0.0
        self._locate(time + step)
        for j in vectors(self.level):
            guess = self._path(step, j) + self._share(band, j) * self.residual[j]
            total += horizontal_sum(self.weights[j] * guess)
        return total

    @kernel
    def update(self, time: int, value: float, may_fit: bool) -> None:
        """Take in the row with this number. One that may not be fitted moves only the levels."""
        value, trials = clipped(value, -_LARGEST, _LARGEST), self.trials
        for slot in range(len(trials.steps) if may_fit else 0):
            if trials.is_open(slot):
                self._score(slot, trials.steps[slot], value)
        self._smooth(time, value, may_fit)
        slot = trials.advance(time, len(trials.steps))
        if slot >= 0:
            self._begin_trial(slot, time + 1)
        if may_fit:
            self._weigh()

    @kernel
    def restart(self, lags: Lags, period: int, long_period: int) -> None:
        """Forget everything, and go through the stored rows again with these periods."""
        period = period if period <= min(self.table_rows, lags.depth) else 1
        self.period, self.count = max(period, 1), 0.0
        fits = period > 1 and period + long_period <= self.table_rows
        self.long_period = long_period if fits else 0
        clear(self.table)
        clear(self.losses)
        clear(self.residual)
        clear_rows(self.covariance)
        clear_rows(self.variance)
        self.trials.close()
        self._take_first_cycle(lags)
        for age in range(lags.depth - self.period - 1, -1, -1):
            self.update(lags.time - 1 - age, lags.at(age), lags.may_fit(age))

    @kernel
    def _take_first_cycle(self, lags: Lags) -> None:
        """Start from the oldest cycle that is stored, less the rise from it to the next."""
        period, oldest = self.period, max(lags.depth - 1, 0)
        mean = slope = 0.0
        for i in range(period):
            mean += lags.at(oldest - i) / period
            if lags.depth >= 2 * period > 2:
                slope += (lags.at(oldest - i - period) - lags.at(oldest - i)) / period**2
        for i in range(period if period > 1 else 0):
            effect = lags.at(oldest - i) - mean - slope * (i - (period - 1) / 2)
            row = (lags.time - 1 - oldest + i) % period * self.n_seasonal
            for model in range(self.n_seasonal if lags.may_fit(oldest - i) else 0):
                self.table[row + model] = clipped(effect, -_LARGEST, _LARGEST)
        for model in range(len(self.level)):
            level = mean + slope * (period - 1) / 2
            self.level[model] = clipped(level, -_LARGEST, _LARGEST)
            self.trend[model] = clipped(slope, -_LARGEST, _LARGEST)
        self.count = period

    @inline
    def _locate(self, time: int) -> None:
        period, unused = max(self.period, 1), self.table_rows
        long_row = min(period + time % self.long_period, unused) if self.long_period else unused
        self.rows[0], self.rows[1] = time % period * self.n_seasonal, long_row * self.n_seasonal

    @inline
    def _season(self, j: Lanes) -> Vector:
        both = self.table[self.rows[0] :][j] + self.table[self.rows[1] :][j]
        return where(j < self.n_seasonal, both, 0.0)

    @inline
    def _rise(self, step: int, j: Lanes) -> Vector:
        return self.trend[j] * (step + 1.0) / (1.0 + self.damping[j] * (step + 1.0))

    @inline
    def _path(self, step: int, j: Lanes) -> Vector:
        return self.level[j] + self._rise(step, j) + self._season(j)

    @inline
    def _share(self, band: int, j: Lanes) -> Vector:
        return minimum(
            maximum(self.covariance[band, j] / (self.variance[band, j] + _TINY), 0.0), 1.5
        )

    @kernel
    def _smooth(self, time: int, value: float, may_fit: bool) -> None:
        self.count += may_fit
        n, period, count = len(self.level), max(self.period, 1), max(self.count, 1.0)
        # Young models average all that they have seen.
        least_rate = min(period / (count + period / 2), 0.5)
        has_season = 1.0 * (may_fit and period > 1)
        has_long_season = 1.0 * (may_fit and self.long_period > 0 and count > 2 * period)
        self._locate(time)
        short, long = self.table[self.rows[0] :], self.table[self.rows[1] :]
        for j in vectors(self.level):
            rise = self._rise(0, j)
            error = where(j < n, value - self.level[j] - rise - self._season(j), 0.0)
            to_level = maximum(self.level_rate[j], 1 / count)
            to_season = has_season * maximum(self.season_rate[j], least_rate) * (1.0 - to_level)
            to_season = where(j < self.n_seasonal, to_season, 0.0)
            to_long = has_long_season * self.long_share[j] * (1.0 - to_level - to_season)
            change = rise + to_level * error
            self.level[j] += change
            if may_fit:
                self.trend[j] += maximum(self.trend_rate[j], 1 / count) * (change - self.trend[j])
            short[j] += to_season * error
            long[j] += to_long * error
            self.residual[j] = error * (1.0 - to_level - to_season - to_long)

    @kernel
    def _begin_trial(self, slot: int, time: int) -> None:
        for step in range(self.trials.reach):
            self._locate(time + step)
            for j in vectors(self.level):
                self.trial_paths[slot, step, j] = self._path(step, j)
        for j in vectors(self.level):
            self.trial_residuals[slot, j] = self.residual[j]

    @kernel
    def _score(self, slot: int, step: int, value: float) -> None:
        band, n = band_of(step), len(self.level)
        width = max(1 << band >> 1, 1)
        kept = 1 - 1 / (200.0 * width)
        for j in vectors(self.level):
            error = where(j < n, value - self.trial_paths[slot, step, j], 0.0)
            residual = self.trial_residuals[slot, j]
            miss = abs(error - self._share(band, j) * residual)
            self.losses[j] += miss * sqrt(miss)
            self.covariance[band, j] = kept * self.covariance[band, j] + error * residual
            # The errors' own size holds the share near zero until there are many of them.
            doubt = error * error * (width / (self.count + width))
            self.variance[band, j] = kept * self.variance[band, j] + residual * residual + doubt

    @kernel
    def _weigh(self) -> None:
        losses, n = self.losses, len(self.losses)
        best, total = losses[0], 0.0
        for model in range(1, n):
            best = min(best, losses[model])
        kept = 1 - 1 / max(self.memory, 8.0 * self.trials.reach)
        for j in vectors(losses):
            weight = (best + _TINY) / (losses[j] + _TINY)
            for _ in range(self.doublings):
                weight *= weight
            self.weights[j] = where(j < n, weight, 0.0)
            total += horizontal_sum(self.weights[j])
            losses[j] *= kept
        for j in vectors(losses):
            self.weights[j] *= 1 / total
