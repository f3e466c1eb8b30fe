"""Time grids: each maps whole numbers, the ticks, to stamps.

An id's stamps may all lie some way after the grid's own points, as readings at half past do. That
distance is the id's phase, and callers take it off before they ask for ticks.
"""

import dataclasses

import numpy as np

from .rows import Integers, Stamps, factorize, is_first
from .spans import DAY, HOUR, MONTH, WEEK, Span

MONTH_DAYS = ("last", "last weekday", "first", "first weekday")
_JITTER = 0.1  # of a step: stamps that scatter this near to a round time are meant to be on it


@dataclasses.dataclass(frozen=True)
class Grid:
    """A point at each multiple of a fixed `span`."""

    span: Span

    @property
    def step(self) -> int | float:
        """The distance between points, on average."""
        return self.span.count

    @property
    def cycle(self) -> int | float:
        """Phases are less than this."""
        return self.step

    @property
    def seasons(self) -> list[int]:
        """The numbers of steps after which the calendar repeats."""
        if self.span.unit == "number":
            return []
        cycles = (HOUR, DAY, WEEK, 52 * WEEK)
        return [int(cycle // self.step) for cycle in cycles if cycle % self.step == 0]

    def points(self, ticks: Integers) -> Stamps:
        return ticks * self.step

    def nearest(self, stamps: Stamps) -> Integers:
        if stamps.dtype.kind == "i" and isinstance(self.step, int):
            return np.asarray((stamps + self.step // 2) // self.step)
        ticks = np.floor(stamps / self.step + 0.5)
        if np.any(np.abs(ticks) > 2**53):
            raise ValueError(f"the time stamps are too large for steps of {self.step:g}")
        return ticks.astype(np.int64)

    def phase(self, stamps: Stamps) -> Stamps:
        return stamps % self.cycle

    def usual_phases(self, ids: Integers, stamps: Stamps) -> tuple[Integers, Stamps]:
        """Each id and the median of its stamps' phases. The rows must be grouped by id."""
        phases, starts = self.phase(stamps), np.flatnonzero(is_first(ids))
        sizes, cycle = np.diff(starts, append=len(ids)), self.cycle
        deviations = phases - phases[starts].repeat(sizes)
        if not deviations.any():
            return ids[starts], phases[starts]
        order = np.lexsort(((deviations + cycle / 2) % cycle, ids))
        medians = phases[order[starts + sizes // 2]]
        is_scattered = 2 * np.add.reduceat(phases == medians.repeat(sizes), starts) <= sizes
        unit = cycle if self.span.unit == "number" else min(cycle, DAY)
        rounded = np.round(medians / unit).astype(np.int64) * unit
        is_round = is_scattered & (np.abs(medians - rounded) <= _JITTER * unit)
        return ids[starts], np.where(is_round, rounded % cycle, medians)


@dataclasses.dataclass(frozen=True)
class _Calendar(Grid):
    """Points at the starts of unevenly spaced days."""

    @property
    def cycle(self) -> int:
        return DAY

    def nearest(self, stamps: Stamps) -> Integers:
        guesses = factorize(stamps // int(self.step))[0]
        ticks = np.unique(guesses[:, None] + np.arange(-3, 4))
        points = self.points(ticks)
        return ticks[np.searchsorted(points[:-1] + np.diff(points) // 2, stamps, side="right")]


@dataclasses.dataclass(frozen=True)
class Weekdays(_Calendar):
    """Monday to Friday."""

    @property
    def step(self) -> int:
        return int(self.span.count) * WEEK // 5

    @property
    def seasons(self) -> list[int]:
        return [5]

    def points(self, ticks: Integers) -> Stamps:
        days = np.busday_offset(np.datetime64(0, "D"), ticks * int(self.span.count))
        return np.asarray(days, np.int64) * DAY


@dataclasses.dataclass(frozen=True)
class Months(_Calendar):
    """One of the `MONTH_DAYS` in every so many months, from `start` months after January 1970."""

    start: int = 0

    @property
    def step(self) -> int:
        return int(self.span.count) * MONTH

    @property
    def cycle(self) -> int:
        return self.step if self.span.day == "first" else DAY

    @property
    def seasons(self) -> list[int]:
        return [] if 12 % self.span.count else [12 // int(self.span.count)]

    def points(self, ticks: Integers) -> Stamps:
        day = str(self.span.day)
        is_last = day.startswith("last")
        months = ticks * int(self.span.count) + self.start + is_last
        firsts = months.astype("datetime64[M]").astype("datetime64[D]")
        days = firsts - np.timedelta64(int(is_last), "D")
        if day.endswith("weekday"):
            days = np.busday_offset(days, 0, roll="backward" if is_last else "forward")
        return np.asarray(days, np.int64) * DAY

    def phase(self, stamps: Stamps) -> Stamps:
        """From the first of the month it may be many days, as for stamps on the 15th."""
        if self.span.day != "first":
            return stamps % DAY
        ticks = self.nearest(stamps)
        phases: Stamps = stamps - self.points(ticks - (self.points(ticks) > stamps))
        return phases


def grid_of(span: Span, start: int = 0) -> Grid:
    if span.unit == "month":
        return Months(span, start)
    return Weekdays(span) if span.unit == "weekday" else Grid(span)
