"""Cross-entropy stays exact where a naive sigmoid, softmax or logarithm would overflow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrnn as fr
from tests.agreement import assert_close, assert_same_weights, describe, pair, stream

WOGD = {"window": 4, "lr_recurrent": 1e-3, "lr_input": 1e-3, "max_readout_norm": 1e15}
CASES = [
    (fr.WOGD, fr.Elman, "float64", WOGD),
    (fr.WOGD, fr.Elman, "float32", WOGD),
    (fr.TBPTT, fr.LSTM, "float64", {"depth": 2, "optimizer": "sgd", "lr": 1e-3}),
    (fr.TBPTT, fr.OutputFeedback, "float32", {"depth": 2, "optimizer": "sgd", "lr": 1e-3}),
    (fr.RTRL, fr.GRU, "float64", {"lr": 1e-3}),
    (fr.RTRL, fr.OutputFeedback, "float64", {"lr": 1e-3}),
]


def loud_pair(learner, kind, dtype, settings, n_outputs, scale):
    """A classifier and its oracle, with the readout multiplied by `scale`."""
    network = kind(3, 9 if dtype == "float32" else 5, n_outputs)
    weights = dict(learner(network, dtype=dtype).weights)
    readout = "V" if kind is fr.OutputFeedback else "C"
    weights[readout] = scale * weights[readout]
    common = {"weights": weights, "dtype": dtype, "loss": "cross_entropy", "trace": 50}
    return pair(learner, network, **common, **settings)


@pytest.mark.parametrize("scale", [1e2, 1e4, 1e12])
@pytest.mark.parametrize("n_outputs", [1, 4])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0].__name__}-{case[1].__name__}")
def test_extreme_logits_give_probabilities_and_a_finite_loss(case, n_outputs, scale):
    model, _ = loud_pair(*case, n_outputs, scale)
    X, y = stream(model.network, 50, "cross_entropy")
    probabilities = model.run(X, y)
    assert np.all((probabilities >= 0) & (probabilities <= 1))
    if n_outputs > 1:
        assert_allclose(probabilities.sum(axis=1), 1, rtol=10 * np.finfo(model.dtype).eps)
    assert np.all(np.isfinite(model.trace["loss"]) & (model.trace["loss"] >= 0))
    assert all(np.isfinite(matrix).all() for matrix in model.weights.values())


@pytest.mark.parametrize("n_outputs", [1, 4])
@pytest.mark.parametrize(
    ("learner", "kind", "dtype", "settings"), [CASES[0], CASES[2], CASES[4]], ids=describe
)
def test_extreme_logits_match_the_oracle(learner, kind, dtype, settings, n_outputs):
    model, oracle = loud_pair(learner, kind, dtype, settings, n_outputs, scale=1e5)
    X, y = stream(model.network, 50, "cross_entropy")
    frozen = X[:-1], y[:-1]
    expected = oracle.run(*frozen, learn=False)
    # Relative, so that a probability of 1e-200 is not passed off as zero.
    assert_allclose(model.run(*frozen, learn=False), expected, rtol=1e-9, atol=1e-300)
    assert_close(model.trace["loss"], oracle.trace["loss"])
    assert oracle.trace["loss"].max() > 750
    model.step(X[-1], y[-1])
    oracle.step(X[-1], y[-1])
    assert_same_weights(model, oracle)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_soft_targets_match_the_oracle(n_outputs):
    model, oracle = pair(fr.RTRL, fr.Elman(2, 5, n_outputs), lr=0.1, loss="cross_entropy", trace=40)
    X, labels = stream(model.network, 40, "cross_entropy")
    y = 0.7 * labels + 0.1
    assert_close(model.run(X, y), oracle.run(X, y))
    assert_close(model.trace["loss"], oracle.trace["loss"])
