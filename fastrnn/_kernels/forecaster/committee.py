"""The experts of one target."""

from collections.abc import Sequence
from itertools import accumulate, chain

from ..machine import Part, kernel, scratch, sequence, state
from .features import Feature, Features
from .ladder import Ladder, LadderRecipe
from .mixer import Mixer
from .scaler import within
from .signals import Signals

_N_NAIVE = 3  # the last value, and two running means


class Committee(Part):
    """Mixes naive forecasts, two ladders of linear models and, last, a network.

    Each stage of features adds a rung to the steady ladder, which has a long memory. The agile
    ladder has the first stages only, and a short one.
    """

    def __init__(
        self,
        target: int,
        stages: Sequence[Sequence[Feature]],
        ladders: tuple[LadderRecipe, LadderRecipe],
        longest_period: int,
        has_network: bool,
    ) -> None:
        rungs = list(accumulate(map(len, stages)))
        self.target = target
        self.features = Features(list(chain(*stages)), longest_period)
        self.agile, self.steady = (Ladder(rungs, recipe) for recipe in ladders)
        self.first_steady = _N_NAIVE + self.agile.rungs.shape[0]
        self.n_linear = self.first_steady + self.steady.rungs.shape[0]
        self.mixer = Mixer(self.n_linear + has_network)
        self.recent_mean = state()
        self.lasting_mean = state()
        self.count = state()
        self.last = sequence()  # the last value that was not imagined
        self.changes = scratch(self.n_linear)  # the ladders' predictions, then their errors
        self.guesses = scratch(self.n_linear + has_network)
        self._cost = self.agile._cost + self.steady._cost + 200 * rungs[-1] + 8 * longest_period

    @kernel
    def propose(self, signals: Signals) -> float:
        """The mixture of every expert but the network."""
        self.features.compute(signals)
        self.agile.predict(self.features.values, self.changes[_N_NAIVE:])
        self.steady.predict(self.features.values, self.changes[self.first_steady :])
        base = signals.base(self.target)
        self.changes[0] = 0.0 if signals.feeds else self.lasting_mean
        self.changes[1] = (self.recent_mean if signals.feeds else self.lasting_mean) - base
        self.changes[2] = self.lasting_mean - base
        lowest, highest = signals.limits(self.target)
        for i in range(self.n_linear):
            self.guesses[i] = within(base + self.changes[i], lowest, highest)
        return float(self.mixer.blend(self.guesses[: self.n_linear]))

    @kernel
    def conclude(self, network_guess: float) -> float:
        """The mixture of all."""
        self.guesses[self.n_linear] = network_guess
        return float(self.mixer.blend(self.guesses))

    @kernel
    def track(self, value: float, is_paused: bool) -> None:
        """Update the running means and, while the experts may not learn, whom to go by."""
        if is_paused:
            self.mixer.bridge(self.guesses, value)
        self.count = min(self.count + 1, 1000.0)
        self.recent_mean += (value - self.recent_mean) / min(self.count, 10.0)
        self.lasting_mean += (value - self.lasting_mean) / self.count

    @kernel
    def learn(self, value: float, base: float, is_sound: bool) -> None:
        """Judge the experts by the target's value, and fit the ladders to its change."""
        self.mixer.learn(self.guesses, value)
        errors, values, sizes = self.changes, self.features.values, self.features.sizes
        agile, steady, first_steady = self.agile, self.steady, self.first_steady
        for i in range(self.n_linear):
            errors[i] = value - base - errors[i]
        variance = agile.row_variance(errors[first_steady - 1])
        agile.learn(values, sizes, errors[_N_NAIVE:], variance, agile.forgetting)
        if is_sound:
            # When a short memory does far better than a long one, the old rows have gone stale.
            agile_loss = self.mixer.quick.best(_N_NAIVE, first_steady)
            is_stale = 1.5 * agile_loss < self.mixer.quick.best(first_steady, self.n_linear)
            forgetting = agile.forgetting if is_stale else steady.forgetting
            variance = steady.row_variance(errors[self.n_linear - 1])
            steady.learn(values, sizes, errors[first_steady:], variance, forgetting)

    @kernel
    def reopen(self, is_the_target: bool) -> None:
        """A column has changed regime, so what was learned is now only a first guess."""
        self.agile.reopen()
        self.steady.reopen()
        self.mixer.reopen()
        if is_the_target:
            self.mixer.favour_first()
