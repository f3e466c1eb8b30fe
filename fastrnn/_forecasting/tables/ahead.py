"""Forecasts: the stamps to come, the inputs known for them, and the models' predictions."""

import warnings
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._fleet.fleet import Fleet
from ..._fleet.ids import Id
from ..._runtime import checks
from ..._runtime.rows import Matrix
from ..queries import MAX_STEPS
from .panel import Panel, Predicted
from .rows import NEVER, Flags, Integers, Rows, Stamps, rank_in_run
from .schema import Coded, Columns, Schema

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


def _warn_of_new_categories(schema: Schema, future: Columns) -> None:
    for name, kinds in (schema.categories or {}).items():
        column = future.inputs[name]
        if isinstance(column, Coded) and (new := set(column.values) - set(kinds.labels)):
            warnings.warn(
                f"the future {name!r} has categories that were never learned, such as "
                f"{min(new)!r}. They count as missing, and the intervals are widened",
                stacklevel=4,
            )


class Outlook:
    """The steps after each id's newest row, with the rows of a `future` table matched to them.

    Where the future lies beyond those steps, as Monday's trading hours do on a Friday, its own
    stamps are forecast instead.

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
        if future is not None:
            self._future = self._registered(future.ids.values, panel.rows_of(future))
            _warn_of_new_categories(panel.schema, future)
        self.names, self._history = self._timeline.names, self._timeline.with_open_rows()
        self._steps = self._timeline.steps(self._history)
        if panel.schema.time:
            rows, lengths = self._future, self._steps.lengths[self._future.ids]
            ahead = rows.instants - self._history.instants[rows.ids, -1]
            may_tie = np.isnan(lengths) & (self._timeline.clocks["ties"] > 0)[rows.ids]
            self._future = rows[(ahead > np.nan_to_num(lengths / 4)) | (may_tie & (ahead == 0))]
        self._are_steps_given = steps is not None
        if steps is None:
            has_rows = len(self._future)
            steps = np.bincount(self._future.ids).max() if has_rows else panel.template.horizon
        self._n_steps = checks.integer("steps", steps, 0, MAX_STEPS)
        self._reach = self._steps_to_the_future()

    def _steps_to_the_future(self) -> int:
        """Enough to reach each row that may be forecast, or 0 if the first steps do."""
        rows = self._future[rank_in_run(self._future.ids) < self._n_steps]
        ahead = rows.instants - self._history.instants[rows.ids, -1]
        counts = ahead / self._steps.lengths[rows.ids]
        most = counts[counts < MAX_STEPS].max(initial=0)
        return int(most) + 2 if most > self._n_steps + 0.5 else 0

    def _registered(self, names: Sequence[Id], rows: Rows) -> Rows:
        if not names:
            names, n_rows = self._timeline.names.tolist(), len(rows)
            rows = rows[np.tile(np.arange(n_rows), len(names))]
            rows = rows.replace(ids=np.arange(len(names)).repeat(n_rows))
        return self._timeline.register(names, rows).by_id_and_time()

    def __iter__(self) -> Iterator[Predicted]:
        n_ids, n_lacking = len(self.names), 0
        size = max(_ROWS_AT_ONCE // max(self._n_steps + self._reach, 1), 1)
        for start in range(0, max(n_ids, 1), size):
            predicted = self._forecast(np.arange(start, min(start + size, n_ids)))
            is_lacking = ~np.isfinite(predicted.rows.inputs).all(axis=1)
            is_lacking &= predicted.rows.ids < len(self._panel.timeline.names)
            n_lacking += int(np.sum(is_lacking & (predicted.rows.numbers < 0)))
            yield self._widened(predicted, is_lacking) if is_lacking.any() else predicted
        if n_lacking:
            warnings.warn(
                f"{n_lacking:,} of the rows ahead have no future inputs. Those count as missing "
                "and fade to their mean, and the intervals are widened",
                stacklevel=3,
            )

    def _forecast(self, ids: Integers) -> Predicted:
        panel, template, shape = self._panel, self._panel.template, (len(ids), self._n_steps)
        stamps, offsets, ticks = self._upcoming(ids, self._n_steps + self._reach)
        span = np.searchsorted(self._future.ids, [ids.min(initial=2**62), ids.max(initial=0) + 1])
        known = self._future[slice(*span)]
        owners = np.searchsorted(ids, known.ids)
        places = self._places(known, owners, stamps - offsets)
        if self._reach:
            chosen = self._chosen(owners[places >= 0], places[places >= 0], stamps.shape)
            stamps, offsets, ticks = (
                np.take_along_axis(part, chosen, axis=1) for part in (stamps, offsets, ticks)
            )
            places = self._places(known, owners, stamps - offsets)
        known, at = known[places >= 0], (owners[places >= 0], places[places >= 0])
        given = np.full((*shape, template.n_inputs), np.nan)
        numbers = np.full(shape, -1)
        given[at], numbers[at] = known.inputs, known.numbers
        stamps = stamps.astype(np.result_type(stamps, known.stamps))
        for ours, theirs in (offsets, known.utc_offsets), (stamps, known.stamps):
            ours[at] = np.where(stamps[at] == NEVER, theirs, ours[at])

        # The models' steps follow the wall clock, which may skip or repeat an hour.
        inputs = np.full((len(ids), ticks.max(initial=-1) + 1, template.n_inputs), np.nan)
        inputs[np.arange(len(ids))[:, None], ticks] = given
        values = np.full((3 + len(self._quantiles), *shape, template.n_outputs), np.nan)
        for group, fleet in panel.up_to_date(ids[ids < len(panel.timeline.names)]):
            own = group - ids[0]
            found = predict(fleet, self.names[group], inputs[own], self._quantiles)
            values[:, own] = found[:, np.arange(len(own))[:, None], ticks[own]]
        n, owners = stamps.size, ids.repeat(self._n_steps)
        cells = given.reshape(n, template.n_inputs), np.full((n, template.n_outputs), np.nan)
        rows = Rows(numbers.ravel(), owners, stamps.ravel(), offsets.ravel(), *cells, ticks.ravel())
        return Predicted(rows, values.reshape(len(values), n, template.n_outputs))

    def _chosen(self, owners: Integers, places: Integers, shape: tuple[int, ...]) -> Integers:
        """By id, the steps to forecast: the first ones, or else the future's and those after it."""
        n, is_known = self._n_steps, np.zeros(shape, np.bool_)
        is_known[owners, places] = True
        is_beyond = np.asarray(is_known[:, n:].any(axis=1))
        if self._are_steps_given:
            is_beyond &= ~is_known[:, :n].any(axis=1)
        is_after = np.cumsum(is_known[:, ::-1], axis=1)[:, ::-1] == 0
        is_passed = is_beyond[:, None] & ~is_known & ~is_after
        return np.sort(np.argsort(is_passed, axis=1, kind="stable")[:, :n])

    def _upcoming(self, ids: Integers, n_steps: int) -> tuple[Stamps, Integers, Integers]:
        """By id and step: the stamps, which are NEVER without a step, their offsets and ticks."""
        ticks = np.tile(np.arange(n_steps), (len(ids), 1))
        has = np.isfinite(self._steps.lengths[ids])
        steps, window = self._steps.take(ids[has]), self._history.window.take(ids[has])
        ahead = steps.after(window, ticks[has] + 1, self._timeline.is_dated, self._panel.tz)
        stamps, offsets = (
            np.full(ticks.shape, v, a.dtype) for v, a in zip((NEVER, 0), ahead, strict=True)
        )
        stamps[has], offsets[has] = ahead
        ticks[has] += steps.clock_shifts((ahead[1] - window.utc_offsets[:, -1:]).T).T
        return stamps, offsets, ticks.clip(0)

    def _places(self, rows: Rows, owners: Integers, instants: Stamps) -> Integers:
        """The step that each row of the future is nearest to, or -1. Without a step, its rank."""
        places, lengths = rank_in_run(rows.ids), self._steps.lengths[rows.ids]
        n_steps = instants.shape[1]
        if (has := np.isfinite(lengths)).any() and n_steps:
            owners, earliest = owners[has], rows.instants[has] - lengths[has] / 2
            low, high = np.zeros(len(owners), np.int64), np.full(len(owners), n_steps - 1)
            while np.any(low < high):  # bisection, in each row's own line of instants
                middle = (low + high) // 2
                is_early = (instants[owners, middle] <= earliest) & (low < high)
                low, high = np.where(is_early, middle + 1, low), np.where(is_early, high, middle)
            is_near = np.abs(instants[owners, low] - rows.instants[has]) <= lengths[has] / 2
            places[has] = np.where(is_near, low, -1)
        return np.where(places < n_steps, places, -1)

    def _widened(self, predicted: Predicted, is_lacking: Flags) -> Predicted:
        """Without its inputs, a forecast may be as far out as it is from the last targets."""
        (rows, values), template = predicted, self._panel.template
        means = values[0, is_lacking]
        squares = (self._history.targets[rows.ids[is_lacking]] - means[:, None]) ** 2
        counts = np.isfinite(squares).sum(axis=1)
        total = np.where(np.isfinite(squares), squares, 0).sum(axis=1)
        spreads = np.where(counts > 0, np.sqrt(total / (counts - 2).clip(1)), np.inf)
        low, high = (0, 1) if template.loss == "cross_entropy" else template.bounds or (None, None)
        low = -np.inf if low is None else low  # NumPy 2.0 refuses to clip with no bound at all
        shares = (1 - template.level) / 2, (1 + template.level) / 2, *self._quantiles
        for part, share in zip(values[1:], shares, strict=True):
            if share != 0.5:
                wide = np.clip(means + NormalDist().inv_cdf(share) * spreads, low, high)
                part[is_lacking] = (np.maximum if share > 0.5 else np.minimum)(
                    part[is_lacking], wide
                )
        return predicted
