"""Causal scaling, in a frame that moves only when a column has changed regime."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, inline, kernel, scratch, sequence, state
from .numbers import LARGEST, NORMAL, clipped, clipped_ratio, distance, is_known

OUTLIER = 25.0  # spreads from the centre, at which the frame ends; real series often reach 10
USUAL = 4.0  # spreads, beyond which a reading is evidence of a new regime
STUCK = 256  # rows without a change
MATURE = 100  # changes of value, before which the scale itself is a guess


class ScalerSpec(NamedTuple):
    memory: float = 2000.0  # changes of value that the running moments remember
    quiet: float = 30.0  # a change this many times smaller than usual is evidence of a new regime
    proof: float = 300.0  # evidence that settles it: 15 outliers, or 200 quiet rows
    youth: float = 25.0  # what settles it for a new column; each change of value adds 1
    vast: float = 1e6  # spreads that no two regimes of one signal lie apart
    adrift: float = 1e5  # spreads in the centre or in a unit, at which the frame is laid out anew


class Scaler(Part):
    """Maps each column's readings to values of about unit size: (reading - anchor) / unit.

    The anchor and the unit stand still, so that least squares stays exact. Centre, spread and pace
    are running moments of the values. They count only rows on which the column changes, so a stuck
    sensor or a rare flag keeps its scale.
    """

    def __init__(self, n: int, n_fixed: int, spec: ScalerSpec) -> None:
        """The last `n_fixed` columns hold probabilities, and keep a fixed scale."""
        self.memory, self.quiet, self.proof, self.youth, self.vast, self.adrift = spec
        self.n_scaled = n - n_fixed
        fixed = 1.0 * (np.arange(n) >= self.n_scaled)
        self.anchor = state(n, registers=0)
        self.offset = sequence(n, registers=0)  # from the anchor, for shifts that were not learned
        self.unit = state(n, registers=0, initial=fixed)  # zero until the column first moves
        self.count = state(n, registers=0, initial=fixed)
        self.centre = state(n, registers=0, initial=fixed / 2)
        self.spread = state(n, registers=0, initial=fixed / 2)
        self.pace = state(n, registers=0, initial=fixed)  # the usual size of a change
        self.tempo = state(n, registers=0, initial=1.0)  # the size of recent changes, over that
        self.reading = sequence(n, registers=0, initial=np.nan)  # the latest, outlier or not
        self.stillness = sequence(n, registers=0)  # rows without a change
        self.streak = sequence(n, registers=0)  # outliers in a row
        self.n_regimes = state(n, registers=0)  # recent ones
        # The case for a new regime, and the mean and pace of the readings that make it.
        self.evidence = sequence(n, registers=0)
        self.new_count = sequence(n, registers=0)
        self.new_mean = sequence(n, registers=0)
        self.new_pace = sequence(n, registers=0)
        self.former = scratch(3)  # of the last change of frame: its age in rows, anchor and unit

    @inline
    def origin(self, i: int) -> float:
        """The reading whose value is zero."""
        return float(self.anchor[i] + self.offset[i])

    @kernel
    def value(self, i: int, reading: float) -> float:
        """The value of a reading, or NaN if it is missing or an outlier. Changes nothing."""
        if not is_known(reading):
            return math.nan
        reading = clipped(reading, -LARGEST, LARGEST)
        offset = reading - self.origin(i)
        if self.unit[i] == 0:
            moves = self.count[i] > 0 and distance(reading, self.origin(i)) > 0
            return math.copysign(1.0, offset) if moves else 0.0
        value = offset / self.unit[i]
        limit = OUTLIER * self.spread[i] * (1 + 32 / self.count[i])
        return value if abs(value - self.centre[i]) <= limit else math.nan

    @inline
    def restore(self, i: int, value: float) -> float:
        """The reading that has this value."""
        return clipped(self.origin(i) + self.unit[i] * value, -LARGEST, LARGEST)

    @inline
    def standard(self, i: int, value: float) -> float:
        """The value's clipped z-score."""
        return clipped_ratio(value - self.centre[i], self.spread[i])

    @inline
    def remoteness(self, i: int, reading: float, origin: float) -> float:
        """How many spreads from the centre a reading would lie, in a frame with this origin."""
        return float(abs((reading - origin) / self.unit[i] - self.centre[i]) / self.spread[i])

    @kernel
    def move(self, i: int, origin: float, reading: float, learn: bool) -> None:
        """Move the frame after a known jump to this reading, which then counts as no change."""
        if learn:
            self.anchor[i] = origin
        self.offset[i] = origin - self.anchor[i]
        self.reading[i] = reading
        self.evidence[i] = self.new_count[i] = self.streak[i] = 0.0

    @inline
    def dismiss_evidence(self, i: int, learn: bool) -> None:
        """What looked like a new regime has another cause."""
        self.evidence[i] = self.new_count[i] = 0.0
        if learn:
            self.tempo[i] = 1.0

    @inline
    def admit(self, i: int, reading: float) -> None:
        """Widen the frame, if need be, to hold readings like this one, unless they are vast."""
        needed = 2 * self.spread[i] * self.remoteness(i, reading, self.origin(i)) / OUTLIER
        if self.spread[i] < needed < self.vast**2:
            self.spread[i] = needed

    @kernel
    def observe(self, i: int, reading: float, learn: bool) -> bool:
        """Take in a finite reading. True if it proves that the column has changed regime."""
        value = self.value(i, reading)
        reading = clipped(reading, -LARGEST, LARGEST)
        change = distance(reading, self.reading[i])
        self.reading[i] = reading
        self.stillness[i] = self.stillness[i] + 1 if change == 0 else 0.0
        was_outlier = self.streak[i] > 0
        self.streak[i] = self.streak[i] + 1 if math.isnan(value) else 0.0
        if not learn or i >= self.n_scaled:
            return False
        if self.count[i] == 0:
            self.anchor[i], self.offset[i], self.count[i] = reading, 0.0, 1.0
        elif self.unit[i] == 0:
            if value != 0:
                self.unit[i] = abs(reading - self.origin(i))
                self._track(i, value, 1.0)
        elif self._is_adrift(i) and not math.isnan(value):
            self._renew(i)
            return True
        elif self._is_new_regime(i, value, change):
            return self._adopt(i)
        elif change > 0 and not (was_outlier or math.isnan(value)):
            self._track(i, value, change / self.unit[i])
        return False

    @inline
    def _is_adrift(self, i: int) -> bool:
        """Whether trends or changes of regime have carried the values far from unit size."""
        least = max(abs(self.centre[i]), 1.0) / self.adrift
        return bool(not least < self.spread[i] < self.vast**2)

    @kernel
    def _renew(self, i: int) -> None:
        """Make the centre zero and the spread one, before rounding blurs the values."""
        former, spread = self.former, self.spread[i]
        former[0], former[1], former[2] = math.inf, self.origin(i), self.unit[i]
        self.move(i, self.restore(i, self.centre[i]), self.reading[i], True)
        self.unit[i] = min(self.unit[i] * spread, LARGEST)
        self.pace[i] /= spread
        self.centre[i], self.spread[i] = 0.0, 1.0

    @kernel
    def _track(self, i: int, value: float, change: float) -> None:
        count = self.count[i]
        deviation = value - self.centre[i]
        self.centre[i] += deviation / (count + 1)
        self.spread[i] += (NORMAL * abs(deviation) - self.spread[i]) / count
        if self.evidence[i] == 0:
            self.pace[i] += (NORMAL * change - self.pace[i]) / count
        self.count[i] = min(count + 1, self.memory)

    @kernel
    def _is_new_regime(self, i: int, value: float, change: float) -> bool:
        """Page's cumulative sum test, for readings that are too far out, too still or too wild."""
        self.n_regimes[i] *= 1 - 0.5 / self.memory
        spreads = OUTLIER if math.isnan(value) else abs(value - self.centre[i]) / self.spread[i]
        gain, usual_change = min(spreads, OUTLIER) - USUAL, self.pace[i] * self.unit[i]
        if change > 0:
            self.tempo[i] += (min(NORMAL * change / usual_change, 10.0) - self.tempo[i]) / 8
            is_odd = self.count[i] >= MATURE and not 1 / 6 < self.tempo[i] < 4
            if is_odd or change * self.quiet < usual_change:
                gain = max(gain, 1.5)
                if self.count[i] - self.new_count[i] <= 3:  # a spike has set the first scale
                    gain = max(gain, min(math.log(usual_change / change), OUTLIER) / 2)
        elif math.isnan(value) and self.stillness[i] < STUCK:
            gain = 0.0  # one wild value, over and over, is more likely an error code than a level
        elif gain < 0:
            gain = -0.5
        self.evidence[i] = max(self.evidence[i] + gain, 0.0)
        count = self.new_count[i] + 1 if self.evidence[i] > 0 else 0.0
        self.new_count[i] = count
        if count == 1:
            self.new_mean[i], self.new_pace[i] = self.reading[i], 0.0
        elif count > 1:
            self.new_mean[i] += (self.reading[i] - self.new_mean[i]) / count
            self.new_pace[i] += (NORMAL * change - self.new_pace[i]) / (count - 1)
        return bool(self.evidence[i] > min(self.youth + self.count[i], self.proof))

    @kernel
    def _adopt(self, i: int) -> bool:
        """Move the frame onto the new regime or, if regimes come and go, widen it to hold both."""
        jump = self.remoteness(i, self.new_mean[i], self.origin(i))
        ratio = self.new_pace[i] / (self.pace[i] * self.unit[i])
        recurs, is_young = self.n_regimes[i] > 1.2, self.count[i] < MATURE
        is_young &= self.n_regimes[i] < 0.5
        is_vast = max(jump, ratio, self.spread[i] / self.vast) > self.vast
        is_vast |= 0 < ratio < 1 / self.vast
        if not is_young:
            self.n_regimes[i] = min(self.n_regimes[i] + 1, 4.0)
        former = self.former
        former[0], former[1], former[2] = self.new_count[i], self.origin(i), self.unit[i]
        self.evidence[i] = self.new_count[i] = self.streak[i] = 0.0
        if not is_vast and (recurs or (is_young and (jump > USUAL or ratio > 1))):
            wider = self.spread[i] * max(jump / 2, 1.0)
            self.spread[i] = max(wider, self.new_pace[i] / self.unit[i])
            return False
        if ratio > 3 or 0 < ratio < 1 / 3:
            self.unit[i] = min(self.new_pace[i] / self.pace[i], LARGEST)
        origin = self.new_mean[i] - self.unit[i] * self.centre[i]
        self.move(i, clipped(origin, -LARGEST, LARGEST), self.reading[i], True)
        self.count[i] = min(self.count[i], 32.0)
        self.tempo[i] = 1.0
        return True
