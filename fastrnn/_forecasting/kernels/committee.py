"""The experts of one target's next row."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain

from ..._kernels.machine import Part, inline, kernel, scratch, state
from .dead_times import TAPS, DeadTimes
from .features import Feature, Features
from .least_squares import NestedRls, RlsSpec
from .mixer import MEMORY, Mixer
from .numbers import within
from .signals import Signals

_N_NAIVE = 3  # the last value, and two running means
_STALE = 1.5  # the long memory's loss over the short one's, at which old rows are let go
_FAILING = 10.0  # an expert's loss over its best rival's, at which it starts again


class Committee(Part):
    """Mixes naive forecasts, two families of nested regressions and, last, a network.

    Each stage of features adds a model to the steady family, which has a long memory. The agile
    family has the first stages only, and a short one. The largest model also has the windows of the
    dead times.
    """

    def __init__(
        self,
        target: int,
        stages: Sequence[Sequence[Feature]],
        regressions: tuple[RlsSpec, RlsSpec],
        dead_times: DeadTimes,
        has_network: bool,
    ) -> None:
        orders = list(accumulate(map(len, stages)))
        n_taps = TAPS * dead_times.starts.shape[0]
        orders[-1] += n_taps
        self.target, self.dead_times = target, dead_times
        self.features = Features(list(chain(*stages)), n_taps)
        self.agile, self.steady = (NestedRls(orders, spec) for spec in regressions)
        self.first_steady = _N_NAIVE + self.agile.orders.shape[0]
        self.n_linear = self.first_steady + self.steady.orders.shape[0]
        self.mixer = Mixer(self.n_linear + has_network)
        self.recent_mean = state()
        self.lasting_mean = state()
        self.count = state()
        self.changes = scratch(self.n_linear)  # the regressions' predictions, then their errors
        self.guesses = scratch(self.n_linear + has_network)
        self.cost = self.agile.cost + self.steady.cost + 200 * orders[-1]

    @kernel
    def propose(self, signals: Signals) -> float:
        """The mixture of every expert but the network."""
        features, first_tap = self.features, len(self.features.table)
        features.compute(signals)
        if len(features.values) > first_tap:
            taps, sizes = features.values[first_tap:], features.sizes[first_tap:]
            self.dead_times.compute(signals.inputs, taps, sizes)
        self.agile.predict(self.features.values, self.changes[_N_NAIVE:])
        self.steady.predict(self.features.values, self.changes[self.first_steady :])
        target = signals.targets[self.target]
        base = target.base()
        self.changes[0] = 0.0 if target.feeds else self.lasting_mean
        self.changes[1] = (self.recent_mean if target.feeds else self.lasting_mean) - base
        self.changes[2] = self.lasting_mean - base
        lowest, highest = target.limits()
        for i in range(self.n_linear):
            self.guesses[i] = within(base + self.changes[i], lowest, highest)
        return float(self.mixer.blend(self.guesses[: self.n_linear]))

    @kernel
    def conclude(self, network_guess: float) -> float:
        """The mixture of all."""
        self.guesses[self.n_linear] = network_guess
        return float(self.mixer.blend(self.guesses))

    @kernel
    def learn(self, signals: Signals, value: float) -> None:
        """Judge the experts by the target's value, and fit the regressions to its change."""
        target, mixer = signals.targets[self.target], self.mixer
        spell, pace, weight = target.spell, signals.scaler.pace[target.column], signals.weight
        self.count = min(self.count, 1000 * spell) + weight
        self.recent_mean += (value - self.recent_mean) * weight / min(self.count, 9 + weight)
        self.lasting_mean += (value - self.lasting_mean) * weight / self.count
        mixer.learn(self.guesses, value, weight, spell)

        errors, values, sizes = self.changes, self.features.values, self.features.sizes
        agile, steady, first_steady = self.agile, self.steady, self.first_steady
        for i in range(self.n_linear):
            errors[i] = value - target.base() - errors[i]
        variance = agile.row_variance(errors[first_steady - 1], pace) / weight
        agile.learn(values, sizes, errors[_N_NAIVE:], variance, agile.forgetting)
        if signals.is_settled(self.target):
            agile_loss = mixer.quick.best(_N_NAIVE, first_steady)
            is_stale = _STALE * agile_loss < mixer.quick.best(first_steady, self.n_linear)
            forgetting = agile.forgetting if is_stale else steady.forgetting
            steady.doubt_bias_if_wild(errors[self.n_linear - 1], pace)
            variance = steady.row_variance(errors[self.n_linear - 1], pace) / weight
            steady.learn(values, sizes, errors[first_steady:], variance, forgetting)
            if len(sizes) > len(self.features.table):
                error, tap_sizes = errors[self.n_linear - 1], sizes[len(self.features.table) :]
                self.dead_times.learn(signals.inputs, steady, error, tap_sizes)
        for rls, top in ((agile, first_steady - 1), (steady, self.n_linear - 1)):
            if math.isnan(errors[top]) or self.is_failing(top, _N_NAIVE, pace):
                rls.restart()
                self.pardon(top, _N_NAIVE, signals)

    @kernel
    def is_failing(self, expert: int, n_rivals: int, pace: float) -> bool:
        """Whether an expert stays far worse than the first few."""
        slow, quick = self.mixer.slow, self.mixer.quick
        negligible = (0.1 * pace) ** 2
        is_failing = self.mixer.n_rows >= MEMORY
        for ranking in (slow, quick):
            loss = ranking.losses[expert] - negligible * ranking.memory
            is_failing = is_failing and loss > 0 and loss > _FAILING * ranking.best(0, n_rivals)
        return bool(is_failing)

    @kernel
    def pardon(self, expert: int, n_rivals: int, signals: Signals) -> None:
        """Count an expert's restart, and give it the time to learn again."""
        self.mixer.slow.losses[expert] = 2 * self.mixer.slow.best(0, n_rivals)
        signals.counts.restarts += 1

    @inline
    def reopen(self, signals: Signals) -> None:
        """A column has changed regime, so what was learned is now only a first guess."""
        self.recent_mean = signals.targets[self.target].lags.at(0)
        self.agile.reopen()
        self.steady.reopen()
        self.mixer.reopen()
