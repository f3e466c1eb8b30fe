"""Chooses the periods of a series from its variogram."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, Tensor, constant, inline, kernel, scratch, state

WEEK = 7  # periods

_SMOOTH = 16  # rows; a shorter period is not mistaken for its neighbour


class PeriodSpec(NamedTuple):
    multiples: int = 8  # of a period, that vouch for it
    doubt: float = 1.9  # how far a dip is marked down for its standard error
    smoothing: float = 0.7  # the power of the smoothness by which the rows count for less
    least_dip: float = 0.03
    nearly: float = 0.75  # the share of the best dip that a divisor of its lag needs
    nearly_daily: float = 0.3  # and that a seventh of it needs
    loyalty: float = 0.85  # and that the present period needs, to stay
    longer: float = 0.9  # a second period has at most this share of the first one's error


class Periods(Part):
    """The shortest lag at which the seasonal naive error dips nearly as far as anywhere.

    That error, squared, is the variogram. A dip is measured against the mean over the cycle around
    it, which a trend or a wandering level does not fake, and at the lag's multiples too.
    """

    def __init__(self, n_lags: int, given: Sequence[int], spec: PeriodSpec) -> None:
        self.multiples, self.doubt, self.least_dip = spec.multiples, spec.doubt, spec.least_dip
        self.nearly, self.nearly_daily = spec.nearly, spec.nearly_daily
        self.loyalty, self.longer, self.smoothing = spec.loyalty, spec.longer, spec.smoothing
        self.given = constant(sorted(given), np.int64, registers=0)
        self.shortest = state(dtype=np.int64, initial=1, below=n_lags)  # 1 for no season
        self.second = state(dtype=np.int64, below=n_lags)  # a longer one, or 0
        self.sums = scratch(n_lags + 1, registers=0)  # of the variogram, below each lag

    @inline
    def long_cycle(self) -> int:
        """The second period or, if none is known, a week of the first."""
        return int(self.second if self.second > 0 else WEEK * max(self.shortest, 1))

    @inline
    def longest_held(self, depth: int) -> int:
        """The longest period of which so many rows hold a whole cycle."""
        return int(self.second if 0 < self.second <= depth else max(self.shortest, 1))

    @kernel
    def accept_given(self, depth: int) -> None:
        """Take up each of the user's periods once a cycle of it has been seen."""
        for i in range(len(self.given)):
            if self.given[i] <= depth:
                if i == 0:
                    self.shortest = self.given[0]
                else:
                    self.second = self.given[i]

    @kernel
    def choose(self, variogram: Tensor, n_rows: float) -> None:
        """`variogram` covers the lags that have been seen, and rests on so many rows."""
        self.sums[0] = 0.0
        for lag in range(len(variogram)):
            self.sums[lag + 1] = self.sums[lag] + variogram[lag]
        cycle, dip = self._deepest(variogram, n_rows)
        cycle = self._fundamental(variogram, cycle, dip, n_rows)
        # Days that differ dip far less than their week, and are worth knowing all the same.
        day = (cycle + WEEK // 2) // WEEK
        if day > 1 and _divides(day, cycle, WEEK):
            needed = self.nearly_daily * (self.loyalty if day == self.shortest else 1.0)
            if self._dip(variogram, day, n_rows) >= needed * self._dip(variogram, cycle, n_rows):
                cycle = day
        self.shortest = self._sharpened(variogram, cycle)
        self.second, day, week = 0, self.shortest, WEEK * self.shortest
        if 1 < day <= week < min(len(variogram), n_rows / 2):
            rival = min(self.longer * variogram[week - day], variogram[2 * day])
            self.second = week if variogram[week] < rival else 0

    @kernel
    def _deepest(self, variogram: Tensor, n_rows: float) -> tuple[int, float]:
        """A lag and its dip. A change restarts the experts, so the present cycle has an edge."""
        best, deepest = 1, self.least_dip
        for period in range(2, len(variogram) - 1):
            if 2 * variogram[period] <= variogram[period - 1] + variogram[period + 1]:
                dip = self._dip(variogram, period, n_rows)
                if dip > deepest:
                    best, deepest = period, dip
        for present in (self.shortest, self.long_cycle()):
            if self.shortest > 1 and present < len(variogram) - 1:
                dip = self._dip(variogram, present, n_rows)
                if dip >= (self.loyalty * deepest if best > 1 else -self.least_dip):
                    return present, dip
        return best, deepest

    @kernel
    def _fundamental(self, variogram: Tensor, lag: int, dip: float, n_rows: float) -> int:
        """The shortest divisor of a lag that dips nearly as far."""
        for cycles in range(lag // 2, 1, -1):
            period = (lag + cycles // 2) // cycles
            share = self.nearly * (self.loyalty if period == self.shortest else 1.0)
            needed = share * max(dip, 0.0)
            if _divides(period, lag, cycles) and self._dip(variogram, period, n_rows) >= needed:
                return period
        return lag

    @kernel
    def _sharpened(self, variogram: Tensor, period: int) -> int:
        """The period or a neighbour. In a smooth season only far multiples tell them apart."""
        count = min((len(variogram) - 1) // (period + 1), 3 * self.multiples)
        best, least = period, math.inf
        for rival in range(period - 1, period + 2 if period >= _SMOOTH and count > 1 else 0):
            misfit = 0.0
            for lag in range(rival, count * rival + 1, rival):
                misfit += variogram[lag] - self._around(variogram, lag, period)
            if misfit < least:
                best, least = rival, misfit
        return best

    @kernel
    def _dip(self, variogram: Tensor, period: int, n_rows: float) -> float:
        """The share by which the error at this lag's multiples is below that around them."""
        at = around = 0.0
        count = min((len(variogram) - 1) // period, self.multiples)
        for multiple in range(1, count + 1):
            at += variogram[multiple * period] / multiple
            around += self._around(variogram, multiple * period, period) / multiple
        if not around > 0:
            return 0.0
        # A smooth series has fewer independent rows, and a long lag has more rivals.
        smoothness = min(around / (variogram[1] + 1e-30), period) ** self.smoothing
        error = math.sqrt(smoothness / (max(n_rows - period, 1.0) * math.sqrt(count)))
        return float(1 - at / around * (1 + self.doubt * math.sqrt(math.log(period + 1)) * error))

    @inline
    def _around(self, variogram: Tensor, lag: int, width: int) -> float:
        """The mean over so many lags, as nearly centred on this one as they go."""
        stop = max(min(lag + width // 2 + 1, len(variogram)), width)
        total = self.sums[stop] - self.sums[stop - width]
        if width % 2 == 0 and stop > width:
            total += (variogram[stop - width - 1] - variogram[stop - 1]) / 2
        return float(total / width)


@inline
def _divides(period: int, lag: int, cycles: int) -> bool:
    """A far multiple of a smooth season is found only to within a few rows."""
    miss = abs(period * cycles - lag)
    return miss == 0 or (miss * 200 <= lag and cycles <= 2 * WEEK)
