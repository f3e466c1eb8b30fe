"""The generators against their equations, written out naively."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from fastrnn import datasets

every_generator = pytest.mark.parametrize(
    "generate", [getattr(datasets, name) for name in datasets.__all__], ids=datasets.__all__
)


def at(series, k):
    return series[k] if k >= 0 else 0.0


@every_generator
@pytest.mark.parametrize("n_rows", [0, 1, 3, 16, 17, 250])
def test_a_short_stream_is_the_start_of_a_long_one(generate, n_rows):
    for short, long in zip(generate(n_rows, seed=3), generate(400, seed=3), strict=True):
        assert_array_equal(short, long[:n_rows], strict=True)


@every_generator
def test_the_seed_alone_decides(generate):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert_array_equal(generate(50)[1], generate(50, seed=0)[1])
    assert not np.array_equal(generate(50)[1], generate(50, seed=1)[1])
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@every_generator
def test_inputs_and_targets_are_separate_clean_arrays(generate):
    X, y = generate(30)
    assert X.ndim == 2
    assert not np.shares_memory(X, y)
    assert all(a.dtype == np.float64 and a.flags.writeable and len(a) == 30 for a in (X, y))


@every_generator
@pytest.mark.parametrize(
    "bad", [{"n_rows": -1}, {"n_rows": 2.5}, {"n_rows": 10**12}, {"seed": -1}, {"seed": None}]
)
def test_bad_arguments_are_named(generate, bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must be an integer"):
        generate(**bad)


def narma_by_the_book(u, cap):
    y = []
    for t in range(len(u)):
        last, last_ten = at(y, t - 1), sum(y[-10:])
        y.append(min(0.3 * last + 0.05 * last * last_ten + 1.5 * u[t] * at(u, t - 9) + 0.1, cap))
    return np.array(y)


def test_narma_is_the_usual_recursion_with_a_cap_that_seldom_acts():
    X, y = fr.datasets.narma(20_000, seed=4)
    u = X[:, 0].tolist()
    assert_allclose(y, narma_by_the_book(u, cap=1.0), atol=1e-10)
    assert 0 <= X.min() < X.max() <= 0.5
    assert np.mean(y == 1) < 1e-3
    assert np.isinf(narma_by_the_book(u, cap=math.inf)[-1])


@pytest.mark.parametrize("seed", range(5))
def test_narma_does_not_stick_at_its_cap(seed):
    means = fr.datasets.narma(100_000, seed=seed)[1].reshape(-1, 1000).mean(axis=1)
    assert 0.3 < means.min() < means.max() < 0.5


@pytest.mark.parametrize("delay", [17, 30])
def test_mackey_glass_solves_its_equation(delay):
    X, y = fr.datasets.mackey_glass(2000, delay=delay)
    assert_array_equal(X[1:, 0], y[:-1])
    t = np.arange(delay, len(y) - 2)
    slope = (8 * (y[t + 1] - y[t - 1]) - (y[t + 2] - y[t - 2])) / 12
    assert_allclose(slope, 0.2 * y[t - delay] / (1 + y[t - delay] ** 10) - 0.1 * y[t], atol=1e-3)
    assert y.std() > 0.2


@pytest.mark.parametrize("delay", [1, 1000])
def test_mackey_glass_is_bounded_at_the_extreme_delays(delay):
    y = fr.datasets.mackey_glass(3000, delay=delay)[1]
    assert 0 < y.min() <= y.max() < 1.5


def test_nonlinear_plant_follows_its_equation():
    X, y = fr.datasets.nonlinear_plant(20_000)
    u = X[:, 0]
    for k in range(300):
        v0, v1, v2 = (at(y, k - d) for d in (1, 2, 3))
        expected = (v0 * v1 * v2 * at(u, k - 1) * (v2 - 1) + u[k]) / (1 + v1**2 + v2**2)
        assert y[k] == pytest.approx(expected, abs=1e-14)
    assert u.std() == pytest.approx(0.35, rel=0.02)
    assert np.abs(y).max() < 3


def test_time_varying_plant_follows_its_equation():
    X, y = fr.datasets.time_varying_plant(20_000)
    u = X[:, 0]
    w = 0.3 * np.tanh(0.5 * u) + 0.5 * np.tanh(0.8 * u)
    for k in range(1000):
        fading = [0.2872 * math.exp(-0.006 * k), -0.1147 * math.exp(-0.03 * k)]
        taps = [0.768, *fading, 0.214, 0, 0.3548, 0.0197, -0.0201, 0.0954]
        filtered = sum(tap * at(w, k - d) for d, tap in enumerate(taps))
        assert y[k] == pytest.approx(filtered - 0.6435 * math.sin(0.008 * k) * at(u, k - 4))
    holds = np.diff(np.flatnonzero(np.diff(u)))
    assert (holds.min(), holds.max()) == (10, 50)
    assert 0 <= u.min() < 0.05 < 0.95 < u.max() < 1


def test_binary_pattern_repeats_one_image():
    X, y = fr.datasets.binary_pattern(5)
    assert (X.shape, y.shape) == ((5, 0), (5, 100))
    assert set(y[0]) == {-1, 1}
    assert np.all(y == y[0])
