"""Forecasts from rolling origins, beside the seasonal naive forecast and what came true."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._fleet.fleet import Fleet
from ..._runtime.rows import Matrix
from .ahead import predict
from .feeding import advance, periods_of
from .history import RecentRows
from .panel import Panel, Predicted
from .rows import NEVER, Flags, Integers, Rows, Stamps, is_first, rank_in_run, run_edges
from .schema import Columns
from .steps import RecentStamps, Steps
from .timeline import Timeline
from .zones import localize

_SEASONS_BACK = 4  # to look for a value, before the baseline falls back on the last one
_CLEARLY_BETTER = 0.95  # a longer season must leave less than this of a shorter one's error


class Backtest(NamedTuple):
    """For each predicted row: its origin's stamp and offset from UTC, its step, and a baseline."""

    panel: Panel  # the copy
    predicted: Predicted
    origins: Stamps
    origin_offsets: Integers
    steps: Integers
    baseline: Matrix
    status: NDArray[np.int8]  # of each row of the table


def backtest(
    panel: Panel,
    columns: Columns,
    horizon: int,
    start: int | float | None = None,
    stride: int | None = None,
    quantiles: Sequence[float] = (),
) -> Backtest:
    """Leaves the panel as it is. `start` is the first origin's stamp, by default the middle one."""
    if panel.template.delay:
        raise ValueError("a backtest needs each target in its own row, so it takes no delay")
    panel, stride = _copy_for(panel, columns), stride or horizon
    timeline, (outcome, admitted) = panel.timeline, panel.admit(columns)
    fed = timeline.paced((admitted.closed + admitted.open).by_id())
    reached = _reached(fed)
    rows = fed[is_first(fed.ids) | is_first(reached)]  # an hour that comes twice is scored once
    history, own_steps = _Index(rows[rows.has_target]), timeline.steps(timeline.history)
    first = _first_origins(rows, start, np.isfinite(own_steps.lengths))
    scored, rounds = _pairs(history.rows, first, stride, horizon)
    origins = first[scored.ids] + rounds * stride
    has_history = history.last_until(scored.ids, origins) >= 0
    scored, rounds, origins = scored[has_history], rounds[has_history], origins[has_history]
    if not len(scored):
        raise ValueError("there is nothing to backtest: no id has targets before and after start")

    steps = scored.ticks - origins
    values, periods = _roll(panel, fed, rows, scored, rounds, origins, horizon, quantiles)
    candidates = [sorted(np.ravel(panel.template.period).tolist())] * len(first)
    if not panel.template.period:
        seasons = (own_steps.seasons(n) * timeline.is_dated for n in range(len(first)))
        candidates = [sorted({1, *own, *periods.get(n, ())}) for n, own in enumerate(seasons)]
    baseline = history.seasonal_naive(scored, steps, history.best_periods(candidates, first))
    stamps, offsets = _stamps_at(panel, own_steps, _Index(rows), scored.ids, origins)
    order = np.lexsort((steps, rounds, np.argsort(np.argsort(timeline.names))[scored.ids]))
    predicted = Predicted(scored, values).take(order)
    found = stamps[order], offsets[order], steps[order], baseline[order]
    return Backtest(panel, predicted, *found, outcome.status)


def _copy_for(panel: Panel, columns: Columns) -> Panel:
    """A copy, or a new panel if this one has seen any of the rows, which would leak targets."""
    panel = panel.draft()
    panel.client, panel.expired_before, timeline = None, NEVER, panel.timeline
    timeline.begin_table()
    ids = np.array([timeline.positions.get(name, -1) for name in columns.ids.values], np.int64)
    newest = np.append(timeline.newest(), NEVER)[ids]
    offsets = columns.utc_offsets
    if panel.tz and not panel.schema.zone:
        offsets = localize(panel.tz, columns.stamps)[1]
    if np.any(columns.stamps - offsets <= newest[columns.ids.codes]):
        history = RecentRows.blank(0, panel.template.n_outputs)
        timeline = Timeline(history, timeline.every, timeline.lateness, timeline.is_dated)
        return Panel(panel.schema, Fleet(panel.template), timeline, panel.tz)
    panel.fleet = panel.copy_of(ids[ids >= 0])
    return panel


def _reached(rows: Rows) -> Integers:
    """Each id's highest tick so far, since ticks go back when the clock does."""
    ticks = rows.ticks.copy()
    starts, ends = run_edges(rows.ids)
    is_back = np.logical_or.reduceat((np.diff(ticks, prepend=0) < 0) & ~is_first(rows.ids), starts)
    for span in map(slice, starts[is_back], ends[is_back]):
        ticks[span] = np.maximum.accumulate(ticks[span])
    return ticks


def _first_origins(rows: Rows, start: int | float | None, has_step: Flags) -> Integers:
    """For each id, the first tick that is not before `start`."""
    first, (starts, ends) = np.zeros(len(has_step), np.int64), run_edges(rows.ids)
    if start is None:
        start = np.sort(rows.stamps)[len(rows) // 2] if len(rows) else 0
        if len(rows) and np.ptp(rows.stamps) == 0:  # rows with no time
            first[rows.ids[starts]] = rows.ticks[(starts + ends) // 2]
            return first
    ids = rows.ids[starts]
    n_early = np.bincount(rows.ids, rows.stamps < start).astype(np.int64)[ids]
    after = np.minimum(starts + n_early.clip(1), ends - 1)
    before = np.maximum(after - 1, starts)
    # Between two rows, or beyond the last two. Months are uneven, hence the tenth of a step.
    ticks, lengths = (
        rows.ticks[after] - rows.ticks[before],
        rows.stamps[after] - rows.stamps[before],
    )
    places = (start - rows.stamps[before]) * (ticks / np.where(lengths > 0, lengths, 1))
    on_grid = rows.ticks[before] + np.ceil(places - 0.1).clip(-(2**60), 2**60).astype(np.int64)
    first[ids] = np.where(
        has_step[ids], on_grid, rows.ticks[np.minimum(starts + n_early, ends - 1)]
    )
    return first


def _stamps_at(
    panel: Panel, steps: Steps, table: "_Index", ids: Integers, ticks: Integers
) -> tuple[Stamps, Integers]:
    """Of the row at each tick, or else so many steps after the row before it.

    The `steps` are the last ones. Where they overshoot the next row, the row before stands.
    """
    places = table.last_until(ids, ticks)
    last, following = table.rows[places], table.rows[places + 1]
    at = (last.ticks < ticks) & np.isfinite(steps.lengths[ids])
    window = RecentStamps(last.instants[at, None], last.utc_offsets[at, None])
    counts = (ticks - last.ticks)[at, None]
    ahead, offsets = steps.take(ids[at]).after(window, counts, panel.timeline.is_dated, panel.tz)
    stamps = last.stamps.astype(ahead.dtype)
    is_before = (ahead - offsets)[:, 0] < following.instants[at]
    at[at] = is_before
    stamps[at], last.utc_offsets[at] = ahead[is_before, 0], offsets[is_before, 0]
    return stamps, last.utc_offsets


def _pairs(rows: Rows, first: Integers, stride: int, horizon: int) -> tuple[Rows, Integers]:
    """Each row once for every origin that forecasts it, and that origin's number, in its order."""
    ahead = rows.ticks - first[rows.ids]
    earliest, latest = (-((horizon - ahead) // stride)).clip(0), (ahead - 1) // stride
    positions = np.arange(len(rows)).repeat((latest - earliest + 1).clip(0))
    rounds = earliest[positions] + rank_in_run(positions)
    order = np.argsort(rounds, kind="stable")
    return rows[positions[order]], rounds[order]


def _roll(
    panel: Panel,
    fed: Rows,
    rows: Rows,
    scored: Rows,
    rounds: Integers,
    origins: Integers,
    horizon: int,
    quantiles: Sequence[float],
) -> tuple[Matrix, dict[int, list[int]]]:
    """Learn up to each origin in turn and forecast. Also gives the periods found, by id."""
    timeline, template, table = panel.timeline, panel.template, _Index(rows)
    feed = _Index(fed.replace(ticks=_reached(fed)))
    values = np.empty((3 + len(quantiles), *scored.targets.shape))
    next_row = np.searchsorted(fed.ids, np.arange(len(timeline.names)))
    periods: dict[int, list[int]] = {}
    edges = [*np.flatnonzero(is_first(rounds)), len(rounds)]
    for span in map(slice, edges, edges[1:]):
        begins = is_first(scored.ids[span])
        ids, origin = scored.ids[span][begins], origins[span][begins]
        ends = feed.last_until(ids, origin) + 1
        counts, next_row[ids] = ends - next_row[ids], ends
        fresh = fed[(ends - counts).repeat(counts) + rank_in_run(ids.repeat(counts))]
        advance(panel.fleet, timeline, _up_to(fresh, fed[ends - 1], origin))
        if new := [n for n in ids.tolist() if n not in periods]:
            periods |= zip(new, periods_of(panel.fleet, timeline.names[new]), strict=True)

        ticks = (origin[:, None] + np.arange(1, horizon + 1)).ravel()
        inputs = table.at(ids.repeat(horizon), ticks, "inputs")
        inputs = inputs.reshape(len(ids), horizon, template.n_inputs)
        ahead = predict(panel.fleet, timeline.names[ids], inputs, quantiles)
        values[:, span] = ahead[:, np.cumsum(begins) - 1, scored.ticks[span] - origins[span] - 1]
    return values, periods


def _up_to(rows: Rows, latest: Rows, origins: Integers) -> Rows:
    """With an empty row at each origin that has none, so that the forecast starts there."""
    is_absent = latest.ticks < origins
    if not is_absent.any():
        return rows
    empty, ticks = latest[is_absent], origins[is_absent]
    empty = empty.replace(inputs=empty.inputs * np.nan, targets=empty.targets * np.nan, ticks=ticks)
    return (rows + empty).by_id()


class _Index:
    """Finds rows by id and tick, among `rows` that are in that order."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self._ticks = rows, np.unique(rows.ticks)
        self._keys = self._key(rows.ids, rows.ticks)

    def _key(self, ids: Integers, ticks: Integers) -> Integers:
        return ids << 32 | np.searchsorted(self._ticks, ticks, side="right")

    def last_until(self, ids: Integers, ticks: Integers) -> Integers:
        """The position of each id's last row up to that tick, or -1."""
        found = np.searchsorted(self._keys, self._key(ids, ticks), side="right") - 1
        return np.where(self.rows.ids[found] == ids, found, -1) if len(self.rows) else found

    def at(self, ids: Integers, ticks: Integers, field: str = "targets") -> Matrix:
        found = self.last_until(ids, ticks)
        is_there = (found >= 0) & (self.rows.ticks[found] == ticks)
        return np.where(is_there[:, None], getattr(self.rows, field)[found], np.nan)

    def seasonal_naive(self, rows: Rows, steps: Integers, periods: Integers) -> Matrix:
        """For rows that many steps ahead: the last known value at their point of the season."""
        values, periods = (
            self.rows.targets[self.last_until(rows.ids, rows.ticks - steps)],
            periods[rows.ids],
        )
        for n_further in reversed(range(_SEASONS_BACK)):
            n_seasons = (steps + periods - 1) // periods + n_further
            earlier = self.at(rows.ids, np.asarray(rows.ticks - n_seasons * periods))
            values = np.where(np.isfinite(earlier), earlier, values)
        return values

    def best_periods(self, candidates: list[list[int]], until: Integers) -> Integers:
        """For each id, the period after which its rows up to that tick repeat best."""
        rows, n_ids = self.rows[self.rows.ticks <= until[self.rows.ids]], len(candidates)
        best, least = np.array([own[0] for own in candidates]), np.full(n_ids, np.inf)
        for rank in range(max(map(len, candidates))):
            periods = np.array([own[min(rank, len(own) - 1)] for own in candidates])
            errors = np.abs(rows.targets - self.at(rows.ids, rows.ticks - periods[rows.ids]))[:, 0]
            ids, errors = rows.ids[np.isfinite(errors)], errors[np.isfinite(errors)]
            counts = np.bincount(ids, minlength=n_ids)
            means = np.bincount(ids, errors, n_ids) / np.where(
                counts >= periods / 2, counts, np.nan
            )
            is_better = means < _CLEARLY_BETTER * least
            best[is_better], least[is_better] = periods[is_better], means[is_better]
        return best
