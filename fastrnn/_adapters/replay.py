"""The rows from which a wider model learns what a narrower one knew."""

import collections
from collections.abc import Iterator

import numpy as np

from .._runtime.rows import Matrix

_RECENT = 2048  # rows, at least
_STRETCH = 32  # rows that are kept or dropped together, beyond those that a delay takes
_EXAMPLES = 8  # older stretches for each feature and class


class ReplayBuffer:
    """The recent rows and, for each feature and class, the last stretches before them that show it.

    A stretch shows a feature that changes in it, so a flag that has long been off keeps its effect.
    """

    def __init__(self, delay: int, has_classes: bool) -> None:
        self._length, self._has_classes = _STRETCH + delay, has_classes
        self._recent: list[tuple[bytes, float]] = []
        self._n_retired = 0  # stretches
        self._stretches: dict[int, Matrix] = {}  # by number, with the target in the first column
        self._examples: dict[tuple[str, float], collections.deque[int]] = {}

    def append(self, row: bytes, y: float) -> None:
        """`row` holds packed floats, and is no narrower than those before it."""
        self._recent.append((row, y))
        if len(self._recent) >= 2 * _RECENT + self._length:
            self._retire()

    def sequences(self, width: int) -> Iterator[tuple[Matrix, Matrix]]:
        """X and y of each unbroken run of rows, oldest first. Later features are zero in them."""
        parts = self._stretches | {self._n_retired: _table(self._recent)}
        run = []
        for number, part in parts.items():
            run.append(np.pad(part, [(0, 0), (0, 1 + width - part.shape[1])]))
            if number + 1 not in parts:
                table, run = np.concatenate(run), []
                yield table[:, 1:], table[:, 0]

    def _retire(self) -> None:
        """Cut the older rows into stretches, and drop those that show nothing rare."""
        n_stretches = (len(self._recent) - _RECENT) // self._length
        n_rows = n_stretches * self._length
        older, self._recent = _table(self._recent[:n_rows]), self._recent[n_rows:]
        for stretch in np.split(older, n_stretches):
            self._stretches[self._n_retired] = stretch.copy()
            for shown in self._shown_by(stretch):
                examples = self._examples.setdefault(shown, collections.deque(maxlen=_EXAMPLES))
                examples.append(self._n_retired)
            self._n_retired += 1
        needed = set().union(*self._examples.values())
        self._stretches = {number: self._stretches[number] for number in sorted(needed)}

    def _shown_by(self, stretch: Matrix) -> list[tuple[str, float]]:
        y, X = stretch[:, 0], stretch[:, 1:]
        known = y[~np.isnan(y)]
        changes = (np.fmax.reduce(X) > np.fmin.reduce(X)) & (len(known) > 0)
        labels = set(known.tolist()) if self._has_classes else ()
        features = [("feature", column) for column in np.flatnonzero(changes).tolist()]
        return features + [("class", label) for label in labels]


def _table(rows: list[tuple[bytes, float]]) -> Matrix:
    size = len(rows[-1][0]) if rows else 0
    cells = np.frombuffer(b"".join(row.ljust(size, b"\0") for row, _ in rows))
    X = cells.reshape(len(rows), size // cells.itemsize)
    return np.column_stack([[y for _, y in rows], X])
