"""Runs a learner beside its oracle, and requires the same answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrnn as fr

from . import oracles

TOLERANCE = {"float64": 1e-9, "float32": 2e-4}
CELLS = [fr.Elman, fr.LSTM, fr.GRU]
NETWORKS = [*CELLS, fr.OutputFeedback]
LOSSES = ["squared", "cross_entropy"]


def describe(value):
    """A test id for a network, a class or a dict of settings."""
    if isinstance(value, dict):
        return ",".join(f"{name}={setting}" for name, setting in value.items()) or "defaults"
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "n_hidden"):
        return f"{type(value).__name__}({value.n_inputs},{value.n_hidden},{value.n_outputs})"
    return None


def exhaustive(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def stream(network, n_rows, loss="squared", seed=0):
    """Unit-sized rows, (T, n_inputs) and (T, n_outputs), whose target depends on earlier inputs."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, network.n_inputs))
    mixing = rng.normal(size=(network.n_inputs, network.n_outputs))
    drive = X @ mixing / np.sqrt(max(network.n_inputs, 1))
    y = np.tanh(drive + np.roll(drive, 1, axis=0)) + 0.3 * rng.normal(size=drive.shape)
    if loss == "squared":
        return X, y
    return X, 1.0 * (y > 0 if network.n_outputs == 1 else y == y.max(axis=1, keepdims=True))


def pair(learner, network, *, dtype="float64", trace=0, weights=None, **settings):
    """A model, and the oracle of the same name that starts from the same weights."""
    model = learner(network, dtype=dtype, trace=trace, weights=weights, **settings)
    oracle = getattr(oracles, learner.__name__)(network, weights or model.weights, **settings)
    return model, oracle


def assert_close(actual, expected, dtype="float64", name=""):
    """NaN only matches NaN, and values far above one are compared relatively."""
    tolerance = TOLERANCE[dtype]
    bound = tolerance * np.maximum(1, np.abs(np.nan_to_num(expected)))
    assert np.shape(actual) == np.shape(expected), name
    assert_allclose(actual / bound, expected / bound, rtol=0, atol=1, err_msg=f"{name}, in bounds")


def assert_same_weights(model, oracle):
    assert model.weights.keys() == oracle.weights.keys()
    for name, expected in oracle.weights.items():
        assert_close(model.weights[name], expected, model.dtype, name)


def assert_agree(model, oracle, n_rows=60, weighted=False):
    """Through learning, missing targets, frozen rows and a reset. Returns the rows that learned."""
    X, y = stream(model.network, n_rows, oracle.loss)
    y[5::11] = np.nan
    y[7, -1] = np.nan
    weights = np.resize([0.5, 1, 0, 2.5, 1] if weighted else [1], n_rows)
    learning, frozen, resumed, restarted = np.split(
        np.arange(n_rows), [n_rows // 2, n_rows // 2 + 3, 3 * n_rows // 4]
    )
    for rows in learning, frozen, resumed, restarted:
        if rows is restarted:
            model.reset_state()
            oracle.reset_state()
        options = {"learn": rows is not frozen} | ({"weight": weights[rows]} if weighted else {})
        expected = oracle.run(X[rows], y[rows], **options)
        assert_close(model.run(X[rows], y[rows], **options), expected, model.dtype, "predictions")
        assert_same_weights(model, oracle)
    is_known = (np.any if oracle.loss == "squared" else np.all)(~np.isnan(y), axis=1)
    learned = is_known & (weights > 0)
    learned[frozen] = False
    return learned


def assert_same_trace(model, oracle, rows=slice(None)):
    traced, expected = model.trace, oracle.trace
    assert traced.keys() == expected.keys()
    for name in expected:
        assert_close(traced[name][rows], expected[name][rows], model.dtype, name)
