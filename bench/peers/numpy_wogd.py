"""WOGD in plain NumPy: Python loops for the recurrence, matrix products for the rest, and SVD."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

import fastrnn as fr

from . import with_bias


def elman(W: np.ndarray, driven: np.ndarray, anchor: np.ndarray) -> tuple[np.ndarray, Callable]:
    """The anchor and the replayed states, and a map from dL/dh to dL/d(pre-activations)."""
    H = np.vstack([anchor, driven])
    for s in range(len(driven)):
        H[s + 1] = np.tanh(driven[s] + W @ H[s])

    def back(direct: np.ndarray) -> np.ndarray:
        deltas, later = 1 - H[1:] ** 2, 0
        for s in reversed(range(len(direct))):
            deltas[s] *= direct[s] + later
            later = deltas[s] @ W
        return deltas

    return H, back


def lstm(W: np.ndarray, driven: np.ndarray, anchor: np.ndarray) -> tuple[np.ndarray, Callable]:
    """As `elman`, with the four gates stacked in W's rows."""
    n = W.shape[1]
    states, gates = np.tile(anchor, (len(driven) + 1, 1)), np.empty_like(driven)
    H, cells = states[:, :n], states[:, n:]
    z, i, f, o = np.split(gates, 4, axis=1)
    for s in range(len(driven)):
        a = driven[s] + W @ H[s]
        z[s], gates[s, n:] = np.tanh(a[:n]), expit(a[n:])
        cells[s + 1] = f[s] * cells[s] + i[s] * z[s]
        H[s + 1] = o[s] * np.tanh(cells[s + 1])

    def back(direct: np.ndarray) -> np.ndarray:
        squashed = np.tanh(cells[1:])
        slopes = [i * (1 - z * z), z * i * (1 - i), cells[:-1] * f * (1 - f)]
        deltas = np.stack([*slopes, squashed * o * (1 - o)], axis=1)
        c_to_h, later, d_c = o * (1 - squashed**2), 0, 0
        for s in reversed(range(len(direct))):
            d_h = direct[s] + later
            d_c = d_c + d_h * c_to_h[s]
            deltas[s, :3] *= d_c
            deltas[s, 3] *= d_h
            later, d_c = deltas[s].ravel() @ W, d_c * f[s]
        return deltas.reshape(len(direct), -1)

    return states, back


def clip(M: np.ndarray, radius: float) -> np.ndarray:
    left, values, right = np.linalg.svd(M, full_matrices=False)
    return (left * np.minimum(values, radius)[..., None, :]) @ right


class NumpyWOGD:
    def __init__(self, model: fr.WOGD) -> None:
        self.model, self.t = model, 0
        self.W, self.U, self.C = (model.weights[name].astype(model.dtype) for name in "WUC")
        self.cell, parts = (elman, 1) if self.W.ndim == 2 else (lstm, 2)
        length = model.window + model.burn_in
        # Zero rows leave the state at zero, so the window may start full of them.
        self.X = np.zeros((length, self.U.shape[-1]), model.dtype)
        self.Y = np.zeros((length, len(self.C)), model.dtype)
        self.anchor = np.zeros(parts * self.C.shape[1], model.dtype)

    def step(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        model, W, U, C, n = self.model, self.W, self.U, self.C, self.C.shape[1]
        self.X, self.Y = np.vstack([self.X[1:], x]), np.vstack([self.Y[1:], y])
        states, back = self.cell(W.reshape(-1, n), self.X @ U.reshape(-1, len(x)).T, self.anchor)
        H, h = states[:, :n], states[-1, :n]
        errors = (H[1:] @ C.T - self.Y) / model.window
        errors[: model.burn_in] = 0
        deltas = back(errors @ C)
        dW, dU = (deltas.T @ H[:-1]).reshape(W.shape), (deltas.T @ self.X).reshape(U.shape)
        self.W = clip(W - model.lr_recurrent * dW, model.max_norm)
        self.U = clip(U - model.lr_input * dU, model.max_norm)

        self.anchor, self.t, prediction = states[1], self.t + 1, C @ h
        rate = min(max(model.lr_readout / self.t**0.5, model.min_lr_readout), 1 / (h @ h))
        C = C - rate * np.outer(prediction - y, h)
        self.C = C * min(1, model.max_readout_norm / np.linalg.norm(C))
        return prediction

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        rows = zip(with_bias(self.model.network, X), y, strict=True)
        return np.array([self.step(*row) for row in rows])
