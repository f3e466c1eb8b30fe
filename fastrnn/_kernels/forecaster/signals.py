"""The scaled past of every column, with its gaps and spikes filled."""

import math

import numpy as np

from ..linalg import copy
from ..machine import Part, Tensor, inline, kernel, lanes_at, scratch, sequence, state, vectors
from .scaler import MATURE, OUTLIER, STUCK, Scaler, clipped_ratio, within

_SETTLE = 32  # rows that a break takes to pass through the lags
_SPIKE = 12.0  # usual changes, there and back again
_QUICK_BEAT = 56  # rows; peaks this frequent are no outliers once they count towards the spread
_SLIGHT = 0.1  # of a usual change
_DOZING = 8  # rows of a missing or stuck input, before which they have done no harm
_ASLEEP = 1000  # rows of a missing or stuck input, after which the experts have unlearned it
_SUREST = 1e-3  # the least probability of a class


class Signals(Part):
    """Scales the columns, inputs first, and keeps their history, newest first.

    A missing input fades from its last value to its mean, and a missing target takes the guess.
    """

    def __init__(
        self, n_inputs: int, n_outputs: int, input_lags: int, length: int, feeds: bool, labels: bool
    ) -> None:
        """The `length` of a target's history must be a multiple of eight."""
        input_lags = max(input_lags, 1)
        self.feeds = feeds
        self.labels = labels  # targets are probabilities, and need no scaling
        self.scaler = Scaler(n_inputs + n_outputs, n_outputs * labels)
        self.now = scratch(n_inputs)
        self.is_complete = scratch(dtype=np.int64)  # no input that has ever moved is missing
        self.has_woken = scratch(dtype=np.int64)  # on this row, an input has come back to life
        self.has_shifted = scratch(n_outputs, registers=0)  # and a target has changed regime
        self.complete_share = state()
        self.n_learned = state()
        self.inputs = sequence((input_lags, n_inputs))
        self.depth = sequence(dtype=np.int64, below=input_lags + 1)  # rows of `inputs` in use
        self.idle = sequence(n_inputs, registers=0)  # rows since an input last changed
        self.targets = sequence((n_outputs, length))
        self.stride = state(n_outputs, registers=0)  # the largest recent step away from `base`
        self.extremes = state((n_outputs, 2), registers=0)  # the lowest and highest values
        self.gap = sequence(n_outputs, registers=0)  # rows since the target was last seen
        self.is_begun = sequence(n_outputs, registers=0)  # it has been seen in this sequence
        self.spike_ages = sequence((n_outputs, 8), initial=np.inf)  # in rows, newest first
        self.pause = sequence(dtype=np.int64)  # rows until the lags can be trusted again

    def summary_width(self, changes: int) -> int:
        return int(self.now.shape[0] + self.feeds * self.targets.shape[0] * (1 + changes))

    @kernel
    def read(self, x: Tensor) -> None:
        """Scale the next row's inputs into `now`."""
        is_complete = True
        for i in range(len(self.now)):
            value = self.scaler.value(i, x[i])
            if math.isnan(value):
                value = self._stand_in(i, x[i])
                is_complete &= self.scaler.spread[i] == 0 or (
                    abs(x[i]) < math.inf and not self.feeds
                )
            self.now[i] = value
        self.is_complete = is_complete

    @kernel
    def _stand_in(self, i: int, reading: float) -> float:
        scaler = self.scaler
        centre, spread = scaler.centre[i], scaler.spread[i]
        if not self.feeds and abs(reading) < math.inf:
            # The inputs are all there is to go by, and an extreme one may be the very signal.
            return float(centre + math.copysign(OUTLIER * spread, reading - scaler.anchor[i]))
        if self.depth == 0 or spread == 0:
            return float(centre)
        if scaler.stillness[i] > 0:
            return float(self.inputs[0, i])
        correlation = max(1 - 0.5 * (scaler.pace[i] / spread) ** 2, 0.0)
        return float(centre + correlation * (self.inputs[0, i] - centre))

    @inline
    def is_sound(self) -> bool:
        """Whether this row may teach what lasts. With holes it may, once holes are the rule."""
        return bool(self.is_complete or self.complete_share < 0.6)

    @inline
    def _is_stuck(self, k: int) -> bool:
        return bool(self.scaler.stillness[len(self.now) + k] > STUCK and not self.labels)

    @kernel
    def teaches(self, k: int) -> bool:
        """Whether the lags are sound enough to learn target k from."""
        has_lags = self.is_begun[k] > 0 or not self.feeds
        return bool(self.pause == 0 and has_lags and not self._is_stuck(k))

    @inline
    def repeats(self, k: int, guess: float) -> bool:
        """Whether target k's last reading is a better answer than this guess."""
        scaler, column = self.scaler, len(self.now) + k
        # No spike any more, and not yet a regime: the experts know nothing of it.
        is_unknown = scaler.streak[column] > 1
        # A stuck target teaches nothing, so a slight bias would stay for good.
        is_slight = abs(guess - self.base(k)) < _SLIGHT * scaler.pace[column]
        return bool(self.feeds and (is_unknown or (self._is_stuck(k) and is_slight)))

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
    def limits(self, k: int) -> tuple[float, float]:
        """A guess is held to steps of the size that the target has taken, and near its range."""
        if self.labels:
            return _SUREST, 1 - _SUREST
        base, reach = self.base(k), 2 * self.stride[k]
        lowest, highest, column = self.extremes[k, 0], self.extremes[k, 1], len(self.now) + k
        span, pace = highest - lowest, self.scaler.pace[column]
        margin = creep = 0.1 * span + 2 * pace
        if self.feeds and self.gap[k] > 0:
            # Guesses that rest on guesses can run away. They may follow a trend, but slowly.
            margin = 0.1 * span + pace * min(2.0, 200 / (self.scaler.count[column] + 1))
            creep = 0.03 * span
        lowest, highest = min(lowest - margin, base - creep), max(highest + margin, base + creep)
        return max(lowest, base - reach), min(highest, base + reach)

    @kernel
    def coast(self, guesses: Tensor) -> None:
        """Move on by an imagined row."""
        self._push_inputs()
        for k in range(len(guesses)):
            _push(self.targets[k], self._plausible(k, guesses[k]))
            self.gap[k] += 1

    @kernel
    def take(self, x: Tensor, y: Tensor, guesses: Tensor, learn: bool) -> bool:
        """Move on by a real row. True if a column has changed regime."""
        scaler, n = self.scaler, len(self.now)
        if learn:
            self.n_learned = min(self.n_learned + 1, 2000.0)
            self.complete_share += (self.is_complete - self.complete_share) / self.n_learned
        self.pause = max(self.pause - 1, 0)
        self._push_inputs()
        any_upset = has_woken = False
        for column in range(n + len(y)):
            reading = x[column] if column < n else y[column - n]
            upset = abs(reading) < math.inf and scaler.observe(column, reading, learn)
            any_upset |= upset
            if column >= n:
                k, value = column - n, scaler.value(column, reading)
                self.has_shifted[k] = upset
                if math.isnan(value):
                    value = self._plausible(k, guesses[k])
                    self.gap[k] += 1
                    if learn and abs(reading) < math.inf and scaler.streak[column] == 1:
                        self._reconsider(k)
                else:
                    self._meet(k, value, guesses[k], upset, learn)
                _push(self.targets[k], value)
                for j in vectors(self.spike_ages):
                    self.spike_ages[k, j] += 1.0
            else:
                has_woken |= self._wakes(column, reading) and learn
                self.depth = 0 if upset else self.depth
        self.has_woken = has_woken
        any_upset |= has_woken
        if any_upset:
            self.pause = _SETTLE
        return any_upset

    @kernel
    def _reconsider(self, k: int) -> None:
        """Outliers that come on a quick, steady beat are part of the signal."""
        if _add_beat(self.spike_ages[k]) <= _QUICK_BEAT:
            self.scaler.admit(len(self.now) + k)

    @kernel
    def is_awake(self) -> bool:
        """Whether every input that used to be lively still is."""
        is_awake = True
        for i in range(len(self.idle)):
            is_awake &= self.idle[i] <= _DOZING or self.scaler.count[i] < MATURE
        return is_awake

    @inline
    def _wakes(self, i: int, reading: float) -> bool:
        """Whether an input that used to be lively changes again after a long sleep."""
        idle, changes = self.idle[i], abs(reading) < math.inf and self.scaler.stillness[i] == 0
        self.idle[i] = 0.0 if changes else idle + 1
        return bool(changes and idle > _ASLEEP and self.scaler.count[i] >= MATURE)

    @kernel
    def _meet(self, k: int, value: float, guess: float, upset: bool, learn: bool) -> None:
        """Mend the recent history of target k in the light of its next value."""
        history = self.targets[k]
        gap = min(int(self.gap[k]), len(history))
        if upset:
            self._reframe(k, gap)
        if not self.is_begun[k]:
            for lag in range(len(history)):
                history[lag] = value
        elif gap:
            # Bend the guesses that filled the gap, so that they lead to the value with no jump.
            for lag in range(gap):
                history[lag] += (value - guess) * (gap - lag) / (gap + 1)
            if self.feeds:
                self.pause = max(self.pause, min(gap // 4, _SETTLE))
        step = abs(value - self.base(k))
        if learn and step > 0:
            self.stride[k] = max(0.9995 * self.stride[k], step)
            self.extremes[k, 0] = min(self.extremes[k, 0], value)
            self.extremes[k, 1] = max(self.extremes[k, 1], value)
        # Hindsight shows a lesser spike, which must not come back through the lags by chance.
        height = min(abs(history[0] - history[1]), abs(history[0] - value))
        usual = _SPIKE * self.scaler.pace[len(self.now) + k] + 2 * abs(value - history[1])
        if height > usual and _add_beat(self.spike_ages[k]) == math.inf:
            history[0] = (history[1] + value) / 2
        self.gap[k], self.is_begun[k] = 0.0, 1.0

    @inline
    def _reframe(self, k: int, start: int) -> None:
        """Move into the new frame those values of the new regime that were taken in the old."""
        scaler, history, column = self.scaler, self.targets[k], len(self.now) + k
        age, anchor, unit = scaler.former[0], scaler.former[1], scaler.former[2]
        for lag in range(start, min(int(age) - 1, len(history))):
            reading = anchor + unit * history[lag]
            history[lag] = self._plausible(
                k, (reading - scaler.anchor[column]) / scaler.unit[column]
            )

    @kernel
    def _push_inputs(self) -> None:
        inputs = self.inputs
        for lag in range(len(inputs) - 1, 0, -1):
            copy(inputs[lag], inputs[lag - 1])
        copy(inputs[0], self.now)
        self.depth = min(self.depth + 1, len(inputs))

    @inline
    def _plausible(self, k: int, guess: float) -> float:
        column = len(self.now) + k
        centre, reach = self.scaler.centre[column], OUTLIER * self.scaler.spread[column]
        return within(guess, centre - reach, centre + reach)


@kernel
def _add_beat(ages: Tensor) -> float:
    """Note an event. Returns the period if it is the third of an even series, or else infinity."""
    period = math.inf
    for i in range(len(ages)):
        for earlier in range(i + 1, len(ages)):
            if ages[earlier] == 2 * ages[i]:
                period = min(period, ages[i])
    _push(ages, 0.0)
    return period


@kernel
def _push(history: Tensor, value: float) -> None:
    """Shift by one place. The length is a whole number of vectors."""
    for start in range(len(history) - history.lanes, 0, -history.lanes):
        history[lanes_at(history, start, 1)] = history[lanes_at(history, start - 1, 1)]
    for lag in range(history.lanes - 1, 0, -1):
        history[lag] = history[lag - 1]
    history[0] = value
