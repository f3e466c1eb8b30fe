"""Saved files: whole or refused, and open for good."""

import hashlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrnn as fr
from fastrnn._saving import files
from fastrnn._saving.migrations import FORMAT_VERSION
from tests import TESTS
from tests.cli import support as cli_support
from tests.registry import CASES, every_model, snapshot
from tests.saved.make_fixtures import table_answers
from tests.saved.make_long_fixtures import answers

WOGD = CASES["wogd-elman"]
FOLDER = TESTS / "saved"
# Forecasters need not resume exactly across releases: see tests/forecasting/test_files.py.
FIXTURES = sorted(set(FOLDER.glob("v*/*.npz")) - set(FOLDER.glob("v1/forecaster*")))
MENDED = {"ekf-fast", "ragd-delay", "wogd-fast", "wogd-preconditioned", "wogd-taps-delay"}
DIGESTS = {
    1: "f8e8dd60d5541c2ea9584c2630834bf3bf0c4e165e5b9002bdcac4c1dd3b36b5",
    2: "8799e2d564b3ecc86f7a546ec98259dd745f5feaa5665ed81d0d0f5bcfb5c75c",
    3: "7fc1fe13c757461ae80a531cfff4835328d265937c9999ec6de44b8d7e6054b5",
    4: "de9820431d859f1760f74caf524414f43d49d98ad3ace74110057ab6b14127b9",
}


@pytest.fixture
def saved(tmp_path):
    model = WOGD.make()
    model.run(*WOGD.rows(30))
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_opens_and_resumes(path):
    then = json.loads(path.with_suffix(".json").read_text())
    model = fr.load(path)
    if isinstance(model, fr.TableForecaster):
        assert_allclose(table_answers(model, then["rows"]), then["predictions"], rtol=1e-5)
        return
    # A Forecaster's own network is in single precision.
    is_single = getattr(model, "dtype", "") == "float32" or getattr(model, "learner", "") == "auto"
    tolerance = 1e-4 if is_single else 1e-9
    # A learner of an earlier release gives the same next prediction, and goes on by today's rule.
    is_mended = path.parent.name != f"v{FORMAT_VERSION}" and path.stem in MENDED
    rows = slice(1 if is_mended else None)
    found = model.run(**then["rows"])
    assert_allclose(found[rows], then["predictions"][rows], rtol=0, atol=tolerance)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v*/*.state")), ids=lambda p: p.parent.name)
def test_a_released_command_line_state_resumes(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    resumed = cli_support.run(cli_support.table(), "--state", shutil.copy(path, tmp_path))
    then = json.loads(path.with_suffix(".json").read_text())
    assert len(then) == 20
    assert_allclose(resumed.numbers("prediction"), then, rtol=1e-3 if "v1" in path.parts else 1e-5)


@pytest.mark.parametrize("folder", sorted(FOLDER.glob("v*/long")), ids=lambda p: p.parent.name)
def test_every_long_fixture_opens(folder):
    """Even those that take too long to compile for this run to go on with them."""
    assert [fr.load(path) for path in folder.glob("*.model")]


@pytest.mark.parametrize("name", ["wogd", "tbptt", "ragd", "ekf"])
@pytest.mark.parametrize("folder", sorted(FOLDER.glob("v*/long")), ids=lambda p: p.parent.name)
def test_a_learner_saved_after_thousands_of_rows_resumes_exactly(folder, name):
    with np.load(folder / f"{name}.npz") as then:
        found = answers(fr.load(folder / f"{name}.model"), then["X"], then["y"])
        assert_allclose(found["run.mean"], then["run.mean"], rtol=0, atol=1e-11)


@pytest.mark.parametrize("folder", sorted(FOLDER.glob("v*/long")), ids=lambda p: p.parent.name)
def test_released_pickles_open(folder):
    pytest.importorskip("river")
    things = pickle.loads((folder / "objects.pickle").read_bytes())
    x, (learner, guess), (fleet, its_guess) = things["x"], things["learner"], things["fleet"]
    assert [learner.predict(x), *fleet.predict([1], [x])] == pytest.approx([guess, its_guess])
    forecasters = things["forecaster"][0], things["sklearn"][0], things["river"][0].forecaster
    assert [model.n_rows for model in forecasters] == [200] * 3
    guess = things["river"][0].predict_one({"a": x[0], "b": x[1]})
    assert guess == pytest.approx(things["river"][1], abs=0.1)
    assert things["networks"][1:3] == [fr.LSTM(2, 3), fr.GRU(1, bias=False)]
    assert fr.TBPTT(things["networks"][2]).weights.keys() == set("WUC")
    assert all(getattr(fr, kind.__name__) is kind for kind in things["classes"])
    assert (things["report"].rows, things["forecast"].mean.shape) == (200, (3,))
    assert "Report(rows=200" in repr(things["report"])
    assert (type(things["error"]), things["error"].row) == (fr.DivergenceError, 3)
    assert type(things["recorded"](3, 1)) is fr.RAGD


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_fixtures_of_a_format_are_never_rewritten(version):
    digest, folder = hashlib.sha256(), FOLDER / f"v{version}"
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.*")}
    for name in sorted(paths):
        digest.update(name.encode() + paths[name].read_bytes())
    assert digest.hexdigest() == DIGESTS[version]


def test_every_type_has_a_file_in_the_current_format():
    types = (getattr(fr, name) for name in fr.__all__)
    saveable = {each for each in types if isinstance(each, type) and hasattr(each, "save")}
    saveable -= {fr.Model, fr.Learner}
    current = [path for path in FIXTURES if path.parent.name == f"v{FORMAT_VERSION}"]
    assert {type(fr.load(path)) for path in current} == saveable


@every_model
def test_a_file_is_plain_arrays_and_json(case, tmp_path):
    model = case.make()
    model.save(tmp_path / "model")
    with np.load(tmp_path / "model", allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        assert {archive[name].dtype.kind for name in archive} <= set("fiu")
    assert (header["format"], header["type"]) == (4, type(model).__name__)
    assert header["settings"].keys() == model._settings.keys()
    assert header["settings"].get("seed") == (0 if case.learns else None)


def test_weights_are_saved_without_padding(saved):
    with np.load(saved) as archive:
        np.testing.assert_array_equal(
            archive["model.rule.engine.U"][0], fr.load(saved).weights["U"]
        )


def test_a_failed_save_leaves_the_old_file_and_no_litter(saved, monkeypatch):
    before = saved.read_bytes()

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space left.*model'"):
        WOGD.make(seed=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


KILLED_WHILE_SAVING = """
import os, sys
from fastrnn._saving.files import replacing
with replacing(sys.argv[1]) as file:
    os._exit(9)
"""


def test_killed_saves_do_not_pile_up(saved):
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, saved]).returncode == 9
        assert 1 < len(list(saved.parent.iterdir())) <= 3
    fr.load(saved).save(saved)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_private_file_is_private_while_it_is_written(saved):
    saved.chmod(0o600)
    with files.replacing(saved) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600


def test_saves_at_the_same_time_leave_each_other_alone(saved):
    with files.replacing(saved) as slower:
        slower.write(b"the last to finish")
        WOGD.make().save(saved)
    assert saved.read_bytes() == b"the last to finish"
    assert list(saved.parent.iterdir()) == [saved]


def test_a_rename_waits_for_a_reader_to_close_the_file(saved, monkeypatch):
    refusals, rename = [PermissionError(13, "in use")] * 2, Path.replace

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        return rename(source, target)

    monkeypatch.setattr(files, "_SECONDS_BETWEEN_RENAMES", (0, 0))
    monkeypatch.setattr(Path, "replace", as_on_windows)
    WOGD.make(seed=5).save(saved)
    assert fr.load(saved).seed == 5


def test_a_flipped_bit_in_the_length_of_an_arrays_header_is_noticed(tmp_path):
    fr.WOGD(fr.Elman(1, 64)).save(path := tmp_path / "model")
    whole = path.read_bytes()
    for found in re.finditer(b"\x93NUMPY", whole):
        altered = bytearray(whole)
        altered[found.start() + 8] ^= 16
        path.write_bytes(altered)
        with pytest.raises(ValueError, match="is damaged"):
            fr.load(path)


def test_a_missing_file_or_folder_is_named(tmp_path):
    for action in (fr.load, WOGD.make().save):
        with pytest.raises(FileNotFoundError, match=r"nowhere.{1,2}model'"):
            action(tmp_path / "nowhere" / "model")


def test_any_damage_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), snapshot(fr.load(saved))
    rng, n_refused = np.random.default_rng(0), 0
    for content in [b"", b"x,y\n1,2\n", pickle.dumps(fr.load(saved)), whole[:-1], whole[:500]]:
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="model is damaged, or was not saved by fastrnn"):
            fr.load(saved)
    for position in rng.integers(len(whole), size=150):
        altered = bytearray(whole)
        altered[position] ^= 1 << rng.integers(8)
        saved.write_bytes(altered)
        try:
            assert snapshot(fr.load(saved)) == expected
        except ValueError:
            n_refused += 1
    assert n_refused > 50


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"format": 5}, {}, "format version 5, newer .* upgrade fastrnn"),
        ({"type": "load"}, {}, "is damaged"),
        ({"settings": {"window": -1}}, {}, "is damaged"),
        ({}, {"model.rule.engine.slot": np.int64(8)}, "slot is out of range"),
        (
            {},
            {"model.rule.engine.C": np.zeros((1, 8))},
            r"C is float64\(1, 8\), not float64\(1, 7\)",
        ),
    ],
)
def test_contents_that_do_not_fit_are_refused(saved, header, arrays, message):
    old_header, old_arrays = files.read(saved)
    files.write(saved, old_header | header, old_arrays | arrays)
    with pytest.raises(ValueError, match=message):
        fr.load(saved)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_save_does_not_take_the_place_of_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="a device or a pipe"):
        WOGD.make().save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
