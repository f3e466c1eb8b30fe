"""The schedule of forecasts that are made only to be scored."""

import numpy as np

from ..._kernels.machine import Part, inline, kernel, sequence
from .numbers import scattered


class Trials(Part):
    """A few slots, each for a forecast of `reach` steps whose targets are still arriving."""

    def __init__(self, n_slots: int, reach: int) -> None:
        self.reach = reach
        # The step that the next row will score, or `reach` in a free slot.
        self.steps = sequence(n_slots, np.int64, registers=0, initial=reach, below=reach + 1)

    @inline
    def is_open(self, slot: int) -> bool:
        return bool(self.steps[slot] < self.reach)

    @kernel
    def advance(self, time: int, n_open: float) -> int:
        """Move on by a row. Returns the slot of a trial that begins now, or -1.

        Trials begin at every phase of any season, and so often that `n_open` are open at a time.
        """
        free = -1
        for slot in range(len(self.steps)):
            self.steps[slot] = min(self.steps[slot] + 1, self.reach)
            if not self.is_open(slot):
                free = slot
        if free < 0 or scattered(time) * self.reach >= n_open:
            return -1
        self.steps[free] = 0
        return free

    @inline
    def close(self) -> None:
        for slot in range(len(self.steps)):
            self.steps[slot] = self.reach
