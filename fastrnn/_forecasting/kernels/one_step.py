"""One step ahead, from raw readings to scaled guesses."""

import math

from ..._kernels.machine import PartList, Tensor, inline, kernel, scratch
from .copyable import Copyable
from .prefetcher import Prefetcher
from .signals import Signals

_HESITATION = 16.0  # labels, over which a classifier leaves even odds behind


class OneStep(Copyable):
    """The signals, a committee for each target, and a network. Either kind may be absent."""

    def __init__(self, signals: Signals, committees: PartList, networks: PartList) -> None:
        super().__init__()
        self.committees = committees
        self.networks = networks
        self.signals = signals
        self.guesses = scratch(len(signals.targets))
        self.prefetcher = Prefetcher()
        self.seal()
        self.cost = sum(
            parts[i].cost for parts in (committees, networks) for i in range(len(parts))
        )

    @kernel
    def predict(self, x: Tensor) -> None:
        """Set `guesses` to the values of the next row's targets."""
        signals, guesses = self.signals, self.guesses
        self.prefetcher.turn()
        signals.inputs.read(x)
        for k in range(len(self.committees)):
            guesses[k] = self.committees[k].propose(signals)
        self.prefetcher.turn()
        for i in range(len(self.networks)):
            self.networks[i].predict(signals, guesses)
            for k in range(len(self.committees)):
                guesses[k] = self.committees[k].conclude(guesses[k])
        for k in range(len(guesses) * signals.silence.is_on):
            guesses[k] += signals.silence.offsets[k]
        for k in range(len(self.committees) if signals.labels else 0):
            doubt = (_HESITATION / (_HESITATION + self.committees[k].count)) ** 2
            guesses[k] += doubt * (1 / max(len(guesses), 2) - guesses[k])

    @kernel
    def roll_forward(self) -> None:
        """Advance by the row that `predict` has just seen, as if its guesses had come true."""
        for i in range(len(self.networks)):
            self.networks[i].roll_forward()
        self.signals.roll_forward(self.guesses)

    @kernel
    def update(self, x: Tensor, y: Tensor, weight: float) -> bool:
        """Advance by the row that `predict` has just seen. False if a plain learner diverged."""
        signals, fit_values, healthy = self.signals, self.signals.fit_values, True
        self.prefetcher.turn()
        signals.screen(y, self.guesses, weight)
        self.prefetcher.turn()
        for i in range(len(self.networks)):
            healthy &= self.networks[i].update(signals, fit_values)
        self.prefetcher.turn()
        for k in range(len(self.committees)):
            if not math.isnan(fit_values[k]):
                self.committees[k].learn(signals, fit_values[k])
                self._restart_failing_network(k)
        self.prefetcher.turn()
        if signals.take(x, self.guesses):
            for k in range(len(self.committees)):
                self.committees[k].reopen(signals)
        for i in range(len(self.networks) if signals.inputs.has_woken else 0):
            self.networks[i].recall()
        self.prefetcher.turn()
        return healthy

    @inline
    def _restart_failing_network(self, k: int) -> None:
        committee, signals = self.committees[k], self.signals
        pace = signals.scaler.pace[signals.targets[k].column]
        for i in range(len(self.networks)):
            network, n = self.networks[i], committee.n_linear
            # While an input sleeps, the network keeps what it will need when that wakes.
            is_failing = network.has_had_time() and committee.is_failing(n, n, pace)
            if is_failing and signals.inputs.are_awake():
                network.restart()
                committee.pardon(n, n, signals)
