"""Windowed online gradient descent (Vural, Yilmaz, Ilhan and Kozat); (n) are their equations."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..linalg import add_scaled_rows, copy_rows, squared_distance, squared_norm
from ..machine import Lifetime, Part, PartList, inline, kernel, scratch, state
from ..projection.ball import SpectralBall, Workspace
from .base import Rule

TRACED = (
    "regret",
    "cumulative_regret",
    "smoothness_W",
    "smoothness_U",
    "gradient_norm_W",
    "gradient_norm_U",
)


class WogdSettings(NamedTuple):
    lr_recurrent: float
    lr_input: float
    max_norm: float


class _ProjectedDescent(Part):
    """The step (26) or (27) for W or U, and what it takes to trace it."""

    def __init__(
        self, weights: Any, gradient: Any, rate: float, radius: float, window: int
    ) -> None:
        self.weights, self.gradient = weights.rows(), gradient.rows()
        self.rate, self.window = rate, window
        self.rounding = 64 * float(np.finfo(weights.dtype).eps)
        workspace = Workspace(weights)
        gates = range(weights.shape[0])
        self.balls = PartList([SpectralBall(weights, gate, radius, workspace) for gate in gates])
        self.old_weights = weights.like(Lifetime.SCRATCH).rows()
        self.old_gradient = weights.like(Lifetime.SCRATCH).rows()

    @kernel
    def step(self, traced: bool, damping: float) -> bool:
        if traced:
            copy_rows(self.old_weights, self.weights)
            copy_rows(self.old_gradient, self.gradient)
        add_scaled_rows(self.weights, -damping * self.rate / self.window, self.gradient)
        finite = True
        for gate in range(len(self.balls)):
            finite &= self.balls[gate].project()
        return finite

    @kernel
    def diagnose(self, damping: float) -> tuple[float, float, float]:
        """The regret (7), smoothness (30) and old gradient's norm, given the new gradient."""
        moved = math.sqrt(squared_distance(self.weights, self.old_weights))
        change = math.sqrt(squared_distance(self.gradient, self.old_gradient)) / self.window
        projected = moved / (damping * self.rate) if self.rate else 0.0
        norm = math.sqrt(squared_norm(self.old_gradient)) / self.window
        # A projection can move a resting matrix by rounding, which says nothing of smoothness.
        has_moved = moved > self.rounding * math.sqrt(squared_norm(self.weights))
        return projected * projected, change / moved if has_moved else math.nan, norm


class Wogd(Rule):
    def __init__(
        self, engine: Any, settings: WogdSettings, readout: Any, loss: int, trace: int
    ) -> None:
        super().__init__(engine, loss, trace, TRACED)
        shared = settings.max_norm, engine.window
        self.recurrent = _ProjectedDescent(engine.W, engine.dW, settings.lr_recurrent, *shared)
        self.input = _ProjectedDescent(engine.U, engine.dU, settings.lr_input, *shared)
        self.readout = readout
        self.n_learned = state((), np.int64)
        self.n_waiting = state((), np.int64)  # rows; for a stride, which `replace` may bring
        self.regret = state()
        self.damping = scratch()
        self.kept_anchor = engine.before.like(Lifetime.SCRATCH)
        self.kept_state = engine.before.like(Lifetime.SCRATCH)
        self.cost += 2 * engine.W.shape[0] * engine.W.shape[1] ** 3

    @inline
    def update(self, learning: bool) -> bool:
        engine = self.engine
        engine.record(self.y, self.weight)
        if not learning:
            if self.trace.on:
                self._trace_rest()
            engine.commit()
            return True
        self.n_learned += 1
        engine.backpropagate(self.loss)
        healthy: bool = self._descend(1.0)
        healthy &= bool(self.readout.propose(engine, self.n_learned, self.weight))
        if self.trace.on:
            self._trace_step()  # which needs the old readout
        self.readout.adopt(engine)
        engine.commit()
        engine.weights_have_moved()
        return healthy

    @inline
    def start_afresh(self) -> None:
        self.n_learned = 0
        self.readout.start_afresh()

    @inline
    def _descend(self, damping: float) -> bool:
        """Step W, U and any recurrent bias, with their rates times `damping`."""
        engine, traced = self.engine, self.trace.on
        self.damping = damping
        add_scaled_rows(engine.b, -damping * self.recurrent.rate / engine.window, engine.db)
        return bool(self.recurrent.step(traced, damping) & self.input.step(traced, damping))

    @inline
    def _trace_rest(self) -> None:
        self.trace.write((0.0, self.regret, math.nan, math.nan, math.nan, math.nan))

    @kernel
    def _trace_step(self) -> None:
        engine = self.engine
        copy_rows(self.kept_anchor, engine.next_anchor())
        copy_rows(self.kept_state, engine.after)
        engine.replay()
        engine.backpropagate(self.loss)
        copy_rows(engine.next_anchor(), self.kept_anchor)
        copy_rows(engine.after, self.kept_state)
        regret_W, smoothness_W, norm_W = self.recurrent.diagnose(self.damping)
        regret_U, smoothness_U, norm_U = self.input.diagnose(self.damping)
        regret = regret_W + regret_U
        self.regret += regret
        self.trace.write((regret, self.regret, smoothness_W, smoothness_U, norm_W, norm_U))
