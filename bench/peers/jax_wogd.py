"""WOGD in JAX, twice: as it is usually written, and as fast as we could make it.

The usual version differentiates an unrolled scan automatically and clips by SVD. The tuned one has
a hand-written backward pass, keeps all but the recurrence out of its loops, proves by a Cholesky
factorisation when there is nothing to clip, and otherwise takes `eigh` of the smaller Gram matrix.
Tried and no faster: unrolling the tuned loops, other layouts of the matrix-vector product, 512-bit
vectors, and XLA's fast-math options.

The window starts full of zero rows. They leave the state at zero, so they change no answer.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import fastrnn as fr

from .jax_scan import Scan

USUAL_UNROLL = 10

Pair = tuple[Array, Array]
Replayed = tuple[Array, Callable[[Array], Array]]


class State(NamedTuple):
    W: Array
    U: Array
    C: Array
    X: Array  # the kept rows, oldest first
    Y: Array
    anchor: Array  # h, or h and c
    t: Array


def times(vector: Array, matrix: Array) -> Array:
    """vector @ matrix. Up to 16 × 16, four running sums of rows beat XLA's own product."""
    if matrix.size > 256 or len(vector) < 4:
        return vector @ matrix
    terms = [vector[i] * matrix[i] for i in range(len(vector))]
    a, b, c, d = (sum(terms[k + 4 :: 4], terms[k]) for k in range(4))
    return (a + b) + (c + d)


def elman(
    W: Array, driven: Array, anchor: Array, *, product: Callable = times, unroll: int = 1
) -> Replayed:
    """The replayed states, and a function from dL/dh of every row to dL/d(pre-activations)."""
    transposed = W.T

    def forward(h: Array, drive: Array) -> Pair:
        h = jnp.tanh(drive + product(h, transposed))
        return h, h

    def backward(delta: Array, row: Pair) -> Pair:
        direct, slope = row
        delta = (direct + product(delta, W)) * slope
        return delta, delta

    _, H = lax.scan(forward, anchor, driven, unroll=unroll)
    start = jnp.zeros_like(anchor)
    return H, lambda direct: lax.scan(backward, start, (direct, 1 - H * H), reverse=True)[1]


def lstm(
    W: Array, driven: Array, anchor: Array, *, product: Callable = times, unroll: int = 1
) -> Replayed:
    """As `elman`, with the four gates stacked in W's rows."""
    transposed, n = W.T, W.shape[1]
    # sigmoid(a) = (1 + tanh(a / 2)) / 2, so one tanh serves all four gates.
    scale = jnp.repeat(jnp.array([1, 0.5, 0.5, 0.5], W.dtype), n)

    def forward(state: Array, drive: Array) -> tuple[Array, Pair]:
        gates = jnp.tanh((drive + product(state[:n], transposed)) * scale) * scale + (1 - scale)
        z, i, f, o = gates.reshape(4, n)
        c = f * state[n:] + i * z
        state = jnp.concatenate([o * jnp.tanh(c), c])
        return state, (state, gates)

    def backward(carry: Pair, row: tuple[Array, ...]) -> tuple[Pair, Array]:
        (delta, d_c), (direct, slopes, c_to_h, forget) = carry, row
        d_h = direct + product(delta, W)
        d_c += d_h * c_to_h
        delta = (slopes * jnp.stack([d_c, d_c, d_c, d_h])).ravel()
        return (delta, d_c * forget), delta

    _, (states, gates) = lax.scan(forward, anchor, driven, unroll=unroll)

    def back(direct: Array) -> Array:
        z, i, f, o = jnp.split(gates, 4, axis=1)
        previous, squashed = jnp.vstack([anchor, states[:-1]])[:, n:], jnp.tanh(states[:, n:])
        slopes = [i * (1 - z * z), z * i * (1 - i), previous * f * (1 - f), squashed * o * (1 - o)]
        rows = direct, jnp.stack(slopes, axis=1), o * (1 - squashed * squashed), f
        start = jnp.zeros(4 * n, W.dtype), jnp.zeros(n, W.dtype)
        return lax.scan(backward, start, rows, reverse=True)[1]

    return states, back


def replay(W: Array, U: Array, state: State, **options: Any) -> Replayed:
    cell, n = (elman if W.ndim == 2 else lstm), W.shape[-1]
    return cell(W.reshape(-1, n), state.X @ U.reshape(-1, U.shape[-1]).T, state.anchor, **options)


def gradient_by_hand(state: State, row_weights: Array) -> tuple[Pair, Array]:
    n = state.C.shape[1]
    states, back = replay(state.W, state.U, state)
    deltas = back((states[:, :n] @ state.C.T - state.Y) * row_weights @ state.C)
    dW = deltas.T @ jnp.vstack([state.anchor, states[:-1]])[:, :n]
    return (dW.reshape(state.W.shape), (deltas.T @ state.X).reshape(state.U.shape)), states


def gradient_by_autodiff(state: State, row_weights: Array) -> tuple[Pair, Array]:
    def loss(W: Array, U: Array) -> Pair:
        states, _ = replay(W, U, state, product=jnp.dot, unroll=USUAL_UNROLL)
        errors = states[:, : state.C.shape[1]] @ state.C.T - state.Y
        return 0.5 * jnp.sum(row_weights * errors**2), states

    return jax.grad(loss, argnums=(0, 1), has_aux=True)(state.W, state.U)


def clip_by_svd(M: Array, radius: float) -> Array:
    left, values, right = jnp.linalg.svd(M, full_matrices=False)
    return (left * jnp.minimum(values, radius)[..., None, :]) @ right


def clip_by_gram(M: Array, radius: float, axis_name: str | None = None) -> Array:
    if M.shape[-2] > M.shape[-1]:
        return clip_by_gram(M.mT, radius, axis_name).mT
    gram = M @ M.mT

    def clip() -> Array:
        vectors, squares = lax.linalg.eigh(gram, symmetrize_input=False)
        cut = 1 - radius * lax.rsqrt(jnp.maximum(squares, radius**2))
        return M - (vectors * cut[..., None, :]) @ (vectors.mT @ M)

    slack = radius**2 * jnp.eye(M.shape[-2], dtype=M.dtype) - gram
    outside = jnp.isnan(lax.linalg.cholesky(slack, symmetrize_input=False)[..., -1, -1]).any()
    if axis_name is not None:
        # Under vmap, `cond` only stays a branch if all streams take the same side.
        outside = lax.psum(outside.astype(jnp.int32), axis_name) > 0
    return lax.cond(outside, clip, lambda: M)


def initial_state(model: fr.WOGD) -> State:
    """The state of a fastrnn.WOGD that has seen no rows."""
    W, U, C = (model.weights[name] for name in "WUC")
    length, zeros = model.window + model.burn_in, partial(jnp.zeros, dtype=model.dtype)
    anchor = zeros(C.shape[1] * (1 if W.ndim == 2 else 2))
    W, U, C = (jnp.asarray(matrix, model.dtype) for matrix in (W, U, C))
    return State(W, U, C, zeros((length, U.shape[-1])), zeros((length, len(C))), anchor, zeros(()))


def make_step(model: fr.WOGD, *, tuned: bool = True, axis_name: str | None = None) -> Callable:
    """A pure `step(state, (x, y)) -> (state, prediction)`; `axis_name` is that of a `vmap`."""
    gradient = gradient_by_hand if tuned else gradient_by_autodiff
    clip = partial(clip_by_gram, axis_name=axis_name) if tuned else clip_by_svd
    counted = np.arange(model.window + model.burn_in) >= model.burn_in
    row_weights = (counted / model.window).astype(model.dtype)[:, None]

    def step(state: State, row: Pair) -> tuple[State, Array]:
        x, y = row
        if model.network.bias:
            x = jnp.append(x, jnp.ones(1, x.dtype))
        state = state._replace(X=jnp.vstack([state.X[1:], x]), Y=jnp.vstack([state.Y[1:], y]))
        (dW, dU), states = gradient(state, row_weights)
        h, t = states[-1, : state.C.shape[1]], state.t + 1
        prediction = state.C @ h
        rate = jnp.maximum(model.lr_readout * lax.rsqrt(t), model.min_lr_readout)
        C = state.C - jnp.minimum(rate, 1 / (h @ h)) * jnp.outer(prediction - y, h)
        return state._replace(
            W=clip(state.W - model.lr_recurrent * dW, model.max_norm),
            U=clip(state.U - model.lr_input * dU, model.max_norm),
            C=C * jnp.minimum(1, model.max_readout_norm / jnp.linalg.norm(C)),
            anchor=states[0],
            t=t,
        ), prediction

    return step


def jax_wogd(model: fr.WOGD, *, tuned: bool = True) -> Scan:
    """One stream."""
    return Scan(make_step(model, tuned=tuned), initial_state(model))


class JaxFleet:
    """Independent copies of a fresh fastrnn.WOGD, stepped together by `vmap`."""

    def __init__(self, template: fr.WOGD, n_streams: int, *, tuned: bool = True) -> None:
        step = make_step(template, tuned=tuned, axis_name="streams")
        self.step_all = jax.jit(jax.vmap(step, axis_name="streams"), donate_argnums=0)
        self.state = State(*(jnp.repeat(a[None], n_streams, 0) for a in initial_state(template)))

    def step(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """One row for each stream: X is (n_streams, n_inputs), y (n_streams, n_outputs)."""
        self.state, predictions = self.step_all(self.state, (X, y))
        return np.asarray(predictions)
