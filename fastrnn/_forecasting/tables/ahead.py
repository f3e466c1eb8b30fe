"""Forecasts: the stamps to come, the inputs known for them, and the models' predictions."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._fleet.fleet import Fleet
from ..._fleet.ids import Id
from ..._runtime import checks
from ..._runtime.rows import Matrix
from ..queries import MAX_STEPS
from .panel import Panel, Predicted
from .rows import NEVER, Flags, Integers, Rows, Stamps, is_first, is_last, rank_in_run
from .schema import Columns
from .timeline import Timeline
from .zones import localize

_ROWS_AT_ONCE = 2**17


def predict(
    fleet: Fleet, names: NDArray[Any], inputs: Matrix, quantiles: Sequence[float]
) -> Matrix:
    """By part, id, step and target, for inputs by id, step and column. NaN for an unknown id."""
    ahead: Any = fleet.forecast(names, X=inputs, quantiles=quantiles)
    parts = [ahead.mean, ahead.lower, ahead.upper, *(ahead.quantiles if quantiles else ())]
    values = np.stack(parts) if ahead.mean.ndim == 3 else np.stack(parts)[..., None]
    values[:, [name not in fleet for name in names.tolist()]] = np.nan
    return values


def real_times(
    panel: Panel, timeline: Timeline, ids: Integers, ticks: Integers
) -> tuple[Stamps, Integers, Flags]:
    """The ticks' stamps and offsets from UTC, and which of them the clock does not skip."""
    stamps = timeline.stamps_at(ids, ticks)
    if not (panel.tz and timeline.is_dated):
        return stamps, timeline.clocks["utc_offset"][ids], np.ones(len(ids), np.bool_)
    moved, offsets = localize(panel.tz, stamps)
    return moved, offsets, 2 * (moved - stamps) <= (timeline.grid.step if timeline.grid else 0)


class Outlook:
    """The steps after each id's newest row, with the rows of a `future` table matched to them.

    Iterating gives the forecasts for a group of ids at a time. Their `names` include any ids that
    only the future has.
    """

    def __init__(
        self,
        panel: Panel,
        steps: int | None,
        future: Columns | None,
        quantiles: Sequence[float],
    ) -> None:
        """A future whose list of ids is empty serves them all."""
        self._panel, self._timeline, self._quantiles = panel, panel.timeline.copy(), quantiles
        self._future = Rows.none(panel.template.n_inputs, 0)
        self._last = self._timeline.ticks_of("newest")
        if future is not None:
            self._future = self._matched(future.ids.values, panel.schema.rows_of(future))
        if steps is None:
            has_rows = future is not None and len(self._future)
            steps = np.bincount(self._future.ids).max() if has_rows else panel.template.horizon
        self._steps = checks.integer("steps", steps, 0, MAX_STEPS)
        self.names = self._timeline.names

    def _matched(self, names: Sequence[Id], rows: Rows) -> Rows:
        """The rows after each id's newest, with ticks that count the steps ahead from 0."""
        timeline = self._timeline
        if not names:
            names, n_rows = timeline.names.tolist(), len(rows)
            rows = rows[np.tile(np.arange(n_rows), len(names))]
            rows = rows.replace(ids=np.arange(len(names)).repeat(n_rows))
        rows = timeline.register(names, rows).by_id()
        self._last = timeline.ticks_of("newest")
        if timeline.grid is None:
            return rows.replace(ticks=rank_in_run(rows.ids))
        rows = timeline.placed(rows)
        rows = rows.by_id_and(rows.ticks)
        first = rows[is_first(rows.ids) & (self._last == NEVER)[rows.ids]]
        self._last[first.ids] = first.ticks - 1
        rows = rows[(rows.ticks > self._last[rows.ids]) & (is_last(rows.ids) | is_last(rows.ticks))]
        return rows.replace(ticks=rows.ticks - self._last[rows.ids] - 1)

    def __iter__(self) -> Iterator[Predicted]:
        n_ids, n_lacking = len(self.names), 0
        size = max(_ROWS_AT_ONCE // max(self._steps, 1), 1)
        for start in range(0, max(n_ids, 1), size):
            ids = np.arange(start, min(start + size, n_ids))
            predicted = self._forecast(ids)
            n_lacking += int(np.sum(predicted.rows.numbers < 0))
            yield predicted
        if n_lacking and self._panel.template.n_inputs:
            warnings.warn(
                f"{n_lacking:,} of the rows ahead have no future inputs. Those count as missing "
                "and fade to their mean, and the intervals do not allow for their being unknown",
                stacklevel=3,
            )

    def _forecast(self, ids: Integers) -> Predicted:
        panel, template = self._panel, self._panel.template
        rows, is_shown = self._upcoming(ids)
        length = len(rows) // max(len(ids), 1)
        low, high = np.searchsorted(
            self._future.ids, [ids.min(initial=2**62), ids.max(initial=0) + 1]
        )
        known = self._future[low:high]
        known = known[known.ticks < length]
        places = np.searchsorted(ids, known.ids) * length + known.ticks
        rows.inputs[places], rows.numbers[places] = known.inputs, known.numbers
        if self._timeline.grid is None:
            rows.stamps[places], rows.utc_offsets[places] = known.stamps, known.utc_offsets

        inputs = rows.inputs.reshape(len(ids), length, template.n_inputs)
        shape = 3 + len(self._quantiles), len(ids), length, template.n_outputs
        values = np.full(shape, np.nan)
        for group, fleet in panel.up_to_date(ids[ids < len(panel.timeline.names)]):
            own = group - ids[0]
            values[:, own] = predict(fleet, self.names[group], inputs[own], self._quantiles)
        values = values.reshape(len(values), len(rows), template.n_outputs)
        return Predicted(rows, values).take(np.flatnonzero(is_shown))

    def _upcoming(self, ids: Integers) -> tuple[Rows, Flags]:
        """Empty rows ahead of each id, and which of them are its next real steps."""
        timeline, template, length = self._timeline, self._panel.template, self._steps
        while True:
            owners, ticks = ids.repeat(length), np.tile(np.arange(length), len(ids))
            stamps = np.full(len(owners), NEVER, timeline.clocks["newest"].dtype)
            offsets, is_real = np.zeros(len(owners), np.int64), np.ones(len(owners), np.bool_)
            if timeline.grid:
                has = self._last[owners] != NEVER
                ahead = (self._last[owners] + 1 + ticks)[has]
                stamps[has], offsets[has], is_real[has] = real_times(
                    self._panel, timeline, owners[has], ahead
                )
            n_real = np.cumsum(is_real.reshape(len(ids), length), axis=1)
            n_short = self._steps - n_real[:, -1].min() if n_real.size else 0
            if n_short <= 0:
                break
            length += max(n_short, length - self._steps)  # for the hour that the clock skips
        inputs = np.full((len(owners), template.n_inputs), np.nan)
        targets = np.full((len(owners), template.n_outputs), np.nan)
        rows = Rows(np.full(len(owners), -1), owners, stamps, offsets, inputs, targets, ticks)
        return rows, is_real & (n_real.ravel() <= self._steps)
