"""Causal scaling that tells a spike from a lasting change."""

import math

import numpy as np

from ..machine import Part, inline, kernel, scratch, sequence, state

LARGEST = 1e300  # differences of readings must not overflow
MEMORY = 2000.0  # changes of value that the running moments remember
OUTLIER = 25.0  # spreads from the centre; real series often reach 10
STUCK = 256  # rows without a change
CLIP = 6.0  # spreads, for whatever goes through a nonlinearity

_ROUNDING = 2e-15  # a smaller relative change is no change
NORMAL = math.sqrt(math.pi / 2)  # standard deviation over mean absolute deviation
_USUAL = 4.0  # spreads beyond which a reading is evidence of a new regime
_QUIET = 30.0  # so is a change this many times smaller than usual
_PROOF = 300.0  # evidence that settles it: 15 outliers, or 200 quiet rows
MATURE = 100  # changes of value, before which the scale itself is a guess
_CREDIBLE = 2e3  # spreads that a regular peak may reach
_VAST = 1e6  # spreads that no two regimes of one signal lie apart


class Scaler(Part):
    """Maps each column's readings to values of about unit size: (reading - anchor) / unit.

    The anchor and the unit stand still, so that least squares stays exact, and move only when
    the column has changed regime. Centre, spread and pace are running moments of the values. They
    count only rows on which the column changes, so a stuck sensor or a rare flag keeps its scale.
    """

    def __init__(self, n: int, n_labels: int = 0) -> None:
        """The last `n_labels` columns hold probabilities, and keep a fixed scale."""
        self.n_scaled = n - n_labels
        fixed = 1.0 * (np.arange(n) >= self.n_scaled)
        self.anchor = state(n, registers=0)
        self.unit = state(n, registers=0, initial=fixed)  # zero until the column first moves
        self.count = state(n, registers=0, initial=fixed)
        self.centre = state(n, registers=0, initial=fixed / 2)
        self.spread = state(n, registers=0, initial=fixed / 2)
        self.pace = state(n, registers=0, initial=fixed)  # the usual size of a change
        self.tempo = state(n, registers=0, initial=1.0)  # the size of recent changes, over that
        self.reading = sequence(n, registers=0, initial=np.nan)  # the latest, outlier or not
        self.upsets = state(n, registers=0)  # recent changes of regime
        self.stillness = sequence(n, registers=0)  # rows without a change
        self.streak = sequence(n, registers=0)  # outliers in a row
        # The case for a new regime, and the mean and pace of the readings that make it.
        self.evidence = sequence(n, registers=0)
        self.new_count = sequence(n, registers=0)
        self.new_mean = sequence(n, registers=0)
        self.new_pace = sequence(n, registers=0)
        self.former = scratch(3)  # of the last change of frame: its age in rows, anchor and unit
        self.n_outliers = state(dtype=np.int64)
        self.n_shifts = state(dtype=np.int64)
        self.n_stuck = state(dtype=np.int64)

    @inline
    def value(self, i: int, reading: float) -> float:
        """The value of a reading, or NaN if it is missing or an outlier. Changes nothing."""
        if not abs(reading) < math.inf:
            return math.nan
        offset = min(max(reading, -LARGEST), LARGEST) - self.anchor[i]
        if self.unit[i] == 0:
            moves = self.count[i] > 0 and abs(offset) > _ROUNDING * abs(reading)
            return math.copysign(1.0, offset) if moves else 0.0
        value = offset / self.unit[i]
        limit = OUTLIER * self.spread[i] * (1 + 32 / self.count[i])
        return value if abs(value - self.centre[i]) <= limit else math.nan

    @inline
    def restore(self, i: int, value: float) -> float:
        """The reading that has this value."""
        return float(min(max(self.anchor[i] + self.unit[i] * value, -LARGEST), LARGEST))

    @inline
    def standard(self, i: int, value: float) -> float:
        """The value's clipped z-score."""
        return clipped_ratio(value - self.centre[i], self.spread[i])

    @kernel
    def observe(self, i: int, reading: float, learn: bool) -> bool:
        """Take in a finite reading. True if it proves that the column has changed regime."""
        value = self.value(i, reading)
        reading = min(max(reading, -LARGEST), LARGEST)
        change = abs(reading - self.reading[i])
        if change <= _ROUNDING * abs(reading):
            change = 0.0
        self.reading[i] = reading
        self.stillness[i] = self.stillness[i] + 1 if change == 0 else 0.0
        was_outlier = self.streak[i] > 0
        self.streak[i] = self.streak[i] + 1 if math.isnan(value) else 0.0
        self.n_outliers += math.isnan(value)
        self.n_stuck += self.stillness[i] > STUCK and i < self.n_scaled
        if not learn or i >= self.n_scaled:
            return False
        if self.count[i] == 0:
            self.anchor[i] = reading
            self.count[i] = 1
        elif self.unit[i] == 0:
            if value != 0:
                self.unit[i] = abs(reading - self.anchor[i])
                self._track(i, value, 1.0)
        elif self._suspect(i, value, change):
            return self._adopt(i)
        elif change > 0 and not (was_outlier or math.isnan(value)):
            self._track(i, value, change / self.unit[i])
        return False

    @inline
    def admit(self, i: int) -> None:
        """Widen the spread to hold readings like the latest, unless that is beyond belief."""
        distance = abs((self.reading[i] - self.anchor[i]) / self.unit[i] - self.centre[i])
        if distance < _CREDIBLE * self.spread[i]:
            self.spread[i] = 2 * distance / OUTLIER

    @kernel
    def _track(self, i: int, value: float, change: float) -> None:
        count = self.count[i]
        deviation = value - self.centre[i]
        self.centre[i] += deviation / (count + 1)
        self.spread[i] += (NORMAL * abs(deviation) - self.spread[i]) / count
        if self.evidence[i] == 0:
            self.pace[i] += (NORMAL * change - self.pace[i]) / count
        self.count[i] = min(count + 1, MEMORY)

    @kernel
    def _suspect(self, i: int, value: float, change: float) -> bool:
        """Page's cumulative sum test, for readings that are too far out, too still or too wild."""
        self.upsets[i] *= 1 - 0.5 / MEMORY
        distance = OUTLIER if math.isnan(value) else abs(value - self.centre[i]) / self.spread[i]
        gain, usual_change = min(distance, OUTLIER) - _USUAL, self.pace[i] * self.unit[i]
        if change > 0:
            self.tempo[i] += (min(NORMAL * change / usual_change, 10.0) - self.tempo[i]) / 8
        is_odd = self.count[i] >= MATURE and not 1 / 6 < self.tempo[i] < 4
        if change > 0 and (is_odd or change * _QUIET < usual_change):
            gain = max(gain, 1.5)
            if self.count[i] - self.new_count[i] <= 3:  # ever since a spike set the first scale
                gain = max(gain, min(math.log(usual_change / change), OUTLIER) / 2)
        elif change == 0 and math.isnan(value) and self.stillness[i] < STUCK:
            gain = 0.0  # one wild value, over and over, is more likely an error code than a level
        elif change == 0 and gain < 0 and self.streak[i] == 0:
            gain = -0.5
        self.evidence[i] = max(self.evidence[i] + gain, 0.0)
        count = self.new_count[i] + 1 if self.evidence[i] > 0 else 0.0
        self.new_count[i] = count
        if count == 1:
            self.new_mean[i], self.new_pace[i] = self.reading[i], 0.0
        elif count > 1:
            self.new_mean[i] += (self.reading[i] - self.new_mean[i]) / count
            self.new_pace[i] += (NORMAL * change - self.new_pace[i]) / (count - 1)
        return bool(self.evidence[i] > min(25 + self.count[i], _PROOF))

    @kernel
    def _adopt(self, i: int) -> bool:
        """Move the frame onto the new regime or, if regimes come and go, widen it to hold both."""
        jump = abs((self.new_mean[i] - self.anchor[i]) / self.unit[i] - self.centre[i])
        ratio = self.new_pace[i] / (self.pace[i] * self.unit[i])
        recurs, is_far = self.upsets[i] > 1.2, jump > _USUAL * self.spread[i]
        is_vast = jump > _VAST * self.spread[i] or ratio > _VAST or 0 < ratio < 1 / _VAST
        is_young = self.count[i] < MATURE and self.upsets[i] < 0.5
        if not is_young:
            self.upsets[i] = min(self.upsets[i] + 1, 4.0)
        self.former[0], self.former[1], self.former[2] = (
            self.new_count[i],
            self.anchor[i],
            self.unit[i],
        )
        self.evidence[i] = self.new_count[i] = self.streak[i] = 0.0
        if not is_vast and (recurs or (is_young and (is_far or ratio > 1))):
            self.spread[i] = max(self.spread[i], jump / 2, self.new_pace[i] / self.unit[i])
            return False
        if ratio > 3 or 0 < ratio < 1 / 3:
            self.unit[i] = min(self.new_pace[i] / self.pace[i], LARGEST)
        self.anchor[i] = self.new_mean[i] - self.unit[i] * self.centre[i]
        self.count[i] = min(self.count[i], 32.0)
        self.tempo[i] = 1.0
        self.n_shifts += 1
        return True


@inline
def clipped_ratio(value: float, scale: float) -> float:
    """value / scale within ±CLIP, and zero while there is no scale."""
    return min(max(value / scale, -CLIP), CLIP) if scale > 0 else 0.0


@inline
def within(value: float, lowest: float, highest: float) -> float:
    """The nearest number in the range, and its middle for NaN."""
    return (lowest + highest) / 2 if math.isnan(value) else min(max(value, lowest), highest)
