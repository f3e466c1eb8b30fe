"""The scaled past of the inputs, with their gaps and spikes filled."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.linalg import copy
from ..._kernels.machine import Part, PartList, Tensor, inline, kernel, scratch, sequence, state
from .counts import Counts
from .lags import Lags
from .numbers import is_known
from .scaler import MATURE, OUTLIER, STUCK, Scaler

ASLEEP = 1000  # rows of a missing or stuck input, after which the experts have unlearned it

_DOZING = 8  # rows of a missing or stuck input, before which they have done no harm
_STARTLING = 3.0  # usual changes
_SLOWER = 4.0  # each running mean remembers this many times the rows of the one before


class InputSpec(NamedTuple):
    """How much of each input's past is kept."""

    n_lags: int = 0
    n_means: int = 0
    history: int = 0  # rows, for the search for dead times


class Inputs(Part):
    """The first columns of the scaler. A missing input fades from its last value to its mean."""

    def __init__(self, scaler: Scaler, n: int, spec: InputSpec, clips: bool) -> None:
        """With `clips`, an outlier is held to the frame's edge instead of counting as missing."""
        n_lags = max(spec.n_lags, 1)
        self.scaler, self.clips = scaler, clips
        self.now = scratch(n)
        self.is_complete = scratch(dtype=np.int64)  # no input that has ever moved is missing
        self.has_woken = scratch(dtype=np.int64)  # on this row, an input has come back to life
        self.complete_share = state()
        self.n_learned = state()
        self.past = sequence((n_lags, n))  # newest first
        self.depth = sequence(dtype=np.int64, below=n_lags + 1)  # rows of it in use
        self.idle = sequence(n, registers=0)  # rows since an input last changed
        self.aftermath = sequence()  # rows for which the last such step still counts
        self.means = sequence((spec.n_means, n), registers=0)
        self.n_averaged = sequence()
        histories = [Lags(spec.history) for _ in range(n if spec.history else 0)]
        self.histories = PartList(histories, like=Lags(1))

    @kernel
    def read(self, x: Tensor) -> None:
        """Scale the next row's inputs into `now`."""
        is_complete = True
        for i in range(len(self.now)):
            value = self.scaler.value(i, x[i])
            if math.isnan(value):
                value = self._stand_in(i, x[i])
                is_complete &= self.scaler.spread[i] == 0 or (self.clips and is_known(x[i]))
            self.now[i] = value
        self.is_complete = is_complete

    @kernel
    def _stand_in(self, i: int, reading: float) -> float:
        scaler = self.scaler
        centre, spread = scaler.centre[i], scaler.spread[i]
        if self.clips and is_known(reading):
            return float(centre + math.copysign(OUTLIER * spread, reading - scaler.origin(i)))
        if self.depth == 0 or spread == 0:
            return float(centre)
        if scaler.stillness[i] > 0:
            return float(self.past[0, i])
        correlation = max(1 - 0.5 * (scaler.pace[i] / spread) ** 2, 0.0)
        return float(centre + correlation * (self.past[0, i] - centre))

    @inline
    def at(self, i: int, age: int) -> float:
        """The value of input i, where the next row has age zero."""
        age = min(age, self.depth)
        return float(self.past[age - 1, i] if age > 0 else self.now[i])

    @inline
    def are_sound(self) -> bool:
        """Whether this row may teach what lasts. With holes it may, once holes are the rule."""
        return bool(self.is_complete or self.complete_share < 0.6)

    @kernel
    def are_awake(self) -> bool:
        """Whether every input that used to be lively still is."""
        are_awake = True
        for i in range(len(self.idle)):
            are_awake &= self.idle[i] <= _DOZING or self.scaler.count[i] < MATURE
        return are_awake

    @kernel
    def announce(self) -> bool:
        """Whether an input moves on the next row after a rest, or by far more than is usual.

        A step after a long rest may take a few rows to act.
        """
        announce = self.aftermath > 0
        for i in range(len(self.now)):
            change = abs(self.now[i] - self.at(i, 1))
            is_rested = change > 0 and self.scaler.stillness[i] > 0
            announce |= is_rested or change > _STARTLING * self.scaler.pace[i]
        return bool(announce)

    @kernel
    def push(self) -> None:
        """Move on by the row that was read."""
        past = self.past
        for age in range(len(past) - 1, 0, -1):
            copy(past[age], past[age - 1])
        copy(past[0], self.now)
        self.n_averaged = self.n_averaged + 1 if self.depth else 1.0
        memory = 1.0
        for order in range(len(self.means)):
            means, memory = self.means[order], memory * _SLOWER
            rate = 1 / min(self.n_averaged, memory)
            for i in range(len(means)):
                means[i] += rate * (self.now[i] - means[i])
        for i in range(len(self.histories)):
            if self.depth == 0:
                self.histories[i].begin(self.now[i])
            self.histories[i].push(self.now[i], True)
        self.depth = min(self.depth + 1, len(past))

    @kernel
    def take(self, x: Tensor, counts: Counts, learn: bool, is_silent: bool) -> bool:
        """Move on by a real row. True if an input has changed regime, or woken."""
        scaler, has_changed, has_woken = self.scaler, False, False
        if learn:
            self.n_learned = min(self.n_learned + 1, 2000.0)
            self.complete_share += (self.is_complete - self.complete_share) / self.n_learned
        self.push()
        self.aftermath = max(self.aftermath - 1, 0.0)
        for i in range(len(self.now)):
            moves = False
            if is_known(x[i]):
                if scaler.observe(i, x[i], learn):
                    has_changed, self.depth = True, 0
                    counts.shifts += 1
                counts.outliers += scaler.streak[i] > 0
                counts.stuck += scaler.stillness[i] > STUCK
                moves = scaler.stillness[i] == 0
            has_woken |= learn and moves and self.idle[i] > ASLEEP and scaler.count[i] >= MATURE
            if moves and self.idle[i] > 4 * len(self.past):
                self.aftermath = len(self.past)
            self.idle[i] = 0.0 if moves else self.idle[i] + (not is_silent)
        self.has_woken = has_woken
        return has_changed or has_woken
