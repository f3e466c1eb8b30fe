"""The recurrent expert of the committees."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..cells.elman import ElmanCell
from ..engines.base import Sizes
from ..engines.rtrl import CellRtrl
from ..kalman import Covariance
from ..linalg import assign, clear, copy, copy_rows, dot
from ..losses import CROSS_ENTROPY, apply_link
from ..machine import Part, Tensor, kernel, scratch, state
from .scaler import clipped_ratio
from .signals import Signals

_TINY = 1e-10


class NetworkRecipe(NamedTuple):
    units: int
    changes: int  # of each target, among the inputs
    block: int  # weights that share a covariance
    prior: float
    drift: float  # the process noise, over the running squared error
    caution: float  # the measurement noise, likewise
    mix: float
    init: float
    memory: float


class Network(Part):
    """An Elman network with a linear path, trained by a Kalman filter on RTRL's Jacobians.

    It sees the inputs, the targets' recent past and the linear experts' guesses, and corrects
    those guesses. Single precision is ample for a correction, and halves the filter's cost.
    """

    def __init__(self, signals: Signals, recipe: NetworkRecipe, seed: int) -> None:
        n_outputs = signals.targets.shape[0]
        self.changes, self.drift, self.caution = recipe.changes, recipe.drift, recipe.caution
        self.mix, self.memory, self._init = recipe.mix, recipe.memory, recipe.init
        n_x = signals.summary_width(recipe.changes) + n_outputs
        self.engine = CellRtrl(ElmanCell(), Sizes(n_x, recipe.units, n_outputs, True, np.float32))
        self.direct = state((n_outputs, n_x + 1), np.float32)
        n_weights = self.engine.theta.shape[0] + n_outputs * (n_x + 1)
        block = math.ceil(n_weights / math.ceil(n_weights / recipe.block))
        self.covariance = Covariance(n_weights, block, recipe.prior, np.float32)
        self.noise = state(n_outputs, registers=0, initial=1.0)  # the running squared error
        self.jacobian = scratch(n_weights, np.float32, slack=True)
        self.step = scratch(n_weights, np.float32, slack=True)
        self.out = scratch(n_outputs)
        self._seed = seed
        self._cost = self.engine._cost + n_outputs * n_weights * block

    def initialise(self, memory: Any) -> None:
        rng = np.random.default_rng(self._seed)
        for name, weights in self.engine._weights.items():
            shape = memory[weights].shape
            scale = self._init / math.sqrt(min(shape[-1], 16)) if name == "U" else 0.1
            memory[weights][...] = rng.normal(0, scale, shape)

    @kernel
    def predict(self, signals: Signals, guesses: Tensor) -> None:
        """Replace the linear experts' guesses with the network's."""
        engine, scaler, out = self.engine, signals.scaler, self.out
        x, first = engine.x, len(signals.now)
        signals.summarise(x, self.changes)
        for k in range(len(out)):
            usual = scaler.pace[first + k] if signals.feeds else scaler.spread[first + k]
            origin = signals.base(k) if signals.feeds else scaler.centre[first + k]
            x[len(x) - 1 - len(out) + k] = clipped_ratio(guesses[k] - origin, usual)
            if not signals.labels:
                guesses[k] = origin + self.mix * (guesses[k] - origin)
        x[len(x) - 1] = 1.0
        engine.forward()
        for k in range(len(out)):
            out[k] = engine.logits[k] + dot(x, self.direct[k])
            if signals.labels:
                p = min(max(guesses[k], 0.05), 0.95)
                out[k] += math.log(p if len(out) > 1 else p / (1 - p))
            else:
                out[k] = guesses[k] + scaler.spread[first + k] * out[k]
        if signals.labels:
            apply_link(CROSS_ENTROPY, out)
        for k in range(len(out)):
            guesses[k] = signals.limit(k, out[k])

    @kernel
    def coast(self) -> None:
        """Move on by an imagined row."""
        copy_rows(self.engine.before, self.engine.after)

    @kernel
    def update(self, signals: Signals, values: Tensor) -> bool:
        """Move on by a row, and learn from the targets that are not NaN."""
        engine, step, jacobian = self.engine, self.step, self.jacobian
        n_inner, n_x = len(engine.theta), len(engine.x)
        engine.commit()
        self._bound_sensitivities()
        clear(step)
        drift = 0.0
        for k in range(len(values)):
            spread = signals.scaler.spread[len(signals.now) + k]
            if math.isnan(values[k]) or spread == 0:
                continue
            error = values[k] - self.out[k]
            if signals.labels:
                precision, pull = self.out[k] * (1 - self.out[k]), error
                drift += 10 * self.drift
            else:
                error /= spread
                noise = self.noise[k]
                self.noise[k] = max(
                    noise + (min(error**2, 25 * noise) - noise) / self.memory, _TINY
                )
                precision = 1 / (self.caution * max(self.noise[k], error**2 / 25))
                pull = precision * error
                drift += self.drift * noise
            clear(jacobian)
            copy(jacobian, engine.jacobian[k])
            assign(jacobian[n_inner + k * n_x :], engine.x)
            self.covariance.observe(
                step, jacobian, precision, pull - precision * dot(jacobian, step)
            )
        if drift > 0:
            for i in range(n_inner):
                engine.theta[i] += step[i]
            for k in range(len(values)):
                for i in range(n_x):
                    self.direct[k, i] += step[n_inner + k * n_x + i]
            self.covariance.diffuse(drift / len(values))
        return True

    @kernel
    def _bound_sensitivities(self) -> None:
        """Chaotic weights make them grow without end; the gradient then starts afresh."""
        engine = self.engine
        if not dot(engine.jacobian[0], engine.jacobian[0]) < 1e8:
            for i in range(len(engine.sensitivities)):
                clear(engine.sensitivities[i])
            for k in range(len(engine.jacobian)):
                clear(engine.jacobian[k])
