"""The experts of one target."""

from collections.abc import Sequence
from itertools import accumulate, chain

from ..machine import Part, kernel, scratch, sequence, state
from .features import Feature, Features
from .ladder import BLOCK, Ladder
from .mixer import Mixer
from .signals import Signals

_N_NAIVE = 3  # the last value, and two running means


class Committee(Part):
    """Mixes naive forecasts, two ladders of linear models and, last, a network.

    Each stage of features adds a rung to the steady ladder, which remembers some 1,400 rows.
    The agile ladder has the first stages only, and remembers some 70.
    """

    def __init__(
        self,
        target: int,
        stages: Sequence[Sequence[Feature]],
        agile_features: int,
        longest_period: int,
        has_network: bool,
    ) -> None:
        rungs = list(accumulate(map(len, stages)))
        agile_stages = max(sum(rung <= agile_features for rung in rungs), 1)
        self.target = target
        self.features = Features(list(chain(*stages)), longest_period)
        self.agile = Ladder(rungs[:agile_stages], forgetting=0.985, prior=10.0)
        self.steady = Ladder(rungs, forgetting=0.9993, prior=0.1)
        self.first_steady = _N_NAIVE + len(rungs[:agile_stages])
        self.n_linear = self.first_steady + len(rungs)
        self.mixer = Mixer(self.n_linear + has_network)
        self.recent_mean = state()
        self.lasting_mean = state()
        self.count = state()
        self.last = sequence()  # the last value that was not imagined
        self.changes = scratch(self.n_linear)  # the ladders' predictions, then their errors
        self.guesses = scratch(self.n_linear + has_network)
        self._cost = rungs[-1] * (4 * min(rungs[-1], BLOCK) + 200)

    @kernel
    def propose(self, signals: Signals) -> float:
        """The mixture of every expert but the network."""
        self.features.compute(signals)
        self.agile.predict(self.features.values, self.changes[_N_NAIVE:])
        self.steady.predict(self.features.values, self.changes[self.first_steady :])
        base = signals.base(self.target)
        self.changes[0] = 0.0 if signals.feeds else self.lasting_mean
        self.changes[1] = self.recent_mean - base
        self.changes[2] = self.lasting_mean - base
        for i in range(self.n_linear):
            self.guesses[i] = signals.limit(self.target, base + self.changes[i])
        return float(self.mixer.blend(self.guesses[: self.n_linear]))

    @kernel
    def conclude(self, network_guess: float) -> float:
        """The mixture of all."""
        self.guesses[self.n_linear] = network_guess
        return float(self.mixer.blend(self.guesses))

    @kernel
    def score(self, value: float) -> None:
        """Judge the experts by the target's value."""
        self.mixer.learn(self.guesses, value)
        self.count = min(self.count + 1, 1000.0)
        self.recent_mean += (value - self.recent_mean) / min(self.count, 10.0)
        self.lasting_mean += (value - self.lasting_mean) / self.count

    @kernel
    def learn(self, change: float) -> None:
        """Fit the ladders to the target's change from its base."""
        errors, values, sizes = self.changes, self.features.values, self.features.sizes
        for i in range(self.n_linear):
            errors[i] = change - errors[i]
        # When a short memory does far better than a long one, the old rows have gone stale.
        agile_loss = self.mixer.best(_N_NAIVE, self.first_steady)
        is_stale = 2 * agile_loss < self.mixer.best(self.first_steady, self.n_linear)
        forgetting = self.agile.forgetting if is_stale else self.steady.forgetting
        self.agile.learn(values, sizes, errors[_N_NAIVE:], self.agile.forgetting)
        self.steady.learn(values, sizes, errors[self.first_steady :], forgetting)
