"""Every learner, on every network, outlives whatever a real stream does."""

import numpy as np
import pytest

import fastrnn as fr
from tests.agreement import CELLS, exhaustive

N_ROWS, TROUBLE, SCORED = 14_000, slice(0, 7000), slice(-3000, None)
ON_CELLS = {"WOGD": fr.WOGD, "WOGD.fast": fr.WOGD.fast, "EKF.fast": fr.EKF.fast}
ON_ALL = {"RTRL": fr.RTRL, "TBPTT": fr.TBPTT, "EKF": fr.EKF}


def pairs():
    for name, learner in (ON_CELLS | ON_ALL).items():
        for cell in CELLS:
            marked = pytest.param if cell is fr.Elman else exhaustive
            yield marked(learner, cell(3, 5, 2))._replace(id=f"{name}-{cell.__name__}")
    for name, learner in ON_ALL.items():
        yield pytest.param(learner, fr.OutputFeedback(3, 9, 2), id=f"{name}-OutputFeedback")
    # With 9 units it is still far from converged after all these rows, even on clean ones.
    yield pytest.param(fr.RAGD, fr.OutputFeedback(3, 50, 2), id="RAGD-OutputFeedback")


def plant(X):
    drive = X[:, :2] + 0.5 * np.roll(X[:, 1:], 1, axis=0)
    return np.tanh(drive) + 0.3 * drive


def troubled(X, rng):
    """The same inputs, with all sorts of trouble among their first rows."""
    X, t = X.copy(), np.arange(len(X))
    silence, tone, steps, levels = (
        slice(start, start + rng.integers(50, 2500)) for start in rng.choice(4500, 4)
    )
    X[tone] = rng.uniform(0.2, 2) * np.sin(t / rng.uniform(1, 30))[tone, None]
    X[steps, 0] = X[t // 200 * 200, 0][steps]
    X[levels, 1] = np.sign(X[levels, 1])
    X[:, 2] += rng.normal(0, 2) * np.maximum(1 - t / 6000, 0)  # a drift
    X[: rng.integers(2) * rng.integers(2000)] *= 10 ** rng.uniform(-3, -1)  # a quiet start
    X[silence.start * rng.integers(2) : silence.stop] = 0.0
    return X


def spoil(values, rng, size):
    """Error codes, fillers and values of any size."""
    is_wild = rng.random(values[TROUBLE].shape) < 0.002
    wild = size * 10 ** rng.uniform(3, 30, is_wild.shape) * rng.choice([-1, 1], is_wild.shape)
    values[TROUBLE] = np.where(is_wild, wild if rng.integers(2) else -9999 * size, values[TROUBLE])


@pytest.mark.filterwarnings("ignore:a value more than")
@pytest.mark.parametrize(("learner", "network"), list(pairs()))
def test_it_returns_to_near_its_clean_error(learner, network):
    ratios, beyond = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, noise = rng.normal(size=(N_ROWS, 3)), rng.normal(0, 0.2, (N_ROWS, 2))
        y = plant(X) + noise
        clean = np.mean((learner(network, seed=seed).run(X, y) - y)[SCORED] ** 2)

        X = troubled(X, rng)
        y = plant(X) + noise * X.any(axis=1, keepdims=True)
        sizes = 10 ** rng.uniform(-6, 6, 5)
        centres = sizes * rng.choice([0, 1], 5) * rng.normal(0, 100, 5)
        inputs, targets = centres[:3] + sizes[:3] * X, centres[3:] + sizes[3:] * y
        spoil(inputs, rng, sizes[:3])
        spoil(targets, rng, sizes[3:])
        targets[rng.random(y.shape) < 0.1] = np.nan
        found = (learner(network, seed=seed).run(inputs, targets) - centres[3:]) / sizes[3:]
        ratios.append(np.mean((found - y)[SCORED] ** 2) / clean)
        # Until a column has varied, an error code in it looks just like a rare event.
        start = np.argmax(X.any(axis=1)) + 200
        beyond.append(
            np.max(np.maximum(found - y.max(0), y.min(0) - found)[start:] / np.ptp(y, axis=0))
        )
    assert np.median(ratios) < 1.5
    # A plain gradient is slow on a column at the small end of the band that "auto" leaves alone.
    # Predicting the mean would give a ratio of about 20.
    assert max(ratios) < 2
    assert max(beyond) < 1
