"""What `report()` tells: the faults that were met, and the scores of the predictions."""

import numpy as np

from ..._kernels.machine import Part, Tensor, inline, state
from .numbers import LARGEST

# A row of scores: how many readings, and the squared errors of the model and of its baseline.
N_SCORED, SQUARED_ERROR, BASELINE_ERROR = range(3)


class Counts(Part):
    def __init__(self) -> None:
        self.outliers = state(dtype=np.int64)
        self.shifts = state(dtype=np.int64)
        self.stuck = state(dtype=np.int64)
        self.restarts = state(dtype=np.int64)


class RunningScores(Part):
    def __init__(self, n_outputs: int) -> None:
        self.missing = state(2, np.int64, registers=0)  # inputs and targets
        self.covered = state(n_outputs, registers=0)
        self.next_row = state((n_outputs, 3), registers=0)  # against the last reading
        self.ahead = state((n_outputs, 3), registers=0)  # against that of a season before


@inline
def add_score(totals: Tensor, reading: float, prediction: float, baseline: float) -> None:
    totals[N_SCORED] += 1
    totals[SQUARED_ERROR] = min(totals[SQUARED_ERROR] + (reading - prediction) ** 2, LARGEST)
    totals[BASELINE_ERROR] = min(totals[BASELINE_ERROR] + (reading - baseline) ** 2, LARGEST)
