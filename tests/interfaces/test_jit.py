"""Models inside users' own compiled loops."""

import gc
import pickle

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn import jit
from tests.registry import CASES, every_model, snapshot

WOGD = CASES["wogd-elman"]


@numba.njit
def predict_and_step(state, X, Y):
    foretold, stepped = np.empty_like(Y), np.empty_like(Y)
    for t in range(len(X)):
        jit.predict(state, X[t], foretold[t])
        jit.step(state, X[t], Y[t], stepped[t])
    return foretold, stepped


@every_model
def test_a_compiled_loop_equals_run_and_the_model_sees_it(case):
    X, y = case.rows(120)
    Y = y.reshape(120, -1)
    model, twin = case.make(), case.make()
    state, expected = jit.state(model), twin.run(X, Y)
    assert_array_equal(predict_and_step(state, X[:50], Y[:50]), [expected[:50]] * 2)
    assert_array_equal(model.run(X[50:70], Y[50:70]), expected[50:70])
    assert_array_equal(predict_and_step(state, X[70:], Y[70:]), [expected[70:]] * 2)
    assert snapshot(model) == snapshot(twin)
    assert len(predict_and_step.signatures) == 1


def test_a_state_keeps_its_model_alive():
    X, y = WOGD.rows(50)
    state = jit.state(WOGD.make())
    gc.collect()
    others = [WOGD.make(seed=1) for _ in range(5)]
    assert_array_equal(predict_and_step(state, X, y[:, None])[1][:, 0], WOGD.make().run(X, y))
    assert {other.n_rows for other in others} == {0}


def test_rows_may_be_tuples_numbers_none_or_any_array():
    model, twin, out = WOGD.make(), WOGD.make(), np.empty(1)
    for x, y in [((1.0, 2.0, 0.5), 1), (np.arange(6, dtype=np.float32)[::2], None)]:
        jit.step(jit.state(model), x, y, out)
        assert out[0] == twin.step(x, y)
    assert snapshot(model) == snapshot(twin)


def test_bad_rows_raise_and_change_nothing():
    model = WOGD.make()
    state, before = jit.state(model), snapshot(model)
    for X, Y, message in [
        (np.ones((1, 4)), np.ones((1, 1)), "x must have one value for each"),
        (np.ones((1, 3)), np.ones((1, 2)), "y and out must have one value for each"),
        (np.full((1, 3), np.nan), np.ones((1, 1)), "x is not finite"),
        (np.ones((1, 3)), np.full((1, 1), np.inf), "y is infinite"),
    ]:
        with pytest.raises(ValueError, match=message):
            predict_and_step(state, X, Y)
        assert snapshot(model) == before
    with pytest.raises(numba.TypingError, match="array of floats"):
        jit.predict(state, np.ones(3), np.ones(1, int))
    with pytest.raises(TypeError, match="its own process"):
        pickle.dumps(state)
    with pytest.raises(ValueError, match="model must be"):
        jit.state(fr.Elman(1))


def test_divergence_raises_at_the_same_row_as_in_run():
    X, y = WOGD.rows(30)
    y[12:] = 1e308
    with pytest.raises(fr.DivergenceError) as expected:
        WOGD.make().run(X, y)
    with pytest.raises(fr.DivergenceError, match="diverged") as caught:
        predict_and_step(jit.state(WOGD.make()), X, y[:, None])
    assert caught.value.row == expected.value.row
