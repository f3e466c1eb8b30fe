"""The rows that wait for their targets."""

import numpy as np

from ..._kernels.machine import Part, Tensor, inline, sequence

# What was given out for a target: the mean and its bounds, the scale of its quantiles, the last
# reading then, and the reading of a season before.
MEAN, LOWER, UPPER, SCALE, LAST, SEASONAL = range(6)
_WIDTH = 6


class Queue(Part):
    """A ring of rows, addressed by age; the newest has age zero."""

    def __init__(self, length: int, n_inputs: int, n_outputs: int) -> None:
        self.n_inputs = n_inputs
        self.ring = sequence((length, n_inputs + _WIDTH * n_outputs), registers=0)
        self.newest = sequence(dtype=np.int64, below=length)

    @inline
    def push(self) -> None:
        self.newest = self.newest + 1 if self.newest + 1 < len(self.ring) else 0

    @inline
    def _row(self, age: int) -> Tensor:
        slot = self.newest - age
        return self.ring[slot + len(self.ring) if slot < 0 else slot]

    @inline
    def inputs(self, age: int) -> Tensor:
        return self._row(age)[: self.n_inputs]

    @inline
    def answer(self, age: int, k: int) -> Tensor:
        return self._row(age)[self.n_inputs + _WIDTH * k :]
