"""Which grid a table's stamps lie on."""

import numpy as np

from .grids import MONTH_DAYS, Grid, Months, Weekdays, grid_of
from .rows import Rows, Stamps, is_first
from .spans import DAY, HOUR, MINUTE, MONTH, SECOND, WEEK, Span

ENOUGH_STAMPS = 16  # to settle the grid: of daily stamps, they span two weekends
_MOST_ROWS = 50_000  # to look at
_SLACK = 0.15  # an interval this share of a step away from a multiple of it still fits
_LEAST_FIT = 0.6  # the share of intervals that must fit
_MOST_SHARED = 0.4  # the share of rows that may have another row's stamp
_SAME = 1e-6  # the relative difference that rounding may make


def find_grid(rows: Rows, every: Span | None, is_dated: bool) -> tuple[Grid | None, bool]:
    """The grid of `every`, or else of the commonest step, and whether more rows might change it."""
    rows = rows.by_id()[-_MOST_ROWS:]
    rows = rows.by_id_and(rows.stamps)
    is_next = ~is_first(rows.ids)[1:]
    intervals = np.diff(rows.stamps)
    n_shared = np.sum(is_next & (intervals == 0) & ~rows[1:].has_values_of(rows[:-1]))
    intervals = intervals[is_next & (intervals > 0)]
    stamps = np.unique(rows.stamps)
    is_open = min(len(stamps), len(intervals) + 1) < ENOUGH_STAMPS and len(rows) < _MOST_ROWS
    if every:
        is_monthly = every.unit == "month" and len(stamps)
        return _months(every, stamps)[0] if is_monthly else grid_of(every), is_open
    if not len(intervals) or n_shared >= _MOST_SHARED * (n_shared + len(intervals) + 1):
        return None, len(intervals) + n_shared < ENOUGH_STAMPS or is_open
    step, is_exact = _commonest(intervals)
    if is_dated and (calendar := _calendar(rows.stamps, step, is_exact)):
        return calendar, is_open
    if not is_exact:
        step = _rounded(step, is_dated)
    multiples = np.round(intervals / step)
    if np.mean((multiples > 0) & (np.abs(intervals / step - multiples) <= _SLACK)) < _LEAST_FIT:
        return None, is_open
    count = round(step) if is_dated or step.is_integer() else step
    return Grid(Span(count, "microsecond" if is_dated else "number")), is_open


def has_second_row(rows: Rows) -> bool:
    """Whether some id has two different rows. Its rows must be together."""
    is_same = (np.diff(rows.stamps) == 0) & rows[1:].has_values_of(rows[:-1])
    return bool(np.any(~is_first(rows.ids)[1:] & ~is_same))


def _commonest(intervals: Stamps) -> tuple[float, bool]:
    """The usual interval, and whether stamps keep to it exactly.

    Absent rows can make a multiple of the step the commonest, so half as common is enough.
    """
    ordered = np.sort(intervals).astype(np.float64)
    starts = np.searchsorted(ordered, ordered * (1 - _SLACK))
    ends = np.searchsorted(ordered, ordered * (1 + _SLACK), side="right")
    counts = ends - starts
    shortest = ordered[np.argmax(2 * counts >= counts.max())]
    best = np.argmax(counts * (ordered < 1.5 * shortest))
    alike = ordered[starts[best] : ends[best]]
    step = alike[len(alike) // 2]
    is_same = np.abs(alike / step - 1) < _SAME
    is_exact = bool(np.mean(is_same) > 0.5)
    if not is_exact:  # a late stamp lengthens one interval and shortens the next, so both count
        return float(np.mean(ordered[np.abs(ordered / step - 1) < 0.5])), False
    return float(step if step.is_integer() else f"{np.mean(alike[is_same]):.9g}"), True


def _rounded(step: float, is_dated: bool) -> float:
    """The round length that scattered intervals are meant to have."""
    units = [WEEK, DAY, HOUR, 5 * MINUTE, MINUTE, 5 * SECOND, SECOND] if is_dated else []
    power = int(np.floor(np.log10(step)))
    for unit in *units, *(10.0 ** (power - digits) for digits in (-1, 0, 1, 2)):
        if abs((rounded := round(step / unit) * unit) / step - 1) < 0.02:
            break
    return float(f"{rounded:.15g}")


def _calendar(stamps: Stamps, step: float, is_exact: bool) -> Grid | None:
    days = np.unique(stamps // DAY)
    if abs(step / DAY - 1) <= _SLACK:
        spans_a_weekend = (days[-1] + 3) // 7 > (days[0] + 3) // 7  # 1970 began on a Thursday
        is_weekdays = spans_a_weekend and np.is_busday(days.astype("datetime64[D]")).all()
        return Weekdays(Span(1, "weekday")) if is_weekdays else None
    n_months = round(step / MONTH)
    if not n_months or abs(step - n_months * MONTH) > 5 * DAY:
        return None
    grid, fit = _months(Span(n_months, "month"), stamps)
    return grid if fit > _LEAST_FIT or not is_exact else None


def _months(span: Span, stamps: Stamps) -> tuple[Months, float]:
    """The grid on which most of the stamps' days lie, and the share that do."""
    days = stamps // DAY
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    start = int(np.bincount(months % int(span.count)).argmax())

    def fit(grid: Months) -> float:
        shifts = days - grid.points((months - start) // int(span.count)) // DAY
        usual = np.unique_counts(shifts[(shifts >= 0) & (shifts < 28)]).counts.max(initial=0)
        return float((usual if grid.span.day == "first" else np.sum(shifts == 0)) / len(days))

    choices = [span.day] if span.day else MONTH_DAYS
    best = max((Months(span._replace(day=day), start) for day in choices), key=fit)
    return best, fit(best)
