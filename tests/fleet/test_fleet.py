"""A fleet is many models run alone."""

import copy
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._fleet import schedule, store
from tests.fleet.support import some_ids
from tests.registry import CASES, cases, every_model, snapshot

WOGD = CASES["wogd-elman"]


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(store, "_PAGE_BYTES", 20_000)


def alone(template, ids, X, y):
    predictions, models = np.empty(y.shape), {}
    for name in dict.fromkeys(ids):
        rows = [row for row, other in enumerate(ids) if other == name]
        models[name] = fr.Fleet(template).template
        predictions[rows] = models[name].run(X[rows], y[rows])
    return predictions, models


@every_model
@pytest.mark.parametrize("threads", [1, 3])
def test_each_stream_equals_its_model_alone(case, threads, tmp_path):
    template = case.make()
    template.run(*case.rows(20, seed=5))
    ids, (X, y) = some_ids(3000), case.rows(3000)
    expected, models = alone(template, ids, X, y)
    fleet, pieces = fr.Fleet(template, threads=threads), []
    template.run(X[:9], y[:9])
    for rows in (np.s_[:0], np.s_[:1], np.s_[1:7], np.s_[7:100], np.s_[100:]):
        pieces.append(fleet.run(ids[rows], X[rows], y[rows]))
        fleet.save(tmp_path / "fleet")
        fleet = pickle.loads(pickle.dumps(fr.load(tmp_path / "fleet")))
    assert_array_equal(np.concatenate(pieces), expected)
    assert list(fleet) == list(models)
    assert all(snapshot(fleet[name]) == snapshot(models[name]) for name in models)
    assert (fleet.threads, fleet.failed) == (threads, ())


@every_model
def test_a_new_stream_has_what_its_template_learned_on_a_fresh_sequence(case):
    template, (X, y) = case.make(), case.rows(21)
    template.run(X[:20], y[:20])
    fleet = fr.Fleet(template)
    template.reset_state()
    assert_array_equal(fleet.run(["new"], X[20:], y[20:]), template.run(X[20:], y[20:]))


@every_model
def test_predict_foretells_run_and_creates_no_id(case):
    X, y = case.rows(60)
    fleet = fr.Fleet(case.make())
    fleet.run([1, 2] * 30, X, y)
    before = snapshot(fleet)
    guesses = fleet.predict([2, "new", 1, 2], X[[0, 1, 2, 0]])
    assert snapshot(fleet) == before
    assert_array_equal(guesses[3], guesses[0])
    assert_array_equal(fleet.run([2, "new", 1], X[:3], y[:3]), guesses[:3])


@cases(lambda case: case.raw)
def test_intervals_and_forecasts_equal_those_of_the_models_alone(case):
    X, y = case.rows(400)
    fleet, models = fr.Fleet(case.make(), threads=2), {name: case.make() for name in "abc"}
    together = fleet.run(["a", "b"] * 200, X, y, intervals=True)
    for name, rows in [("a", np.s_[::2]), ("b", np.s_[1::2])]:
        assert part_of(together, rows) == models[name].run(X[rows], y[rows], intervals=True)
    before, future = snapshot(fleet), X[:15].reshape(3, 5, case.n_inputs)
    own, common = fleet.forecast(list("bca"), X=future), fleet.forecast(list("bca"), 5, future[0])
    for i, name in enumerate("bca"):
        assert part_of(own, i) == models[name].forecast(X=future[i])
        assert part_of(common, i) == models[name].forecast(X=future[0])
    assert fleet.forecast([], X=future[0]).mean.shape == (0, *own.mean.shape[1:])
    assert snapshot(fleet) == before
    with pytest.raises(ValueError, match="for 3 ids, not for 1"):
        fleet.forecast(["a"], X=future)
    with pytest.raises(ValueError, match="4 for steps and 5 for X"):
        fleet.forecast(list("abc"), 4, future)


def part_of(forecast, index):
    return fr.Forecast(forecast.mean[index], forecast.lower[index], forecast.upper[index])


def test_short_constant_and_missing_streams_get_answers():
    fleet = fr.Fleet(CASES["forecaster-small"].make())
    ids, y = ["short"] + ["constant", "missing"] * 50, [3.0] + [7.0, None] * 50
    assert np.isfinite(fleet.run(ids, y=y)).all()
    assert_array_equal(fleet.forecast(list(fleet), 2).mean, [[3, 3], [7, 7], [0, 0]])
    assert fleet["missing"].report().missing_targets == 50
    with pytest.raises(ValueError, match="needs a fleet of Forecasters"):
        fr.Fleet(WOGD.make()).forecast([1])


def test_learning_can_be_turned_off():
    X, y = WOGD.rows(30)
    fleet = fr.Fleet(WOGD.make())
    assert_array_equal(fleet.run([1] * 30, X, y, learn=False), WOGD.make().run(X, y, learn=False))


def test_ids_come_and_go():
    X, y = WOGD.rows(40)
    fleet = fr.Fleet(WOGD.make())
    first = fleet.run(["a", "b"] * 20, X, y)
    fleet["a"].run(X, y)
    assert fleet["a"].n_rows == 20, "fleet[id] is a copy"
    del fleet["a"]
    assert ("a" in fleet, "b" in fleet, 1.5 in fleet, len(fleet)) == (False, True, False, 1)
    for missing in (fleet.__getitem__, fleet.__delitem__):
        with pytest.raises(KeyError, match="a"):
            missing("a")
    assert_array_equal(fleet.run(["a"] * 20, X[::2], y[::2]), first[::2])

    model = WOGD.make(seed=9)
    model.run(X, y)
    fleet["b"] = fleet[np.int8(7)] = model
    assert_array_equal(fleet.run([7] * 40, X, y), model.run(X, y))
    assert fleet["b"].n_rows == 40
    for unlike in (fr.WOGD(fr.Elman(3, 7)), CASES["ragd"].make(), "model"):
        with pytest.raises(ValueError, match="must be like WOGD"):
            fleet["c"] = unlike
    assert list(fleet) == ["b", "a", 7]


def test_deleted_streams_give_their_memory_to_new_ones():
    fleet, X = fr.Fleet(WOGD.make()), np.zeros((50, 3))
    fleet.run(range(50), X)
    n_pages = len(fleet._backend.store.pages)
    for name in fleet:
        del fleet[name]
    fleet.run(range(50, 100), X)
    assert len(fleet._backend.store.pages) == n_pages > 1


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        iter,
        np.array,
        pd.Series,
        pd.Categorical,
        pd.Index,
        lambda ids: list(np.array(ids)),
        lambda ids: np.array(ids, object),
    ],
)
@pytest.mark.parametrize("ids", [[5, 2**40, 5, -1], ["a", "é", "a", ""]])
def test_ids_may_come_in_any_container(form, ids):
    X, y = WOGD.rows(4)
    fleet = fr.Fleet(WOGD.make())
    assert_array_equal(fleet.run(form(ids), X, y), alone(WOGD.make(), ids, X, y)[0])
    assert [(type(name), name) for name in fleet] == [(type(ids[i]), ids[i]) for i in (0, 1, 3)]


def test_bad_arguments_are_named_and_change_nothing():
    X, y = WOGD.rows(3)
    fleet = fr.Fleet(WOGD.make())
    frame = pd.DataFrame(X, index=[7, 8, 9], columns=list("uvw"))
    assert list(fleet.run([1, 2, 1], frame, y).index) == [7, 8, 9]
    assert list(fleet.predict(pd.Series([1, 2, 1], frame.index), X).index) == [7, 8, 9]
    before = snapshot(fleet)
    for ids, inputs, message in [
        ([1, 2.0, 3], X, "not 2.0 at row 1"),
        ([3, 4, None], X, "not None at row 2"),
        ([True, 4, 5], X, "not True at row 0"),
        (np.array([1, 2, 3], "datetime64[ns]"), X, "integers or strings"),
        ("abc", X, "a sequence"),
        ({3, 4, 5}, X, "a sequence"),
        (np.ones((3, 1), int), X, "one axis"),
        ([3, 4], X, "2 for ids and 3 for X"),
        ([3, 4, 5], frame[list("wvu")], "has columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            fleet.run(ids, inputs, y)
        assert snapshot(fleet) == before
    with pytest.raises(ValueError, match="template must be"):
        fr.Fleet(fr.Elman(1))
    with pytest.raises(ValueError, match="threads must be"):
        fr.Fleet(WOGD.make(), threads=0)


@pytest.mark.parametrize("n_rows", [4, 3000])
@pytest.mark.parametrize(
    ("name", "x", "target", "cause"),
    [
        ("wogd-elman", np.nan, 0.0, "X has nan at row 1, column 0"),
        ("wogd-elman", -np.inf, 0.0, "X has -inf at row 1, column 0"),
        ("wogd-elman", 0.0, np.inf, "y has inf at row 1"),
        ("rtrl-elman", 0.0, 7.0, "y has 7.0 at row 1"),
    ],
)
def test_bad_rows_are_skipped_with_one_warning(name, x, target, cause, n_rows):
    case = CASES[name]
    ids, (X, y) = np.arange(n_rows) % 3, case.rows(n_rows)
    is_bad = np.isin(np.arange(n_rows), [1, n_rows - 1])
    clean, fleet = fr.Fleet(case.make()), fr.Fleet(case.make())
    expected = np.full(n_rows, np.nan)
    expected[~is_bad] = clean.run(ids[~is_bad], X[~is_bad], y[~is_bad])
    X[is_bad, 0], y[is_bad] = x, target
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        fleet.run(ids, X, y)
    assert len(fleet) == 0
    with pytest.warns(RuntimeWarning, match=f"skipped 2 of {n_rows:,} rows.*{cause}") as caught:
        assert_array_equal(fleet.run(ids, X, y), expected)
    assert [warning.filename for warning in caught] == [__file__]
    assert snapshot(fleet) == snapshot(clean)


def test_predict_gives_nan_for_a_bad_row_and_keeps_the_index():
    X = pd.DataFrame(WOGD.rows(3)[0], [7, 8, 9], list("uvw"))
    fleet = fr.Fleet(WOGD.make())
    expected = fleet.predict(list("abc"), X).where(X.index != 8)
    X.loc[8, "v"] = None
    with pytest.warns(RuntimeWarning, match=r"streams \['b'\].*column 1 \('v'\)"):
        assert fleet.predict(list("abc"), X).equals(expected)
    with pytest.warns(RuntimeWarning, match="skipped 3 of 3"):
        assert fleet.run(list("abc"), X * np.nan).isna().all()


@every_model
def test_rows_one_at_a_time_equal_rows_together(case):
    ids, (X, y) = some_ids(100, n_ids=4), case.rows(100)
    singly, together = fr.Fleet(case.make()), fr.Fleet(case.make())
    forms = [lambda rows: rows, np.ndarray.tolist]
    pieces = [
        singly.run([name], *(forms[row % 2](rows[row : row + 1]) for rows in (X, y)))
        for row, name in enumerate(ids)
    ]
    assert_array_equal(np.concatenate(pieces), together.run(ids, X, y))
    assert snapshot(singly) == snapshot(together)


@pytest.mark.parametrize("name", ["wogd-elman", "ekf-elman", "tbptt-gru", "ragd"])
def test_a_diverged_stream_harms_no_other(name):
    case = CASES[name]
    X, y = case.rows(90)
    ids = ["a", "bad", "c"] * 30
    expected, _ = alone(case.make(scale=False), ids, X, y)
    y[31::3] = 1e308
    fleet = fr.Fleet(case.make(scale=False), threads=1)
    with pytest.warns(RuntimeWarning, match=r"\['bad'\] diverged") as caught:
        guesses = fleet.run(ids, X, y)
    assert [warning.filename for warning in caught] == [__file__]
    healthy = np.array(ids) != "bad"
    assert_array_equal(guesses[healthy], expected[healthy])
    assert_array_equal(guesses[:31], expected[:31])
    assert np.isnan(guesses[-2]).all()

    fleet = copy.deepcopy(fleet)
    assert fleet.failed == ("bad",)
    with warnings.catch_warnings(action="error"):
        assert np.isnan(fleet.run(["bad"], X[:1], y[:1])).all()
        assert np.isnan(fleet.predict(["bad"], X[:1])).all()
        del fleet["bad"]
        assert_array_equal(fleet.run(["bad"], X[1:2], y[1:2]), expected[1:2])
    assert fleet.failed == ()


@pytest.mark.parametrize("n_rows", [1, 3000])
def test_a_wild_value_warns_once_and_fails_no_stream(n_rows):
    (X, y), fleet, model = WOGD.rows(100 + n_rows), fr.Fleet(WOGD.make()), WOGD.make()
    fleet.run([1] * 100, X[:100], y[:100])
    y[100] = 1e200
    with pytest.warns(RuntimeWarning, match=r"in the streams \[1\].*taken as missing"):
        predictions = fleet.run([1] * n_rows, X[100:], y[100:])
    with pytest.warns(RuntimeWarning):
        assert_array_equal(predictions, model.run(X, y)[100:])
    with warnings.catch_warnings(action="error"):
        fleet.run([1], X[:1], [1e200])
    assert (fleet.failed, fleet[1].n_ignored) == ((), 2)


def test_concurrent_callers_lose_no_row():
    X, y = WOGD.rows(600)
    fleet, results = fr.Fleet(WOGD.make(), threads=2), {}

    def feed(caller):
        ids = np.arange(600) % 30 + 100 * caller
        parts = np.split(np.arange(600), 6)
        results[caller] = np.concatenate([fleet.run(ids[p], X[p], y[p]) for p in parts])

    callers = [threading.Thread(target=feed, args=(caller,)) for caller in range(4)]
    for thread in callers:
        thread.start()
    for thread in callers:
        thread.join()
    expected, _ = alone(WOGD.make(), [row % 30 for row in range(600)], X, y)
    assert_array_equal([results[caller] for caller in range(4)], [expected] * 4)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_run_can_use_the_fleet():
    ids, (X, y) = np.arange(20_000) % 10, WOGD.rows(20_000)
    fleet, stop = fr.Fleet(WOGD.make(), threads=2), threading.Event()
    fleet.run(ids, X, y)

    def keep_running():
        while not stop.wait(0.001):
            fleet.run(ids, X, y)

    def in_child():
        fleet.run(ids, X, y)
        assert {fleet[name].n_rows % 2000 for name in fleet} == {0}

    busy = threading.Thread(target=keep_running)
    busy.start()
    children = [multiprocessing.get_context("fork").Process(target=in_child) for _ in range(3)]
    for child in children:
        stop.wait(0.01)
        child.start()
    stop.set()
    busy.join()
    for child in children:
        child.join(60)
        child.kill()
    assert [child.exitcode for child in children] == [0, 0, 0]


FORK_BEFORE_THE_THREADS_START = """
import os, threading, time
import fastrnn as fr

fleet, holding = fr.Fleet(fr.WOGD(fr.Elman(1)), threads=2), threading.Event()

def call():
    with fleet._lock:
        holding.set()
        time.sleep(0.3)
        fleet.run(range(1000), [0.0] * 1000, [0.0] * 1000)

threading.Thread(target=call).start()
holding.wait()
os.fork() or os._exit(0)
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_fork_that_waits_for_a_call_lets_it_start_its_threads():
    fr.Fleet(fr.WOGD(fr.Elman(1))).run([0], [0.0], [0.0])  # so that the limit leaves out compiling
    subprocess.run([sys.executable, "-c", FORK_BEFORE_THE_THREADS_START], check=True, timeout=120)


def test_an_interrupt_leaves_each_stream_with_a_prefix_of_its_rows(interrupt_when):
    X, y = WOGD.rows(900_000)
    fleet = fr.Fleet(WOGD.make(), threads=2)
    with interrupt_when(lambda: 0 in fleet and fleet[0].n_rows), pytest.raises(KeyboardInterrupt):
        fleet.run(np.arange(len(X)) % 3, X, y)
    for name in fleet:
        n_rows, twin = fleet[name].n_rows, WOGD.make()
        assert n_rows < 300_000
        twin.run(X[name::3][:n_rows], y[name::3][:n_rows])
        assert snapshot(fleet[name]) == snapshot(twin)


def test_an_interrupt_while_a_thread_starts_leaves_no_work_under_way(monkeypatch):
    has_begun, has_ended, start = threading.Event(), threading.Event(), threading.Thread.start

    def work(thread, span):
        has_begun.set()
        time.sleep(0.1)
        has_ended.set()

    def interrupted(thread):
        start(thread)
        has_begun.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        schedule.share_out(np.arange(100), work, 2, 1)
    assert has_ended.is_set()


def test_a_small_wogd_stream_takes_under_20_kb():
    assert len(fr.WOGD(fr.Elman(4, 16), window=32)._handle.memory.state) <= 20_000
