"""Learning from targets that arrive late, at a cost that does not grow with the delay."""

from typing import Any

import numpy as np

from ..linalg import assign
from ..machine import Tensor, inline, sequence
from ..rules.base import Rule
from .stage import Stage


class Delayed(Stage):
    """The rule runs `delay` rows behind. One more state runs on the present rows, and predicts."""

    def __init__(self, rule: Rule, scale: bool | str, delay: int) -> None:
        super().__init__(rule, scale, is_delayed=True)
        self.present = rule.engine.new_context()
        self.waiting = sequence((delay, rule.n_inputs), registers=0)  # a ring of rows, as given
        self.n_waiting = sequence((), np.int64, below=delay + 1)
        self.oldest = sequence((), np.int64, below=delay)

    @property
    def context(self) -> Any:
        return self.present

    @inline
    def begin_rollout(self) -> None:
        self.rollout.begin(self.present)

    @inline
    def predict(self, x: Tensor) -> None:
        self.take_inputs(x)
        self.filter.predict(self.rule.engine.x, self.inputs.row, True)
        self.rule.glance(self.inputs.row, self.present)
        self.conclude()

    @inline
    def advance(self, y: Tensor, weight: float) -> bool:
        self.rule.engine.move_on(self.present)
        self.filter.move_present_on(self.inputs.row)
        if self.n_waiting < len(self.waiting):  # y belongs to a row before the sequence
            assign(self.waiting[self.n_waiting], self.x)
            self.n_waiting += 1
            self.rule.trace.skip_row()
            return True
        row = self.waiting[self.oldest]
        self.oldest = self.oldest + 1 if self.oldest + 1 < len(self.waiting) else 0
        for i in range(len(row)):
            row[i], self.x[i] = self.x[i], row[i]
        self.scale_inputs()
        self.forward()
        return self.teach(y, weight)

    @inline
    def convert(self, i: int, is_target: bool, change: tuple[float, float]) -> None:
        self.rule.engine.convert(i, is_target, change)
        self.filter.convert(i, is_target, change)
        self.present.convert(i, is_target, change)
