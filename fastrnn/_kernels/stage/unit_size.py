"""What `scale="auto"` leaves exactly as it is."""

import math

import numpy as np

from ..machine import Part, Tensor, inline, minimum, state, vectors
from .frame import WILD
from .survey import Survey

LARGEST = 4.0  # root mean square
LEAST = 0.1  # deviation, and its share of the mean
SPIKE = 64.0  # no value counts as larger, so that one alone decides nothing
MEMORY = 2048.0  # rows of the root mean square, and values that prove even a slow column small
HALF_PROOF = 128.0  # independent values, which prove a column of half the least deviation small
# Early on a larger value may be the first sign of other units. Later it is a spike, and is learned.
EARLY_ROWS, EARLY_REACH = 128, 16.0


class UnitSize(Part):
    """A column is presumed to be of unit size until it proves not to be, which is for good."""

    def __init__(self, n: int, is_presumed: bool) -> None:
        self.is_presumed = state(n, np.int64, registers=0, below=2, initial=is_presumed)
        n *= is_presumed
        self.power, self.last, self.squared_steps = state(n), state(n), state(n)

    @inline
    def observe(self, row: Tensor, n_rows: int) -> None:
        """`row` is padded, and has the last value that the survey took of each column."""
        rate = 1 / min(n_rows, MEMORY)
        for j in vectors(self.power):
            value = row[j]
            step = value - (self.last[j] if n_rows > 1 else value)
            self.power[j] += rate * (minimum(value * value, SPIKE * SPIKE) - self.power[j])
            self.squared_steps[j] += step * step
            self.last[j] = value

    @inline
    def reach(self, i: int, n_rows: int) -> float:
        """How far from zero a value may be without being doubted."""
        return float(self.is_presumed[i] * (EARLY_REACH if n_rows <= EARLY_ROWS else WILD))

    @inline
    def review(self, i: int, survey: Survey, n_rows: int) -> bool:
        """Whether the column is still presumed so."""
        if self.is_presumed[i]:
            is_large = self.power[i] > LARGEST**2 * (1 + 8 / n_rows) or abs(self.last[i]) > WILD
            self.is_presumed[i] = not (is_large or self._is_small(i, survey))
        return bool(self.is_presumed[i])

    @inline
    def _is_small(self, i: int, survey: Survey) -> bool:
        """A slow column may only be starting quietly, and an old one may be resting."""
        count, variance = survey.count[i], survey.variance[i]
        if not (variance and survey.is_settled(i)) or count > 2 * MEMORY:
            return False
        n_independent = min(self.squared_steps[i] / (2 * variance), count)
        proof = min(max(n_independent / (n_independent + HALF_PROOF), count / MEMORY), 1.0)
        return bool(math.sqrt(variance) < proof * LEAST * max(1.0, abs(survey.mean[i])))
