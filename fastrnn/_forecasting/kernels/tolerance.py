"""How far a reading may move without being a surprise, in raw units."""

import math
from typing import NamedTuple

from ..._kernels.machine import Part, inline, kernel, state

_MEDIAN_STEP = 1.2  # so the median follows a factor of a million within 80 changes


class ToleranceSpec(NamedTuple):
    size: float = 8.0  # usual changes, beyond which a reading is a surprise
    memory: float = 200.0  # changes that make up the usual one
    short_memory: float = 8.0  # so that a burst opens the gate at once
    long_memory: float = 5000.0  # changes; so the next burst finds the gate open
    record: float = 1.5  # times the largest change, within which no reading is a surprise
    youth: float = 16.0  # after this many changes, the gate is still twice as wide
    most_usual: float = 30.0  # median changes, which the usual one cannot exceed
    most_largest: float = 100.0  # the same, for the largest one


class Tolerance(Part):
    """The sizes of the changes that were believed.

    A spike that slips through widens the gate, and so lets in the next. Therefore one change has a
    bounded influence, and the sizes are tied to a median, which no few changes can sway.
    """

    def __init__(self, spec: ToleranceSpec) -> None:
        self.size, self.memory, self.short_memory, self.long_memory = spec[:4]
        self.record, self.youth, self.most_usual, self.most_largest = spec[4:]
        self.usual = state()  # root mean squares, over the rows that changed
        self.recent = state()
        self.largest = state()
        self.median = state()
        self.n_changes = state()
        self.n_believed = state()

    @inline
    def is_set(self) -> bool:
        """Whether it has seen enough to keep anything out."""
        return bool(self.n_believed >= self.short_memory and self.size < math.inf)

    @inline
    def width(self) -> float:
        """Readings that are no further apart belong to one level."""
        doubt = 1 + self.youth / max(self.n_changes, self.n_believed / 8, 1.0)
        return float(self.size * max(self.usual, self.recent) * doubt)

    @inline
    def reach(self) -> float:
        """A larger change is a surprise."""
        return float(max(self.width(), self.record * self.largest))

    @inline
    def open(self, change: float) -> None:
        """Expect changes of this size for a while."""
        self.recent = max(self.recent, change)

    @inline
    def rescale(self, change: float) -> None:
        """Go by a new regime's size of change, so that what its frame cannot hold is a surprise."""
        self.usual = self.recent = self.largest = min(change, self.width())

    @kernel
    def learn(self, change: float, is_peak: bool) -> None:
        """Take in a reading that was believed. A step to or from a peak sets no record."""
        self.n_believed = min(self.n_believed + 1, self.memory)
        if not change > 0:
            return
        self.n_changes = n = self.n_changes + 1
        step = _MEDIAN_STEP if change > self.median else 1 / _MEDIAN_STEP
        self.median = self.median * step if n > self.youth else max(self.median, change)
        self.recent = _root_mean(self.recent, change, min(n, self.short_memory))
        largest = self.largest * (1 - 1 / self.long_memory)
        if n > self.youth and not is_peak:
            change = min(change, max(self.size * self.usual, self.record * largest))
            largest = max(largest, change)
        usual = _root_mean(self.usual, change, min(n, self.memory))
        self.usual = min(usual, self.most_usual * self.median)
        self.largest = min(largest, self.most_largest * self.median)


@inline
def _root_mean(mean: float, size: float, count: float) -> float:
    """A running root mean square, of sizes whose squares may overflow."""
    larger = max(mean, size)
    return larger * math.sqrt(((count - 1) * (mean / larger) ** 2 + (size / larger) ** 2) / count)
