"""RAGD against its oracle, and the guarantees of it that can be proved."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests.agreement import (
    assert_agree,
    assert_close,
    assert_same_trace,
    describe,
    exhaustive,
    pair,
    stream,
)
from tests.oracles.feedback import Feedback

NETWORKS = [
    fr.OutputFeedback(1),
    fr.OutputFeedback(1, 1),
    fr.OutputFeedback(3, 7, bias=True),
    fr.OutputFeedback(2, 17, 3, input_taps=(0, 2), output_taps=(1, 4)),
    fr.OutputFeedback(2, 9, 2, input_taps=(3, 1), output_taps=(5, 2), slope=1.5, bias=True),
    fr.OutputFeedback(4, 33, 2, output_taps=()),
    fr.OutputFeedback(2, 12, 2, input_taps=(), bias=True),
    fr.OutputFeedback(5, 130, 9),
    fr.OutputFeedback(0, 50, 100, output_taps=(1,)),
]


def wide_weights(network, seed=0):
    """U(-1, 1), which saturates units and makes the recurrent terms large."""
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(-1, 1, w.shape) for name, w in fr.RAGD(network).weights.items()}


@pytest.mark.parametrize("network", NETWORKS, ids=describe)
def test_any_shape_matches_the_oracle(network):
    model, oracle = pair(fr.RAGD, network, trace=200)
    learned = assert_agree(model, oracle, n_rows=200)
    assert_same_trace(model, oracle, learned)


@pytest.mark.parametrize("network", [NETWORKS[0], NETWORKS[3]], ids=describe)
def test_single_precision_follows_the_oracle(network):
    assert_agree(*pair(fr.RAGD, network, dtype="float32"))


@pytest.mark.parametrize(
    "settings",
    [
        {"nu": 0.0},
        {"nu": 0.95},
        {"rho_min": 30.0},
        {"rho_min": (0.1, 20.0)},
        {"dead_zone": 0.4},
        {"dead_zone": (0.1, 0.6)},
        {"dead_zone": (np.inf, 0.0)},
        {"slope_floor": 1.0},
        {"error_clip": 0.2},
        {"recurrent": False},
    ],
    ids=describe,
)
@pytest.mark.parametrize("network", [NETWORKS[2], NETWORKS[3]], ids=describe)
def test_each_setting_matches_the_oracle(network, settings):
    model, oracle = pair(fr.RAGD, network, trace=60, **settings)
    learned = assert_agree(model, oracle)
    assert_same_trace(model, oracle, learned)


def test_both_sides_of_every_gate_and_dead_zone_match_the_oracle():
    model, oracle = pair(fr.RAGD, NETWORKS[3], trace=300, dead_zone=0.5)
    learned = assert_agree(model, oracle, n_rows=300)
    assert_same_trace(model, oracle, learned)
    for name in "gate_V", "gate_W", "active_V", "active_W":
        assert set(model.trace[name][learned]) == {0, 1}, name


def test_saturated_units_match_the_oracle():
    """Briefly, because from wide weights rounding differences grow fast."""
    network = fr.OutputFeedback(1, 20, slope=12.0)
    assert_agree(*pair(fr.RAGD, network, weights=wide_weights(network)), n_rows=20)


@pytest.mark.parametrize(
    ("learner", "settings"),
    [(fr.RAGD, {}), (fr.RTRL, {"lr": 0.05}), (fr.TBPTT, {"depth": 3, "lr": 0.01})],
    ids=describe,
)
def test_given_outputs_are_fed_back_at_every_tap(learner, settings):
    model, oracle = pair(learner, NETWORKS[3], **settings)
    X, y = stream(model.network, 20)
    assert_close(model.run(X, y), oracle.run(X, y))
    model.reset_state(outputs=[1.0, -1.0, 0.5])
    oracle.reset_state(outputs=[1.0, -1.0, 0.5])
    assert_close(model.run(X, y), oracle.run(X, y))


def test_a_stored_pattern_is_recalled_from_a_noisy_one():
    rng = np.random.default_rng(0)
    pattern = rng.choice([-1.0, 1.0], 100)
    model = fr.RAGD(fr.OutputFeedback(0, 50, 100, output_taps=(1,)))
    model.run(y=np.tile(pattern, (300, 1)))
    model.reset_state(outputs=np.where(rng.permutation(100) < 40, -pattern, pattern))
    assert_array_equal(np.sign(model.run(steps=10)[-1]), pattern)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("network", [NETWORKS[0], NETWORKS[3]], ids=describe)
def test_the_output_layer_never_overshoots(network, scale):
    """|t - V' phi| <= |e| and |V' - V| <= |e| / sqrt(rho), whatever the data."""
    model, past = fr.RAGD(network, weights=wide_weights(network), trace=1), Feedback(network)
    X, y = stream(network, 400)
    for u, target in zip(X, scale * y, strict=True):
        before = model.weights
        phi = past.advance(before, u).phi
        prediction = np.atleast_1d(model.step(u, target))
        past.history[-1] = past.history[-1]._replace(y=prediction)
        error, V = norm(target - prediction) * (1 + 1e-9), model.weights["V"]
        assert norm(target - V @ phi) <= error
        assert norm(V - before["V"]) <= error / np.sqrt(model.trace["rho_V"][-1])


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_dead_zone_keeps_bounded_noise_from_pushing_V_off_the_teacher(n_outputs):
    network, noise_bound = fr.OutputFeedback(2, 9, n_outputs, output_taps=()), 0.05
    rng, teacher = np.random.default_rng(1), wide_weights(network)
    X = rng.normal(size=(2000, 2))
    noise = rng.normal(size=(2000, n_outputs))
    noise *= noise_bound / norm(noise, axis=1, keepdims=True)
    y = fr.RAGD(network, weights=teacher).run(X).reshape(noise.shape) + noise

    def distances(dead_zone):
        start = teacher | {"V": np.zeros_like(teacher["V"])}
        model, history = fr.RAGD(network, weights=start, dead_zone=(dead_zone, np.inf)), []
        for row in zip(X, y, strict=True):
            model.step(*row)
            history.append(norm(model.weights["V"] - teacher["V"]))
        assert_array_equal(model.weights["W"], teacher["W"])
        return np.array(history)

    guarded = distances(noise_bound)
    assert np.diff(guarded).max() <= 1e-14
    assert guarded[-1] < guarded[0] / 2
    assert np.diff(distances(0.0)).max() > 1e-7


def test_clipping_the_error_prevents_lasting_damage_from_a_spike():
    X, y = stream(NETWORKS[0], 3000)
    spiked = y.copy()
    spiked[1000] = 1e6
    models = (fr.RAGD(NETWORKS[0], error_clip=1.0, scale=False) for _ in range(2))
    clean, hit = (next(models).run(X, targets) for targets in (y, spiked))
    assert np.mean((hit - y)[2000:] ** 2) < 1.1 * np.mean((clean - y)[2000:] ** 2)


@pytest.mark.parametrize("n_rows", [50_000, exhaustive(1_000_000)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("input_scale", [1, 1000])
def test_saturated_units_stay_finite_and_keep_learning(input_scale, dtype, n_rows):
    network = fr.OutputFeedback(1, slope=12.0)
    model = fr.RAGD(network, weights=wide_weights(network), dtype=dtype, trace=100)
    X, y = stream(network, n_rows)
    assert np.isfinite(model.run(input_scale * X, y)).all()
    assert all(np.isfinite(column).all() for column in model.trace.values())
    assert max(norm(matrix) for matrix in model.weights.values()) < 100
    assert np.ptp(model.trace["norm_V"]) > 0
