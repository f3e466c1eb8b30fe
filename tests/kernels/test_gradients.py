"""At frozen weights, forward and backward differentiation agree with finite differences.

Each gradient is read off one plain descent step, taken after rows that do not learn.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrnn as fr
from tests.agreement import CELLS, LOSSES, NETWORKS, describe, stream
from tests.oracles.learner import flatten, unflatten

N_ROWS = 9


def random_weights(network):
    rng = np.random.default_rng(2)
    return {name: 0.5 * rng.normal(size=w.shape) for name, w in fr.RTRL(network).weights.items()}


def descent_step(model, X, y):
    before = flatten(model.weights)
    model.run(X[:-1], y[:-1], learn=False)
    model.step(X[-1], y[-1])
    return before - flatten(model.weights)


def loss_of(predictions, y, loss):
    if loss == "squared":
        return 0.5 * np.sum((predictions - y) ** 2)
    if y.shape[-1] == 1:
        predictions, y = np.hstack([predictions, 1 - predictions]), np.hstack([y, 1 - y])
    return -np.sum(y * np.log(predictions))


def finite_differences(network, weights, X, y, loss, last, learner=fr.RTRL):
    """The gradient of the summed loss of the `last` rows, by the flattened weights."""

    def total(vector):
        model = learner(network, weights=unflatten(vector, weights), loss=loss)
        return loss_of(model.run(X, y, learn=False)[-last:], y[-last:], loss)

    centre, step = flatten(weights), 1e-5
    nudges = step * np.eye(centre.size)
    return np.array([total(centre + nudge) - total(centre - nudge) for nudge in nudges]) / (
        2 * step
    )


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
def test_rtrl_and_full_depth_bptt_give_the_gradient(kind, loss, n_outputs):
    network = kind(2, 3, n_outputs, bias=True)
    weights, (X, y) = random_weights(network), stream(network, N_ROWS, loss)
    common = {"weights": weights, "lr": 1.0, "loss": loss}
    forward = descent_step(fr.RTRL(network, **common), X, y)
    backward = descent_step(fr.TBPTT(network, depth=N_ROWS - 1, optimizer="sgd", **common), X, y)
    truncated = descent_step(fr.TBPTT(network, depth=1, optimizer="sgd", **common), X, y)

    assert_allclose(forward, backward, rtol=0, atol=1e-12)
    expected = finite_differences(network, weights, X, y, loss, last=1)
    assert_allclose(forward, expected, rtol=0, atol=1e-7)
    assert np.abs(truncated - expected).max() > 1e-5


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("cell", CELLS, ids=describe)
def test_wogd_descends_the_gradient_of_the_window(cell, loss, n_outputs):
    network, window = cell(2, 3, n_outputs), 5
    weights, (X, y) = random_weights(network), stream(network, N_ROWS, loss)
    model = fr.WOGD(
        network,
        weights=weights,
        window=window,
        burn_in=N_ROWS - window,
        lr_recurrent=0.0,
        lr_input=0.0,
        lr_readout=0.0,
        min_lr_readout=0.0,
        max_norm=100.0,
        loss=loss,
    )
    hidden = slice(weights["W"].size + weights["U"].size)
    expected = finite_differences(network, weights, X, y, loss, last=window) / window
    model.run(X[:-1], y[:-1])  # at rates of zero, since the window needs these targets
    step = descent_step(model.replace(lr_recurrent=1.0, lr_input=1.0), X[-1:], y[-1:])
    assert_allclose(step[hidden], expected[hidden], rtol=0, atol=1e-7)
