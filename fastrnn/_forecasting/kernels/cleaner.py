"""Tells spikes from shifts and from real peaks, in raw units."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, inline, kernel, sequence
from .numbers import LARGEST, clipped, distance, is_known
from .precedents import ASSUMED, CONFIRMED, PASSED, Precedents, PrecedentSpec
from .tolerance import Tolerance, ToleranceSpec

# The verdicts on a row. From USUAL on, `Cleaner.last` is the row's true reading.
MISSING, HELD, USUAL, PEAK, SHIFT = range(5)


class CleanerSpec(NamedTuple):
    gate: ToleranceSpec = ToleranceSpec()
    precedents: PrecedentSpec = PrecedentSpec()
    modest: float = 40.0  # gates; a shift that is no larger is believed at its second reading
    patience: int = 3  # rows before any other is, unless its level is plausible
    most_held: int = 5  # surprises in a row that are held although no two agree
    tall: float = 40.0  # gates; a spike that is taller makes the cleaner wary
    tallest_peak: float = 500.0  # in gates
    remote: float = 0.25  # plausible ranges outside that range, where a young gate is half as wide
    short_history: int = 100  # changes
    longest_code: int = 256  # rows, after which a repeated code is a level after all
    absurd: float = 1e24  # times the signal; a value beyond it that repeats is a logger's filler


class Cleaner(Part):
    """Believes a reading that is near what was expected, or near the last one. Others it holds.

    The next readings decide about one that is held: if they agree with it, the level has shifted,
    and if they come back, it was a spike. A surprise is believed at once only if it has a
    precedent. It is then a shift if it returns to an earlier level, and a peak if it resembles
    earlier surprises and has a reason to.

    Among many spikes, some land on an earlier level or near each other by chance. So the cleaner is
    wary of a jump if a tall spike has lately gone about as far, and then asks for closer agreement.
    """

    def __init__(self, spec: CleanerSpec) -> None:
        self.likeness, self.modest, self.tall = spec.precedents.likeness, spec.modest, spec.tall
        self.patience, self.most_held = spec.patience, spec.most_held
        self.tallest_peak, self.absurd = spec.tallest_peak, spec.absurd
        self.remote, self.longest_code = spec.remote, spec.longest_code
        self.short_history = spec.short_history
        self.gate = Tolerance(spec.gate)
        self.last = sequence(initial=np.nan)  # the last reading that was believed
        self.before_peak = sequence(initial=np.nan)
        self.held = sequence(3, registers=0, initial=np.nan)  # newest first
        self.agreed = sequence(initial=np.nan)  # a level on which two held readings agree
        self.n_held = sequence()  # in a row
        self.waited = sequence()  # rows since the first that was held
        self.precedents = Precedents(spec.precedents)

    @kernel
    def judge(
        self,
        reading: float,
        expected: tuple[float, float],
        plausible: tuple[float, float],
        occasion: tuple[int, int, bool],
        learn: bool,
    ) -> int:
        """The verdict on the next row.

        `expected` is the prediction, and how far the signal may have gone unseen. `plausible` is a
        range of readings. `occasion` is the row's number, the period of the season, and whether
        an input has done something unusual on this row.
        """
        verdict, is_credible = MISSING, False
        if is_known(reading):
            reading = clipped(reading, -LARGEST, LARGEST)
            verdict = USUAL
            reach = self.gate.reach() / (2 if self._would_swing(reading, plausible) else 1)
            if self._is_surprise(reading, expected[0], reach + expected[1]):
                verdict = self._by_precedent(reading, occasion)
            if verdict == HELD and self._has_quickened(reading):
                self.gate.open(abs(reading - self.held[0]) * learn)
                verdict = (
                    SHIFT if self._is_surprise(reading, self.last, self.gate.reach()) else USUAL
                )
            if verdict != HELD:
                self._believe(reading, verdict, learn)
                return verdict
            if self._is_filler(reading, plausible):
                return HELD
            is_credible = self._is_modest(reading) or plausible[0] <= reading <= plausible[1]
            is_credible |= reading == 0  # an outage
            self._hold(reading, is_credible, learn)
        else:
            self.n_held = 0.0
        self.waited += not math.isnan(self.held[0])
        is_due = self.waited >= self.patience or is_credible
        if math.isnan(self.agreed) or not is_due:
            return verdict
        self._believe(self.agreed, SHIFT, learn)
        if verdict == HELD and self._is_surprise(reading, self.last, self.gate.reach()):
            self.held[0], self.n_held, self.waited = reading, 1.0, 1.0
        return SHIFT

    @inline
    def is_code(self, reading: float, lowest: float, highest: float) -> bool:
        """Whether a surprise repeats exactly, and is a round number that the signal could not be.

        The signal has kept between `lowest` and `highest`. Zero is an outage, which is followed.
        """
        if reading != self.held[0] or abs(reading) < 1 or self.waited >= self.longest_code:
            return False
        is_round = (100 * abs(reading) + 1e-7) % 1 < 2e-7
        is_far = not (self._is_modest(reading) or lowest <= reading <= highest)
        return bool(is_round and (is_far or reading < 0 <= lowest))

    @inline
    def _would_swing(self, reading: float, plausible: tuple[float, float]) -> bool:
        """Whether a reading is so remote that it would outweigh all of a short history."""
        outside = max(plausible[0] - reading, reading - plausible[1])
        is_remote = outside > self.remote * (plausible[1] - plausible[0])
        return bool(is_remote and self.gate.n_changes < self.short_history)

    @inline
    def _is_surprise(self, reading: float, expected: float, reach: float) -> bool:
        if math.isnan(self.last) or not self.gate.is_set():
            return False
        nearest = min(distance(reading, self.last), abs(reading - expected))
        return bool(nearest > reach and not abs(reading - self.before_peak) <= reach)

    @kernel
    def _by_precedent(self, reading: float, occasion: tuple[int, int, bool]) -> int:
        """PEAK, SHIFT or HELD."""
        precedents, width, jump = self.precedents, self.gate.width(), reading - self.last
        is_return = precedents.is_return(
            self.last, reading, min(width, abs(jump)), self._is_wary_of(reading)
        )
        is_peak = is_shift = False
        if self.waited == 0:
            is_peak, is_shift = precedents.reasons(jump, occasion, width == 0)
            is_peak &= width == 0 or abs(jump) <= self.tallest_peak * width
            precedents.add(self.last, reading, occasion[0], occasion[2])
        return PEAK if is_peak else SHIFT if is_return or is_shift else HELD

    @kernel
    def _is_wary_of(self, reading: float) -> bool:
        least = max(abs(reading - self.last) / self.likeness, self.tall * self.gate.width())
        return bool(self.precedents.tallest_spike() > least)

    @kernel
    def _has_quickened(self, reading: float) -> bool:
        """Whether three surprises in a row move by like steps, which no spikes would."""
        first, second = abs(self.held[1] - self.last), abs(self.held[0] - self.held[1])
        third, both = abs(reading - self.held[0]), abs(reading - self.held[1])
        are_alike = max(second, third) < self.likeness**2 * min(first, second, third, both)
        return bool(self.n_held >= 2 and are_alike and both > self.gate.width())

    @inline
    def _is_modest(self, reading: float) -> bool:
        return bool(abs(reading - self.last) <= self.modest * self.gate.width())

    @inline
    def _is_filler(self, reading: float, plausible: tuple[float, float]) -> bool:
        size = max(abs(plausible[0]), abs(plausible[1]))
        return bool(reading == self.held[0] and 0 < self.absurd * size < abs(reading))

    @inline
    def _is_alike(self, reading: float, other: float) -> bool:
        """Whether two surprises point roughly to one level."""
        jump = reading - self.last
        is_on_the_way = self._is_modest(reading) and 0 < (other - self.last) / jump < self.likeness
        return bool(is_on_the_way or abs(reading - other) <= abs(jump) / self.likeness)

    @kernel
    def _hold(self, reading: float, is_credible: bool, learn: bool) -> None:
        held, gate, is_wary, n_same = self.held, self.gate, self._is_wary_of(reading), 0
        self.n_held += 1
        for i in range(len(held)):
            n_same += distance(reading, held[i]) == 0
        for i in range(len(held)):
            apart = distance(reading, held[i])
            agrees = apart <= gate.width() or (self._is_alike(reading, held[i]) and not is_wary)
            # One wild value twice over is more likely an error code than a level.
            is_code = apart == 0 and n_same == 1 and not is_credible
            if agrees and not is_code:
                self.agreed = reading
                if learn and gate.n_changes > 0 and not is_wary:
                    gate.open(apart)
        if self.n_held >= self.most_held and math.isnan(self.agreed):
            self.agreed = clipped(reading, min(held[0], held[1]), max(held[0], held[1]))
            gate.open(min(abs(reading - held[0]), abs(held[0] - held[1])) * learn)
        held[0], held[1], held[2] = reading, held[0], held[1]

    @kernel
    def _believe(self, reading: float, verdict: int, learn: bool) -> None:
        if learn:
            change = distance(reading, self.last) if verdict != SHIFT else 0.0
            self.gate.learn(change, verdict == PEAK or not math.isnan(self.before_peak))
        outcome = PASSED if verdict != SHIFT else CONFIRMED if self.waited else ASSUMED
        self.precedents.settle(self.last, reading, outcome, self.gate.width())
        self.before_peak = self.last if verdict == PEAK else math.nan
        self.last = reading
        self.held[0] = self.held[1] = self.held[2] = self.agreed = math.nan
        self.n_held = self.waited = 0.0
