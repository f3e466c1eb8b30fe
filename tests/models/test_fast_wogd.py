"""WOGD with a stride, a least-squares readout or a skip."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from tests.agreement import (
    CELLS,
    LOSSES,
    assert_agree,
    assert_same_trace,
    describe,
    exhaustive,
    pair,
)

RATES = {"window": 6, "burn_in": 2, "lr_recurrent": 0.5, "lr_input": 0.4, "max_norm": 0.7}
RLS = {"stride": 3, "readout": "rls", "forgetting": 0.95}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("window_readout", ["current", "historic"])
@pytest.mark.parametrize(
    ("network", "rule"),
    [
        (fr.Elman(3, 7, skip=True), {"max_readout_norm": 0.6}),
        (fr.Elman(3, 7, 3, skip=True), RLS),
        (fr.Elman(30, 7, bias=False), RLS | {"stride": 1, "forgetting": 1.0}),
        (fr.Elman(0, 7, 2, skip=True), RLS | {"stride": 11}),
        (fr.GRU(2, 3, 2, skip=True, recurrent_bias=True), {"stride": 4, "max_readout_norm": 0.6}),
    ],
    ids=describe,
)
def test_it_matches_the_oracle(network, rule, window_readout, loss):
    settings = RATES | rule | {"loss": loss, "window_readout": window_readout}
    model, oracle = pair(fr.WOGD, network, trace=90, **settings)
    assert_agree(model, oracle, 90, weighted=True)
    assert_same_trace(model, oracle)


def test_an_lstm_in_single_precision_matches_the_oracle():
    network = fr.LSTM(2, 3, 2, skip=True)
    assert_agree(*pair(fr.WOGD, network, dtype="float32", **RATES, **RLS), weighted=True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kind", CELLS, ids=describe)
def test_every_cell_precision_and_readout_matches_the_oracle(kind, dtype):
    for n_hidden, rule, loss in itertools.product([3, 33], [RLS, {"stride": 2}], LOSSES):
        network = kind(4, n_hidden, 2, skip=True)
        assert_agree(*pair(fr.WOGD, network, dtype=dtype, loss=loss, **RATES, **rule))


def test_with_the_network_at_rest_the_readout_is_ridge_regression():
    rng = np.random.default_rng(0)
    X, y, weight = rng.normal(size=(200, 3)), rng.normal(size=200), rng.uniform(0, 2, 200)
    shapes = {"W": (7, 7), "U": (7, 4), "C": (1, 7), "D": (1, 4)}
    weights = {name: np.zeros(shape) for name, shape in shapes.items()}
    model = fr.WOGD.fast(fr.Elman(3, 7), lr_input=4.0, forgetting=1.0, weights=weights)
    model.run(X, y, weight=weight)
    Z = np.column_stack([X, np.ones(200)])
    ridge = np.linalg.solve(Z.T * weight @ Z + np.eye(4), Z.T * weight @ y)
    assert_allclose(model.weights["D"][0], ridge, atol=1e-9)


def test_a_trace_changes_no_prediction():
    X, y = fr.datasets.narma(300)
    plain, traced = (fr.WOGD.fast(fr.Elman(1, 7), stride=3, trace=n) for n in (0, 5))
    assert_array_equal(plain.run(X, y), traced.run(X, y))


def test_fast_turns_the_skip_on_and_takes_any_setting():
    model = fr.WOGD.fast(fr.GRU(2, 3, recurrent_bias=True), stride=7, seed=3)
    assert model.network == fr.GRU(2, 3, recurrent_bias=True, skip=True, taps=8)
    assert (model.stride, model.readout, model.seed) == (7, "rls", 3)
    with pytest.raises(ValueError, match="WOGD trains Elman, LSTM and GRU"):
        fr.WOGD.fast(fr.OutputFeedback(1))
    with pytest.raises(ValueError, match="does not cover a network with skip"):
        fr.WOGD.certified(fr.Elman(1, skip=True), 100)
    with pytest.raises(ValueError, match="covers neither a stride"):
        fr.theory.regret_bound(fr.WOGD(fr.Elman(1), stride=2), 100)


@pytest.mark.parametrize("dtype", ["float64", exhaustive("float32")])
@pytest.mark.parametrize("loss", LOSSES)
def test_it_stays_accurate_through_a_million_rows_with_constant_stretches(loss, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 2))
    for start, level in zip(range(50_000, 900_000, 200_000), [0, 1, -3, 0.01, 2], strict=True):
        X[start : start + 140_000] = level
    clean = np.tanh(X[:, 0] + np.roll(X[:, 1], 1))
    y = clean + 0.1 * rng.normal(size=len(X)) * (X[:, 0] != X[:, 1])
    y = y if loss == "squared" else 1.0 * (y > 0)
    errors = (fr.WOGD.fast(fr.Elman(2, 7), loss=loss, dtype=dtype).run(X, y) - y) ** 2
    before = errors[30_000:50_000].mean()
    assert before < y.var() / 5
    for end in range(190_000, 1_000_000, 200_000):
        assert errors[end - 1000 : end].mean() < before / 10
        assert errors[end + 500 : end + 5000].mean() < 2 * before
