"""Checks of a frozen cell's blocks, for both backends."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests.registry import snapshot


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


def assert_an_overflow_names_its_row(row):
    weights = {"W": [[0.5]], "U": [[1.0]], "C": [[1.0]], "D": [[3e38]]}
    model = fr.Frozen(fr.Elman(1, 1, bias=False, skip=True), weights, dtype="float32")
    X = np.where(np.arange(200) == row, 2, 2.0**-120)
    expected = copy.deepcopy(model).run(X[:row])
    with pytest.raises(fr.DivergenceError) as caught:
        model.run(X)
    assert caught.value.row == model.n_rows == row
    assert_array_equal(caught.value.predictions, expected)
