"""The streams and settings that the benchmarks share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr

from .timing import Rows

N_INPUTS = 18  # of elevators; the bias makes 19
SILVERBOX_TRAINING = slice(40_650, 105_712)
SILVERBOX_TESTS = {"multisine": slice(105_712, 127_400), "arrow": slice(100, 40_575)}
# By the numbers of inputs and outputs, a seed, and any of the preset's other arguments.
PRESETS: dict[str, Callable[..., Any]] = {
    "WOGD.fast": lambda i, o, seed, **more: fr.WOGD.fast(fr.Elman(i, 16, o), seed=seed, **more),
    "EKF.fast": lambda i, o, seed, **more: fr.EKF.fast(fr.Elman(i, 8, o), seed=seed, **more),
}


def z_scores(table: np.ndarray) -> np.ndarray:
    return (table - table.mean(axis=0)) / table.std(axis=0)


def elevators(path: Path | None, n_rows: int) -> Rows:
    """The z-scored rows of a CSV whose last column is the target, or a stand-in of its shape."""
    if path is None:
        return regression(N_INPUTS, n_rows)
    table = z_scores(np.loadtxt(path, delimiter=",", skiprows=1))[:n_rows]
    return table[:, :-1], table[:, -1:]


def regression(n_inputs: int, n_rows: int) -> Rows:
    """Correlated inputs and a noisy target which, like elevators, keep U on WOGD's constraint."""
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(n_rows, n_inputs))
    X = z_scores(sources + 0.5 * np.roll(sources, 1, axis=1))
    drive = z_scores(X @ rng.normal(size=(n_inputs, 1)))
    return X, z_scores(drive + np.abs(drive) + 0.3 * rng.normal(size=drive.shape))


def delayed(n_inputs: int, n_rows: int) -> Rows:
    """A target that needs earlier inputs too, so that W has as much to learn as U."""
    X, y = regression(max(n_inputs, 1), n_rows)
    return X[:, :n_inputs], z_scores(sum(np.roll(y, lag) for lag in range(4)))


def plant(n_rows: int) -> Rows:
    """One input and one output with a short nonlinear memory."""
    u = 0.35 * np.random.default_rng(0).normal(size=(n_rows, 1))
    return u, np.tanh(u + np.roll(u, 1) * np.roll(u, 2) + 0.5 * np.roll(u, 3))


def patterns(n_outputs: int, n_rows: int) -> Rows:
    """No inputs, and a ±1 target that changes every 50 rows so that learning never stops."""
    stored = np.random.default_rng(0).choice([-1.0, 1.0], (n_rows // 50 + 1, n_outputs))
    return np.empty((n_rows, 0)), np.repeat(stored, 50, axis=0)[:n_rows]


def paper_wogd(network: fr.Elman | fr.LSTM, dtype: str = "float64", seed: int = 0) -> fr.WOGD:
    """WOGD with the settings of its paper's elevators experiment."""
    return fr.WOGD(
        network, window=100, burn_in=10, lr_recurrent=0.006, lr_input=0.0075, dtype=dtype, seed=seed
    )
