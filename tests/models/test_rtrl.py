"""RTRL and N-RTRL against their oracle."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests.agreement import (
    LOSSES,
    NETWORKS,
    assert_agree,
    assert_same_trace,
    describe,
    exhaustive,
    pair,
    stream,
)


@pytest.mark.parametrize("rate", [{"lr": 0.05}, {"normalizer": 0.7}], ids=describe)
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
def test_every_network_loss_and_rate_matches_the_oracle(kind, loss, n_outputs, rate):
    model, oracle = pair(fr.RTRL, kind(2, 5, n_outputs), loss=loss, trace=60, **rate)
    assert_agree(model, oracle)
    assert_same_trace(model, oracle)


@pytest.mark.parametrize(("n_inputs", "n_hidden"), [(3, 1), (0, 4), (11, 8), (2, 17), (1, 33)])
@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
def test_any_size_matches_the_oracle(kind, n_inputs, n_hidden):
    network = kind(n_inputs, n_hidden, 2, bias=n_hidden % 2 == 0)
    assert_agree(*pair(fr.RTRL, network, lr=0.02), n_rows=30)


@pytest.mark.parametrize(
    "taps",
    [{"output_taps": ()}, {"output_taps": (4, 2)}, {"input_taps": (2,), "output_taps": (1,)}],
    ids=describe,
)
def test_any_taps_match_the_oracle(taps):
    assert_agree(*pair(fr.RTRL, fr.OutputFeedback(2, 7, 2, **taps), lr=0.05))


@pytest.mark.parametrize("kind", [fr.GRU, *(exhaustive(k) for k in NETWORKS if k is not fr.GRU)])
def test_single_precision_follows_the_oracle(kind):
    assert_agree(*pair(fr.RTRL, kind(3, 19, 2), lr=0.02, dtype="float32"))


def test_a_normalizer_of_zero_matches_the_oracle():
    assert_agree(*pair(fr.RTRL, fr.OutputFeedback(1, 10), normalizer=0.0), n_rows=30)


def test_a_zero_denominator_skips_the_update():
    network = fr.Elman(2, 5, bias=False)
    model = fr.RTRL(network, normalizer=0.0)
    before = model.weights
    model.run(np.zeros((3, 2)), np.ones(3))
    for name, matrix in model.weights.items():
        assert_array_equal(matrix, before[name])


@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
def test_it_learns_what_only_memory_can_predict(kind):
    X, _ = stream(kind(1, 8), 20_000)
    y = np.tanh(np.roll(X, 1))
    errors = fr.RTRL(kind(1, 8), lr=0.05).run(X, y) - y
    assert np.mean(errors[-2000:] ** 2) < 0.05 * y.var()


AT_AN_UNSTABLE_REST = {
    "cell": (fr.Elman(1, 1, bias=False), {"W": [[2.0]], "U": [[0.0]], "C": [[1.0]]}),
    "feedback": (
        fr.OutputFeedback(1, 2, input_taps=(0,), output_taps=(1, 2)),
        {"W": [[0.0, 1.0, 1.0], [0.0, -1.0, -1.0]], "V": [[1.0, -1.0]]},
    ),
}


@pytest.mark.parametrize("learner", [fr.RTRL, fr.EKF])
@pytest.mark.parametrize("case", AT_AN_UNSTABLE_REST.values(), ids=AT_AN_UNSTABLE_REST)
def test_sensitivities_that_double_on_every_row_do_not_overflow(learner, case):
    network, weights = case
    assert_array_equal(learner(network, weights=weights).run(np.ones(3000), np.zeros(3000)), 0)
