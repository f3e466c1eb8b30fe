"""Per-row diagnostics."""

import math
from typing import Any

import numpy as np

from .machine import Part, PartList, Tensor, inline, kernel, state


class _Norm(Part):
    def __init__(self, weights: Any) -> None:
        self.weights = weights.rows()

    @inline
    def measure(self) -> float:
        # By scalars, since an RTRL engine's matrices have no padding.
        total = 0.0
        for i in range(len(self.weights)):
            for k in range(self.weights.shape[1]):
                total += self.weights[i, k] * float(self.weights[i, k])
        return math.sqrt(total)


class Trace(Part):
    """A ring of records: the rule's own values, then the loss and the weights' norms."""

    def __init__(self, length: int, names: tuple[str, ...], weights: dict[str, Any]) -> None:
        self._names = (*names, "loss", *(f"norm_{name}" for name in weights))
        self.on = length > 0
        self.records = state((length, len(self._names)), registers=0)
        self.slot = state((), np.int64, below=max(length, 1))
        self.norms = PartList([_Norm(matrix) for matrix in weights.values()])

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    @inline
    def write(self, values: tuple[float, ...]) -> None:
        """Set the rule's own values for this row."""
        for i in range(len(values)):
            self.records[self.slot, i] = values[i]

    @inline
    def skip_row(self) -> None:
        """For a row that the rule does not see."""
        if self.on:
            for i in range(self.records.shape[1]):
                self.records[self.slot, i] = math.nan
            self.finish_row(math.nan)

    @kernel
    def finish_row(self, loss: float) -> None:
        record: Tensor = self.records[self.slot]
        first_norm = len(record) - len(self.norms)
        record[first_norm - 1] = loss
        for i in range(len(self.norms)):
            record[first_norm + i] = self.norms[i].measure()
        self.slot = self.slot + 1 if self.slot + 1 < len(self.records) else 0
