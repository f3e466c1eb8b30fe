"""Taps are earlier inputs given by hand, and a delay is a learner that runs behind."""

import copy
import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from tests.agreement import describe, exhaustive, stream

CELLS = [
    (fr.WOGD, fr.Elman(2, 5, 2, skip=True, taps=3)),
    (fr.EKF, fr.Elman(2, 3, skip=True, taps=3)),
    (fr.TBPTT, fr.GRU(1, 4, 2, taps=4, bias=False)),
    exhaustive(fr.WOGD, fr.LSTM(2, 3, taps=2)),
    exhaustive(fr.RTRL, fr.GRU(2, 3, taps=2)),
    exhaustive(fr.EKF, fr.LSTM(1, 2, taps=5)),
]
FEEDBACK = [
    (fr.RAGD, fr.OutputFeedback(2, 9, 2)),
    (fr.EKF, fr.OutputFeedback(1, 4)),
    exhaustive(fr.TBPTT, fr.OutputFeedback(2, 5)),
    exhaustive(fr.RTRL, fr.OutputFeedback(2, 5)),
]
cells = pytest.mark.parametrize(("learner", "network"), CELLS, ids=describe)
networks = pytest.mark.parametrize(("learner", "network"), CELLS + FEEDBACK, ids=describe)


def tapped(X, taps):
    padded = np.vstack([np.zeros((taps - 1, X.shape[1])), X])
    return np.hstack([padded[taps - 1 - age : len(padded) - age] for age in range(taps)])


def late(y, delay):
    """The first rows have targets that belong to no row."""
    return np.vstack([np.ones((delay, y.shape[1])), y[:-delay]])


@cells
def test_taps_are_earlier_rows_given_by_hand(learner, network):
    wide = dataclasses.replace(network, n_inputs=network.n_inputs * network.taps, taps=1)
    model, by_hand = learner(network), learner(wide)
    X, y = stream(network, 50)
    for _ in range(2):
        assert_array_equal(model.run(X, y), by_hand.run(tapped(X, network.taps), y))
        assert_array_equal(model.state["inputs"], X[1 - network.taps :])
        model.reset_state()
        by_hand.reset_state()


@networks
@pytest.mark.parametrize("delay", [0, 4])
def test_rollouts_and_copies_start_from_the_present(learner, network, delay):
    model, (X, y) = learner(network, delay=delay), stream(network, 50)
    model.run(X[:44], y[:44])
    ahead, restarted = X[44:], copy.deepcopy(model)
    restarted.reset_state(state=model.state)
    nudges = 1e-6 * np.eye(ahead.size).reshape(-1, *ahead.shape)
    slopes = (model.simulate(ahead + nudges) - model.simulate(ahead - nudges)) / 2e-6
    jacobian = model.jacobian(ahead).reshape(-1, ahead.size)
    assert_allclose(jacobian, slopes.reshape(ahead.size, -1).T, atol=1e-7)
    others = model.simulate(ahead), model.frozen().run(ahead), restarted.run(ahead)
    expected = model.run(ahead)
    for found in others:
        assert_allclose(found, expected, atol=1e-12)


@networks
@pytest.mark.parametrize("delay", [1, 7])
def test_a_delay_is_a_learner_behind_and_a_state_in_the_present(learner, network, delay):
    model, behind = learner(network, delay=delay), learner(network)
    X, y = stream(network, 40)
    weights, state = np.resize([1, 0.5, 0, 2], len(X)), behind.state
    found = model.run(X, late(y, delay), weight=weights)
    for row in range(len(X)):
        present = behind.frozen()
        present.reset_state(state=state)
        assert_allclose(np.ravel(found[row]), present.step(X[row]), atol=1e-10)
        state = present.state
        if row >= delay:
            behind.step(X[row - delay], y[row - delay], weight=weights[row])
    for name, expected in behind.weights.items():
        assert_array_equal(model.weights[name], expected)


def test_a_reset_drops_the_rows_that_wait():
    network = fr.Elman(2, 5, 2)
    model, (X, y) = fr.WOGD(network, delay=6, trace=20), stream(network, 30)
    model.run(X, y)
    model.reset_state()
    before = model.weights["C"]
    model.run(X[:6], y[:6])
    assert_array_equal(model.weights["C"], before)
    model.step(X[6], y[6])
    assert not np.array_equal(model.weights["C"], before)
    assert np.isnan(model.trace["loss"]).tolist() == [False] * 13 + [True] * 6 + [False]


def test_late_targets_in_raw_units_are_learned():
    network = fr.Elman(2, 3, skip=True, taps=3)
    X, y = stream(network, 3000)
    X, y = 1e3 * X + 5e4, 1e-3 * y
    found = fr.EKF(network, delay=500).run(X, late(y, 500))
    assert np.mean((found - y)[-500:] ** 2) < 0.3 * y.var()


def test_a_deviation_is_that_of_the_present_row():
    network = fr.Elman(2, 3, skip=True, taps=3)
    X, y = stream(network, 40)
    model, prompt = fr.EKF(network, delay=5), fr.EKF(network)
    model.run(X, late(y, 5))
    prompt.run(X[:35], y[:35])
    prompt.run(X[35:])
    assert model.predict_std(X[0]) == pytest.approx(prompt.predict_std(X[0]))


def test_a_forecaster_refuses_a_learner_with_a_delay():
    with pytest.raises(ValueError, match="no delay"):
        fr.Forecaster(learner=lambda i, o: fr.WOGD(fr.Elman(i, 3, o), delay=2))
