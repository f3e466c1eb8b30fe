"""The rows that wait for their targets, or for an audit."""

import numpy as np

from ..machine import Part, Tensor, inline, sequence


class Queue(Part):
    """A ring of rows, addressed by age; the newest has age zero."""

    def __init__(self, length: int, n_inputs: int, n_outputs: int) -> None:
        self.n_inputs, self.n_outputs = n_inputs, n_outputs
        self.ring = sequence((length, n_inputs + 4 * n_outputs), registers=0)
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
    def targets(self, age: int) -> Tensor:
        return self._row(age)[self.n_inputs : self.n_inputs + self.n_outputs]

    @inline
    def answer(self, age: int, k: int) -> Tensor:
        """What was given out for target k: the mean, the half width, and the last value then."""
        return self._row(age)[self.n_inputs + self.n_outputs + 3 * k :]
