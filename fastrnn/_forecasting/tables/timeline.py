"""Each id's clock, and the rows that wait because they may still change."""

import copy
import dataclasses
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._fleet.ids import Id
from .grids import Grid
from .rows import NEVER, Flags, Integers, Rows, Stamps, is_first, is_last, rank_in_run
from .sifting import far_ahead, without_repeats
from .spans import YEAR, Span

MOST_OPEN_STEPS = 10_000  # of trailing rows with no target
_FAR_STEPS, _FAR_TIME, _NEVER_FAR = 100, 5 * YEAR, 3  # a stamp is far ahead after either
_CARRIES_ON = (
    "the table starts at the last time stamp learned, which rows share, so its rows count as new. "
    "To have them skipped, start it at an earlier stamp"
)

# What is kept for each id. The stamps are NEVER until there is such a row.
STAMPS = (
    "newest",  # of all its rows
    "heard",  # of its last row with a target
    "learned",  # of the last row that its model has learned
    "phase",  # see `grids`
    "mark",  # without a grid: `newest`, as it was when this table began
)
COUNTS = (
    "utc_offset",  # of the newest row
    "is_started",  # whether it has a model
    "absent",  # points of the grid that were learned with no row
    "skipped",  # rows that came too late
    "repeated",  # rows that gave way to another with their stamp
    "set_aside",  # rows far ahead that later ones have contradicted
    "n_newest",  # without a grid: rows with the newest stamp
    "shares_stamps",  # without a grid: whether any two rows have had the same stamp
    "n_to_skip",  # without a grid: rows at the mark that this table may repeat
    "is_replay",  # without a grid: whether this table does repeat them
)


def as_names(names: Sequence[Id]) -> NDArray[Any]:
    """Integers stay machine ones, for which a fleet has a fast path."""
    are_integers = len(names) and all(isinstance(n, int) and abs(n) < 2**63 for n in names)
    return np.array(names, np.int64 if are_integers else object)


@dataclasses.dataclass
class Timeline:
    """Decides which rows are learned, and when. Without a `grid`, rows are taken as they come.

    `clocks` has an array for each of `STAMPS` and `COUNTS`, in the order of `names`. `open` rows
    may yet be replaced, and rows `aside` wait for later ones to agree with their stamps.
    """

    lateness: Span
    is_dated: bool = False
    grid: Grid | None = None
    names: NDArray[Any] = dataclasses.field(default_factory=lambda: np.empty(0, object))
    clocks: dict[str, NDArray[Any]] = dataclasses.field(
        default_factory=lambda: {field: np.empty(0, np.int64) for field in STAMPS + COUNTS}
    )
    open: Rows = dataclasses.field(default_factory=Rows.none)
    aside: Rows = dataclasses.field(default_factory=Rows.none)

    def __post_init__(self) -> None:
        self.positions = {name: position for position, name in enumerate(self.names.tolist())}

    def copy(self) -> "Timeline":
        """Only the clocks are ever changed in place."""
        timeline = copy.copy(self)
        timeline.clocks = {field: values.copy() for field, values in self.clocks.items()}
        return timeline

    def register(self, names: Sequence[Id], rows: Rows) -> Rows:
        """Rows whose ids are positions in `names`, with positions in our own names instead."""
        if new := [name for name in names if name not in self.positions]:
            self.positions = self.positions | dict(zip(new, itertools.count(len(self.names))))
            self.names = np.append(self.names, as_names(new)) if len(self.names) else as_names(new)
            for field, values in self.clocks.items():
                blank = np.full(len(new), NEVER if field in STAMPS else 0)
                self.clocks[field] = np.append(values, blank)
        if rows.stamps.dtype.kind == "f":
            self.use_fractions()
        positions = np.array([self.positions[name] for name in names], np.int64)
        return rows.replace(ids=positions[rows.ids])

    def use_fractions(self) -> None:
        self.clocks |= {field: self.clocks[field].astype(np.float64) for field in STAMPS}

    def keep(self, is_kept: Flags) -> None:
        """Forget the other ids."""
        self.names = self.names[is_kept]
        self.__post_init__()
        self.clocks = {field: values[is_kept] for field, values in self.clocks.items()}
        self.open, self.aside = self.open.of(is_kept), self.aside.of(is_kept)

    def begin_table(self) -> None:
        """The rows from here on are one table, though they may come in several pieces."""
        clocks = self.clocks
        clocks["mark"], clocks["n_to_skip"] = clocks["newest"].copy(), clocks["n_newest"].copy()
        clocks["is_replay"] = 1 - clocks["shares_stamps"]
        self.aside = self.aside.unnumbered()

    def reopen(self, learned: Rows) -> None:
        """Have all the rows so far learned again, by new models."""
        self.open = learned + self.open
        self.clocks["learned"][:] = NEVER
        self.clocks["is_started"][:] = self.clocks["absent"][:] = 0

    def use_grid(self, grid: Grid | None, examples: Rows) -> None:
        """Change the grid, and take the ids' phases on it from these rows."""
        self.grid = grid
        if grid and not isinstance(grid.step, int):
            self.use_fractions()
        self.clocks["phase"][:] = NEVER
        if grid:
            self.placed(examples.by_id())
            self.open = self.placed(self.open)
            # An id with no rows to show, as from a state of release 1, has its newest stamp.
            is_unplaced = (self.clocks["phase"] == NEVER) & (self.clocks["newest"] != NEVER)
            self.clocks["phase"][is_unplaced] = grid.phase(self.clocks["newest"][is_unplaced])

    def placed(self, rows: Rows) -> Rows:
        """With their ticks. An id's phase comes from its first rows, which must be together."""
        assert self.grid is not None
        phases = self.clocks["phase"]
        if len(new := rows[(phases == NEVER)[rows.ids]]):
            ids, usual = self.grid.usual_phases(new.ids, new.stamps)
            phases[ids] = usual
        return rows.replace(ticks=self.grid.nearest(rows.stamps - phases[rows.ids]))

    def stamps_at(self, ids: Integers, ticks: Integers) -> Stamps:
        assert self.grid is not None
        stamps: Stamps = self.grid.points(ticks) + self.clocks["phase"][ids]
        if stamps.dtype.kind == "f":  # 0.3, and not 0.30000000000000004
            return stamps.round(8 - int(np.floor(np.log10(self.grid.step))))
        return stamps

    def ticks_of(self, field: str) -> Integers:
        """For each id, the tick of one of its `STAMPS`."""
        stamps, ticks = self.clocks[field], np.full(len(self.names), NEVER)
        if self.grid and (known := stamps != NEVER).any():
            ticks[known] = self.grid.nearest(stamps[known] - self.clocks["phase"][known])
        return ticks

    def counts(self) -> dict[str, Integers]:
        """By id: how many rows were absent, skipped, repeated and set aside, and are open."""
        counts = {field: self.clocks[field].copy() for field in ("absent", "skipped", "repeated")}
        aside, still_open = (
            np.bincount(r.ids, minlength=len(self.names)) for r in (self.aside, self.open)
        )
        return counts | {"set_aside": self.clocks["set_aside"] + aside, "open": still_open}

    def totals(self) -> dict[str, int]:
        return {name: int(counts.sum()) for name, counts in self.counts().items()}

    def newest_rows(self) -> Rows:
        """The id and the stamp of each id's newest row."""
        ids, nothing = np.arange(len(self.names)), np.empty((len(self.names), 0))
        return Rows(
            ids, ids, self.clocks["newest"], self.clocks["utc_offset"], nothing, nothing, ids
        )

    def length(self, span: Span) -> float:
        """In the stamps' units. Among dates, a bare number counts steps."""
        return span.length(self.grid.step if self.grid and self.is_dated else None)

    def admit(self, rows: Rows, is_regridded: bool) -> tuple[Rows, Rows]:
        """Take new rows in. Returns those that can now be learned, and their ids' open rows.

        Both are in the order of id and tick.
        """
        is_touched = np.zeros(len(self.names), np.bool_)
        is_touched[rows.ids] = is_touched[self.aside.ids] = True
        is_waiting = is_touched[self.open.ids] | is_regridded
        waiting, self.open = self.open[is_waiting], self.open[~is_waiting]
        if self.grid is None:
            rows = self._as_they_come(waiting + self.aside, rows.by_id())
            self.aside = rows[:0]
            return rows, rows[:0]

        rows = self.placed(rows.by_id())
        is_old = rows.ticks <= self._closed()[rows.ids]
        self._count("skipped", rows.ids[is_old])
        rows = self._sifted(waiting, rows[~is_old])
        self._advance(rows)
        is_closed = rows.ticks <= self._closed()[rows.ids]
        still_open = rows[~is_closed]
        self.open += still_open.unnumbered()
        return rows[is_closed], still_open

    def _closed(self) -> Integers:
        """For each id, the last tick that can no longer change."""
        heard = self.ticks_of("heard") - (self._late_steps() + 1 if self.lateness.count else 0)
        oldest_open = self.ticks_of("newest") - max(MOST_OPEN_STEPS, self._late_steps() + 1)
        return np.maximum.reduce([heard, oldest_open, self.ticks_of("learned")])  # type: ignore[no-any-return]

    def _late_steps(self) -> int:
        assert self.grid is not None
        steps = self.length(self.lateness) / self.grid.step
        # Months and weekdays are uneven, so a span may hold more of them than on average.
        return int(min(steps + 1e-9 if type(self.grid) is Grid else np.ceil(steps - 0.1), 2**60))

    def _sifted(self, waiting: Rows, new: Rows) -> Rows:
        """All these rows in order, less repeats and those far ahead, which go aside."""
        assert self.grid is not None
        first_new = new.numbers.min(initial=2**62)
        rows = (waiting + self.placed(self.aside) + new).by_id()
        rows = rows.by_id_and(rows.ticks)
        if not (is_first(rows.ids) | is_first(rows.ticks)).all():
            self._count("repeated", rows.ids)
            distances = np.abs(rows.stamps - self.stamps_at(rows.ids, rows.ticks))
            rows = without_repeats(rows, distances)
            self._count("repeated", rows.ids, -1)

        reach = np.clip(_FAR_TIME / self.grid.step, _NEVER_FAR, _FAR_STEPS)
        reach = (reach if self.is_dated else _FAR_STEPS) + self._late_steps()
        is_far = far_ahead(rows, int(self.ticks_of("newest").max(initial=NEVER)), reach)
        self.aside, rows = rows[is_far], rows[~is_far]
        if len(self.aside):
            goes_on = np.isin(self.aside.ids, rows.ids[rows.numbers >= first_new])
            is_refuted = goes_on & (self.aside.numbers < first_new)
            self._count("set_aside", self.aside.ids[is_refuted])
            self.aside = self.aside[~is_refuted]
        return rows

    def _advance(self, rows: Rows) -> None:
        last = rows[is_last(rows.ids)]
        self.clocks["newest"][last.ids] = last.stamps
        self.clocks["utc_offset"][last.ids] = last.utc_offsets
        if not last.has_target.all():
            rows = rows[rows.has_target]
            last = rows[is_last(rows.ids)]
        self.clocks["heard"][last.ids] = last.stamps

    def _as_they_come(self, waiting: Rows, rows: Rows) -> Rows:
        """Leave out what earlier tables held.

        Where rows share stamps, a table that starts at the newest one carries on from there.
        """
        clocks = self.clocks
        is_old = rows.stamps < clocks["mark"][rows.ids]
        clocks["is_replay"][rows.ids[is_old]] = True
        at_mark = np.flatnonzero(rows.stamps == clocks["mark"][rows.ids])
        ids = rows.ids[at_mark]
        is_old[at_mark] = rank_in_run(ids) < (clocks["n_to_skip"] * clocks["is_replay"])[ids]
        if np.any((clocks["n_to_skip"] * (1 - clocks["is_replay"]) == clocks["n_newest"])[ids]):
            warnings.warn(_CARRIES_ON, stacklevel=5)
        self._count("n_to_skip", ids, -1)
        self._count("skipped", rows.ids[is_old])
        rows = rows[~is_old]

        before, has_target = clocks["newest"].copy(), rows.has_target
        np.maximum.at(clocks["newest"], rows.ids, rows.stamps)
        np.maximum.at(clocks["heard"], rows.ids[has_target], rows.stamps[has_target])
        clocks["n_newest"][clocks["newest"] > before] = 0
        self._count("n_newest", rows.ids[rows.stamps == clocks["newest"][rows.ids]])
        is_shared = ~(is_first(rows.ids) | is_first(rows.stamps))
        clocks["shares_stamps"][rows.ids[is_shared]] = True
        clocks["shares_stamps"] |= clocks["n_newest"] > 1
        rows = (waiting + rows).by_id()
        return rows.replace(ticks=np.arange(len(rows)))

    def _count(self, field: str, ids: Integers, sign: int = 1) -> None:
        self.clocks[field] += sign * np.bincount(ids, minlength=len(self.names))
