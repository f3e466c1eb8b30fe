"""Models inside users' own compiled loops."""

import contextlib
import copy
import gc
import multiprocessing
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn import jit
from fastrnn._fleet import store
from fastrnn._kernels.machine import atomic_load
from fastrnn._models.model import handle_of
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
        WOGD.make(scale=False).run(X, y)
    with pytest.raises(fr.DivergenceError, match="diverged") as caught:
        predict_and_step(jit.state(WOGD.make(scale=False)), X, y[:, None])
    assert caught.value.row == expected.value.row


@numba.njit(nogil=True)
def run_streams(states, X, Y):
    out = np.empty_like(Y)
    for i in range(len(states)):
        jit.step(states[i], X[i], Y[i], out[i])
    return out


@every_model
def test_a_fleets_streams_learn_in_compiled_code_as_in_run(case):
    ids, (X, y) = ["a", 7, "b", 7] * 30, case.rows(120)
    Y, fleet, twin = y.reshape(120, -1), fr.Fleet(case.make()), fr.Fleet(case.make())
    expected = twin.run(ids, X, Y)
    assert_array_equal(fleet.run(ids[:2], X[:2], Y[:2]), expected[:2])
    assert_array_equal(run_streams(jit.states(fleet, ids[2:]), X[2:], Y[2:]), expected[2:])
    assert snapshot(fleet) == snapshot(twin)


def test_one_streams_prediction_is_not_taken_for_anothers():
    X, y = WOGD.rows(40)
    fleet, out = fr.Fleet(WOGD.make()), np.empty(1)
    fleet.run([0] * 40, X, y)
    expected, states = fleet.predict([1], X[:1]), jit.states(fleet, range(999))
    jit.predict(states[0], X[0], out)
    jit.step(states[1], X[0], None, out)
    assert_array_equal(out, expected)
    jit.simulate(states[0], X[:1], out)
    assert_array_equal(out, fleet[0].simulate(X[:1]))


def test_a_fleet_may_grow_or_go_but_keeps_the_streams_that_it_has_lent(monkeypatch):
    monkeypatch.setattr(store, "_PAGE_BYTES", 20_000)
    X, y = WOGD.rows(60)
    fleet, expected = fr.Fleet(WOGD.make()), WOGD.make().run(X, y[:, None])
    state, other = jit.states(fleet, ["pump"])[0], jit.states(fleet, ["fan"])
    fleet.run(range(60), X, y)
    del fleet[0], other, fleet["fan"]
    with pytest.raises(ValueError, match=r"'pump'.*jit\.states"):
        del fleet["pump"]
    assert_array_equal(predict_and_step(state, X[:30], y[:30, None])[1], expected[:30])
    assert fleet["pump"].n_rows == 30
    del fleet
    gc.collect()
    fr.Fleet(WOGD.make(seed=1)).run(range(60), X, y)
    assert_array_equal(predict_and_step(state, X[30:], y[30:, None])[1], expected[30:])


@numba.njit(parallel=True)
def tick_in_parallel(states, X, y):
    out = np.zeros((len(states), 1))
    for i in numba.prange(len(states)):
        jit.step(states[i], X[i], y[i], out[i])
    return out[:, 0]


def trouble_under_prange():
    """In a process of its own, since Numba's threads do not survive other tests' forks."""
    store._PAGE_BYTES = 20_000
    ids, (X, y) = np.arange(8), WOGD.rows(8)
    fleet, twin = (fr.Fleet(WOGD.make(scale=False)) for _ in range(2))
    states = jit.states(fleet, ids)
    for each in fleet, twin:
        each.run(range(8, 68), *WOGD.rows(60))  # growing moves the marks of failure
    X[[1, 5]], y[[2, 4]] = np.nan, 1e308
    with warnings.catch_warnings(action="ignore"):
        expected = [twin.run(ids, X, y) for _ in range(20)]
    assert_array_equal([tick_in_parallel(states, X, y) for _ in range(20)], expected)
    with pytest.warns(RuntimeWarning, match="skipped 40 of its rows.*diverged in 2 of") as caught:
        assert fleet.failed == twin.failed == (2, 4)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert [fleet[i].n_rows for i in (0, 1, 3, 5, 6, 7)] == [20, 0, 20, 0, 20, 20]
        assert np.isnan(fleet.run([2, 4], X[6:], y[6:])).all()


def test_a_bad_row_or_a_divergence_under_prange_costs_no_other_stream_a_row(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    child = multiprocessing.get_context("spawn").Process(target=trouble_under_prange)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_fleets_stream_gives_nan_for_a_bad_plan_and_may_be_replaced_after_it_fails():
    (X, y), fleet, out = WOGD.rows(30), fr.Fleet(WOGD.make(scale=False)), np.zeros(2)
    states = jit.states(fleet, ["pump"] * 30)
    jit.simulate(states[0], np.full((2, 3), np.nan), out)
    assert np.isnan(out).all()
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="skipped 1 "):
        fleet.run(["pump"] * 30, X, y)
    assert fleet["pump"].n_rows == 0
    with pytest.warns(RuntimeWarning, match="diverged"):
        fleet.run(["pump"] * 30, X, np.full(30, 1e308))
    assert np.isnan(run_streams(states, X, y[:, None])).all()
    fleet["pump"] = fleet.template
    assert_array_equal(run_streams(states, X, y[:, None])[:, 0], fleet.template.run(X, y))


def test_threads_step_different_streams_at_once():
    ids, (X, y) = np.arange(24_000) // 4000, WOGD.rows(24_000)
    fleet = fr.Fleet(WOGD.make())
    pieces = [np.split(rows, 6) for rows in (jit.states(fleet, ids), X, y[:, None])]
    with ThreadPoolExecutor(6) as pool:
        predictions = np.concatenate(list(pool.map(run_streams, *pieces)))
    assert_array_equal(predictions[:, 0], fr.Fleet(WOGD.make()).run(ids, X, y))


def test_mistakes_with_fleets_are_named():
    fleet, out = fr.Fleet(WOGD.make()), np.empty(1)
    states = jit.states(fleet, [1, 2])
    with pytest.warns(RuntimeWarning, match=r"copy of a fleet's stream.*jit\.states") as caught:
        jit.state(fleet[1])
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        jit.state(copy.copy(fleet[1]))
    with pytest.raises(ValueError, match=r"jit\.states"):
        jit.state(fleet)
    with pytest.raises(ValueError, match="fleet must be"):
        jit.states(WOGD.make(), [1])
    with pytest.raises(numba.TypingError, match=r"an item of jit\.states"):
        jit.step(states, np.ones(3), 1.0, out)
    with pytest.raises(ValueError, match="not as a global or copy"):
        jit.step(states[[1]][0], np.ones(3), 1.0, out)
    assert len(jit.states(fleet, [])) == 0


def learn_until_stopped(state, X, y, stop):
    out = np.empty(1)
    for row in range(100 * len(y)):
        jit.step(state, X[row % len(y)], y[row % len(y)], out)
        if atomic_load(stop.ctypes.data):
            return


LOOPS = {nogil: numba.njit(nogil=nogil)(learn_until_stopped) for nogil in (True, False)}
ROWS = WOGD.rows(5000)


@contextlib.contextmanager
def learning_meanwhile(state):
    stop = np.zeros(1, np.int64)
    LOOPS[True](state, *(rows[:0] for rows in ROWS), stop)
    thread = threading.Thread(target=LOOPS[True], args=(state, *ROWS, stop))
    thread.start()
    try:
        yield
    finally:
        stop[0] = 1
        thread.join()


def after(n_rows, model):
    rows = np.arange(model.n_rows, n_rows) % 5000
    model.run(ROWS[0][rows], ROWS[1][rows])
    return model


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
@pytest.mark.parametrize("in_a_fleet", [False, True])
def test_a_copy_beside_a_compiled_loop_is_whole(copier, in_a_fleet):
    thing, copies = fr.Fleet(WOGD.make()) if in_a_fleet else WOGD.make(), {}
    with learning_meanwhile(jit.states(thing, [0])[0] if in_a_fleet else jit.state(thing)):
        while len(copies) < 20 and 500_000 not in copies:
            model = copier(thing)[0] if in_a_fleet else copier(thing)
            copies[model.n_rows] = model
    replay = WOGD.make()
    assert [snapshot(after(n, replay)) == snapshot(copies[n]) for n in copies] == [True] * 20


def test_a_loop_that_holds_the_gil_waits_for_a_call_that_needs_it():
    model, (X, y) = WOGD.make(), ROWS
    state, stop = jit.state(model), np.ones(1, np.int64)
    LOOPS[False](state, X, y, stop)
    thread = threading.Thread(target=LOOPS[False], args=(state, X, y, stop))
    with handle_of(model).lock:
        thread.start()
        thread.join(0.05)
        assert model.n_rows == 1
    thread.join()
    assert model.n_rows == 2


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_beside_a_compiled_loop_has_a_whole_model():
    model = WOGD.make()

    def in_child():
        assert snapshot(model) == snapshot(after(model.n_rows, WOGD.make()))

    children = [multiprocessing.get_context("fork").Process(target=in_child) for _ in range(3)]
    with learning_meanwhile(jit.state(model)):
        for child in children:
            child.start()
    for child in children:
        child.join(60)
        child.kill()
    assert [child.exitcode for child in children] == [0, 0, 0]
