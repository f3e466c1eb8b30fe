"""One target's later steps: their experts, their blend and their uncertainty."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import (
    Part,
    PartList,
    Tensor,
    constant,
    inline,
    kernel,
    scratch,
    sequence,
    state,
)
from .blend import DIRECT, N_RIVALS, ROLLOUT, SMOOTHING, Blend, BlendSpec
from .cleaner import USUAL
from .counts import add_score
from .direct import Direct, DirectSpec
from .numbers import band_of, clipped, within
from .smoothing import Smoothing, SmoothingSpec
from .target import TargetSignal
from .uncertainty import IssuedQuantiles, Uncertainty, UncertaintySpec, Volatility

# A trial keeps, for each step, the rivals' values and the seasonal naive one.
_SEASONAL = N_RIVALS
# And for its origin: the frame, the volatility, and whether it may teach.
_ORIGIN, _UNIT, _VOLATILITY, _IS_SOUND = range(4)
_ODD = 4.0  # standard deviations of the series
_SURPRISE = 5.0  # scales, beyond which a row loses weight in the blend


class MultiStepSpec(NamedTuple):
    smoothing: SmoothingSpec
    direct: DirectSpec
    blend: BlendSpec = BlendSpec()
    uncertainty: UncertaintySpec = UncertaintySpec(
        rate=0.006, conviction=200.0, step_hesitation=200.0
    )


class UnivariateExperts(Part):
    """The two that forecast from the target's past alone. They start again when it changes.

    One odd row must not set their level, so they take it in only with the next.
    """

    def __init__(self, spec: MultiStepSpec, reach: int) -> None:
        self.is_fitted = state(dtype=np.int64)
        self.is_waiting = sequence(dtype=np.int64)  # they have yet to take in the newest row
        self.direct = Direct(spec.direct, reach)
        self.smoothing = Smoothing(spec.smoothing, reach)

    @kernel
    def follow(self, target: TargetSignal) -> bool:
        """Take in the target's newest row. True if the experts have started again."""
        lags, periods, direct = target.lags, target.season.periods, self.direct
        was_waiting = self.is_waiting
        if was_waiting:
            self._take(target, 1)
        self.is_waiting = not was_waiting and self._is_odd(target)
        if self.is_waiting:
            return False
        period, long_period = periods.shortest, periods.long_cycle()
        has_two_cycles = period > 1 and direct.count + 1 == 2 * period  # which show the trend
        is_stale = not self.is_fitted or target.has_new_regime or has_two_cycles
        is_stale |= period != direct.period or long_period != direct.long_period
        if is_stale and lags.may_fit(0):
            self.restart(target)
            return True
        self._take(target, 0)
        return False

    @kernel
    def _take(self, target: TargetSignal, age: int) -> None:
        lags = target.lags
        self.smoothing.update(lags.time - 1 - age, lags.at(age), lags.may_fit(age))
        if lags.may_fit(age):
            self.direct.learn(lags, age, target.scaler.pace[target.column])

    @inline
    def _is_odd(self, target: TargetSignal) -> bool:
        """Whether the newest row is far from all that is usual, and was not foreseen."""
        lags, scaler, column = target.lags, target.scaler, target.column
        far = _ODD * scaler.spread[column]
        if abs(lags.at(0) - scaler.centre[column]) <= far or target.has_new_regime:
            return False
        expected = self.smoothing.forecast(lags.time - 1, 0)
        miss = min(
            abs(lags.at(0) - lags.at(1)),
            abs(lags.at(0) - expected),
        )
        return bool(self.is_fitted and miss > far)

    @kernel
    def restart(self, target: TargetSignal) -> None:
        lags, periods, pace = target.lags, target.season.periods, target.scaler.pace[target.column]
        self.smoothing.restart(lags, periods.shortest, periods.long_cycle())
        self.direct.restart(lags, periods.shortest, periods.long_cycle(), pace)
        self.is_fitted = True


class MultiStep(Part):
    """Blends the rollout of the one-step model with the experts, if the target has any."""

    def __init__(
        self,
        spec: MultiStepSpec,
        reach: int,
        n_trials: int,
        level: float,
        has_experts: bool,
        has_inputs: bool,
    ) -> None:
        experts = UnivariateExperts(spec, reach)
        self.reach, self.has_inputs = reach, has_inputs
        self.smoothing_alone = constant(np.eye(N_RIVALS)[SMOOTHING], registers=0)
        self.blend = Blend(spec.blend, reach)
        self.uncertainty = Uncertainty(spec.uncertainty, reach, level, 1.0)
        self.issued = IssuedQuantiles(n_trials, reach)
        self.origins = sequence((n_trials, 4), registers=0)
        self.weights = sequence((n_trials, *self.blend.weights.shape), np.float32, registers=0)
        self.paths = sequence((n_trials, reach, N_RIVALS + 1), registers=0)
        self.experts = PartList([experts] if has_experts else [], like=experts)
        self.rivals = scratch(N_RIVALS + 1, registers=0)

    @inline
    def _has_rivals(self, target: TargetSignal) -> bool:
        return bool(len(self.experts) and self.experts[0].is_fitted and not target.is_stuck())

    @kernel
    def prepare(self, target: TargetSignal) -> None:
        """Precedes the forecasts from the newest row."""
        for i in range(len(self.experts)):
            self.experts[i].direct.prepare(target.lags)

    @kernel
    def forecast(self, target: TargetSignal, step: int, rollout: float) -> float:
        """The value of a step, given the rollout's."""
        if step == 0 or not self._has_rivals(target):
            return rollout
        self._propose(target, step, self.rivals)
        self.rivals[ROLLOUT] = rollout
        return _blended(self._weights(band_of(min(step, self.reach - 1))), self.rivals)

    @inline
    def _weights(self, band: int) -> Tensor:
        """A rollout from an odd row is left out, unless it alone can answer the inputs."""
        if band > 0 and self.experts[0].is_waiting and not self.has_inputs:
            return self.smoothing_alone
        return self.blend.weights[band]

    @kernel
    def _propose(self, target: TargetSignal, step: int, rivals: Tensor) -> None:
        lags, experts = target.lags, self.experts[0]
        lowest, highest = target.range.limits(lags.at(0), step + 1.0)
        behind = experts.is_waiting
        smoothed = experts.smoothing.forecast(lags.time - behind, step + behind)
        direct = smoothed if behind else experts.direct.forecast(lags, step)
        rivals[SMOOTHING] = within(smoothed, lowest, highest)
        rivals[DIRECT] = within(direct, lowest, highest)

    @kernel
    def follow(self, target: TargetSignal) -> None:
        for i in range(len(self.experts) if target.is_begun else 0):
            # What the inputs are worth does not change with the periods.
            if self.experts[i].follow(target) and (target.has_new_regime or not self.has_inputs):
                self.blend.reopen()
        for slot in range(len(self.origins) if target.has_moved or target.has_new_regime else 0):
            self.origins[slot, _IS_SOUND] = False

    @kernel
    def begin_trial(
        self, slot: int, target: TargetSignal, volatility: Volatility, teaches: bool
    ) -> None:
        """Note all that a forecast from here would go by. The rollout is noted step by step."""
        origin, has_rivals = self.origins[slot], self._has_rivals(target)
        origin[_ORIGIN], origin[_UNIT] = target.restore(0.0), target.unit()
        origin[_VOLATILITY] = volatility.at(self.reach // 2)
        origin[_IS_SOUND] = teaches and volatility.is_known() and not target.is_lost()
        if not target.is_begun:
            origin[_UNIT] = math.nan
        for band in range(len(self.blend.weights)):
            for rival in range(N_RIVALS):
                own = self._weights(band)[rival] if has_rivals else 1.0 * (rival == ROLLOUT)
                self.weights[slot, band, rival] = own
        self.issued.record(slot, self.uncertainty)
        self.prepare(target)
        for step in range(self.reach):
            path = self.paths[slot, step]
            path[DIRECT] = path[SMOOTHING] = path[_SEASONAL] = target.seasonal_naive(step)
            if has_rivals:
                self._propose(target, step, path)

    @inline
    def note_rollout(self, slot: int, step: int, value: float) -> None:
        self.paths[slot, step, ROLLOUT] = value

    @kernel
    def report(
        self, slot: int, step: int, target: TargetSignal, reading: float, totals: Tensor
    ) -> None:
        """Add a trial's step to the scores, in raw units."""
        path, origin, unit = (
            self.paths[slot, step],
            self.origins[slot, _ORIGIN],
            self.origins[slot, _UNIT],
        )
        if not math.isnan(unit):
            mean = origin + unit * _blended(self.weights[slot, band_of(step)], path)
            add_score(totals, reading, target.guard.bounded(mean), origin + unit * path[_SEASONAL])

    @kernel
    def learn(self, slot: int, step: int, target: TargetSignal, reading: float) -> None:
        """Learn from a trial's step, whose row the target has just taken."""
        origin, path, band = self.origins[slot], self.paths[slot, step], band_of(step)
        if not (origin[_IS_SOUND] and origin[_VOLATILITY] * origin[_UNIT] > 0):
            return
        uncertainty, mean = self.uncertainty, _blended(self.weights[slot, band], path)
        place = target.place(-1, mean)
        value = clipped((reading - origin[_ORIGIN]) / origin[_UNIT], -1e100, 1e100)
        first = 1 << band >> 1
        share = 1 / max(min(2 * first, self.reach) - first, 1)
        scale = origin[_VOLATILITY] * uncertainty.size(step)
        if value != mean:
            error = (value - mean) / (origin[_VOLATILITY] * self.issued.scale(slot, step, place))
            given = self.issued.knots[slot, band]
            uncertainty.learn_quantiles(step, place, error, given, share)
        if target.verdict < USUAL:
            return
        uncertainty.learn_scale(step, place, abs(value - mean) / origin[_VOLATILITY], share)
        if band > 0 and self._has_rivals(target):
            scale = max(scale, abs(value - mean) / _SURPRISE)
            for rival in range(N_RIVALS):
                self.rivals[rival] = clipped((value - path[rival]) / scale, -1e6, 1e6)
            self.blend.learn(band, self.rivals, share)


@inline
def _blended(weights: Tensor, rivals: Tensor) -> float:
    total = rivals[ROLLOUT]
    for rival in range(1, N_RIVALS):
        total += weights[rival] * (rivals[rival] - rivals[ROLLOUT])
    return float(total)
