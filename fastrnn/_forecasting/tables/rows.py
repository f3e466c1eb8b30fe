"""Rows of many ids as arrays, and the few operations on runs of equal ids that they need."""

import dataclasses
import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._runtime.rows import Matrix

Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Stamps = NDArray[Any]  # plain numbers, or dates as microseconds since 1970 on the wall clock

NEVER = -(2**62)  # earlier than any stamp or tick
UNNUMBERED = -1  # the number of a row whose prediction nobody waits for
LEARNED_BEFORE = -2  # that of a row which is only there to be compared with


class Status(enum.IntEnum):
    """What became of a row. From REPEATED on, it is not learned."""

    LEARNED = 0
    OPEN = 1
    EMPTY = 2
    REPEATED = 3
    REPLACED = 4
    LATE = 5
    SET_ASIDE = 6

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclasses.dataclass(frozen=True)
class Rows:
    """`ids` are positions in a list of names, and `ticks` count the steps of a model.

    `numbers` are their places in the table that was given. `utc_offsets` say how far the wall
    clock was ahead of UTC.
    """

    numbers: Integers
    ids: Integers
    stamps: Stamps
    utc_offsets: Integers
    inputs: Matrix
    targets: Matrix
    ticks: Integers

    @classmethod
    def none(cls, n_inputs: int = 0, n_targets: int = 0) -> "Rows":
        empty = np.empty(0, np.int64)
        values = np.empty((0, n_inputs)), np.empty((0, n_targets))
        return cls(empty, empty, empty, empty, *values, empty)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, chosen: Flags | Integers | slice) -> "Rows":
        if isinstance(chosen, slice):
            return Rows(*[field[chosen] for field in vars(self).values()])
        if chosen.dtype == np.bool_:
            return self if chosen.all() else self[np.flatnonzero(chosen)]
        return Rows(*[field.take(chosen, axis=0) for field in vars(self).values()])

    def __add__(self, later: "Rows") -> "Rows":
        if not len(self) or not len(later):
            return self if len(self) else later
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Rows(*map(np.concatenate, pairs))

    def replace(self, **fields: Any) -> "Rows":
        return dataclasses.replace(self, **fields)

    def of(self, is_kept: Flags) -> "Rows":
        """The rows of the flagged ids, which are counted anew."""
        rows = self[is_kept[self.ids]]
        return rows.replace(ids=(np.cumsum(is_kept) - 1)[rows.ids])

    def renumbered(self, number: int = UNNUMBERED) -> "Rows":
        return self.replace(numbers=np.full(len(self), number))

    @property
    def instants(self) -> Stamps:
        return np.asarray(self.stamps - self.utc_offsets)

    @property
    def has_target(self) -> Flags:
        return np.asarray(np.isfinite(self.targets).any(axis=1))

    def by_id(self) -> "Rows":
        """Each id's rows together, in their present order."""
        if np.all(self.ids[1:] >= self.ids[:-1]):
            return self
        keys = self.ids << 32 | np.arange(len(self))  # quicker than a stable argsort
        keys.sort()
        return self[keys & (2**32 - 1)]

    def by_id_and_time(self) -> "Rows":
        """Ties keep their order."""
        rows = self.by_id()
        instants = rows.instants
        if np.all((instants[1:] >= instants[:-1]) | is_first(rows.ids)[1:]):
            return rows
        return rows[np.lexsort((instants, rows.ids))]

    def in_order(self) -> "Rows":
        """By id and time. Rows that an id gave in one run at one instant share their tick."""
        rows = self.by_id()
        runs = np.cumsum(is_first(rows.ids) | is_first(rows.instants))
        return rows.replace(ticks=runs).by_id_and_time()

    def given_order(self) -> Integers:
        """For a whole table that is `in_order`: the number of the row that takes each place.

        Each id keeps the places that it had in the table, and fills them from old to new.
        """
        order = np.arange(len(self))
        if not np.all((self.numbers[1:] > self.numbers[:-1]) | is_first(self.ids)[1:]):
            order[np.sort(self.ids << 32 | self.numbers) & (2**32 - 1)] = self.numbers
        return order


def is_first(values: NDArray[Any]) -> Flags:
    """Whether each value begins a run of equal ones."""
    flags = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    return flags


def is_last(values: NDArray[Any]) -> Flags:
    return is_first(values[::-1])[::-1]


def previous(values: NDArray[Any]) -> NDArray[Any]:
    """The value before each. The first stands for its own."""
    return np.concatenate([values[:1], values[:-1]])


def run_edges(values: NDArray[Any]) -> tuple[Integers, Integers]:
    """Where each run of equal values starts, and where it ends."""
    edges = np.append(np.flatnonzero(is_first(values)), len(values))
    return edges[:-1], edges[1:]


def last_flagged(flags: Flags) -> Integers:
    """For each position, the latest one up to it whose flag is set, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def rank_in_run(ids: Integers) -> Integers:
    return np.arange(len(ids)) - last_flagged(is_first(ids))


def any_so_far(flags: Flags, ids: Integers) -> Flags:
    """Whether a flag is set at or before each position, within its run of equal ids."""
    return last_flagged(flags) >= last_flagged(is_first(ids))


def factorize(values: Integers) -> tuple[Integers, Integers]:
    """The distinct values in order, and the position of each value among them."""
    if not len(values) or int(values.max()) - int(low := values.min()) > 4 * len(values):
        return np.unique(values, return_inverse=True)
    shifted = values - low
    is_present = np.bincount(shifted) > 0
    return np.flatnonzero(is_present) + low, (np.cumsum(is_present) - 1)[shifted]
