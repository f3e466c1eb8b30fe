"""Ordinary use that must not crash, lose data or change anything in silence."""

import copy
import pickle
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._fleet import local
from tests.registry import CASES, snapshot

WOGD = CASES["wogd-elman"]

STATE_AS_A_GLOBAL = """
import numba, numpy as np, fastrnn as fr
state = fr.jit.state(fr.RAGD(fr.OutputFeedback(1)))
numba.njit(lambda: fr.jit.step(state, 1.0, 2.0, np.empty(1)))()
"""


def test_a_jit_state_as_a_global_is_told_to_be_an_argument():
    done = subprocess.run([sys.executable, "-c", STATE_AS_A_GLOBAL], capture_output=True, text=True)
    assert done.returncode == 1
    assert "pass the state to your function" in done.stderr


@pytest.mark.parametrize("name", "WUC")
def test_clipping_given_weights_warns(name):
    weights = {"W": np.eye(2) / 2, "U": np.eye(2) / 2, "C": np.ones((1, 2))}
    with warnings.catch_warnings(action="error"):
        fr.WOGD(fr.Elman(1, 2), weights=weights), fr.WOGD(fr.Elman(1, 200))
    with pytest.warns(UserWarning, match=f"weights {name} were clipped") as caught:
        fr.WOGD(fr.Elman(1, 2), weights=weights | {name: 30 * weights[name]})
    assert caught[0].filename == __file__


def test_a_learners_own_weights_are_taken_without_a_warning():
    model = WOGD.make()
    model.run(*WOGD.rows(100))
    with warnings.catch_warnings(action="error"):
        fr.WOGD(model.network, weights=model.weights, max_norm=model.max_norm)


class Network(fr.Elman):
    pass


class Learner(fr.WOGD):
    def __init__(self, label, network=fr.Elman):
        self.notes = [label]
        super().__init__(network(3, 7))
        self.callback = self.predict


class Fleet(fr.Fleet):
    pass


COPIERS = [copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]


@pytest.mark.parametrize("copier", COPIERS)
def test_a_subclass_survives_a_copy_and_a_pickle(copier):
    model, (X, y) = Learner("first", Network), WOGD.rows(20)
    model.run(X, y)
    twin = copier(model)
    assert (type(twin), type(twin.network), twin.notes) == (Learner, Network, ["first"])
    assert twin.notes is not model.notes
    assert twin.callback.__self__ is twin
    assert_array_equal(twin.run(X, y), model.run(X, y))
    assert type(twin.replace(lr_input=0.0)) is Learner


@pytest.mark.parametrize("copier", COPIERS)
def test_a_fleet_keeps_its_own_class_and_its_templates(copier):
    fleet = Fleet(Learner("first", Network))
    fleet.label = "meters"
    fleet.run([1], *WOGD.rows(1))
    twin = copier(fleet)
    assert (type(twin), twin.label, type(twin[1]), twin[1].n_rows) == (Fleet, "meters", Learner, 1)


class Slotted(fr.WOGD):
    __slots__ = ("site",)


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("kind", [fr.WOGD, Slotted])
def test_attributes_survive_without_a_subclass_and_in_slots(copier, kind):
    model = kind(fr.Elman(1))
    model.site = ["north"]
    twin = copier(model)
    assert (type(twin), twin.site, twin.site is model.site) == (kind, ["north"], False)


PLAIN = {
    "site": "nörth",
    "gains": (2.5, -np.inf, None, True, 10**30),
    "limits": {1: [{"a"}], (2, "b"): {}},
    "table": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "mean": np.float64(0.1),
    "since": np.datetime64("2020-02-29"),
}


@pytest.mark.filterwarnings("ignore:a file holds no code")
@pytest.mark.parametrize("make", [WOGD.make, lambda: Learner("first")])
def test_a_file_keeps_plain_attributes(make, tmp_path):
    model = make()
    vars(model).update(PLAIN)
    fleet = fr.Fleet(model)
    fleet.label = "meters"
    model.save(tmp_path / "model"), fleet.save(tmp_path / "fleet")
    fr.load(tmp_path / "model").save(tmp_path / "again")
    assert fr.load(tmp_path / "fleet").label == "meters"
    for loaded in (fr.load(tmp_path / "again"), fr.load(tmp_path / "fleet").template):
        assert repr({name: getattr(loaded, name) for name in PLAIN}) == repr(PLAIN)


def test_a_file_says_what_it_cannot_hold(tmp_path):
    with pytest.warns(UserWarning, match=r"Learner will load as a plain WOGD.*\['callback'\]"):
        Learner("first").save(tmp_path / "model")
    assert type(fr.load(tmp_path / "model")) is fr.WOGD
    for holder in (fr.WOGD(Network(1)), fr.Fleet(fr.WOGD(Network(1)))):
        with pytest.raises(ValueError, match="cannot hold the network Network"):
            holder.save(tmp_path / "other")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("culprit", ["compiled_visit", "aligned_zeros", "group_by_stream"])
def test_a_call_that_fails_leaves_a_fleet_as_it_was(culprit, monkeypatch):
    pandas = pytest.importorskip("pandas")
    fleet, (X, y) = fr.Fleet(WOGD.make()), WOGD.rows(30)
    fleet["old"] = WOGD.make()
    before = snapshot(fleet)

    def fail(*arguments):
        raise MemoryError

    monkeypatch.setattr(local, culprit, fail)
    with pytest.raises(MemoryError):
        fleet.run(["old", "new", 3] * 10, pandas.DataFrame(X, columns=list("uvw")), y)
    assert snapshot(fleet) == before


def test_a_fleet_makes_do_with_the_threads_that_it_can_start(monkeypatch):
    ids, (X, y) = np.arange(9000) % 30, WOGD.rows(9000)
    expected = fr.Fleet(WOGD.make(), threads=1).run(ids, X, y)

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert_array_equal(fr.Fleet(WOGD.make(), threads=3).run(ids, X, y), expected)


def test_numbered_ids_follow_their_streams_when_those_are_deleted():
    fleet, (X, y) = fr.Fleet(WOGD.make()), WOGD.rows(3)
    for ids in ([0, 1, 2], [2, 1, 0]):
        fleet.run(np.array(ids), X, y)
    del fleet[1]
    fleet.run(["takes its slot"], X[:1], y[:1])
    for ids in ([1, 2, 2], [1, 2**62, -4]):
        fleet.run(np.array(ids), X, y)
    rows = {name: fleet[name].n_rows for name in fleet}
    assert rows == {0: 2, 2: 4, "takes its slot": 1, 1: 2, 2**62: 1, -4: 1}


def test_compile_comes_before_the_first_row_and_base_classes_cannot_be_built():
    model = WOGD.make()
    assert model.compile() is fr.Fleet(model).compile() is None
    assert (model.n_rows, isinstance(model, fr.Learner), isinstance(model, fr.Model)) == (0, 1, 1)
    for base in (fr.Model, fr.Learner):
        with pytest.raises(TypeError, match="is a base class"):
            base()
