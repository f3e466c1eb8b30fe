"""The latest surprises of a series and what came of them, in raw units."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, Tensor, inline, kernel, sequence

# What came of a jump: the readings came back, or it was taken for a shift, or they bore that out.
PASSED, ASSUMED, CONFIRMED = range(3)

_FROM, _TO, _TIME, _OUTCOME, _ANNOUNCED = range(5)
_N_KEPT = 16


class PrecedentSpec(NamedTuple):
    likeness: float = 4.0  # the factor within which two jumps are alike
    # The shares of a jump by which it may miss an earlier level, and the first one. There are many
    # of the former, so a spike would hit one by chance.
    near: float = 0.003
    near_start: float = 0.1
    absence: float = 5000.0  # readings, after which a return to the first level is unlikely


class Precedents(Part):
    """A ring of jumps, and the first level, to which a counter or a battery goes back."""

    def __init__(self, spec: PrecedentSpec) -> None:
        self.likeness, self.near, self.near_start, self.absence = spec
        self.jumps = sequence((_N_KEPT, 5), registers=0, initial=np.nan)
        self.newest = sequence(dtype=np.int64, below=_N_KEPT)
        self.start = sequence(initial=np.nan)  # moved along by each shift
        self.n_away = sequence()  # readings since the series was there

    @kernel
    def add(self, last: float, reading: float, time: int, is_announced: bool) -> None:
        """Its outcome stays open until `settle`."""
        jump = self.jumps[self.newest]
        if jump[_TIME] == time - 1 and _is_near(last, reading, jump[_FROM], self.near_start, 0.0):
            jump[_OUTCOME] = PASSED  # it was undone at once, so it was no shift after all
        self.newest = (self.newest + 1) % _N_KEPT
        jump = self.jumps[self.newest]
        jump[_FROM], jump[_TO], jump[_TIME] = last, reading, time
        jump[_OUTCOME], jump[_ANNOUNCED] = math.nan, is_announced

    @inline
    def settle(self, last: float, reading: float, outcome: int, width: float) -> None:
        """Follows every reading that is believed."""
        jump = self.jumps[self.newest]
        if math.isnan(jump[_OUTCOME]):
            jump[_OUTCOME] = outcome
            if outcome == CONFIRMED:
                jump[_TO] = reading
        self.n_away += 1
        if math.isnan(last):
            self.start = reading
        elif outcome != PASSED and _is_near(last, reading, self.start, self.near_start, width):
            self.n_away = 0.0
        elif outcome != PASSED:
            self.start += reading - last

    @kernel
    def tallest_spike(self) -> float:
        tallest = 0.0
        for i in range(_N_KEPT):
            height = abs(self.jumps[i, _TO] - self.jumps[i, _FROM])
            if self.jumps[i, _OUTCOME] == PASSED and height > tallest:
                tallest = height
        return tallest

    @kernel
    def is_return(self, last: float, reading: float, width: float, is_wary: bool) -> bool:
        """Whether a jump goes back to an earlier level. If wary, only a recent start counts."""
        is_start = _is_near(last, reading, self.start, self.near_start, width)
        if is_wary:
            return bool(is_start and self.n_away < self.absence)
        is_known = is_start
        for i in range(_N_KEPT):
            for end in (_FROM, _TO):
                is_near = _is_near(last, reading, self.jumps[i, end], self.near, width)
                is_known |= is_near and self.jumps[i, _OUTCOME] == CONFIRMED
        return bool(is_known)

    @kernel
    def reasons(
        self, change: float, occasion: tuple[int, int, bool], is_sparse: bool
    ) -> tuple[bool, bool]:
        """Whether jumps like this one give a reason to expect a peak now, and a shift.

        Either is expected as the third on a beat. So is a peak in its season, a peak that is
        announced as an earlier jump was, and any peak of a sparse series, which has nothing else.
        """
        time, period, is_announced = occasion
        is_peak = is_shift = False
        for i in range(_N_KEPT):
            earlier, age = self.jumps[i], time - self.jumps[i, _TIME]
            if self._resembles(earlier, change):
                is_on_beat = self._has_had(change, time - 2 * age)
                is_in_season = period > 1 and age % period == 0 and age <= 2 * period
                is_shift |= is_on_beat and earlier[_OUTCOME] > PASSED
                is_peak |= (is_on_beat or is_in_season or is_sparse) and earlier[_OUTCOME] == PASSED
                is_peak |= is_announced and earlier[_ANNOUNCED] > 0
        return is_peak, is_shift

    @kernel
    def _has_had(self, change: float, time: float) -> bool:
        has_had = False
        for i in range(_N_KEPT):
            has_had |= self.jumps[i, _TIME] == time and self._resembles(self.jumps[i], change)
        return bool(has_had)

    @inline
    def _resembles(self, earlier: Tensor, change: float) -> bool:
        return bool(1 / self.likeness < (earlier[_TO] - earlier[_FROM]) / change < self.likeness)


@inline
def _is_near(last: float, reading: float, level: float, share: float, width: float) -> bool:
    return abs(reading - level) <= width / 2 + share * abs(reading - last)
