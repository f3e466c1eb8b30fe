"""The Python that builds an export has the modules of the one that asked for it."""

import importlib
import sys

import pytest

from fastrnn._export import process

PROBE = """
import pathlib, random, neighbour, not_yet_imported

def main(path):
    pathlib.Path(path).write_text(f"{random.__file__} {neighbour.__file__}", "utf-8")
"""


def test_no_file_takes_the_place_of_a_module(tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (tmp_path / "neighbour.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.setitem(sys.modules, "neighbour", neighbour := importlib.import_module("neighbour"))
    for path in "random.py", "json.py", "elsewhere/random.py", "elsewhere/neighbour.py":
        (tmp_path / path).write_text("raise SystemExit('the wrong file')")
    (tmp_path / "probe.py").write_text(PROBE)
    (elsewhere / "not_yet_imported.py").touch()
    sys.path.insert(0, str(elsewhere))
    monkeypatch.setenv("PYTHONPATH", ".")
    process.call_main("probe", "found")
    expected = f"{importlib.import_module('random').__file__} {neighbour.__file__}"
    assert (tmp_path / "found").read_text("utf-8") == expected


def test_a_failure_comes_with_its_reason():
    with pytest.raises(RuntimeError, match="No module named 'absent'"):
        process.call_main("absent")
