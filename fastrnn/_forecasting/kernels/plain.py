"""One of the plain learners, in place of the committees."""

import math
from typing import Any

from ..._kernels.machine import Part, Tensor, constant, inline, kernel, scratch
from .numbers import clipped_ratio, within
from .signals import Signals

CHANGES = 2  # of each target, among the learner's inputs


class PlainLearner(Part):
    """Shows a rule standardised rows, and has it predict the standardised change of each target."""

    def __init__(self, rule: Any, initial: dict[Any, Any]) -> None:
        """`initial` holds the values of the rule's state buffers."""
        self.rule = rule
        self.x = scratch(rule.n_inputs, registers=0)
        self.y = scratch(rule.n_outputs, registers=0)
        self.no_target = constant([math.nan] * rule.n_outputs, registers=0)
        self._initial, self.cost = initial, rule.cost

    def initialise(self, memory: Any) -> None:
        for buffer, values in self._initial.items():
            memory[buffer][...] = values

    @kernel
    def predict(self, signals: Signals, guesses: Tensor) -> None:
        signals.summarise(self.x, CHANGES)
        self.rule.predict(self.x)
        for k in range(len(guesses)):
            origin, size = (0.0, 1.0) if signals.labels else signals.targets[k].expectation()
            guesses[k] = within(
                origin + size * self.rule.prediction[k], *signals.targets[k].limits()
            )

    @kernel
    def roll_forward(self) -> None:
        self.rule.advance(self.no_target, 0.0)

    @kernel
    def update(self, signals: Signals, values: Tensor) -> bool:
        """False if the rule has diverged."""
        learn = False
        for k in range(len(values)):
            learn |= not math.isnan(values[k]) and signals.inputs.are_sound()
            origin, size = signals.targets[k].expectation()
            if signals.labels:
                self.y[k] = values[k]
            elif math.isnan(values[k]):
                self.y[k] = self.rule.prediction[k]  # no error, so the other targets still teach
            else:
                self.y[k] = clipped_ratio(values[k] - origin, size)
        return bool(self.rule.advance(self.y if learn else self.no_target, learn * signals.weight))

    @kernel
    def recall(self) -> None:
        """A plain learner is left to find its own way."""

    restart = recall

    @inline
    def has_had_time(self) -> bool:
        return False
