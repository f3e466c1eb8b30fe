"""Extended Kalman training on RTRL's Jacobians."""

import math
from typing import Any, NamedTuple

from ..kalman import Covariance
from ..linalg import add_scaled, clear, dot
from ..losses import CROSS_ENTROPY
from ..machine import Lifetime, inline
from .base import Rule
from .noise import Noise

LARGEST_BLOCK = 128


class EkfSettings(NamedTuple):
    prior_variance: float
    process_noise: float
    measurement_noise: float | str | None
    decoupled: bool


class Ekf(Rule):
    """Outputs are absorbed one after another, which for the full filter is the joint update."""

    def __init__(self, engine: Any, settings: EkfSettings, loss: int, trace: int) -> None:
        super().__init__(engine, loss, trace)
        (n_weights,) = engine.theta.shape
        pieces = math.ceil(engine._group / LARGEST_BLOCK)
        block = math.ceil(engine._group / pieces) if settings.decoupled else n_weights
        self.covariance = Covariance(n_weights, block, settings.prior_variance, engine.theta.dtype)
        self.process_noise = settings.process_noise
        self.noise = Noise(settings.measurement_noise, self.target_scale)
        self.step = engine.theta.like(Lifetime.SCRATCH)
        self.cost += 3 * self.n_outputs * n_weights * block

    @inline
    def update(self, learning: bool) -> bool:
        theta, jacobian = self.engine.theta, self.engine.jacobian
        self.engine.commit()
        if not learning:
            return True
        clear(self.step)
        for o in range(len(jacobian)):
            if math.isnan(self.y[o]):
                continue
            self.noise.observe(o, self.error[o])
            precision = self.noise.precision(o)
            pull = -self.error[o] * precision
            if self.loss == CROSS_ENTROPY:
                precision, pull = self.prediction[o] * (1 - self.prediction[o]), -self.error[o]
            precision, pull = self.weight * precision, self.weight * pull
            pull -= precision * dot(jacobian[o], self.step)
            self.covariance.observe(self.step, jacobian[o], precision, pull)
        add_scaled(theta, 1.0, self.step)
        self.covariance.diffuse(self.process_noise)
        return dot(theta, theta) < math.inf

    @inline
    def start_afresh(self) -> None:
        self.covariance.start_afresh()
        self.noise.start_afresh()
