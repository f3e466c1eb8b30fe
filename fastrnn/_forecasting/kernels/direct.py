"""Regressions that predict a later step directly, with no guess fed back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import (
    Part,
    PartList,
    Tensor,
    constant,
    horizontal_sum,
    inline,
    kernel,
    lanes_at,
    scratch,
    state,
    vectors,
    where,
    zeros,
)
from .lags import Lags
from .least_squares import NestedRls, RlsSpec
from .numbers import band_of, n_bands, scattered
from .periods import WEEK

_N_RECENT = 3  # values before the last one
_N_SHARED = _N_RECENT + 2  # and two means


class DirectSpec(NamedTuple):
    cycles: Sequence[int]  # how many periods back to look; WEEK stands for the long cycle
    fits_per_row: int  # bands that learn from each row, once the stream is mature
    youth: int = 1500  # rows, during which all of them do
    forgetting: float = 0.9997
    prior: float = 1.0  # in rows' worth of information


class Direct(Part):
    """A ridge regression for each band of steps after the first, on values less the last one.

    They are the values just before it, the means over both periods and, for each of several
    earlier cycles, the value at the origin's phase and at the target's.
    """

    def __init__(self, spec: DirectSpec, reach: int) -> None:
        n = _N_SHARED + 2 * len(spec.cycles)
        self.reach, self.fits_per_row, self.youth = reach, spec.fits_per_row, spec.youth
        self.cycles = constant(spec.cycles, np.int64, registers=0)
        self.period = state(dtype=np.int64, initial=1)
        self.long_period = state(dtype=np.int64, initial=WEEK)
        self.count = state(dtype=np.int64)
        self.energy = state()  # the features' mean square, which scales the prior
        rls = RlsSpec(n, spec.forgetting, spec.prior)
        self.bands = PartList([NestedRls([n], rls) for _ in range(n_bands(reach) - 1)])
        self.features, self.sizes, self.error = scratch(n), scratch(n), scratch(1)

    @inline
    def prepare(self, lags: Lags) -> None:
        """Precedes the forecasts from the newest row."""
        self._describe_origin(lags.values(), lags.depth)

    @kernel
    def forecast(self, lags: Lags, step: int) -> float:
        self._describe_step(lags.values(), lags.depth, step)
        band = band_of(max(min(step, self.reach - 1), 1))
        self.bands[band - 1].predict(self.features, self.error)
        return float(lags.at(0) + self.error[0])

    @kernel
    def learn(self, lags: Lags, age: int, pace: float) -> None:
        """Fit the value of this age, from an origin in each of the bands whose turn it is."""
        self.count += 1
        n = len(self.bands)
        n_fits = n if self.count < self.youth else min(self.fits_per_row, n)
        for turn in range(self.count * n_fits, (self.count + 1) * n_fits):
            first = 1 << turn % n
            step = first + int(scattered(self.count) * (min(2 * first, self.reach) - first))
            origin = age + step + 1
            if lags.depth - origin > max(self.period, _N_RECENT):
                self._describe_origin(lags.values()[origin:], lags.depth - origin)
                self._describe_step(lags.values()[origin:], lags.depth - origin, step)
                self._fit(self.bands[turn % n], lags.at(age) - lags.at(origin), pace)

    @kernel
    def restart(self, lags: Lags, period: int, long_period: int, pace: float) -> None:
        """Forget everything, and go through the stored rows again with these periods."""
        self.period, self.long_period, self.count, self.energy = period, long_period, 0, 0.0
        for band in range(len(self.bands)):
            self.bands[band].restart()
        for age in range(lags.depth - 1, -1, -1):
            if lags.may_fit(age):
                self.learn(lags, age, pace)

    @kernel
    def _describe_origin(self, past: Tensor, depth: int) -> None:
        for age in range(_N_RECENT):
            self.features[age] = past[age + 1] - past[0]
        short, long = max(self.period, WEEK), max(self.long_period, WEEK * WEEK)
        self.features[_N_RECENT] = _mean(past[: max(min(short, depth), 1)]) - past[0]
        self.features[_N_RECENT + 1] = _mean(past[: max(min(long, depth), 1)]) - past[0]

    @kernel
    def _describe_step(self, past: Tensor, depth: int, step: int) -> None:
        period = max(self.period, 1)
        nearest = period * (step // period + 1)
        for i in range(len(self.cycles)):
            cycle = self.long_period if self.cycles[i] == WEEK else self.cycles[i] * period
            lag = cycle if step < cycle else max(cycle, 1) * (step // max(cycle, 1) + 1)
            if lag >= depth:
                lag = nearest
            is_stored = step < lag < depth
            pair = self.features[_N_SHARED + 2 * i :]
            pair[0] = past[lag] - past[0] if is_stored else 0.0
            pair[1] = past[lag - step - 1] - past[0] if is_stored else 0.0

    @kernel
    def _fit(self, rls: NestedRls, change: float, pace: float) -> None:
        features, energy = self.features, 0.0
        for i in range(len(features)):
            energy += features[i] ** 2 / len(features)
        self.energy += (energy - self.energy) / min(self.count, 500)
        size = math.sqrt(self.energy)
        for i in range(len(features)):
            self.sizes[i] = size
        rls.predict(features, self.error)
        self.error[0] = change - self.error[0]
        variance = rls.row_variance(self.error[0], pace)
        rls.learn(features, self.sizes, self.error, variance, rls.forgetting)


@inline
def _mean(values: Tensor) -> float:
    total = zeros(values, lanes_at(values, 0, 1))
    for j in vectors(values):
        total += where(j < len(values), values[j], 0.0)
    return float(horizontal_sum(total) / len(values))
