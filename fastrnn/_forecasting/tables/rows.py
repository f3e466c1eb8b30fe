"""Rows of many ids as arrays, and the few operations on runs of equal ids that they need."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._runtime.rows import Matrix

Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Stamps = NDArray[Any]  # plain numbers, or dates as microseconds since 1970 on the wall clock

NEVER = -(2**62)  # earlier than any stamp or tick
UNNUMBERED = -1  # the number of a row whose prediction nobody waits for


@dataclasses.dataclass(frozen=True)
class Rows:
    """`ids` are positions in a list of names, and `ticks` count the points of a time grid.

    `numbers` rise in the order in which the rows were given. `utc_offsets` say how far the wall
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
            return Rows(*(field[chosen] for field in vars(self).values()))
        if chosen.dtype == np.bool_:
            return self if chosen.all() else self[np.flatnonzero(chosen)]
        return Rows(*(field.take(chosen, axis=0) for field in vars(self).values()))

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

    def unnumbered(self) -> "Rows":
        return self.replace(numbers=np.full(len(self), UNNUMBERED))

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

    def by_id_and(self, field: NDArray[Any]) -> "Rows":
        """For rows that are already `by_id`. Ties keep their order."""
        if np.all((field[1:] >= field[:-1]) | is_first(self.ids)[1:]):
            return self
        return self[np.lexsort((field, self.ids))]

    def given_order(self) -> Integers:
        """The positions of the numbered rows, for rows that are in the order of id and time.

        Each id keeps the places that it had in the table, and fills them from old to new.
        """
        positions = np.flatnonzero(self.numbers != UNNUMBERED)
        ids, places = self.ids[positions], self.numbers[positions]
        if np.all(places[1:] > places[:-1]):
            return positions
        if not np.all((places[1:] > places[:-1]) | is_first(ids)[1:]):
            places = places[np.lexsort((places, ids))]
        order = np.empty_like(positions)
        order[factorize(places)[1]] = positions
        return order

    def has_values_of(self, other: "Rows") -> Flags:
        ours, theirs = (np.hstack([rows.inputs, rows.targets]) for rows in (self, other))
        return np.asarray(((ours == theirs) | (np.isnan(ours) & np.isnan(theirs))).all(axis=1))


def is_first(values: NDArray[Any]) -> Flags:
    """Whether each value begins a run of equal ones."""
    flags = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    return flags


def is_last(values: NDArray[Any]) -> Flags:
    return np.roll(is_first(values), -1)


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
