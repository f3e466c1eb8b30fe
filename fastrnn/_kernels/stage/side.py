"""The inputs or the targets of a stage, and how their frame is dragged after them."""

import math
from typing import Any

import numpy as np

from ..machine import Part, Tensor, inline, kernel, scratch, state
from .doubt import FAR, Doubt
from .frame import ABSURD, WILD, Frame
from .survey import N_FIRST, Survey
from .unit_size import UnitSize

SLACK = 2.0  # the band: a scale of from one to so many deviations, and a centre within a scale
OVERSHOOT = 0.02  # a move goes this far into the band, so that the next is not due at once
LARGEST_LAG = 1e6  # scales by which a frame may fall behind, however good the predictions
YOUTH = 128  # rows after a column has begun, or begun again, in which its frame follows anyway
# Predictions are poor above this squared error, over the target's variance. A frame that lags by
# some scales may be their cause, so for it they are poor that much sooner, up to a point.
POOR, MOST_BLAME = 0.3, 4.0


class Side(Part):
    def __init__(self, scale: Any, setting: bool | str, is_target: bool, age: Any) -> None:
        """`scale` and `age` are buffers that others share. `setting` is the learner's `scale`."""
        (n,) = scale.shape
        self.frame = Frame(scale, WILD if setting else math.inf)
        self.is_target, self.age = is_target, age
        self.row = scratch(n)  # scaled
        self.n_surveyed = n = n if setting else 0
        self.survey, self.doubt = Survey(n), Doubt(n)
        self.youth = state(n, np.int64, registers=0)  # the age at which it ends
        self.unit_size = UnitSize(n, setting == "auto")

    def rejuvenate(self, memory: Any) -> None:
        """For a new stream, which keeps the frame but may soon show that it has other units."""
        self.survey.rejuvenate(memory, is_blank=memory[self.unit_size.is_presumed] == 1)
        memory[self.unit_size.squared_steps][...] = 0.0

    @inline
    def observe(self, row: Tensor, n_rows: int, has_cause: bool) -> bool:
        """True if a stray value was taken. `has_cause` says that an input has just been far."""
        has_news = self.survey.take_expected(row) and self._take_strays(row, n_rows, has_cause)
        self.unit_size.observe(self.survey.last, n_rows)
        return has_news

    @kernel
    def _take_strays(self, row: Tensor, n_rows: int, has_cause: bool) -> bool:
        survey, has_news = self.survey, False
        for i in range(self.n_surveyed):
            value, is_wild = row[i], self.frame.is_wild(i, row[i])
            if not (survey.is_stray(i, value) and abs(value) < ABSURD):
                continue
            if not survey.is_settled(i):
                has_news |= self._take_first(i, value, n_rows)
            elif self.doubt.believes(i, value, n_rows, is_wild and not has_cause):
                self._take_far(i, value)
                has_news = True
        return has_news

    @inline
    def _take_first(self, i: int, value: float, n_rows: int) -> bool:
        """For a column that has not settled. False if the value is left out."""
        reach = self.unit_size.reach(i, n_rows)
        if abs(value) > reach and self._is_lone_jump(i, value, n_rows):
            return False
        if self.survey.n_first[i] < 2:  # until it has varied
            self.youth[i] = self.age + YOUTH
        self.survey.take_first(i, value, reach)
        self.youth[i] = max(self.youth[i], self.age + 1)
        return True

    @inline
    def _take_far(self, i: int, value: float) -> None:
        is_wild = self.frame.is_wild(i, value)
        self.survey.take_far(i, value, is_wild)
        if is_wild:
            self.youth[i] = self.age + YOUTH

    @inline
    def _is_lone_jump(self, i: int, value: float, n_rows: int) -> bool:
        """A target that has long been constant gives no scale to judge a jump by, but another."""
        if not (self.is_target and self.survey.is_constant(i) and n_rows > N_FIRST):
            return False
        return not self.doubt.has_seen_its_like(i, value - self.survey.last[i])

    @kernel
    def take_the_causes(self, n_rows: int) -> None:
        """Believe the far inputs that have just shown in a target."""
        for i in range(self.n_surveyed):
            value = self.doubt.latest[i]
            if self.doubt.was_far(i, n_rows) and self.survey.is_stray(i, value):
                self._take_far(i, value)
                if self.doubt.is_one_level(i):
                    self.survey.expect_bursts(i)

    @inline
    def is_surely_wild(self, i: int, value: float, is_fixed: bool) -> bool:
        """Until a column settles, a value outside the fence may be the first sign of its size."""
        if not self.frame.is_wild(i, value):
            return False
        return is_fixed or not abs(value) < ABSURD or self.survey.is_settled(i)

    @inline
    def review(self, i: int, n_rows: int, is_fixed: bool, error: float) -> tuple[float, float]:
        """Bring a column's frame and fence up to date. Returns what `Frame.move` does."""
        survey, frame, change = self.survey, self.frame, (1.0, 0.0)
        survey.forget_a_code(i)
        if self.unit_size.review(i, survey, n_rows):
            survey.expect(i, 0.0, self.unit_size.reach(i, n_rows))
            return change
        survey.forget_a_burst(i)
        mean, deviation = survey.mean[i], math.sqrt(survey.variance[i])
        deviation = deviation if deviation > 1 / ABSURD else frame.scale[i]  # a constant has none
        if not is_fixed and survey.count[i] and self._may_move(i, deviation, error):
            centre, scale = self._dragged(i, mean, deviation, n_rows)
            change = frame.move(i, centre, scale)
        survey.expect(i, mean, FAR * deviation)
        if not is_fixed or n_rows > N_FIRST:
            frame.put_fence(i, mean, deviation, is_fixed)
        return change

    @inline
    def _may_move(self, i: int, deviation: float, error: float) -> bool:
        """A move disturbs what was learned, so it waits until the predictions are poor anyway."""
        lag = max(deviation, abs(self.survey.mean[i] - self.frame.centre[i])) / self.frame.scale[i]
        is_poor = error * min(max(lag, 1.0), MOST_BLAME) > POOR
        return bool(is_poor or self.age < self.youth[i] or lag > LARGEST_LAG)

    @inline
    def _dragged(self, i: int, mean: float, deviation: float, n_rows: int) -> tuple[float, float]:
        """The nearest place inside the band. From far outside it, the best place is as good."""
        if n_rows < YOUTH and self.age < self.youth[i]:  # too little is learned to be gentle with
            return mean, deviation
        centre, scale = self.frame.centre[i], self.frame.scale[i]
        if not deviation <= scale <= 2 * SLACK * deviation:
            scale = deviation * (1 + OVERSHOOT)
        elif scale > SLACK * deviation:
            scale = SLACK * deviation * (1 - OVERSHOOT)
        if abs(mean - centre) > 2 * scale:
            centre = mean
        elif abs(mean - centre) > scale:
            centre = mean - math.copysign((1 - OVERSHOOT) * scale, mean - centre)
        return centre, scale
