"""The presets start quickly, follow a change, and stay good for ever."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrnn as fr
from tests.agreement import describe, exhaustive

presets = pytest.mark.parametrize("preset", [fr.WOGD.fast, fr.EKF.fast], ids=["WOGD", "EKF"])
STRETCH = 100_000


def echo(x, path=(0.2, 0.9, -0.4, 0.1)):
    return np.convolve(x, path)[: len(x)]


def nmse(found, truth):
    return np.mean((found - truth) ** 2) / np.var(truth)


@numba.njit
def spring(force):
    """Lightly damped, and stiffer as it stretches."""
    position, speed, out = 0.0, 0.0, np.empty(len(force))
    for t in range(len(force)):
        for _ in range(10):
            speed += 0.05 * (force[t] - 0.3 * speed - position - 0.3 * position**3)
            position += 0.05 * speed
        out[t] = position
    return out


def steady_plant(name, n_rows):
    rng = np.random.default_rng(0)
    if name == "narma":
        return fr.datasets.narma(n_rows)
    force = rng.normal(size=n_rows)
    x, y = (force, spring(force)) if name == "spring" else fr.datasets.nonlinear_plant(n_rows)
    return x, y + 0.01 * y.std() * rng.normal(size=n_rows)


@presets
@pytest.mark.parametrize(
    ("plant", "network", "dtype"),
    [
        ("narma", fr.Elman(1, 8), "float64"),
        exhaustive("narma", fr.Elman(1, 16), "float64"),
        exhaustive("narma", fr.Elman(1, 8), "float32"),
        exhaustive("narma", fr.GRU(1, 8), "float64"),
        exhaustive("spring", fr.Elman(1, 8), "float64"),
        exhaustive("nonlinear", fr.Elman(1, 8), "float64"),
    ],
    ids=describe,
)
def test_three_million_rows_bring_no_decay_and_no_relapse(preset, plant, network, dtype):
    x, y = steady_plant(plant, 30 * STRETCH)
    errors = preset(network, dtype=dtype).run(x, y) - y
    levels = 10 * np.log10(np.mean(errors.reshape(-1, STRETCH) ** 2, axis=1) / y.var())
    first = np.median(levels[3:10])
    assert first < -20
    assert np.median(levels[20:]) < first + 2
    assert levels[10:].max() < first + 10


@presets
def test_fifty_rows_teach_a_linear_plant(preset):
    x, noise = np.random.default_rng(0).normal(size=(2, 90))
    truth = 100 + 10 * echo(x)
    assert nmse(preset(fr.Elman(1, 4)).run(20 + 5 * x, truth + noise)[50:], truth[50:]) < 0.1


@presets
def test_a_new_echo_path_is_learned_within_a_thousand_rows(preset):
    x, noise = np.random.default_rng(0).normal(size=(2, 52_000))
    truth = np.r_[echo(x)[:50_000], echo(x, (-0.1, 0.2, 0.6, -0.4))[50_000:]]
    found = preset(fr.Elman(1, 8)).run(x, truth + 0.005 * noise)
    assert nmse(found[-1000:], truth[-1000:]) < 0.01


@presets
def test_a_spell_of_noise_is_not_taken_for_a_change(preset):
    x, noise = np.random.default_rng(0).normal(size=(2, 22_000))
    y = echo(x) + noise * np.where(np.arange(len(x)) < 20_000, 0.01, 1.0)
    assert nmse(preset(fr.Elman(1, 8)).run(x, y)[-2000:], echo(x)[-2000:]) < 0.05


@presets
def test_a_long_noisy_silence_leaves_what_was_learned(preset):
    x, noise = np.random.default_rng(0).normal(size=(2, 120_300))
    x[20_000:120_000] = 0.0
    truth = echo(np.tanh(x))
    assert nmse(preset(fr.Elman(1, 8)).run(x, truth + 0.02 * noise)[-300:], truth[-300:]) < 0.02


@presets
@pytest.mark.parametrize("period", [13.1, 47.1, 83.3])
def test_a_hum_canceller_does_not_learn_to_ring_with_the_wanted_tone(preset, period):
    t = np.arange(60_000)
    mains, wanted = np.sin(2 * np.pi * t / 20), np.sin(2 * np.pi * t / period)
    heard = wanted + echo(mains) + 0.01 * np.random.default_rng(0).normal(size=len(t))
    cleaned = heard - preset(fr.Elman(1)).run(mains, heard)
    assert nmse(cleaned[20_000:], wanted[20_000:]) < 0.1


def test_the_weights_of_a_silent_input_do_not_grow():
    x, noise = np.random.default_rng(0).normal(size=(2, 50_000))
    model = fr.WOGD.fast(fr.Elman(2, 8))
    before = np.abs(model.weights["U"][:, 1:-1:2]).max()
    model.run(np.c_[x, 0 * x], echo(x) + noise)
    assert np.abs(model.weights["U"][:, 1:-1:2]).max() <= before


@presets
@pytest.mark.parametrize("size", [1e-4, 1e6])
def test_only_the_ratios_of_row_weights_matter(preset, size):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=300), rng.uniform(0.5, 2, 300)
    found, expected = (
        preset(fr.Elman(1, 4)).run(x, echo(np.tanh(x)), weight=each)
        for each in (size * weight, weight)
    )
    assert_allclose(found, expected, atol=1e-6)


def test_rare_targets_all_reach_the_recurrent_weights():
    x, noise = np.random.default_rng(0).normal(size=(2, 500_000))
    truth = echo(np.tanh(x))
    y = np.where(np.arange(len(x)) % 50, np.nan, truth + 0.01 * noise)
    assert nmse(fr.WOGD.fast(fr.Elman(1)).run(x, y)[-100_000:], truth[-100_000:]) < 0.008


def test_rare_large_errors_do_not_decay_what_they_teach():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = 2.0 * (rng.random(12_000) < 0.01)
        truth = np.tanh(echo(x))
        found = fr.WOGD.fast(fr.Elman(1)).run(x, truth + 0.01 * rng.normal(size=len(x)))
        assert nmse(found[6000:], truth[6000:]) < 0.01, seed
