"""Makes forecasts now and then, and scores each step as its target arrives."""

from ..._kernels.machine import Part, PartList, Tensor, inline, kernel, state
from .counts import RunningScores
from .numbers import is_known
from .one_step import OneStep
from .trials import Trials

_LEAST_OPEN = 2.0  # trials at a time in a mature stream; each costs a prediction a row
_YOUTH = 4000.0  # rows; until then, more are open


class RollingOrigin(Part):
    """A trial is the very forecast that the user would have got, so its errors are honest ones.

    With no inputs, its rollout is made at once. Otherwise it needs inputs that have yet to come,
    so a snapshot of the predictor takes one step as each row arrives, and learns nothing.
    """

    def __init__(
        self, multi_steps: PartList, snapshots: PartList, n_trials: int, reach: int
    ) -> None:
        self.trials = Trials(n_trials, reach)
        self.count = state()
        self.multi_steps, self.snapshots = multi_steps, snapshots

    @kernel
    def score(
        self,
        predictor: OneStep,
        x: Tensor,
        y: Tensor,
        scores: RunningScores,
        delay: int,
        learn: bool,
    ) -> None:
        """Follows the predictor's update by this row. Steps below the `delay` are not reported."""
        signals, trials = predictor.signals, self.trials
        for slot in range(len(self.snapshots)):
            if trials.is_open(slot):
                self._roll(self.snapshots[slot], x, slot, trials.steps[slot])
        for k in range(len(y)):
            multi_step, target = self.multi_steps[k], signals.targets[k]
            multi_step.follow(target)
            for slot in range(len(trials.steps) if is_known(y[k]) else 0):
                step = trials.steps[slot]
                if delay <= step < trials.reach:
                    multi_step.report(slot, step, target, y[k], scores.ahead[k])
                if step < trials.reach and learn and not target.is_stuck():
                    multi_step.learn(slot, step, target, y[k])

    @kernel
    def begin(
        self, predictor: OneStep, volatilities: PartList, x: Tensor, room: Tensor, learn: bool
    ) -> None:
        """Move on by a row, and begin a trial if one is due."""
        signals, trials = predictor.signals, self.trials
        self.count += learn
        n_open = float(len(trials.steps))
        if not len(self.snapshots):
            n_open = min(n_open, max(_LEAST_OPEN, _YOUTH / (self.count + 1)))
        slot = trials.advance(signals.targets[0].lags.time, n_open)
        if slot < 0:
            return
        for k in range(len(self.multi_steps)):
            teaches = signals.teaches(k)
            self.multi_steps[k].begin_trial(slot, signals.targets[k], volatilities[k], teaches)
        if len(self.snapshots):
            predictor.copy_to(self.snapshots[slot].address())
        else:
            rollout = predictor.fork(room)
            for step in range(trials.reach):
                self._roll(rollout, x, slot, step)

    @inline
    def _roll(self, rollout: OneStep, x: Tensor, slot: int, step: int) -> None:
        rollout.predict(x)
        for k in range(len(self.multi_steps)):
            self.multi_steps[k].note_rollout(slot, step, rollout.guesses[k])
        rollout.roll_forward()
