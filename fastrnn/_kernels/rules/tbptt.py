"""Truncated backpropagation through time, with SGD, RMSProp or Adam."""

import math
from typing import Any

import numpy as np

from ..linalg import squared_norm
from ..machine import Lifetime, Part, PartList, inline, kernel, sqrt, state, vectors
from .base import Rule

SGD, RMSPROP, ADAM = range(3)
RMSPROP_DECAY = 0.99
ADAM_DECAYS = 0.9, 0.999


class _Layer(Part):
    """A weight matrix, its gradient, and that gradient's running moments."""

    def __init__(self, weights: Any, gradient: Any) -> None:
        self.weights, self.gradient = weights.rows(), gradient.rows()
        self.mean = weights.like(Lifetime.STATE).rows()
        self.power = weights.like(Lifetime.STATE).rows()

    @kernel
    def descend(
        self, optimizer: int, rate: float, decays: Any, power_scale: float, epsilon: float
    ) -> bool:
        for i in range(len(self.weights)):
            for j in vectors(self.weights):
                step = gradient = self.gradient[i, j]
                if optimizer == ADAM:
                    step = decays[0] * self.mean[i, j] + (1 - decays[0]) * gradient
                    self.mean[i, j] = step
                if optimizer != SGD:
                    power = decays[1] * self.power[i, j] + (1 - decays[1]) * gradient * gradient
                    self.power[i, j] = power
                    step /= sqrt(power * power_scale) + epsilon
                self.weights[i, j] -= rate * step
        # A gradient whose square overflows would freeze RMSProp and Adam for good.
        return squared_norm(self.weights) + squared_norm(self.gradient) < math.inf


class Tbptt(Rule):
    def __init__(
        self, engine: Any, optimizer: int, lr: float, epsilon: float, loss: int, trace: int
    ) -> None:
        super().__init__(engine, loss, trace)
        self.optimizer, self.lr, self.epsilon = optimizer, lr, epsilon
        pairs = zip(engine._weights.values(), engine._gradients.values(), strict=True)
        self.layers = PartList([_Layer(*pair) for pair in pairs])
        # Adam's decays to the power of the number of steps, for its bias correction.
        self.mean_bias = state((), np.float64, initial=1.0)
        self.power_bias = state((), np.float64, initial=1.0)

    @inline
    def update(self, learning: bool) -> bool:
        self.engine.record(self.y, self.weight)
        healthy = True
        if learning:
            self.engine.backpropagate(self.loss)
            rate, decays, power_scale = self.lr, (0.0, RMSPROP_DECAY), 1.0
            if self.optimizer == ADAM:
                decays = ADAM_DECAYS
                self.mean_bias *= decays[0]
                self.power_bias *= decays[1]
                rate, power_scale = self.lr / (1 - self.mean_bias), 1 / (1 - self.power_bias)
            for i in range(len(self.layers)):
                healthy &= self.layers[i].descend(
                    self.optimizer, rate, decays, power_scale, self.epsilon
                )
        self.engine.commit()
        if learning:
            self.engine.weights_have_moved()
        return healthy
