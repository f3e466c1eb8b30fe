"""What cannot be exported gets a clear error, and leaves the folder as it was."""

import sys

import pytest

import fastrnn as fr
from fastrnn import export
from fastrnn._models.model import handle_of
from tests.cli.support import command


@pytest.fixture
def model():
    return fr.RAGD(fr.OutputFeedback(1, 4))


@pytest.mark.parametrize(
    "name", ["", "2nd", "my-net", "../net", "net\n", "n*/ int x; /*", "réseau", "int", "n" * 64, 3]
)
def test_a_name_must_be_a_c_identifier(model, name, tmp_path):
    with pytest.raises(ValueError, match="name must be a C identifier"):
        export.to_c(model, tmp_path / "out", name=name)
    assert not list(tmp_path.iterdir())


def test_an_unknown_target_is_told_the_known_ones(model, tmp_path):
    with pytest.raises(ValueError, match=r"target must be .*aarch64.*riscv"):
        export.to_c(model, tmp_path / "out", target="riscv")
    assert not list(tmp_path.iterdir())


def test_only_a_sound_network_is_exported(model, tmp_path):
    for other in fr.Forecaster(), fr.Fleet(model), "model.npz":
        with pytest.raises(ValueError, match=f"a learner or a Frozen.*{type(other).__name__}"):
            export.to_c(other, tmp_path / "out")
    handle = handle_of(model)
    handle.memory[handle.root.has_diverged][...] = 1
    with pytest.raises(ValueError, match="has diverged"):
        export.to_c(model, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_an_older_header_stays_unless_all_files_can_be_written(model, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(export, "build", lambda *_: (b"header", b"object", b"layout"))
    (tmp_path / "model.h").write_text("older")
    (tmp_path / "model.o").mkdir()
    with pytest.raises(IsADirectoryError, match=r"model\.o"):
        export.to_c(model, tmp_path)
    (tmp_path / "model.o").rmdir()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        export.to_c(model, tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.h": "older"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs the program `false`")
def test_a_compiler_that_fails_leaves_no_file(model, tmp_path, monkeypatch):
    model.save(tmp_path / "saved")
    monkeypatch.setattr(sys, "executable", "false")
    command("export", tmp_path / "saved", tmp_path / "out").assert_refused("could not be compiled")
    assert not list((tmp_path / "out").iterdir())


def test_a_frozen_application_is_not_started_again(model, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr("subprocess.run", lambda *_, **__: pytest.fail("it was started"))
    with pytest.raises(RuntimeError, match=r"frozen.*fastrnn export"):
        export.to_c(model, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_command_gives_the_same_reasons(model, tmp_path):
    saved, out = tmp_path / "saved", tmp_path / "out"
    model.save(saved)
    command("export", saved, out, "--name", "a b").assert_refused("C identifier")
    command("export", saved, out, "--target", "avr").assert_refused("cortex-m7")
    command("export", __file__, out).assert_refused("not saved by fastrnn")
    fr.Forecaster().save(saved)
    command("export", saved, out).assert_refused("not a Forecaster")
    assert not out.exists()
