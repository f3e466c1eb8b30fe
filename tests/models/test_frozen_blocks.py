"""A frozen cell takes a run a block at a time, and must give what single steps give."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests.agreement import describe
from tests.registry import snapshot

NETWORKS = [
    (fr.LSTM(1, 8), {"dtype": "float32"}),
    (fr.GRU(2, 19, 3, taps=3, skip=True, recurrent_bias=True), {"loss": "cross_entropy"}),
    (fr.Elman(3, 4, 2, taps=7, bias=False), {"dtype": "float32"}),
]


def assert_a_run_equals_its_steps(model, X, cuts):
    twin = copy.deepcopy(model)
    answers = np.concatenate([model.run(rows) for rows in np.split(X, cuts)])
    assert_array_equal(answers, [twin.step(row) for row in X])
    assert snapshot(model) == snapshot(twin)


def scaled_and_frozen(network, n_rows=200, **settings):
    """It has units of its own, and a fence against wild values."""
    rng, learner = np.random.default_rng(0), fr.TBPTT(network, depth=2, **settings)
    X = 300 + 20 * rng.normal(size=(n_rows, network.n_inputs))
    labels = np.eye(network.n_outputs)[rng.integers(network.n_outputs, size=len(X))]
    learner.run(X, labels if "loss" in settings else 500 * X[:, :1] * (1 + labels))
    return learner.frozen(), X


@pytest.mark.parametrize(("network", "settings"), NETWORKS, ids=describe)
def test_blocks_of_any_length_and_a_wild_value(network, settings):
    model, X = scaled_and_frozen(network, **settings)
    assert_a_run_equals_its_steps(model, X, [3, 7, 12, 141])
    X[70, -1] = 1e9
    with pytest.warns(RuntimeWarning, match="taken as missing"):
        assert_a_run_equals_its_steps(model, X, [])


def test_a_prediction_is_not_reused_after_a_run():
    model, X = scaled_and_frozen(fr.LSTM(1, 8), dtype="float32")
    twin = copy.deepcopy(model)
    model.predict(X[0])
    model.run(X), twin.run(X)
    assert model.step(X[0]) == twin.step(X[0])


def assert_an_overflow_names_its_row(row):
    weights = {"W": [[0.5]], "U": [[1.0]], "C": [[1.0]], "D": [[3e38]]}
    model = fr.Frozen(fr.Elman(1, 1, bias=False, skip=True), weights, dtype="float32")
    X = np.where(np.arange(200) == row, 2, 2.0**-120)
    expected = copy.deepcopy(model).run(X[:row])
    with pytest.raises(fr.DivergenceError) as caught:
        model.run(X)
    assert caught.value.row == model.n_rows == row
    assert_array_equal(caught.value.predictions, expected)


@pytest.mark.parametrize("row", [10, 64, 199])
def test_an_overflow_names_its_row_and_keeps_the_answers_before_it(row):
    assert_an_overflow_names_its_row(row)
