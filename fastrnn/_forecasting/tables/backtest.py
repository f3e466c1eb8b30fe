"""Forecasts from rolling origins, beside the seasonal naive forecast and what came true."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._fleet.fleet import Fleet
from ..._runtime.rows import Matrix
from .ahead import predict, real_times
from .feeding import advance, periods_of
from .panel import Panel, Predicted
from .rows import NEVER, Integers, Rows, Stamps, is_first, rank_in_run
from .schema import Columns
from .timeline import Timeline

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
    closed, still_open = panel.admit(columns)
    rows = (closed + still_open).by_id()
    timeline, history = panel.timeline, _History(rows[rows.has_target])
    first = _first_origins(timeline, rows, start)
    scored, rounds = _pairs(history.rows, first, stride, horizon)
    origins = first[scored.ids] + rounds * stride
    has_history = history.last_until(scored.ids, origins) >= 0
    scored, rounds, origins = scored[has_history], rounds[has_history], origins[has_history]
    if not len(scored):
        raise ValueError("there is nothing to backtest: no id has targets before and after start")

    steps = scored.ticks - origins
    values, candidates = _roll(panel, rows, scored, rounds, origins, horizon, quantiles)
    baseline = history.seasonal_naive(scored, steps, history.best_periods(candidates, first))
    if timeline.grid:
        stamps, offsets, _ = real_times(panel, timeline, scored.ids, origins)
    else:
        at = rows[_History(rows).last_until(scored.ids, origins)]
        stamps, offsets = at.stamps, at.utc_offsets
    order = np.lexsort((steps, rounds, np.argsort(np.argsort(timeline.names))[scored.ids]))
    predicted = Predicted(scored, values).take(order)
    return Backtest(panel, predicted, stamps[order], offsets[order], steps[order], baseline[order])


def _copy_for(panel: Panel, columns: Columns) -> Panel:
    """A copy, or a new panel if this one has seen any of the rows, which would leak targets."""
    panel = panel.draft()
    panel.client, panel.expired_before, timeline = None, NEVER, panel.timeline
    timeline.begin_table()
    ids = np.array([timeline.positions.get(name, -1) for name in columns.ids.values], np.int64)
    newest = np.append(timeline.clocks["newest"], NEVER)[ids]
    if np.any(columns.stamps <= newest[columns.ids.codes]):
        timeline = Timeline(timeline.lateness, timeline.is_dated)
        return Panel(panel.schema, Fleet(panel.template), timeline, panel.every, panel.tz)
    panel.fleet = panel.copy_of(np.union1d(ids[ids >= 0], timeline.aside.ids))
    return panel


def _first_origins(timeline: Timeline, rows: Rows, start: int | float | None) -> Integers:
    """For each id, the first tick that is not before `start`."""
    n_ids = len(timeline.names)
    if timeline.grid is None:
        is_early = rows.stamps < start if start is not None else None
        counts = np.bincount(rows.ids, is_early, n_ids).astype(np.int64)
        first = np.zeros(n_ids, np.int64)
        first[rows.ids[is_first(rows.ids)]] = rows.ticks[is_first(rows.ids)]
        return first + (counts // 2 if start is None else counts)
    if start is None:
        start = np.sort(rows.stamps)[len(rows) // 2] if len(rows) else 0
    ids = np.unique(rows.ids)
    ticks = timeline.grid.nearest(start - timeline.clocks["phase"][ids])
    first = np.zeros(n_ids, np.int64)
    first[ids] = ticks + (timeline.stamps_at(ids, ticks) < start)
    return first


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
    rows: Rows,
    scored: Rows,
    rounds: Integers,
    origins: Integers,
    horizon: int,
    quantiles: Sequence[float],
) -> tuple[Matrix, list[list[int]]]:
    """Learn up to each origin in turn and forecast. Also gives the periods worth a try, by id."""
    timeline, template, table = panel.timeline, panel.template, _History(rows)
    values = np.empty((3 + len(quantiles), *scored.targets.shape))
    next_row = np.searchsorted(rows.ids, np.arange(len(timeline.names)))
    periods: dict[int, list[int]] = {}
    edges = [*np.flatnonzero(is_first(rounds)), len(rounds)]
    for span in map(slice, edges, edges[1:]):
        begins = is_first(scored.ids[span])
        ids, origin = scored.ids[span][begins], origins[span][begins]
        ends = table.last_until(ids, origin) + 1
        counts, next_row[ids] = ends - next_row[ids], ends
        fresh = rows[(ends - counts).repeat(counts) + rank_in_run(ids.repeat(counts))]
        advance(panel.fleet, timeline, _up_to(timeline, fresh, rows[ends - 1], origin))
        if new := [n for n in ids.tolist() if n not in periods]:
            periods |= zip(new, periods_of(panel.fleet, timeline.names[new]), strict=True)

        ticks = (origin[:, None] + np.arange(1, horizon + 1)).ravel()
        inputs = table.at(ids.repeat(horizon), ticks, "inputs")
        inputs = inputs.reshape(len(ids), horizon, template.n_inputs)
        ahead = predict(panel.fleet, timeline.names[ids], inputs, quantiles)
        values[:, span] = ahead[:, np.cumsum(begins) - 1, scored.ticks[span] - origins[span] - 1]

    given = template.period
    usual = [1, *(timeline.grid.seasons if timeline.grid else ())]
    if given:
        return values, [sorted(np.ravel(given).tolist())] * len(next_row)
    return values, [sorted({*usual, *periods.get(n, ())}) for n in range(len(next_row))]


def _up_to(timeline: Timeline, rows: Rows, latest: Rows, origins: Integers) -> Rows:
    """With an empty row at each origin that has none, so that the forecast starts there."""
    is_absent = latest.ticks < origins
    if not is_absent.any():
        return rows
    empty, ticks = latest[is_absent], origins[is_absent]
    empty = empty.replace(inputs=empty.inputs * np.nan, targets=empty.targets * np.nan, ticks=ticks)
    return (rows + empty.replace(stamps=timeline.stamps_at(empty.ids, ticks))).by_id()


class _History:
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
