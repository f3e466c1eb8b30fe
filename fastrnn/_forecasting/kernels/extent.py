"""The range of a series' recent values, and how far beyond it the next may lie."""

import math

import numpy as np

from ..._kernels.machine import Part, inline, kernel, state
from .numbers import LARGEST, clipped

_MEMORY = 10_000  # changes of value, which hold a year of hours


class Range(Part):
    """The ends of the values, and how fast each end has been moving outwards.

    A value is forgotten after one to two memories, so that no episode widens the range for ever.
    """

    def __init__(self, margin: float, season: int, first: float = np.nan) -> None:
        """It remembers at least a `season`, and at first holds `first`."""
        self.margin, self.memory = margin, max(_MEMORY, season)
        self.ends = state(2, registers=0, initial=first)
        self.growth = state((2, 2), registers=0)  # of each end, of late and in the long run
        self.count = state()
        self.newer_ends = state(2, registers=0)  # which take over when they span a memory
        self.n_newer = state()
        self.latest = state(initial=np.nan)

    @inline
    def holds(self, value: float) -> bool:
        slack = (self.ends[1] - self.ends[0]) / 20
        return bool(self.ends[0] - slack <= value <= self.ends[1] + slack)

    @kernel
    def include(self, value: float, is_gradual: bool) -> None:
        ends, growth = self.ends, self.growth
        if math.isnan(ends[0]):
            ends[0] = ends[1] = value
            return
        self.count = min(self.count + 1, 1000.0)
        recent, lasting = 1 / min(self.count, 16.0), 1 / self.count
        for side in range(2 * is_gradual):
            beyond = max(value - ends[1] if side else ends[0] - value, 0.0)
            growth[side, 0] += recent * (beyond - growth[side, 0])
            growth[side, 1] += lasting * (beyond - growth[side, 1])
        ends[0], ends[1] = min(ends[0], value), max(ends[1], value)
        self._age(value)

    @inline
    def _age(self, value: float) -> None:
        newer = self.newer_ends
        if self.n_newer == 0:
            newer[0] = newer[1] = value
        newer[0], newer[1] = min(newer[0], value), max(newer[1], value)
        self.n_newer += value != self.latest
        self.latest = value
        if self.n_newer >= self.memory:
            self.ends[0], self.ends[1], self.n_newer = newer[0], newer[1], 0.0

    @inline
    def confine(self, lowest: float, highest: float) -> None:
        """Forget the values beyond these."""
        for side in range(2):
            self.ends[side] = clipped(self.ends[side], lowest, highest)
            self.newer_ends[side] = clipped(self.newer_ends[side], lowest, highest)

    @kernel
    def limits(self, present: float, steps: float) -> tuple[float, float]:
        """Where a value may lie so many steps from this one. A steady trend may go on."""
        lowest = self.ends[0] if self.ends[0] < present else present
        highest = self.ends[1] if self.ends[1] > present else present
        growth, margin = self.growth, self.margin * (highest - lowest)
        # A range that grows at both ends is being explored, and has no trend.
        fall = max(min(growth[0, 0], growth[0, 1]) - growth[1, 1], 0.0)
        rise = max(min(growth[1, 0], growth[1, 1]) - growth[0, 1], 0.0)
        lowest, highest = lowest - margin - steps * fall, highest + margin + steps * rise
        return max(lowest, -LARGEST), min(highest, LARGEST)
