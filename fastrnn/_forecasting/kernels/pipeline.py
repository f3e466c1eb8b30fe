"""Predictions, forecasts and their quantiles, when targets may arrive late."""

import math

import numpy as np

from ..._kernels.linalg import assign
from ..._kernels.machine import PartList, Tensor, inline, kernel, scratch, sequence, state
from ..._kernels.rules.base import SUM_TOLERANCE
from ..._kernels.stream import Predictor
from .counts import RunningScores, add_score
from .numbers import LARGEST, NORMAL, clipped, is_known
from .one_step import OneStep
from .queue import LAST, LOWER, MEAN, SCALE, SEASONAL, UPPER, Queue
from .target import SETTLE
from .uncertainty import (
    LOWER_KNOT,
    MEDIAN_KNOT,
    N_KNOTS,
    UPPER_KNOT,
    Uncertainty,
    UncertaintySpec,
    Volatility,
)

_HEAVY = 10.0  # mean absolute errors; a quantile beyond them is one of rare peaks


class Pipeline(Predictor):
    """The predictor stands at the last row whose target has come. It rolls forward from there.

    That rollout is made on a copy of its state in scratch memory. Steps count from the
    predictor's next row, so the first `waiting` of them lie in the user's past.
    """

    def __init__(self, predictor: OneStep, backtests: PartList, delay: int, level: float) -> None:
        """There is one backtest if any step but the first is to be calibrated, or else none."""
        n_inputs, n_outputs = predictor.signals.inputs.now.shape[0], predictor.guesses.shape[0]
        super().__init__(n_inputs, n_outputs, predictor.cost * (1 + 3 * len(backtests) + delay))
        outputs, first_size = range(n_outputs), math.sqrt(delay + 1)
        self.delay, self.level = delay, level
        self.queue = Queue(delay + 1, n_inputs, n_outputs)
        self.waiting = sequence(dtype=np.int64, below=delay + 1)  # rows without their targets
        self.last = sequence(n_outputs, registers=0, initial=np.nan)  # readings, true or not
        self.is_behind = state(dtype=np.int64)  # set by a migration, for `catch_up`
        self.scores = RunningScores(n_outputs)
        self.volatilities = PartList([Volatility() for _ in outputs])
        self.uncertainties = PartList(
            [Uncertainty(UncertaintySpec(), 1, level, first_size) for _ in outputs]
        )
        self.predictor, self.backtests = predictor, backtests
        self.x = scratch(n_inputs, registers=0)
        self.values = scratch(n_outputs, registers=0)  # the prediction, in the targets' frames
        self.scales = scratch(n_outputs, registers=0)  # of its errors, likewise
        self.staleness = scratch(n_outputs, registers=0)  # before a row; NaN if it cannot teach
        self.knots = scratch(N_KNOTS, registers=0)  # of a step of a forecast
        self.echoes = scratch((3, n_outputs), registers=0)
        self.room = scratch(predictor.size_in_floats())

    @inline
    def accepts(self, x: Tensor, y: Tensor) -> bool:
        if not self.predictor.signals.labels:
            return True
        valid, total = True, 0.0
        for k in range(len(y)):
            valid &= 0 <= y[k] <= 1 or not is_known(y[k])
            total += y[k]
        return valid and not (len(y) > 1 and SUM_TOLERANCE < abs(total - 1) < math.inf)

    @kernel
    def catch_up(self) -> None:
        """Start the periods and the experts of later steps from the rows that are stored."""
        for k in range(self.n_outputs):
            target = self.predictor.signals.targets[k]
            target.season.review(target.lags.depth)
            for i in range(len(self.backtests) if target.is_begun else 0):
                experts = self.backtests[i].multi_steps[k].experts
                for each in range(len(experts)):
                    experts[each].restart(target)
        self.is_behind = False

    @kernel
    def predict(self, x: Tensor) -> None:
        assign(self.x, x)
        present = self._roll_over_waiting() if self.waiting else self.predictor
        present.predict(x)
        self._conclude(self.waiting, present.guesses)
        for k in range(self.n_outputs):
            target, uncertainty = self.predictor.signals.targets[k], self.uncertainties[k]
            place = target.place(self.waiting, self.values[k])
            size = uncertainty.size(0) * uncertainty.factor(place) * target.staleness()
            self.scales[k] = size * self.volatilities[k].at(self.delay)

    @kernel
    def _roll_over_waiting(self) -> OneStep:
        for i in range(len(self.backtests)):
            for k in range(self.n_outputs):
                self.backtests[i].multi_steps[k].prepare(self.predictor.signals.targets[k])
        rollout: OneStep = self.predictor.fork(self.room)
        for age in range(self.waiting - 1, -1, -1):
            rollout.predict(self.queue.inputs(age))
            rollout.roll_forward()
        return rollout

    @kernel
    def _conclude(self, step: int, guesses: Tensor) -> None:
        """Set `values` and `prediction` for a step, from the one-step model's guesses at it."""
        signals, total = self.predictor.signals, 0.0
        for k in range(self.n_outputs):
            target = signals.targets[k]
            value = target.tempered(guesses[k]) if step > 0 else guesses[k]
            for i in range(len(self.backtests)):
                value = self.backtests[i].multi_steps[k].forecast(target, step, value)
            self.values[k], self.prediction[k] = value, target.reading_for(value, step)
            if (step == 0 and target.gap < SETTLE) or target.is_stuck():
                mixed = target.guard.mix(self.prediction[k], target.cleaner.last)
                self.prediction[k] = target.guard.bounded(mixed)
            total += self.prediction[k]
        for k in range(self.n_outputs if signals.labels and self.n_outputs > 1 else 0):
            self.prediction[k] /= total

    @kernel
    def quantile(self, k: int, knot: float) -> float:
        """The prediction for target k, plus this many scales."""
        target, mean = self.predictor.signals.targets[k], self.prediction[k]
        if not self.volatilities[k].is_known():
            return float(target.guard.bounded(math.copysign(math.inf, knot) if knot else mean))
        scale, largest = self.scales[k] * target.unit(), LARGEST
        if abs(knot) > _HEAVY:  # rare peaks keep their height while the scale swings
            largest = min(max(_HEAVY * scale, target.tallest_jump()), LARGEST)
        offset = clipped(knot * scale, -largest, largest)
        return float(target.guard.bounded(mean + offset))

    @kernel
    def interval(self, k: int) -> tuple[float, float]:
        """The bounds of the prediction for target k."""
        knots = self.uncertainties[k].quantiles(0)
        return self.quantile(k, knots[LOWER_KNOT]), self.quantile(k, knots[UPPER_KNOT])

    @kernel
    def note_answer(self) -> None:
        """Keep the next row and what was given out for it, until its target comes."""
        queue = self.queue
        queue.push()
        assign(queue.inputs(0), self.x)
        for k in range(self.n_outputs):
            answer, target = queue.answer(0, k), self.predictor.signals.targets[k]
            answer[LOWER], answer[UPPER] = self.interval(k)
            answer[MEAN], answer[SCALE] = self.prediction[k], self.scales[k] * target.unit()
            answer[LAST] = self.last[k]
            answer[SEASONAL] = target.restore(target.seasonal_naive(self.waiting))

    @kernel
    def advance(self, y: Tensor, weight: float) -> bool:
        predictor = self.predictor
        learn = weight > 0 and not predictor.signals.silence.is_on
        self.note_answer()
        for i in range(self.n_inputs):
            self.scores.missing[0] += not is_known(self.x[i])
        if self.waiting < self.delay:
            self.waiting += 1
            return True
        x = self.queue.inputs(self.delay)
        if self.delay:
            predictor.predict(x)
        for k in range(self.n_outputs):
            target = predictor.signals.targets[k]
            self.staleness[k] = target.staleness() if target.is_predictable() else math.nan
        healthy: bool = predictor.update(x, y, weight)
        for k in range(self.n_outputs):
            self.scores.missing[1] += not is_known(y[k])
            if is_known(y[k]):
                self._score(k, y[k])
                if learn and not math.isnan(self.staleness[k]):
                    self._calibrate(k, y[k], self.staleness[k])
            target = predictor.signals.targets[k]
            if target.has_new_regime:
                self.volatilities[k].restart(target.expectation()[1] / NORMAL)
        for i in range(len(self.backtests)):
            self.backtests[i].score(predictor, x, y, self.scores, self.delay, learn)
            self.backtests[i].begin(predictor, self.volatilities, x, self.room, learn)
        return healthy

    @kernel
    def _score(self, k: int, reading: float) -> None:
        answer, scores = self.queue.answer(self.delay, k), self.scores
        self.last[k] = reading
        if not math.isnan(answer[LAST]):
            scores.covered[k] += answer[LOWER] <= reading <= answer[UPPER]
            add_score(scores.next_row[k], reading, answer[MEAN], answer[LAST])
            if not len(self.backtests):
                add_score(scores.ahead[k], reading, answer[MEAN], answer[SEASONAL])

    @kernel
    def _calibrate(self, k: int, reading: float, staleness: float) -> None:
        """Learn from the error of the answer for the row that the predictor has just taken."""
        answer, target = self.queue.answer(self.delay, k), self.predictor.signals.targets[k]
        uncertainty, volatility = self.uncertainties[k], self.volatilities[k]
        guess = self.predictor.guesses[k]
        place, error = target.place(-1, guess), reading - answer[MEAN]
        if answer[SCALE] > 0 and error != 0 and volatility.is_known():
            given = uncertainty.quantiles(0)
            uncertainty.learn_quantiles(0, place, error / answer[SCALE], given, 1.0)
        if math.isnan(self.predictor.signals.fit_values[k]):
            return
        usual = volatility.at(self.delay) * staleness * target.unit()
        if usual > 0:
            uncertainty.learn_scale(0, place, abs(error) / usual, 1.0)
        size = abs(target.value - guess) / (staleness * uncertainty.factor(place))
        volatility.learn(size, target.spell)

    @kernel
    def forecast(self, inputs: Tensor, out: Tensor) -> None:
        """Fill each row of `out` with the targets' means, then with each of their knots."""
        n, is_calibrated = self.n_outputs, len(self.backtests) > 0
        for k in range(n * is_calibrated):
            for row in range(1, len(inputs)):
                is_calibrated &= (
                    self.backtests[0].multi_steps[k].uncertainty.knows(self.waiting + row)
                )
        if not is_calibrated:
            self._trace_an_error(inputs, out)
        self.predict(inputs[0])
        rollout = self._roll_over_waiting()
        for row in range(len(inputs)):
            rollout.predict(inputs[row])
            self._conclude(self.waiting + row, rollout.guesses)
            for k in range(n):
                knots = self._widen(k, row, abs(out[row, k] - rollout.guesses[k]))
                out[row, k] = self.prediction[k]
                for i in range(N_KNOTS):
                    out[row, (1 + i) * n + k] = self.quantile(k, knots[i])
            rollout.roll_forward()

    @kernel
    def _trace_an_error(self, inputs: Tensor, out: Tensor) -> None:
        """Put in `out` the guesses of a rollout whose first row is off by a usual error."""
        rollout = self._roll_over_waiting()
        for row in range(len(inputs)):
            rollout.predict(inputs[row])
            for k in range(self.n_outputs if row == 0 else 0):
                rollout.guesses[k] += self.volatilities[k].lasting
            assign(out[row], rollout.guesses)
            rollout.roll_forward()

    @kernel
    def _widen(self, k: int, row: int, echo: float) -> Tensor:
        """Turn the scale from that of the row before into this row's, and return its knots.

        Where no trial has gone, it grows as an error would spread, whose `echo` this row has.
        """
        target, step = self.predictor.signals.targets[k], self.waiting + row
        first, power, plain = self.echoes[0], self.echoes[1], self.echoes[2]
        uncertainty = self.uncertainties[k]
        place = target.place(step, self.values[k])
        if row == 0:
            first[k], power[k] = echo, 1.0 + self.waiting
            plain[k] = self.scales[k] * uncertainty.usual_factor / uncertainty.factor(place)
            return uncertainty.quantiles(0)
        added = min(echo / first[k], 2.0 + row) ** 2 if first[k] > 0 and echo >= 0 else 0.0
        widest = max(plain[k], 1.5 * target.scaler.spread[target.column])
        plain[k] = min(plain[k] * math.sqrt(1 + added / power[k]), widest)
        power[k] += added
        self.scales[k] = plain[k]
        for i in range(len(self.backtests)):
            uncertainty = self.backtests[i].multi_steps[k].uncertainty
            if uncertainty.knows(step):
                plain[k] = uncertainty.size(step) * self.volatilities[k].at(uncertainty.reach // 2)
                self.scales[k] = plain[k] * uncertainty.factor(place)
                plain[k] *= uncertainty.usual_factor
        assign(self.knots, uncertainty.quantiles(step))
        self._keep_tails(k, place, step)
        return self.knots

    @inline
    def _keep_tails(self, k: int, place: tuple[int, int], step: int) -> None:
        """What can surprise the next row can surprise a later one, whose trials are far fewer."""
        first, knots = self.uncertainties[k], self.knots
        scale = first.size(0) * first.factor(place) * self.volatilities[k].at(step)
        least, ratio = first.quantiles(0), scale / self.scales[k] if self.scales[k] > 0 else 0.0
        for i in range(N_KNOTS):
            if i < MEDIAN_KNOT and least[i] < -_HEAVY:
                knots[i] = min(knots[i], ratio * least[i])
            elif i > MEDIAN_KNOT and least[i] > _HEAVY:
                knots[i] = max(knots[i], ratio * least[i])
