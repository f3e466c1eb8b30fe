"""Each id's last learned rows, and the steps that they put between the next ones."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .rows import NEVER, Flags, Integers, Rows, is_first, previous, rank_in_run, run_edges
from .steps import FEWEST_AKIN, WINDOW, RecentStamps, Steps, are_akin

_ROWS_AT_ONCE = 2**11  # whose windows stay in the cache


@dataclasses.dataclass(frozen=True)
class RecentRows:
    """The fields of `Rows`, by id and then from old to new. They are never changed in place."""

    instants: NDArray[Any]
    utc_offsets: Integers
    targets: NDArray[Any]

    @classmethod
    def blank(cls, n_ids: int, n_targets: int) -> "RecentRows":
        shape = n_ids, WINDOW
        targets = np.full((*shape, n_targets), np.nan)
        return cls(np.full(shape, NEVER), np.zeros(shape, np.int64), targets)

    def __getitem__(self, ids: Any) -> "RecentRows":
        return RecentRows(*(field[ids] for field in vars(self).values()))

    def __add__(self, more: "RecentRows") -> "RecentRows":
        return RecentRows(
            *map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True))
        )

    @property
    def window(self) -> RecentStamps:
        return RecentStamps(self.instants, self.utc_offsets)

    def targets_of(self, position: int) -> Rows:
        """An id's rows that have a target, without their inputs."""
        instants, offsets, targets = vars(self[position]).values()
        ids = np.full(WINDOW, position)
        rows = Rows(ids, ids, instants + offsets, offsets, targets[:, :0], targets, ids)
        return rows[rows.has_target]

    def _until(
        self, field: str, values: Any, ids: Integers, starts: Integers, ends: Integers
    ) -> Any:
        """What these ids would hold, after the values from each start to its end."""
        counts = (ends - starts).clip(max=WINDOW)
        n_most = counts.max(initial=0)
        new = values.take(ends[:, None] + np.arange(-n_most, 0), axis=0, mode="clip")
        if counts.min(initial=WINDOW) == WINDOW and len(ids):
            return new.astype(np.result_type(new, getattr(self, field)), copy=False)
        old = getattr(self, field)[ids]
        if np.all(counts == n_most):
            return np.concatenate([old[:, n_most:], new], axis=1)
        places = np.arange(WINDOW) + counts[:, None]
        places += (places >= WINDOW) * (n_most - counts)[:, None]
        return np.concatenate([old, new], axis=1)[np.arange(len(ids))[:, None], places]

    def window_after(self, rows: Rows) -> RecentStamps:
        """For each id of these rows, which are in the order of id and time."""
        starts, ends = run_edges(rows.ids)
        ids = rows.ids[starts]
        return RecentStamps(
            *(self._until(f, getattr(rows, f), ids, starts, ends) for f in RecentStamps._fields)
        )

    def after(self, rows: Rows) -> "RecentRows":
        (starts, ends), fields = run_edges(rows.ids), {}
        for name, old in vars(self).items():
            new = self._until(name, getattr(rows, name), rows.ids[starts], starts, ends)
            fields[name] = old.astype(new.dtype)
            fields[name][rows.ids[starts]] = new
        return RecentRows(**fields)

    def before(self, field: str, rows: Rows) -> Any:
        """Of the row before each."""
        values, begins = getattr(rows, field), is_first(rows.ids)
        known = getattr(self, field)[rows.ids[begins], -1]
        earlier = previous(values).astype(np.result_type(values, known), copy=False)
        earlier[begins] = known
        return earlier

    def may_follow_gaps(self, rows: Rows) -> Flags:
        """Quickly: the rows whose interval is well above some recent one."""
        earlier, firsts = self.before("instants", rows), is_first(rows.ids)
        intervals = np.where(earlier == NEVER, np.nan, rows.instants - earlier)
        known = self.window.take(rows.ids[firsts]).intervals
        least, least_known = intervals.copy(), np.fmin.reduce(known, axis=1)
        if not np.fmax.reduce(intervals) > 1.3 * np.fmin.reduce(np.append(least, least_known)):
            return np.zeros(len(rows), np.bool_)
        least[firsts] = np.fmin(least[firsts], least_known)
        for reach in 1, 2, 4, 8, 16, 1:
            least[reach:] = np.fmin(least[reach:], least[:-reach])
        # Stamps at random have no gaps. Two pairs are allowed for a change of the clock.
        n_akin = np.cumsum(are_akin(intervals))
        is_random = np.zeros(len(rows), np.bool_)
        is_random[WINDOW:] = n_akin[WINDOW - 2 : -1] - n_akin[: 1 - WINDOW] < FEWEST_AKIN - 2
        return np.asarray(
            (intervals > 1.3 * least) & ~(is_random & (rank_in_run(rows.ids) >= WINDOW))
        )

    def steps_to(self, rows: Rows, at: Integers, is_dated: bool) -> tuple[Integers, Flags, Steps]:
        """For the rows at these positions: `Steps.between` from the row before, and the step.

        Only earlier stamps decide it, so no prediction depends on a later row, or on where one
        table ends and the next begins.
        """
        order = np.argsort((ranks := rank_in_run(rows.ids)[at]) < WINDOW, kind="stable")
        at, starts, found = at[order], (at - ranks)[order], []  # whole windows are quicker
        values = {field: getattr(rows, field) for field in RecentStamps._fields}
        for first in range(0, len(at), _ROWS_AT_ONCE):
            own, span = at[first : first + _ROWS_AT_ONCE], slice(first, first + _ROWS_AT_ONCE)
            place = rows.ids[own], starts[span], own
            before = RecentStamps(*(self._until(field, v, *place) for field, v in values.items()))
            last = RecentStamps(
                *(np.c_[b[:, -1], v[own]] for b, v in zip(before, values.values(), strict=True))
            )
            steps = Steps.found(before, is_dated)
            found.append((*steps.between(before, last), *steps))
        places = np.argsort(order)
        counts, is_whole, *fields = (np.concatenate(f)[places] for f in zip(*found, strict=True))
        return counts, is_whole, Steps(*fields)
