"""Inputs that name a kind of thing, as one column of 0 or 1 for each kind."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..._runtime.rows import Matrix
from .rows import Integers, Stamps

ROOM = (12, 64)  # a model's width is fixed, so the first table chooses between these


@dataclasses.dataclass(frozen=True)
class Categories:
    """The `labels` met so far, in the order of their columns, and the `room` for them."""

    room: int
    labels: tuple[str, ...] = ()

    @classmethod
    def for_first(cls, n_labels: int) -> "Categories":
        return cls(ROOM[n_labels > ROOM[0]])

    def including(
        self, column: str, labels: Sequence[str], codes: Integers, stamps: Stamps
    ) -> "Categories":
        """With the new labels, in the order of their first stamps. A code of -1 is no label."""
        first = np.full(len(labels) + 1, np.inf)
        np.minimum.at(first, codes, stamps.astype(np.float64))
        known = set(self.labels)
        pairs = zip(first.tolist(), labels, strict=False)
        new = [
            label for _, label in sorted(p for p in pairs if p[0] < np.inf) if label not in known
        ]
        if len(known) + len(new) > self.room:
            raise ValueError(
                f"the input {column!r} has {len(known) + len(new):,} categories, but there is room "
                f"for {self.room}: group the rare ones, or give numbers instead"
            )
        return Categories(self.room, (*self.labels, *new))

    def encode(self, labels: Sequence[str], codes: Integers) -> Matrix:
        """A label that is not known counts as missing."""
        patterns = np.full((len(labels) + 1, self.room), np.nan)
        for code, label in enumerate(labels):
            if label in self.labels:
                patterns[code] = np.arange(self.room) == self.labels.index(label)
        return patterns[codes]
