"""A user's own cell works wherever ours do, and a wrong one is named."""

import dataclasses
import json
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from fastrnn._kernels.cells.translation import as_part
from fastrnn._kernels.machine import type_of
from fastrnn.cells import CellNetwork, check, sigmoid, tanh
from tests import own_cells
from tests.agreement import CELLS, describe, exhaustive, stream
from tests.export.support import Exported, needs, on_linux
from tests.kernels.test_gradients import N_ROWS, descent_step, finite_differences, random_weights
from tests.own_cells import Leaky, LeakyCell, Spring

SOURCE = Path(own_cells.__file__).read_text()
LEAKY = Leaky(2, 3, leak=0.6)


def leaky_with(**members):
    """A network whose cell is the leaky one, but for these."""
    kind = type("Odd", (LeakyCell,), members)
    return type("OddNetwork", (CellNetwork,), {"cell": lambda self: kind(0.3)})(2, 3)


def as_a_script(source=SOURCE, **names):
    """The names that the source defines when it runs as a notebook's cell, without a file."""
    namespace = {"__name__": "__main__", **names}
    exec(source, namespace)
    return types.SimpleNamespace(**namespace)


def learner(network=LEAKY):
    return fr.RTRL(network, lr=0.1)


def test_the_forward_pass_is_the_written_one():
    weights, (X, _) = random_weights(LEAKY), stream(LEAKY, 20)
    h, expected = np.zeros(3), []
    for x in X:
        h = 0.4 * h + 0.6 * np.tanh(weights["W"] @ h + weights["U"] @ [*x, 1])
        expected.append(weights["C"][0] @ h)
    assert_allclose(fr.RTRL(LEAKY, weights=weights).run(X), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("network", "kind", "settings"),
    [
        (LEAKY, fr.RTRL, {}),
        (Spring(2, 3), fr.TBPTT, {"depth": N_ROWS, "optimizer": "sgd"}),
        exhaustive(Spring(2, 3), fr.RTRL, {}),
        exhaustive(LEAKY, fr.TBPTT, {"depth": N_ROWS, "optimizer": "sgd"}),
    ],
    ids=describe,
)
def test_the_defaults_give_the_gradient(network, kind, settings):
    weights, (X, y) = random_weights(network), stream(network, N_ROWS)

    def make(network, **given):
        return kind(network, lr=1.0, **settings, **given)

    expected = finite_differences(network, weights, X, y, "squared", last=1, learner=make)
    assert_allclose(descent_step(make(network, weights=weights), X, y), expected, atol=1e-7)


@pytest.mark.exhaustive
@pytest.mark.parametrize("network", [Leaky(1, 8, leak=0.7), Spring(1, 8)], ids=describe)
@pytest.mark.parametrize("make", [fr.WOGD, fr.WOGD.fast, fr.EKF, fr.EKF.fast])
def test_every_learner_learns_with_it(make, network, request):
    if make is fr.EKF and isinstance(network, Spring):
        reason = "the plain filter's default steps can set a cell with an unbounded state ringing"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    X, y = fr.datasets.narma(8000)
    model = make(network, scale=True)
    assert np.mean((model.run(X, y) - y)[-2000:] ** 2) < 0.8 * y.var()


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rollouts_fleets_and_frozen_copies_agree_with_it(dtype):
    model, (X, y) = fr.RTRL(Spring(2, 3), dtype=dtype), stream(LEAKY, 40)
    fleet = fr.Fleet(model)
    assert_array_equal(fleet.run([7] * 40, X, y), model.run(X, y))
    assert_allclose(model.simulate(X), model.frozen().run(X), atol=1e-5)
    nudges = 1e-3 * np.eye(8).reshape(8, 4, 2)
    expected = (model.simulate(X[:4] + nudges) - model.simulate(X[:4] - nudges)) / 2e-3
    assert_allclose(model.jacobian(X[:4]).reshape(4, 8), expected.T, atol=1e-4)


@pytest.mark.exhaustive
@on_linux
@needs("cc")
@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_notebooks_cell_is_exported(is_frozen, tmp_path):
    model, (X, y) = learner(as_a_script().Leaky(2, 3)), stream(LEAKY, 50)
    exported = Exported(model.frozen() if is_frozen else model, tmp_path)
    out = exported.run(state := exported.start(), X, y)[1]
    assert_allclose(out, exported.model.run(X, y[:, 0]), atol=1e-12)
    back = fr.export.from_c(tmp_path, state, name="net")
    assert_allclose(back.run(X), exported.model.run(X), atol=1e-12)


@pytest.mark.exhaustive
def test_a_scripts_cell_goes_to_dask_workers(tmp_path):
    (tmp_path / "script.py").write_text(
        f"{SOURCE}\n"
        "if __name__ == '__main__':\n"
        "    import distributed, numpy as np, fastrnn as fr, fastrnn.dask\n"
        "    class Mine(Leaky): pass\n"
        "    X, model = np.random.default_rng(0).normal(size=(9, 2)), fr.RTRL(Mine(2, 3))\n"
        "    where = {'host': '127.0.0.1', 'dashboard_address': None}\n"
        "    with distributed.Client(n_workers=1, **where) as client:\n"
        "        found = fastrnn.dask.Fleet(model, client).run([1] * 9, X, X[:, 0])\n"
        "    assert np.array_equal(found, model.run(X, X[:, 0]))\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, timeout=300)


@pytest.mark.parametrize("wrap", [lambda model: model, fr.Fleet], ids=["model", "fleet"])
def test_a_file_resumes_exactly(wrap, tmp_path):
    model, (X, y) = learner(Leaky(2, 3, leak=np.float64(0.6))), stream(LEAKY, 30)
    model.run(X, y)
    wrap(model).save(tmp_path / "saved")
    loaded = fr.load(tmp_path / "saved")
    twin = getattr(loaded, "template", loaded)
    twin.reset_state(), model.reset_state()
    assert twin.network == LEAKY
    assert_array_equal(twin.run(X, y), model.run(X, y))


def renamed(path, name):
    """A saved model whose network has this name."""
    learner().save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    header["settings"]["network"]["network"] = name
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


@pytest.mark.parametrize("name", ["this.Leaky", "__main__.Absent", "pathlib.Path"])
def test_a_file_imports_nothing_and_names_a_missing_class(name, tmp_path):
    with pytest.raises(ValueError, match=rf"^define or import the network {name} before"):
        fr.load(renamed(tmp_path / "saved.npz", name))
    assert "this" not in sys.modules


def test_what_a_script_saved_opens_once_that_script_is_imported(tmp_path):
    class Imported(Leaky):
        pass

    assert type(fr.load(renamed(tmp_path / "saved.npz", "__main__.Imported")).network) is Imported


def test_a_setting_that_no_file_can_hold_is_named(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Noted(Leaky):
        note: object = print

    with pytest.raises(ValueError, match=r"cannot hold Noted\.note"):
        learner(Noted(2, 3)).save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


def type_name(cell):
    part_type = type_of(as_part(cell))
    assert part_type.is_cacheable
    return part_type.name


def test_compiled_code_is_named_by_what_the_cell_does_and_not_by_its_place_or_settings():
    assert type_name(as_a_script(f"\n\n{SOURCE}").LeakyCell(0.9)) == type_name(LeakyCell(0.1))


@pytest.mark.parametrize(
    "edit", [("0.5 * f * c", "0.4 * f * c"), ("(1.0 - gate)", "(1.0 + gate)"), ("* c\n", "/ c\n")]
)
def test_an_edit_to_any_of_its_code_compiles_anew(edit):
    edited = as_a_script(SOURCE.replace(*edit)).SpringCell()
    assert type_name(edited) != type_name(own_cells.SpringCell())


def test_so_does_a_new_value_of_a_global_a_modules_attribute_or_a_free_variable():
    def named(GAIN=1.0, attribute=1.0, free=1.0):
        config = types.ModuleType("config")
        config.gain = attribute
        names = {"GAIN": GAIN, "config": config, "free": free}
        source = (
            "class Made(LeakyCell):\n"
            "    forward = (lambda z: lambda s, a, b, c: GAIN * config.gain * z)(free)"
        )
        return type_name(as_a_script(source, LeakyCell=LeakyCell, **names).Made(0.3))

    assert len({named(), named(), named(GAIN=2.0), named(attribute=2.0), named(free=2.0)}) == 4


@pytest.mark.parametrize("kind", [*CELLS, Leaky, Spring], ids=describe)
def test_check_passes_a_right_cell(kind):
    assert check(kind(2, 3)) is None


def test_the_activations_take_arrays_too():
    x = np.linspace(-30, 30, 7)
    assert_allclose([tanh(x), sigmoid(x)], [np.tanh(x), 1 / (1 + np.exp(-x))], atol=1e-15)


def forgetful(self, d_after, before, after, memo):
    d = (d_after[0] * self.leak * (1 - memo[0] ** 2),)
    return d, d, (0.0 * d[0],)


def nearly(self, d_after, before, after, memo):
    d = d_after[0] * self.leak * (1 - memo[0] ** 2)
    return (d,), (1.001 * d,), (d_after[0] * (1 - self.leak),)


class Summing(Spring):
    def cell(self):
        return type("Odd", (own_cells.SpringCell,), {"sums_terms": True})()


@pytest.mark.parametrize(
    ("network", "fault"),
    [
        (leaky_with(backward=forgetful), r"of forward: d_before\[0\] is [^;]*$"),
        (leaky_with(backward=nearly), r"of forward: d_recurrent\[0\] is [^;]*$"),
        (leaky_with(keeps_h=False), "keeps_h must be True"),
        (Summing(2, 3), "sums_terms must be False"),
        (fr.OutputFeedback(1), "must be an instance of a CellNetwork"),
    ],
)
def test_check_names_what_is_wrong(network, fault):
    with pytest.raises(ValueError, match=fault):
        check(network)


TABLE = [0.5]


@pytest.mark.parametrize("use", [check, learner])
@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"n_states": 3}, "n_states must be an int from 1 to 2, not 3"),
        ({"n_memos": 2}, "memo as a tuple of n_memos=2 vectors"),
        ({"forward": lambda s, a, b, c: ((sigmoid(a[0]),), a)}, r"state of zero .* not \[0.5\]"),
        ({"forward": lambda s, a, b, c: (a[0], a)}, "after as a tuple of n_states=1"),
        ({"forward": lambda s, a, b, c: ((np.tanh(a[0]),), a)}, r"fastrnn\.cells\.tanh"),
        ({"forward": lambda s, a, b, c: ((TABLE[0] * a[0],), a)}, r"uses TABLE \(list\)"),
        ({"forward": lambda s, a, b, c: ((s._k * a[0],), a), "_k": 2}, r"self\._k \(int\)"),
        ({"backward": lambda s, d, a, b, c: (d, d, (0.0,))}, r"d_before\[0\]: for zero, write"),
        ({"backward": lambda s, d, a, b, c: (d, d, (d[0] / a[0],))}, "gradients of zero"),
    ],
)
def test_a_cell_that_could_not_run_is_refused_before_anything_is_compiled(use, members, fault):
    with pytest.raises(ValueError, match=fault):
        use(leaky_with(**members))


def test_a_network_needs_a_cell():
    with pytest.raises(ValueError, match=r"CellNetwork needs a method cell\(\)"):
        fr.WOGD(CellNetwork(1))


def test_an_elman_with_another_cell_is_not_taken_for_one():
    from fastrnn.torch import to_torch

    network = type("Other", (fr.Elman,), {"cell": lambda self: LeakyCell(0.3)})(1)
    with pytest.raises(ValueError, match="covers only an Elman"):
        fr.WOGD.certified(network, 100)
    with pytest.raises(ValueError, match="on Elman, LSTM or GRU"):
        to_torch(learner(network))
