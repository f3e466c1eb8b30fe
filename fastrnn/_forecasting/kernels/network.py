"""The recurrent expert of the committees."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.cells.elman import ElmanCell
from ..._kernels.engines.base import Sizes
from ..._kernels.engines.rtrl import CellRtrl
from ..._kernels.linalg import assign, clear, clear_rows, copy, copy_rows, dot
from ..._kernels.losses import CROSS_ENTROPY, apply_link
from ..._kernels.machine import (
    Part,
    Tensor,
    constant,
    inline,
    kernel,
    scratch,
    state,
    vectors,
    where,
)
from .covariance import TiledCovariance
from .numbers import clipped_ratio, within
from .signals import Signals

_LEAST_NOISE = 1e-7  # with less, single precision would cost the covariance its positivity
_SURPRISE = 200.0  # a larger squared error, against the running one, loses weight
_DIFFUSION_ROWS = 8
_APPRENTICESHIP = 2000  # rows, before which the network is not given up


class NetworkSpec(NamedTuple):
    units: int
    changes: int  # of each target, among the inputs
    block: int  # weights that share a covariance
    prior: float
    drift: float  # the process noise, over the running squared error
    input_scale: float  # of the initial weights
    logit_scale: float


def _draw(spec: NetworkSpec, n_x: int, n_outputs: int, seed: int) -> Any:
    """Initial weights, in the engine's order."""
    rng, n_h = np.random.default_rng(seed), spec.units
    W = rng.normal(0, 0.05, (n_h, n_h))
    U = rng.normal(0, spec.input_scale / math.sqrt(min(n_x, 16)), (n_h, n_x))
    U[:, -1] = np.linspace(-0.3, 0.3, n_h)  # without biases, the function would start out odd
    return np.concatenate([np.hstack([W, U]).ravel(), rng.normal(0, 0.3, n_outputs * n_h)])


class RecurrentExpert(Part):
    """An Elman network with a linear path, trained by a Kalman filter on RTRL's Jacobians.

    It sees the inputs, the targets' recent past and the linear experts' guesses, and corrects
    those guesses. Single precision is ample for a correction, and halves the filter's cost.
    """

    def __init__(self, signals: Signals, spec: NetworkSpec, seed: int) -> None:
        n_outputs = len(signals.targets)
        self.changes, self.drift = spec.changes, spec.drift
        self.logit_scale = spec.logit_scale
        n_x = signals.summary_width(spec.changes) + n_outputs
        self.engine = CellRtrl(ElmanCell(), Sizes(n_x, spec.units, n_outputs, True, np.float32))
        self.direct = state((n_outputs, n_x + 1), np.float32)
        n_weights = self.engine.theta.shape[0] + n_outputs * (n_x + 1)
        self.covariance = TiledCovariance(n_weights, spec.block, spec.prior)
        self.drifted = state()  # process noise that the covariance has yet to take in
        self.n_learned = state(dtype=np.int64)
        self.noise = state(n_outputs, registers=0, initial=1.0)  # the running squared error
        self.jacobian = scratch(self.covariance.gain.shape, np.float32, slack=True)
        self.step = scratch(self.covariance.gain.shape, np.float32, slack=True)
        self.out = scratch(n_outputs)
        first_weights = _draw(spec, n_x + 1, n_outputs, seed)
        self.first_weights = constant(first_weights, np.float32)
        # The weights as they last were with every input awake.
        self.kept_theta = state(first_weights.shape, np.float32, initial=first_weights)
        self.kept_direct = state(self.direct.shape, np.float32)
        self.cost = self.engine.cost + n_outputs * self.covariance.cost

    def initialise(self, memory: Any) -> None:
        memory[self.engine.theta][...] = self.first_weights.initial

    @kernel
    def predict(self, signals: Signals, guesses: Tensor) -> None:
        """Replace the linear experts' guesses with the network's."""
        engine, out, x = self.engine, self.out, self.engine.x
        signals.summarise(x, self.changes)
        for k in range(len(out)):
            origin, size = signals.targets[k].expectation()
            x[len(x) - 1 - len(out) + k] = clipped_ratio(guesses[k] - origin, size)
        x[len(x) - 1] = 1.0
        engine.forward()
        for k in range(len(out)):
            start = guesses[k]
            if signals.labels:
                p = within(start, 0.05, 0.95)
                start = math.log(p if len(out) > 1 else p / (1 - p))
            out[k] = start + self._scale(signals, k) * (engine.logits[k] + dot(x, self.direct[k]))
        if signals.labels:
            apply_link(CROSS_ENTROPY, out)
        for k in range(len(out)):
            guesses[k] = within(out[k], *signals.targets[k].limits())

    @inline
    def _scale(self, signals: Signals, k: int) -> float:
        """What an output of 1 adds to a value, or to a logit."""
        spread = signals.scaler.spread[signals.targets[k].column]
        return float(self.logit_scale if signals.labels else spread)

    @kernel
    def recall(self) -> None:
        """Go back to before an input fell asleep, which is quicker than learning it again."""
        copy(self.engine.theta, self.kept_theta)
        copy_rows(self.direct, self.kept_direct)

    @inline
    def has_had_time(self) -> bool:
        return bool(self.n_learned > _APPRENTICESHIP)

    @kernel
    def restart(self) -> None:
        """Forget everything."""
        copy(self.kept_theta, self.first_weights)
        clear_rows(self.kept_direct)
        self.recall()
        self.covariance.restart()
        clear_rows(self.engine.before)
        clear_rows(self.engine.sensitivities)
        for k in range(len(self.noise)):
            self.noise[k] = 1.0
        self.drifted = self.n_learned = 0

    @kernel
    def roll_forward(self) -> None:
        """Move on by a row that is only forecast."""
        copy_rows(self.engine.before, self.engine.after)

    @kernel
    def update(self, signals: Signals, values: Tensor) -> bool:
        """Move on by a row, and learn from the targets that are not NaN, one after another."""
        engine, step, jacobian = self.engine, self.step, self.jacobian
        n_inner, n_x = len(engine.theta), len(engine.x)
        engine.commit()
        self._bound_sensitivities()
        clear(step)
        learned = False
        for k in range(len(values)):
            scale, error = self._scale(signals, k), values[k] - self.out[k]
            if math.isnan(error) or scale == 0 or not signals.is_settled(k):
                continue
            if signals.labels:
                precision, pull = scale * scale * self.out[k] * (1 - self.out[k]), scale * error
            else:
                precision = self._precision(k, error / scale)
                pull = precision * error / scale
            precision, pull = signals.weight * precision, signals.weight * pull
            clear(jacobian)
            copy(jacobian, engine.jacobian[k])
            assign(jacobian[n_inner + k * n_x :], engine.x)
            pull -= precision * dot(jacobian, step)
            if not self.covariance.observe(step, jacobian, precision, pull):
                signals.counts.restarts += 1
            self.drifted += self.drift * self.noise[k] / len(values)
            learned = True
        if learned:
            _add(engine.theta, step)
            for k in range(len(values)):
                _add(self.direct[k], step[n_inner + k * n_x :])
            self.n_learned += 1
            if self.n_learned % _DIFFUSION_ROWS == 0:
                self.covariance.diffuse(self.drifted)
                self.drifted = 0.0
                if signals.inputs.are_awake():
                    copy(self.kept_theta, engine.theta)
                    copy_rows(self.kept_direct, self.direct)
        return True

    @inline
    def _precision(self, k: int, error: float) -> float:
        """Take an error into the running noise, and return the weight of its row."""
        noise, squared = self.noise[k], error * error
        self.noise[k] = max(noise + (min(squared, 25 * noise) - noise) / 100, _LEAST_NOISE)
        return float(1 / max(self.noise[k], squared / _SURPRISE))

    @kernel
    def _bound_sensitivities(self) -> None:
        """Sooner than the engine would, and in time to spare this row's update."""
        engine = self.engine
        if not dot(engine.jacobian[0], engine.jacobian[0]) < 1e8:
            clear_rows(engine.sensitivities)
            clear_rows(engine.jacobian)


@inline
def _add(weights: Tensor, steps: Tensor) -> None:
    """Add the first len(weights) steps."""
    for j in vectors(weights):
        weights[j] += where(j < len(weights), steps[j], 0.0)
