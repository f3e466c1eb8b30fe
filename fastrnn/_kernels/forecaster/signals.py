"""The scaled past of every column, with its gaps and spikes filled."""

import math

import numpy as np

from ..linalg import copy
from ..machine import Part, Tensor, inline, kernel, lanes_at, scratch, sequence, state
from .scaler import OUTLIER, Scaler, clipped_ratio

_SETTLE = 32  # rows that a break takes to pass through the lags
_STUCK = 256  # repeats of a target, after which more of them teach nothing


class Signals(Part):
    """Scales the columns, inputs first, and keeps their history, newest first.

    A missing input repeats its last value, and a missing target takes the prediction.
    """

    def __init__(
        self, n_inputs: int, n_outputs: int, input_lags: int, length: int, feeds: bool, labels: bool
    ) -> None:
        self.feeds = feeds
        self.labels = labels  # targets are probabilities, and need no scaling
        self.scaler = Scaler(n_inputs + n_outputs, n_outputs * labels)
        self.now = scratch(n_inputs)
        self.inputs = sequence((max(input_lags, 1), n_inputs))
        self.targets = sequence((n_outputs, length))
        self.stride = state(n_outputs, registers=0)  # the largest recent step away from `base`
        self.gap = sequence(n_outputs, registers=0)  # rows since the target was last seen
        self.repeats = sequence(n_outputs, registers=0, initial=-1)
        self.pause = sequence(dtype=np.int64)  # rows until the lags can be trusted again
        self.outliers = state(dtype=np.int64)
        self.shifts = state(dtype=np.int64)
        self.stuck = state(dtype=np.int64)

    def summary_width(self, changes: int) -> int:
        return int(self.now.shape[0] + self.feeds * self.targets.shape[0] * (1 + changes))

    @kernel
    def read(self, x: Tensor) -> None:
        """Scale the next row's inputs into `now`."""
        for i in range(len(self.now)):
            value = self.scaler.value(i, x[i])
            self.now[i] = self.inputs[0, i] if math.isnan(value) else value

    @inline
    def base(self, k: int) -> float:
        """The value from which the experts predict the change in target k."""
        return float(self.targets[k, 0]) if self.feeds else 0.0

    @inline
    def expectation(self, k: int) -> tuple[float, float]:
        """Where target k is to be expected with no model, and give or take how much."""
        column = len(self.now) + k
        if self.feeds:
            return self.targets[k, 0], self.scaler.pace[column]
        return self.scaler.centre[column], self.scaler.spread[column]

    @kernel
    def summarise(self, out: Tensor, changes: int) -> None:
        """A network's inputs: z-scores of the inputs, and of each target's level and changes."""
        scaler, n = self.scaler, len(self.now)
        for i in range(n):
            out[i] = scaler.standard(i, self.now[i])
        for k in range(len(self.targets) if self.feeds else 0):
            history, own = self.targets[k], out[n + k * (1 + changes) :]
            own[0] = scaler.standard(n + k, history[0])
            for lag in range(changes):
                own[1 + lag] = clipped_ratio(history[lag] - history[lag + 1], scaler.pace[n + k])

    @kernel
    def limit(self, k: int, guess: float) -> float:
        """Hold a guess to steps of the size that the target has taken."""
        if self.labels:
            return min(max(guess, 1e-3), 1 - 1e-3)
        base, reach = self.base(k), 2 * self.stride[k]
        return min(max(guess, base - reach), base + reach) if abs(guess) < math.inf else base

    @kernel
    def take_inputs(self, x: Tensor, learn: bool) -> bool:
        """Move the inputs on by a row. True if one of them has changed regime."""
        upset = False
        for i in range(len(self.now)):
            if abs(x[i]) < math.inf:
                upset |= self._observe(i, x[i], learn)
        self._push_inputs()
        self.pause = max(self.pause - 1, 0)
        return upset

    @inline
    def _push_inputs(self) -> None:
        for lag in range(len(self.inputs) - 1, 0, -1):
            copy(self.inputs[lag], self.inputs[lag - 1])
        copy(self.inputs[0], self.now)

    @kernel
    def coast(self, guesses: Tensor) -> None:
        """Move on by an imagined row."""
        self._push_inputs()
        for k in range(len(guesses)):
            _push(self.targets[k], self._plausible(k, guesses[k]))

    @inline
    def _plausible(self, k: int, guess: float) -> float:
        centre, spread = (
            self.scaler.centre[len(self.now) + k],
            self.scaler.spread[len(self.now) + k],
        )
        return float(min(max(guess, centre - OUTLIER * spread), centre + OUTLIER * spread))

    @kernel
    def teaches(self, k: int) -> bool:
        """Whether the lags are sound enough to learn target k from."""
        is_stuck = self.repeats[k] > _STUCK and not self.labels
        return bool(self.pause == 0 and self.repeats[k] >= 0 and not is_stuck)

    @kernel
    def take_target(self, k: int, reading: float, guess: float, learn: bool) -> bool:
        """Move target k on by a row. True if it has changed regime."""
        scaler, column, history = self.scaler, len(self.now) + k, self.targets[k]
        value, upset = math.nan, False
        if abs(reading) < math.inf:
            upset = self._observe(column, reading, learn)
            value = scaler.value(column, reading)
        if math.isnan(value):
            value = self._plausible(k, guess)
            self.gap[k] += 1
        else:
            if self.repeats[k] < 0:
                for lag in range(len(history)):
                    history[lag] = value
            step = abs(value - self.base(k))
            if learn and step > 0:
                self.stride[k] = max(0.9995 * self.stride[k], step)
            self.repeats[k] = max(self.repeats[k] + 1, 0.0) if value == history[0] else 0.0
            if self.gap[k] > 0 and self.feeds:
                self.pause = max(self.pause, min(int(self.gap[k]) // 4, _SETTLE))
            self.gap[k] = 0.0
        _push(history, value)
        return upset

    @kernel
    def _observe(self, column: int, reading: float, learn: bool) -> bool:
        upset = self.scaler.observe(column, reading, learn)
        self.outliers += self.scaler.streak[column] > 0
        self.stuck += self.scaler.stillness[column] > _STUCK
        if upset:
            self.shifts += 1
            self.pause = _SETTLE
        return bool(upset)


@inline
def _push(history: Tensor, value: float) -> None:
    """Shift by one place. The length is a whole number of vectors."""
    for start in range(len(history) - history.lanes, 0, -history.lanes):
        history[lanes_at(history, start, 1)] = history[lanes_at(history, start - 1, 1)]
    for lag in range(history.lanes - 1, 0, -1):
        history[lag] = history[lag - 1]
    history[0] = value
