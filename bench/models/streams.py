"""The work of a streaming loop: five generated streams, files of real ones, and their scores."""

from pathlib import Path

import numpy as np

from bench.timing import Rows


def _filtered(signal: np.ndarray, taps: np.ndarray) -> np.ndarray:
    return np.convolve(signal, taps)[: len(signal)]


def _channel(rng: np.random.Generator, n: int) -> Rows:
    """Jaeger and Haas's (2004) distorting radio channel. The target is an earlier symbol."""
    sent = 2.0 * rng.integers(4, size=n) - 3
    echoed = _filtered(sent, np.array([8, -12, 100, 18, -10, 9, -5, 4, 3, 1]) / 100)
    return np.polyval([-0.011, 0.036, 1, 0], echoed) + rng.normal(0, 0.06, n), np.roll(sent, 4)


def _echo(rng: np.random.Generator, n: int) -> Rows:
    """An overdriven loudspeaker in a room that changes after a third of the rows."""
    played = _filtered(rng.normal(size=n), 0.7 ** np.arange(20))
    heard = [_filtered(np.tanh(0.6 * played), rng.normal(0, 0.8 ** np.arange(12))) for _ in "ab"]
    return played, np.append(heard[0][: n // 3], heard[1][n // 3 :]) + rng.normal(0, 0.01, n)


def _narma(
    rng: np.random.Generator, n: int, order: int, decay: float, gain: float, base: float
) -> Rows:
    u, y = rng.uniform(0, 0.5, n), np.zeros(n)
    for t in range(order, n):
        fed_back = y[t - 1] * (decay + gain * y[t - order : t].sum())
        y[t] = min(fed_back + 1.5 * u[t] * u[t + 1 - order] + base, 1.0)
    return u, y


def _lorenz(rng: np.random.Generator, n: int) -> Rows:
    """The coordinate z, from noisy readings of x."""
    (x, y, z), path, dt = (1.0, 1.0, 25.0), [], 0.005
    for _ in range(4 * n):
        x, y, z = x + dt * 10 * (y - x), y + dt * (x * (28 - z) - y), z + dt * (x * y - 8 * z / 3)
        path.append((x, z))
    seen, hidden = np.transpose(path[3::4])
    return seen + rng.normal(0, 0.1, n), hidden


def generated(n_rows: int) -> dict[str, Rows]:
    rng = np.random.default_rng(1)
    streams = {
        "channel": _channel(rng, n_rows),
        "echo": _echo(rng, n_rows),
        "narma10": _narma(rng, n_rows, 10, 0.3, 0.05, 0.1),
        "narma30": _narma(rng, n_rows, 30, 0.2, 0.004, 0.001),
        "lorenz": _lorenz(rng, n_rows),
    }
    return {name: (x[:, None].copy(), y[:, None].copy()) for name, (x, y) in streams.items()}


def read(path: Path) -> Rows:
    """A NumPy archive of the arrays X and y."""
    with np.load(path) as archive:
        X, y = (np.array(archive[name], float, order="C") for name in "Xy")
    return X.reshape(len(X), -1), y.reshape(len(y), -1)


def tapped(X: np.ndarray, taps: int) -> np.ndarray:
    """Each row, followed by the `taps - 1` rows before it. Zeros come before the first."""
    return np.hstack([np.pad(X, [(lag, 0), (0, 0)])[: len(X)] for lag in range(taps)])


def worst_prediction(guesses: np.ndarray, y: np.ndarray) -> float:
    """The largest error, over the range of its column's targets. A NaN counts as infinite."""
    worst = np.max(np.abs(guesses.reshape(y.shape) - y) / np.ptp(y, axis=0))
    return np.inf if np.isnan(worst) else float(worst)


def decibels(guesses: np.ndarray, y: np.ndarray) -> float:
    """The squared error over the targets' variance, held between -40 and 10 dB."""
    with np.errstate(all="ignore"):
        ratio = np.mean((guesses.reshape(y.shape) - y) ** 2) / y.var(axis=0).mean()
    return float(10 * np.log10(np.clip(np.nan_to_num(ratio, nan=10), 1e-4, 10)))
