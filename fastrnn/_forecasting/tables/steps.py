"""The step that a series keeps, as its last stamps show it, and the stamps that come next.

A window has a row for each series, with its last stamps from old to new and NEVER before the first.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._runtime.rows import Matrix
from .rows import NEVER, Flags, Integers, Stamps
from .spans import DAY, HOUR, MINUTE, MONTH, SECOND, WEEK, Span, spell
from .zones import localize, offsets_at

WINDOW = 33
FEWEST_AKIN = 12  # pairs of intervals, in a full window that has a step
_MONTH_DAYS = ("last", "last weekday", "first", "first weekday")  # "first" covers the 15th too
_ROUND_LENGTHS = (WEEK, DAY, HOUR, 5 * MINUTE, MINUTE, 5 * SECOND, SECOND)
_JITTER = 0.25  # an interval this share of a step from one step is one step
_MOST = 0.75  # the share of intervals that must agree
_SURE = 8  # so many intervals show a step for certain
_PHASE_STAMPS = 7


class RecentStamps(NamedTuple):
    instants: Stamps
    utc_offsets: Integers

    @property
    def walls(self) -> Stamps:
        return np.asarray(self.instants + self.utc_offsets)

    @property
    def intervals(self) -> Matrix:
        """NaN where there is no stamp. A day is a day, though the clock may change in it."""
        intervals = np.diff(self.instants)
        if (shifts := np.diff(self.utc_offsets)).any():
            on_wall = intervals + shifts
            intervals = np.where((on_wall > 0) & (on_wall % DAY == 0), on_wall, intervals)
        return np.where(self.instants[:, :-1] == NEVER, np.nan, intervals)

    def take(self, chosen: Any) -> "RecentStamps":
        return RecentStamps(self.instants[chosen], self.utc_offsets[chosen])


def quantile(values: Matrix, share: float) -> Matrix:
    """One of each row's values that are not NaN."""
    places = (np.isfinite(values).sum(axis=1) * share - 1e-9 * (share == 0.5)).astype(np.int64)
    return np.asarray(np.sort(values)[np.arange(len(values)), places])


def usual_intervals(intervals: Matrix, share: float = 0.5) -> Matrix:
    return quantile(np.where(intervals > 0, intervals, np.nan), share)


def are_akin(intervals: Matrix) -> Flags:
    """Whether each interval and the next are alike, or one is a multiple of the other."""
    one, other = intervals[..., :-1], intervals[..., 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.maximum(one, other) / np.minimum(one, other)
        return np.asarray((ratios < 1.6) | (np.abs(ratios - np.round(ratios)) < 0.02))


def in_weekdays(walls: Stamps) -> Stamps:
    """On a clock that leaves out weekends, which count as their Friday."""
    weeks, days = np.divmod(walls // DAY + 3, 7)  # 1970 began on a Thursday
    return np.asarray((5 * weeks + days.clip(max=4)) * DAY + walls % DAY)


def _from_weekdays(stamps: Stamps) -> Stamps:
    weeks, days = np.divmod(stamps // DAY, 5)
    return np.asarray((7 * weeks + days - 3) * DAY + stamps % DAY)


def phase_shifts(stamps: Stamps, cycles: Matrix) -> tuple[Matrix, Flags]:
    """From each row's last stamp to the nearest usual time, and whether most stamps keep that."""
    cycles = cycles[:, None]
    before = np.where(stamps == NEVER, np.nan, stamps - stamps[:, -1:])
    shifts = (before + cycles / 2) % cycles - cycles / 2
    usual = quantile(shifts, 0.5)
    n_alike = np.sum(np.abs(shifts - usual[:, None]) < 1e-6 * cycles, axis=1)
    return usual, 2 * n_alike > np.sum(stamps != NEVER, axis=1)


class Steps(NamedTuple):
    """By series. A length is NaN where there is no step, and a weekday's is one day."""

    lengths: Matrix
    are_weekdays: Flags
    months: Integers  # 0 unless the step is so many months
    month_days: Integers  # a position in `_MONTH_DAYS`

    @classmethod
    def given(cls, span: Span, window: RecentStamps) -> "Steps":
        n, is_monthly = len(window.instants), span.unit == "month"
        length = span.count * DAY if span.unit == "weekday" else span.length(None)
        months, days = np.full(n, int(span.count) * is_monthly), np.zeros(n, np.int64)
        if is_monthly:
            days += _MONTH_DAYS.index(span.day) if span.day else _best_month_days(window)[0]
        return cls(np.full(n, float(length)), np.full(n, span.unit == "weekday"), months, days)

    @classmethod
    def found(cls, window: RecentStamps, is_dated: bool) -> "Steps":
        """Absent rows make multiples of the step common, so it is sought among the shorter ones."""
        intervals = window.intervals
        short = usual_intervals(intervals, 0.25)[:, None]
        is_alike = np.abs(intervals - short) < short / 2
        n_alike = is_alike.sum(axis=1).clip(1)
        is_exact = np.sum(intervals == short, axis=1) >= _MOST * n_alike
        # A late stamp lengthens one interval and shortens the next, so their mean is precise.
        errors = np.where(is_alike, intervals - short, 0)
        means = short[:, 0] + errors.sum(axis=1) / n_alike * ~is_exact
        doubt = 2 * np.ptp(errors, axis=1) / n_alike * ~is_exact
        lengths = _rounded(means, np.clip(doubt / means, 1e-9, 0.02), is_dated)

        months = np.nan_to_num(np.round(lengths / MONTH) * is_dated).astype(np.int64)
        months *= np.abs(lengths - months * MONTH) <= 5 * DAY
        days = np.zeros_like(months)
        if len(near := np.flatnonzero(months)):
            days[near], share = _best_month_days(window.take(near))
            months[near] *= (share > 0.6) | ~is_exact[near]
        lengths = np.where(months > 0, months * MONTH, lengths)
        are_weekdays = (lengths == DAY) & is_dated
        are_weekdays[are_weekdays] = _skip_weekends(window.take(are_weekdays))

        steps, n_known = cls(lengths, are_weekdays, months, days), np.isfinite(intervals).sum(1)
        is_regular = steps.fit(intervals, n_known).sum(axis=1) >= _MOST * n_known
        is_regular &= (n_known < WINDOW - 1) | (are_akin(intervals).sum(axis=1) >= FEWEST_AKIN)
        is_regular &= ~np.any(intervals == 0, axis=1)
        return steps._replace(lengths=np.where(is_regular, lengths, np.nan))

    def take(self, chosen: Any) -> "Steps":
        return Steps(*(field[chosen] for field in self))

    def fit(self, intervals: Matrix, n_known: Integers) -> Flags:
        """Which intervals are whole steps. A few may be so by chance, so those must be nearer."""
        ratios = intervals / self.lengths[:, None]
        multiples = np.round(ratios)
        slack = np.where(self.months > 0, 0.15, 0.01 + 0.2 * n_known / WINDOW)[:, None]
        return (multiples > 0) & (
            abs(ratios - multiples) <= np.where(multiples > 1, slack, _JITTER)
        )

    def between(self, before: RecentStamps, last: RecentStamps) -> tuple[Integers, Flags]:
        """The steps from the `last` two stamps' first to their second, and whether they are whole.

        It is 1 where the stamps `before` the second leave that in doubt.
        """
        intervals, n_known = last.intervals, np.sum(before.instants != NEVER, axis=1) - 1
        is_whole = self.fit(intervals, n_known)[:, 0] | np.isnan(self.lengths)
        counts = np.round(intervals[:, 0] / self.lengths)
        is_sure = (n_known >= _SURE) | (is_whole & (counts <= 30 * n_known))
        if len(daily := np.flatnonzero(self.lengths == DAY)):  # this may be the first weekend
            both = RecentStamps(
                *(np.c_[a[daily], b[daily, 1]] for a, b in zip(before, last, strict=True))
            )
            daily = daily[_skip_weekends(both)]
            counts[daily] = np.round(np.diff(in_weekdays(last.walls[daily]))[:, 0] / DAY)
        return np.where(is_sure & (counts > 1), counts, 1).astype(np.int64), is_whole

    def clock_shifts(self, changes: NDArray[Any]) -> Integers:
        """The steps that the wall clock skips as its offset changes so, if they are whole."""
        counts = changes / self.lengths
        return np.where((self.lengths >= MINUTE) & (counts % 1 == 0), counts, 0).astype(np.int64)

    def after(
        self, window: RecentStamps, counts: Integers, is_dated: bool, tz: str | None
    ) -> tuple[Stamps, Integers]:
        """The stamps so many steps after each series' last, and their offsets from UTC."""
        window = window.take(np.s_[:, -_PHASE_STAMPS:])
        walls, lengths, is_monthly = window.walls, self.lengths, self.months > 0
        is_on_wall = (is_monthly | (lengths % DAY == 0))[:, None]
        stamps = np.where(is_on_wall, walls, window.instants)
        stamps[self.are_weekdays] = in_weekdays(walls[self.are_weekdays])
        stamps[window.instants == NEVER] = NEVER

        cycles = np.where(is_monthly, DAY, lengths)
        shifts, is_kept = phase_shifts(stamps, cycles)
        units = cycles.clip(max=DAY) if is_dated else cycles
        to_round = units / 2 - (walls[:, -1] + shifts + units / 2) % units
        is_round = ~is_kept & (np.abs(to_round) <= 0.1 * units)  # stamps scatter about that time
        shifts -= cycles * ((shifts > _JITTER * cycles) & ~is_monthly)  # the last is an extra row
        ahead = (shifts + to_round * is_round)[:, None] + counts * (lengths * ~is_monthly)[:, None]
        if stamps.dtype.kind == "i" and (is_dated or not np.any(lengths % 1)):
            stamps = stamps[:, -1:] + np.round(ahead).astype(np.int64)
        else:  # 0.3, and not 0.30000000000000004
            stamps = np.round(stamps[:, -1:] + ahead, 8 - int(np.log10(lengths.min(initial=1e8))))
        stamps[self.are_weekdays] = _from_weekdays(stamps[self.are_weekdays])
        for kind in np.unique(self.month_days[is_monthly]).tolist():
            own = is_monthly & (self.month_days == kind)
            days, times = np.divmod(stamps[own], DAY)
            months = _month_of(days) + counts[own] * self.months[own, None]
            stamps[own] = _day_in(months, kind, _days_into_month(window.take(own))) * DAY + times

        offsets = np.broadcast_to(window.utc_offsets[:, -1:], stamps.shape).copy()
        is_on_wall = np.broadcast_to(is_on_wall, stamps.shape)
        if tz:
            stamps[is_on_wall], offsets[is_on_wall] = localize(tz, stamps[is_on_wall])
            offsets[~is_on_wall] = offsets_at(tz, stamps[~is_on_wall])
        return stamps + offsets * ~is_on_wall, offsets

    def words(self, is_dated: bool) -> list[str | None]:
        def word(length: float, is_weekdays: bool, months: int) -> str | None:
            if months or is_weekdays:
                return spell(Span(months, "month") if months else Span(length // DAY, "weekday"))
            return spell(Span(length, "microsecond" if is_dated else "number"))

        keys = list(zip(*(np.nan_to_num(field).tolist() for field in self[:3]), strict=True))
        known = {key: word(*key) for key in set(keys) if key[0]}
        return list(map(known.get, keys))

    def seasons(self, series: int) -> list[int]:
        """The numbers of steps after which the calendar repeats."""
        if self.are_weekdays[series]:
            return [5]
        step = self.months[series] or self.lengths[series]
        cycles = [12] if self.months[series] else [HOUR, DAY, WEEK, 52 * WEEK]
        return [int(cycle // step) for cycle in cycles if cycle % step == 0]


def _rounded(lengths: Matrix, tolerance: Matrix, is_dated: bool) -> Matrix:
    """The roundest length that scattered intervals may be meant to have."""
    powers = 10 ** np.floor(np.log10(lengths)) / 10 ** np.arange(-1.0, 10)[:, None]
    units = np.vstack([np.outer(_ROUND_LENGTHS if is_dated else (), lengths * 0 + 1), powers])
    candidates = np.round(lengths / units) * units
    is_near = np.abs(candidates / lengths - 1) <= tolerance
    rounded: Matrix = candidates[is_near.argmax(axis=0), np.arange(len(lengths))]
    return np.round(rounded) if is_dated else rounded


def _skip_weekends(window: RecentStamps) -> Flags:
    """Whether the stamps span a weekend, and hardly any lies in one."""
    is_known = window.instants != NEVER
    weeks, days = np.divmod(window.walls // DAY + 3, 7)
    spans = np.any(is_known & (weeks < weeks[:, -1:]), axis=1)
    return np.asarray(spans & (np.sum(is_known & (days > 4), axis=1) <= is_known.sum(1) // 10))


def _month_of(days: Integers) -> Integers:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_day(months: Integers) -> Integers:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _days_into_month(window: RecentStamps) -> Integers:
    days = window.walls // DAY
    own = np.where(window.instants == NEVER, np.nan, days - _first_day(_month_of(days)))
    return np.nan_to_num(quantile(own, 0.5)).astype(np.int64)[:, None]


def _day_in(months: Integers, kind: int, days_into: Integers) -> Integers:
    name, first, last = _MONTH_DAYS[kind], _first_day(months), _first_day(months + 1) - 1
    if not name.endswith("weekday"):
        return last if name == "last" else np.minimum(first + days_into, last)
    days, roll = (last, "backward") if name.startswith("last") else (first, "forward")
    return np.asarray(np.busday_offset(days.astype("datetime64[D]"), 0, roll), np.int64)  # type: ignore[call-overload]


def _best_month_days(window: RecentStamps) -> tuple[Integers, Matrix]:
    """The kind of day on which most of each series' stamps fall, and the share that do."""
    days, is_known, into = window.walls // DAY, window.instants != NEVER, _days_into_month(window)
    hits = [is_known & (_day_in(_month_of(days), kind, into) == days) for kind in range(4)]
    shares = np.sum(hits, axis=2) / is_known.sum(axis=1).clip(1)
    return shares.argmax(axis=0), shares.max(axis=0)
