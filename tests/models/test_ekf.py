"""The extended Kalman filter against its oracle, and its stability on long streams."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests.agreement import (
    LOSSES,
    NETWORKS,
    assert_agree,
    assert_close,
    assert_same_trace,
    describe,
    exhaustive,
    pair,
    stream,
)

NOISES = {"prior_variance": 0.1, "process_noise": 1e-4, "measurement_noise": 0.5}


def filters(network, decoupled=False, **settings):
    return pair(fr.EKF, network, decoupled=decoupled, trace=60, **NOISES | settings)


@pytest.mark.parametrize("shape", [(2, 1, 1), (3, 5, 1), (2, 4, 3), (0, 9, 2)], ids=str)
@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("decoupled", [False, True])
def test_both_filters_match_the_oracle(decoupled, loss, kind, shape):
    model, oracle = filters(kind(*shape), decoupled, loss=loss)
    assert_agree(model, oracle)
    assert_same_trace(model, oracle)


@pytest.mark.parametrize("network", [fr.Elman(140, 2, 2), fr.OutputFeedback(0, 131)], ids=describe)
def test_groups_too_long_for_one_block_match_the_oracle(network):
    assert_agree(*filters(network, decoupled=True), n_rows=30)


@pytest.mark.parametrize(
    "noises",
    [
        {"process_noise": 0.0},
        {"process_noise": 1.0},
        {"prior_variance": 2.0},
        {"measurement_noise": 0.05},
    ],
    ids=describe,
)
def test_each_noise_matches_the_oracle(noises):
    assert_agree(*filters(fr.Elman(3, 6, 2), **noises))


@pytest.mark.parametrize("kind", [fr.Elman, *map(exhaustive, NETWORKS[1:])])
def test_single_precision_follows_the_oracle(kind):
    assert_agree(*filters(kind(2, 5, 2), dtype="float32"))


def test_it_is_ridge_regression_where_the_network_is_linear_in_its_weights():
    """Saturated units have no slope, which leaves only the readout to estimate."""
    rng = np.random.default_rng(0)
    X, y = rng.choice([-1.0, 1.0], (200, 4)), rng.normal(size=(200, 2))
    weights = {"W": np.zeros((4, 4)), "U": 100 * np.eye(4), "C": np.zeros((2, 4))}
    noises = NOISES | {"process_noise": 0.0}
    model = fr.EKF(fr.Elman(4, 4, 2, bias=False), weights=weights, decoupled=False, **noises)
    model.run(X, y)
    ridge = noises["measurement_noise"] / noises["prior_variance"]
    assert_close(model.weights["C"], np.linalg.solve(X.T @ X + ridge * np.eye(4), X.T @ y).T)


@pytest.mark.parametrize("decoupled", [False, True])
@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
def test_it_learns_what_only_memory_can_predict(kind, decoupled):
    X, _ = stream(kind(1, 5), 3000)
    y = np.tanh(np.roll(X, 1))
    errors = fr.EKF(kind(1, 5), decoupled=decoupled).run(X, y) - y
    assert np.mean(errors[-500:] ** 2) < 0.02 * y.var()


@pytest.mark.parametrize("n_rows", [30_000, exhaustive(1_000_000)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("decoupled", [False, True])
def test_a_long_stretch_without_excitation_leaves_it_able_to_learn(decoupled, dtype, n_rows):
    """The decoupled filter grows too sure meanwhile, and takes thousands of rows to recover."""
    network = fr.Elman(2, 4)
    X, y = stream(network, 10_000)
    fresh, stalled = (fr.EKF(network, decoupled=decoupled, dtype=dtype) for _ in range(2))
    stalled.run(np.ones((n_rows, 2)), np.full(n_rows, 0.5))
    expected, errors = fresh.run(X, y) - y, stalled.run(X, y) - y
    assert np.abs(errors).max() < 10
    assert np.mean(errors[5000:] ** 2) < 1.05 * np.mean(expected[5000:] ** 2)


def covariance_blocks(model):
    rows = model._handle.memory[model._rule.covariance.rows].astype(float)
    blocks = np.split(rows, range(rows.shape[1], len(rows), rows.shape[1]))
    return [block[:, : len(block)] for block in blocks]


@pytest.mark.parametrize("n_rows", [20_000, exhaustive(1_000_000)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("decoupled", [False, True])
@pytest.mark.parametrize(
    "noises",
    [{}, {"process_noise": 0.0, "measurement_noise": 1e-9}, {"process_noise": 1.0}],
    ids=describe,
)
def test_the_covariance_stays_symmetric_positive_and_bounded(noises, decoupled, dtype, n_rows):
    """Through ordinary rows, stuck inputs, zeros and saturating inputs, each in turn."""
    model = fr.EKF(fr.Elman(2, 4, 2), decoupled=decoupled, scale=False, dtype=dtype, **noises)
    X, y = stream(model.network, n_rows // 20)
    for inputs in [X, np.ones_like(X), np.zeros_like(X), 100 * X] * 5:
        assert np.isfinite(model.run(inputs, y)).all()
        for P in covariance_blocks(model):
            assert_array_equal(P, P.T)
            assert P.diagonal().min() > 0
            assert P.diagonal().max() <= np.asarray(model.prior_variance, dtype)
            correlations = P / np.sqrt(np.outer(P.diagonal(), P.diagonal()))
            assert np.linalg.eigvalsh(correlations)[0] > 0


@pytest.mark.parametrize(("n_hidden", "decoupled"), [(8, False), (64, True)])
def test_only_large_networks_are_decoupled_unasked(n_hidden, decoupled):
    assert fr.EKF(fr.Elman(4, n_hidden)).decoupled is decoupled
