"""The clean, scaled past of every column."""

import math
from collections.abc import Sequence

import numpy as np

from ..._kernels.machine import Part, PartList, Tensor, inline, kernel, scratch, sequence
from .counts import Counts
from .inputs import Inputs
from .numbers import clipped_ratio, is_known
from .scaler import Scaler
from .silence import Silence
from .target import SETTLE, TargetSignal

_DOUBT = 30.0  # evidence of a new regime


class Signals(Part):
    """A real row is taken in two halves, `screen` and `take`. The experts learn between them."""

    def __init__(self, scaler: Scaler, inputs: Inputs, targets: Sequence[TargetSignal]) -> None:
        self.feeds, self.labels = targets[0].feeds, targets[0].labels
        self.scaler, self.inputs = scaler, inputs
        self.counts = Counts()
        self.pause = sequence(dtype=np.int64)  # rows until the lags can be trusted again
        self.fit_values = scratch(len(targets))  # this row's values, where they may be learned
        self.weight = scratch()  # this row's, in the loss
        self.is_offered = scratch(dtype=np.int64)  # it would teach, were it not in a silence
        self.targets = PartList(targets)
        is_driven = inputs.now.shape[0] > 0 and not self.labels
        self.silence = Silence(scaler, inputs, len(targets), is_driven)

    def summary_width(self, changes: int) -> int:
        return int(self.inputs.now.shape[0] + self.feeds * len(self.targets) * (1 + changes))

    @kernel
    def summarise(self, out: Tensor, changes: int) -> None:
        """A network's inputs: z-scores of the inputs, and of each target's level and changes."""
        scaler, n = self.scaler, len(self.inputs.now)
        for i in range(n):
            out[i] = scaler.standard(i, self.inputs.now[i])
        for k in range(len(self.targets) if self.feeds else 0):
            past, own = self.targets[k].lags.values(), out[n + k * (1 + changes) :]
            own[0] = scaler.standard(n + k, past[0])
            for age in range(changes):
                own[1 + age] = clipped_ratio(past[age] - past[age + 1], scaler.pace[n + k])

    @inline
    def teaches(self, k: int) -> bool:
        """Whether the lags are sound enough to learn target k from."""
        return bool(self.pause == 0 and self.targets[k].is_predictable())

    @inline
    def is_settled(self, k: int) -> bool:
        """Whether this row may teach what lasts: it is whole, and no new regime is in sight."""
        return bool(
            self.inputs.are_sound() and self.scaler.evidence[self.targets[k].column] < _DOUBT
        )

    @kernel
    def screen(self, y: Tensor, guesses: Tensor, weight: float) -> None:
        """Judge the next row's targets, and fill `fit_values`."""
        self.is_offered, self.weight = weight > 0, 0.0 if self.silence.is_on else weight
        learn, is_announced = self.weight > 0, self.inputs.announce()
        for k in range(len(y)):
            target = self.targets[k]
            target.screen(y[k], guesses[k], is_announced, learn, self.silence.is_on > 0)
            self.silence.learn_offset(k, target.value - guesses[k])
            teaches = learn and self.teaches(k) and not target.has_moved
            self.fit_values[k] = target.value if teaches else math.nan

    @kernel
    def take(self, x: Tensor, guesses: Tensor) -> bool:
        """Move on by the row that was screened. True if a column has changed regime."""
        learn = self.weight > 0
        has_changed = self.inputs.take(x, self.counts, learn, self.silence.is_on > 0)
        self.pause = SETTLE if has_changed else max(self.pause - 1, 0)
        is_blind, season = True, 1
        for i in range(len(x)):
            is_blind &= not is_known(x[i])
        for k in range(len(guesses)):
            target, guess = self.targets[k], guesses[k]
            periods = target.season.periods
            if is_blind and target.gap >= periods.shortest > 1:
                # Guesses would fade over a long gap, and the season with them.
                guess = target.lags.at(periods.longest_held(target.lags.depth) - 1)
            may_fit = self.is_offered > 0 and not target.is_stuck()
            self.pause = max(self.pause, target.take(guess, may_fit, self.counts, learn))
            has_changed |= target.has_new_regime > 0
            pace, spread = self.scaler.pace[target.column], self.scaler.spread[target.column]
            target.season.follow(target.lags, pace, spread, self.is_offered > 0)
            season = max(season, periods.shortest)
        if len(self.silence.marks) and self.silence.follow(season, learn):
            for k in range(len(guesses)):
                self.targets[k].guard.pardon()
        return bool(has_changed)

    @kernel
    def roll_forward(self, guesses: Tensor) -> None:
        """Move on by a row, as if the guesses had come true."""
        self.silence.roll_forward()
        self.inputs.push()
        for k in range(len(guesses)):
            self.targets[k].roll_forward(guesses[k])
