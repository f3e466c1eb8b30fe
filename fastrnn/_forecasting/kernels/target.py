"""One target's way from raw readings to a clean, scaled past."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, inline, kernel, scratch, sequence, state
from .cleaner import HELD, PEAK, SHIFT, USUAL, Cleaner, CleanerSpec
from .counts import Counts
from .extent import Range
from .guard import Guard, GuardSpec
from .lags import Lags
from .numbers import LARGEST, clipped, within
from .scaler import OUTLIER, STUCK, Scaler
from .scaler import USUAL as USUAL_SPREADS
from .season import BATCH, Season
from .tolerance import ToleranceSpec
from .uncertainty import place_of

SETTLE = 32  # rows that a break takes to pass through the experts' lags

_EXCURSION = 64  # rows; a shift that is undone within these, or within a season, is erased
_LIVELY = 1.5  # rows from one change to the next, below which a level does not repeat exactly
_SUREST = 1e-3  # the least probability of a class


class TargetKind(NamedTuple):
    """What is predicted."""

    feeds: bool  # the change from the last value, which the experts see; else the value itself
    labels: bool  # a probability, which needs no cleaning and no scaling


class TargetSignal(Part):
    """After a shift, the frame moves with the readings, so that the experts see no jump at all.

    A reading that is missing, or held, leaves the prediction in its place.
    """

    def __init__(
        self,
        scaler: Scaler,
        column: int,
        kind: TargetKind,
        season: Season,
        extra_lags: int,
        bounds: tuple[float, float],
    ) -> None:
        self.scaler, self.column = scaler, column
        self.feeds, self.labels = kind
        self.cleaner = Cleaner(
            CleanerSpec(ToleranceSpec(math.inf)) if kind.labels else CleanerSpec()
        )
        self.guard = Guard(GuardSpec(), bounds, kind.feeds and not kind.labels, season.longest)
        self.range = Range(0.25, season.longest, 0.0)  # of the values
        self.stride = state()  # the largest recent step away from `base`
        self.spell = state(initial=1.0)  # rows from one change to the next, as a rule
        self.gap = sequence()  # rows since the last value that was not a guess
        self.is_begun = sequence(dtype=np.int64)  # there has been one in this sequence
        self.former_origin = sequence(initial=np.nan)  # of the frame before the last shift
        self.shift_time = sequence(dtype=np.int64)
        self.verdict = scratch(dtype=np.int64)  # the cleaner's, on this row
        self.value = scratch()  # this row's, or NaN
        self.has_moved = scratch(dtype=np.int64)  # the frame has, on this row
        self.has_new_regime = scratch(dtype=np.int64)
        self.season = season
        self.lags = Lags(season.longest + BATCH + 8 + extra_lags)

    @inline
    def base(self) -> float:
        """The value from which the experts predict the change."""
        return float(self.lags.at(0)) if self.feeds else 0.0

    @inline
    def expectation(self) -> tuple[float, float]:
        """Where the next value is to be expected with no model, and give or take how much."""
        if self.feeds:
            return self.lags.at(0), self.scaler.pace[self.column]
        return self.scaler.centre[self.column], self.scaler.spread[self.column]

    @inline
    def unit(self) -> float:
        return float(self.scaler.unit[self.column])

    @inline
    def restore(self, value: float) -> float:
        return float(self.scaler.restore(self.column, value))

    @inline
    def is_stuck(self) -> bool:
        """Whether the readings have stood still for far longer than this target is used to."""
        stillness = self.scaler.stillness[self.column]
        return bool(stillness > max(STUCK, 12 * self.spell) and not self.labels)

    @inline
    def is_predictable(self) -> bool:
        """Whether the next error says anything about the model."""
        return bool((self.is_begun or not self.feeds) and not self.is_stuck())

    @inline
    def is_lost(self) -> bool:
        """Whether the last true reading lies outside the frame, where the experts cannot see it."""
        return bool(self.feeds and self.scaler.streak[self.column] > 0)

    @inline
    def staleness(self) -> float:
        """How many times larger an error is to be expected, after the present gap."""
        return math.sqrt(1 + min(self.gap, 100.0)) if self.feeds else 1.0

    @kernel
    def tallest_jump(self) -> float:
        """The span of the believed readings, or a recent spike if that is taller."""
        seen = self.guard.range.ends
        return float(max(self.cleaner.precedents.tallest_spike(), seen[1] - seen[0]))

    @kernel
    def place(self, step: int, value: float) -> tuple[int, int]:
        """The bins of phase and level, for this value so many steps after the next row."""
        z_score = self.scaler.standard(self.column, value)
        return place_of(self.lags.time + step, self.season.periods.shortest, z_score)

    @kernel
    def seasonal_naive(self, step: int) -> float:
        """The newest value at the phase of a step, in the longest season that is stored."""
        period = self.season.periods.longest_held(self.lags.depth)
        return float(self.lags.at(period - 1 - step % period))

    @kernel
    def limits(self) -> tuple[float, float]:
        """A guess is held to steps of the size that the target has taken, and near its range."""
        if self.labels:
            return _SUREST, 1 - _SUREST
        base, reach = self.base(), 2 * self.stride
        # A guess that rests on guesses must not stretch the range, or they would run away.
        present = base if self.gap == 0 else self.range.ends[0]
        lowest, highest = self.range.limits(present, 1 + self.gap * self.feeds)
        return clipped(base - reach, lowest, highest), clipped(base + reach, lowest, highest)

    @kernel
    def tempered(self, rollout: float) -> float:
        """A later step of the one-step model, as far as that model is trusted."""
        # While the readings rest, as in a night, the last one wins and yet says nothing of later.
        trust = self.guard.trust() if self.scaler.stillness[self.column] == 0 else 1.0
        return rollout if trust == 1 else float(self.base() + trust * (rollout - self.base()))

    @kernel
    def reading_for(self, guess: float, steps: int) -> float:
        """The plausible reading for a guess at the row so many steps after the next."""
        last = self.cleaner.last
        proposal = last if self.is_lost() else self.restore(guess)
        if self.labels:
            return float(self.guard.bounded(proposal))
        return float(self.guard.hold(proposal, last, 1 + steps + self.gap * self.feeds))

    @kernel
    def screen(
        self, reading: float, guess: float, is_announced: bool, learn: bool, is_silent: bool
    ) -> None:
        """Set `verdict` and `value` for the next row, and move the frame if it has shifted."""
        scaler, column, cleaner, last = self.scaler, self.column, self.cleaner, self.cleaner.last
        expected, spread = self.reading_for(guess, 0), self.unit() * scaler.spread[column]
        # Rows that were held must not open the gate to the very readings that were held.
        unseen = min((self.gap - cleaner.waited) * cleaner.gate.usual, USUAL_SPREADS * spread)
        occasion = self.lags.time, self.season.periods.shortest, is_announced
        plausible = self.guard.limits(last, 1.0)
        seen = self.guard.range.ends
        is_code = self.spell < _LIVELY and cleaner.is_code(reading, seen[0], seen[1])
        reading = math.nan if is_code else reading
        verdict = cleaner.judge(reading, (expected, max(unseen, 0.0)), plausible, occasion, learn)
        verdict = max(verdict, HELD) if is_code else verdict
        self.verdict, self.value, self.has_moved = verdict, math.nan, False
        if verdict < USUAL:
            return
        if verdict != SHIFT and not (math.isnan(last) or is_silent):
            self.guard.compare(expected, last, cleaner.last, self.spell)
        if learn:
            self.guard.range.include(cleaner.last, verdict == USUAL)
        if verdict == PEAK:
            self.former_origin = math.nan
        elif (learn or self.feeds) and not self.labels and scaler.count[column] > 0:
            self._follow(cleaner.last, guess, verdict == SHIFT, learn)
        if learn and (verdict == PEAK or self._has_held(cleaner.last)):
            scaler.admit(column, cleaner.last)
        self.value = scaler.value(column, cleaner.last)
        is_familiar = verdict == USUAL and abs(cleaner.last - last) < cleaner.gate.largest
        if learn and is_familiar and math.isnan(self.value) and not self.is_lost():
            # The cleaner takes it for part of the signal, so the frame has to hold the next.
            scaler.admit(column, cleaner.last)
        if math.isnan(self.value):
            self.guard.doubt()

    @inline
    def _has_held(self, reading: float) -> bool:
        """Whether the frame has held values like this reading's before."""
        return bool(self.range.holds(self._value_of(reading)))

    @inline
    def _value_of(self, reading: float) -> float:
        """In the present frame, however far outside it."""
        return float((reading - self.scaler.origin(self.column)) / self.unit())

    @kernel
    def _follow(self, reading: float, guess: float, has_jumped: bool, learn: bool) -> None:
        """Go back to the former frame if the reading fits that, or else move after a jump.

        A jump to values that the frame has held before is part of the signal, and moves nothing.
        """
        scaler, column, lags = self.scaler, self.column, self.lags
        origin = scaler.origin(column)
        here = scaler.remoteness(column, reading, origin)
        there = scaler.remoteness(column, reading, self.former_origin)
        if (has_jumped or here > USUAL_SPREADS) and there < min(here, USUAL_SPREADS):
            scaler.move(column, self.former_origin, reading, learn)
            self.former_origin, age = math.nan, lags.time - self.shift_time
            if age <= max(_EXCURSION, self.season.periods.shortest):
                lags.erase(age, self.season.periods.shortest)
            self.gap, self.has_moved = 0.0, True
        elif has_jumped and not self._has_held(reading):
            moved = clipped(reading - self.unit() * guess, -LARGEST, LARGEST)
            scaler.move(column, moved, reading, learn)
            self.former_origin, self.shift_time, self.has_moved = origin, lags.time, True
        if has_jumped and abs(reading - self.restore(guess)) > self.cleaner.gate.width():
            self.guard.doubt()  # the experts will see a jump

    @inline
    def roll_forward(self, guess: float) -> None:
        """Move on by a row, as if the guess had come true."""
        self.lags.push(self._framed(guess), False)
        self.gap += 1

    @kernel
    def take(self, guess: float, may_fit: bool, counts: Counts, learn: bool) -> int:
        """Move on by the row that was screened. Returns the rows for which the lags are unsound."""
        scaler, column, lags, value = self.scaler, self.column, self.lags, self.value
        self.has_new_regime = self.verdict >= USUAL and self._observe(learn)
        counts.outliers += self.verdict == HELD or (self.verdict == SHIFT and self.gap > 0)
        counts.shifts += self.has_moved or self.has_new_regime
        if self.verdict >= USUAL and not self.labels:
            counts.stuck += scaler.stillness[column] > STUCK
        if self.has_new_regime:
            value = scaler.value(column, self.cleaner.last)
        if math.isnan(value):
            self.roll_forward(guess)
            return SETTLE if self.has_new_regime else 0
        gap = int(self.gap) * self.is_begun
        if not self.is_begun:
            lags.begin(value)
        elif gap and not self.has_moved:
            lags.bend(gap, value - guess)
        if learn:
            self.stride = max((1 - 5e-4 / self.spell) * self.stride, abs(value - self.base()))
            self.range.include(value, self.verdict == USUAL)
        lags.push(value, may_fit)
        self.gap, self.is_begun = 0.0, True
        return SETTLE if self.has_new_regime else int(min(gap // 4, SETTLE) * self.feeds)

    @kernel
    def _observe(self, learn: bool) -> bool:
        """Show the scaler the true reading. True if it has moved to a new regime."""
        scaler, column = self.scaler, self.column
        stillness, count = scaler.stillness[column], scaler.count[column]
        is_new = scaler.observe(column, self.cleaner.last, learn)
        if learn and scaler.stillness[column] == 0 and count > 0:
            # One stuck spell must not make a lively target look sparse.
            spell = min(stillness + 1, self.spell * (5 + 100 / count))
            self.spell += (spell - self.spell) / min(count, 50.0)
        if is_new:
            self._reframe()
        return bool(is_new)

    @kernel
    def _reframe(self) -> None:
        """Move into the new frame those values of the new regime that were taken in the old."""
        scaler, column, values = self.scaler, self.column, self.lags.values()
        age, origin, unit = scaler.former[0], scaler.former[1], scaler.former[2]
        for lag in range(min(int(self.gap), len(values)), int(min(age - 1, len(values)))):
            values[lag] = self._framed(self._value_of(origin + unit * values[lag]))
        # Values of the old frame may stand for readings that the new one has never had.
        seen = self.guard.range.ends
        self.range.confine(self._value_of(seen[0]), self._value_of(seen[1]))
        self.former_origin = math.nan
        self.cleaner.gate.rescale(self.unit() * scaler.pace[column])
        self.guard.rescale(self.unit() * scaler.pace[column])

    @inline
    def _framed(self, value: float) -> float:
        centre, reach = self.scaler.centre[self.column], OUTLIER * self.scaler.spread[self.column]
        return within(value, centre - reach, centre + reach)
