"""One step ahead, from raw readings to raw predictions."""

import math

from ..machine import PartList, Tensor, inline, kernel, scratch, state
from .copyable import Copyable
from .signals import Signals

N_CANDIDATES = 4

_HESITATION = 16.0  # labels, over which a classifier leaves even odds behind


class Predictor(Copyable):
    """The signals, a committee for each target, and a network. Either kind may be absent."""

    def __init__(self, signals: Signals, committees: PartList, networks: PartList) -> None:
        super().__init__()
        n_outputs = signals.targets.shape[0]
        self.signals = signals
        self.committees = committees
        self.networks = networks
        self.count = state(n_outputs, registers=0)
        self.recent_error = state(n_outputs, registers=0)
        self.lasting_error = state(n_outputs, registers=0)
        self.motion = state(n_outputs, registers=0)  # the recent mean distance from `base`
        self.guesses = scratch(n_outputs)
        self.values = scratch(n_outputs)  # the targets to learn from; NaN for the others
        self.out = scratch(n_outputs)
        self.seal()
        self._cost = sum(
            parts[i]._cost for parts in (committees, networks) for i in range(len(parts))
        )

    @kernel
    def predict(self, x: Tensor) -> None:
        """Set `out` to the next row's targets."""
        signals, guesses = self.signals, self.guesses
        signals.read(x)
        for k in range(len(self.committees)):
            guesses[k] = self.committees[k].propose(signals)
        for i in range(len(self.networks)):
            self.networks[i].predict(signals, guesses)
            for k in range(len(self.committees)):
                guesses[k] = self.committees[k].conclude(guesses[k])
        for k in range(len(self.committees) if signals.labels else 0):
            doubt = (_HESITATION / (_HESITATION + self.committees[k].count)) ** 2
            guesses[k] += doubt * (1 / max(len(guesses), 2) - guesses[k])
        for k in range(len(guesses)):
            column = len(signals.now) + k
            self.out[k] = signals.scaler.restore(column, guesses[k])
            if signals.repeats(k, guesses[k]):
                self.out[k] = signals.scaler.reading[column]
        self.normalise(self.out)

    @inline
    def normalise(self, out: Tensor) -> None:
        """Make the probabilities of several classes sum to one."""
        if self.signals.labels and len(out) > 1:
            total = 0.0
            for k in range(len(out)):
                total += out[k]
            for k in range(len(out)):
                out[k] /= total

    @kernel
    def coast(self) -> None:
        """Advance by the row that `predict` has just seen, as if its guesses had come true."""
        for i in range(len(self.networks)):
            self.networks[i].coast()
        self.signals.coast(self.guesses)

    @kernel
    def nudge(self, k: int) -> None:
        """Move the guess for target k by a usual error."""
        self.guesses[k] += self.lasting_error[k]
        self.out[k] += self.lasting_error[k] * self.signals.scaler.unit[len(self.signals.now) + k]

    @kernel
    def candidates(self, k: int) -> tuple[float, float, float, float]:
        """Rival forecasts of an imagined row: the guess, last season, mean and last value."""
        signals, guess = self.signals, self.out[k]
        if not (len(self.committees) and signals.feeds):
            return guess, guess, guess, guess
        committee, scaler, column = self.committees[k], signals.scaler, len(signals.now) + k
        echo = scaler.restore(column, committee.features.season.echo(signals.targets[k], 0))
        last = scaler.restore(column, committee.last)
        return guess, echo, scaler.restore(column, committee.lasting_mean), last

    @kernel
    def update(self, x: Tensor, y: Tensor, learn: bool) -> bool:
        """Advance by the row that `predict` has just seen. False if a guest has diverged."""
        signals, healthy = self.signals, True
        for k in range(len(self.values)):
            value = signals.scaler.value(len(signals.now) + k, y[k]) if learn else math.nan
            is_scored = (signals.is_begun[k] > 0 or not signals.feeds) and not math.isnan(value)
            self.values[k] = value if signals.teaches(k) else math.nan
            if is_scored:
                self._score(k, value)
        for i in range(len(self.networks)):
            healthy &= self.networks[i].update(signals, self.values)
        for k in range(len(self.committees)):
            if not math.isnan(self.values[k]):
                self.committees[k].learn(self.values[k], signals.base(k), signals.is_sound())

        upset = signals.take(x, y, self.guesses, learn)
        for k in range(len(self.committees)):
            committee = self.committees[k]
            committee.last = signals.targets[k, 0]
            if upset:
                committee.reopen(signals.has_shifted[k] > 0)
            elif not math.isnan(self.values[k]):
                # One row behind, where a spike has been seen for what it is.
                largest = 4 * signals.scaler.pace[len(signals.now) + k]
                committee.features.season.learn(signals.targets[k, 1:], largest)
        for i in range(len(self.networks) if signals.has_woken else 0):
            self.networks[i].recall()
        return healthy

    @kernel
    def spread(self, k: int) -> float:
        """The standard deviation of target k, in its own units."""
        scaler, column = self.signals.scaler, len(self.signals.now) + k
        return float(scaler.unit[column] * scaler.spread[column])

    @kernel
    def volatility(self, k: int, step: int) -> float:
        """The likely size of a one-step error in target k, `step` rows on, in its own units."""
        unit = self.signals.scaler.unit[len(self.signals.now) + k]
        usual = self.lasting_error[k] + (self.recent_error[k] - self.lasting_error[k]) / (2 + step)
        return float(unit * usual * self._staleness(k))

    @kernel
    def far_volatility(self, k: int, step: int) -> float:
        """What errors many steps on go by: less the one-step errors, more how the target moves."""
        share = 0.75 * step / (step + 4)
        motion = self.motion[k] * self.signals.scaler.unit[len(self.signals.now) + k]
        return float(self.volatility(k, step) ** (1 - share) * motion**share)

    @kernel
    def _staleness(self, k: int) -> float:
        return math.sqrt(1 + min(self.signals.gap[k], 100.0)) if self.signals.feeds else 1.0

    @kernel
    def _score(self, k: int, value: float) -> None:
        if len(self.committees):
            self.committees[k].track(value, self.signals.pause > 0)
        error = abs(value - self.guesses[k]) / self._staleness(k)
        self.count[k] = min(self.count[k] + 1, 100.0)
        self.recent_error[k] += (error - self.recent_error[k]) / min(self.count[k], 8.0)
        distance = abs(value - self.signals.expectation(k)[0])
        self.motion[k] += (distance - self.motion[k]) / min(self.count[k], 30.0)
        self.lasting_error[k] += (error - self.lasting_error[k]) / self.count[k]
