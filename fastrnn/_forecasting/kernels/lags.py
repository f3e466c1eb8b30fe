"""The past of one target."""

import numpy as np

from ..._kernels.machine import Part, Tensor, inline, kernel, sequence

_SLACK = 32  # rows between two moves of the whole buffer


class Lags(Part):
    """A window of values, newest first, that slides down a buffer a little longer than itself.

    So a push touches one place, as in a ring, and yet the window is one row for vector loops.
    Each value is marked if it may be fitted: it is a true reading, from a row that was learned.
    """

    def __init__(self, length: int) -> None:
        self.length = length
        self.buffer = sequence(length + _SLACK, slack=True)
        self.marks = sequence(length + _SLACK, np.uint8, registers=0)
        self.start = sequence(dtype=np.int64, below=_SLACK + 1)
        self.depth = sequence(dtype=np.int64, below=length + 1)  # rows since the first reading
        self.time = sequence(dtype=np.int64)  # the number of the next row

    @inline
    def values(self) -> Tensor:
        return self.buffer[self.start : self.start + self.length]

    @inline
    def at(self, age: int) -> float:
        return float(self.buffer[self.start + age])

    @inline
    def may_fit(self, age: int) -> bool:
        return bool(self.marks[self.start + age] > 0)

    @kernel
    def push(self, value: float, may_fit: bool) -> None:
        if self.start == 0:
            buffer, marks = self.buffer, self.marks
            for age in range(self.length - 1, -1, -1):
                buffer[age + _SLACK], marks[age + _SLACK] = buffer[age], marks[age]
            self.start = _SLACK
        self.start -= 1
        self.buffer[self.start], self.marks[self.start] = value, may_fit
        self.depth = min(self.depth + 1, self.length)
        self.time += 1

    @kernel
    def begin(self, value: float) -> None:
        """Before the first reading, let the past have been like it."""
        values = self.values()
        for age in range(len(values)):
            values[age] = value
        self.depth = 0

    @kernel
    def bend(self, n_rows: int, rise: float) -> None:
        """Tilt the newest values, which filled a gap, so that they lead to one this much higher."""
        values = self.values()
        for age in range(min(n_rows, len(values))):
            values[age] += rise * (n_rows - age) / (n_rows + 1)

    @kernel
    def erase(self, n_rows: int, period: int) -> None:
        """Replace the newest values with those of a period before."""
        values = self.values()
        for age in range(min(n_rows, len(values) - period) - 1, -1, -1):
            values[age] = values[age + period]
            self.marks[self.start + age] = 0
