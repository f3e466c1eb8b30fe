"""Gradient descent on RTRL's Jacobians, with a fixed or a normalised rate."""

import math
from typing import Any

from ..linalg import add_scaled, clear, dot, squared_norm
from ..machine import inline
from .base import Rule

USUAL_RATE = 0.02
USUAL_REACH = 0.25  # the most of a row's error that a step at the usual rate may undo


class Rtrl(Rule):
    def __init__(
        self, engine: Any, lr: float | None, normalizer: float | None, loss: int, trace: int
    ) -> None:
        super().__init__(engine, loss, trace)
        self.lr, self.is_capped = USUAL_RATE if lr is None else lr, lr is None
        self.normalized, self.normalizer = normalizer is not None, normalizer or 0.0

    @inline
    def update(self, learning: bool) -> bool:
        theta, jacobian = self.engine.theta, self.engine.jacobian
        self.engine.commit()
        if not learning:
            return True
        for o in range(len(jacobian)):
            if math.isnan(self.y[o]):
                clear(jacobian[o])
        rate, divisor = self.weight * self.lr, 1.0
        if self.normalized:
            divisor = self.normalizer + self.weight * squared_norm(jacobian)
            rate = self.weight / divisor if divisor else 0.0
        elif self.is_capped:
            rate = min(rate, USUAL_REACH / squared_norm(jacobian))
        for o in range(len(jacobian)):
            add_scaled(theta, -rate * self.error[o], jacobian[o])
        return divisor + dot(theta, theta) < math.inf
