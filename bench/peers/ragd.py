"""RAGD as one pure step, which runs on NumPy's arrays and on JAX's."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import fastrnn as fr


class State(NamedTuple):
    """Weights, normalisers, and the history with the newest row first."""

    W: Any
    V: Any
    rho: Any  # of V and of W
    u: Any
    y: Any
    phi: Any
    x: Any
    P: Any


def initial_state(model: fr.RAGD) -> State:
    network, W, V = model.network, model.weights["W"], model.weights["V"]
    (o, m), n, depth = V.shape, W.shape[1], max(network.output_taps)
    past_inputs = max(network.input_taps) + 1, network.n_inputs
    shapes = [2, past_inputs, (depth, o), (depth, m), (depth, n), (depth, o, m)]
    return State(W, V, *(np.zeros(shape, model.dtype) for shape in shapes))


def make_step(model: fr.RAGD, xp: ModuleType) -> Callable:
    """`step(state, (u, target)) -> (state, prediction)` in the array library `xp`."""
    network, slope = model.network, model.network.slope
    o, first_output = network.n_outputs, network.n_inputs * len(network.input_taps)
    rho_min, dead_zone = (np.broadcast_to(v, 2) for v in (model.rho_min, model.dead_zone))
    constant = np.ones(int(network.bias), model.dtype)

    def push(newest: Any, history: Any) -> Any:
        return xp.concatenate([newest[None], history[:-1]])

    def step(state: State, row: tuple[Any, Any]) -> tuple[State, Any]:
        u, target = row
        inputs = push(u, state.u)
        taps = [inputs[d] for d in network.input_taps]
        taps += [state.y[d - 1] for d in network.output_taps]
        x = xp.concatenate([*taps, constant])
        z = slope * (state.W @ x)
        r = xp.exp(-abs(z))
        phi, derivative = xp.where(z >= 0, 1, r) / (1 + r), slope * r / (1 + r) ** 2
        P, y = state.V * derivative, state.V @ phi
        error = target - y

        A = B = 0
        for place, d in enumerate(network.output_taps):
            block = state.W.T[first_output + place * o :][:o]
            A += (P * block).sum() * state.phi[d - 1]
            B += (state.P[d - 1] * block).sum() * state.x[d - 1]
        g_v, g_w = xp.where(phi @ A >= 0, phi + A, phi), xp.where(x @ B >= 0, x + B, x)

        flattest = xp.maximum(derivative.min() * 4 / slope, model.slope_floor)
        s = xp.stack([g_v @ g_v, (P * P).sum() * (g_w @ g_w) / flattest])
        rho = model.nu * state.rho + xp.maximum(rho_min, s)
        rate = xp.where((error @ error) * (1 - s / rho) >= dead_zone**2, 1 / rho, 0)
        W = state.W + xp.outer(error @ P, rate[1] * g_w)
        V = state.V + xp.outer(rate[0] * error, g_v)
        history = push(y, state.y), push(phi, state.phi), push(x, state.x), push(P, state.P)
        return State(W, V, rho, inputs, *history), y

    return step


def jax_ragd(model: fr.RAGD) -> Any:
    import jax.numpy as jnp

    from .jax_scan import Scan

    return Scan(make_step(model, jnp), initial_state(model), unroll=4)


class NumpyRAGD:
    def __init__(self, model: fr.RAGD) -> None:
        self.step, self.state = make_step(model, np), initial_state(model)

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        predictions = np.empty_like(y)
        for k, row in enumerate(zip(X, y, strict=True)):
            self.state, predictions[k] = self.step(self.state, row)
        return predictions
