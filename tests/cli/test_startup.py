"""What starting Python with fastrnn imports, seen from fresh processes."""

import pickle
import pkgutil
import subprocess
import sys
import tomllib

import pytest

import fastrnn as fr
from fastrnn._cli import main
from tests import CHECKOUT


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def imported_by(*arguments):
    lines = python("-X", "importtime", *arguments).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_importing_the_package_loads_no_library():
    modules = imported_by("-c", "import fastrnn")
    assert "fastrnn" in modules
    assert not modules & {"numpy", "numba", "scipy", "click", "pyarrow", "matplotlib"}


def test_every_exported_name_resolves_and_is_listed():
    assert all(getattr(fr, name).__name__.endswith(name) for name in fr.__all__)
    assert set(fr.__all__) <= set(dir(fr))
    with pytest.raises(AttributeError, match="attribute Elmann"):
        _ = fr.Elmann


def test_load_and_pickle_find_a_class_that_was_never_imported(tmp_path):
    fr.WOGD(fr.Elman(1)).save(tmp_path / "saved")
    (tmp_path / "pickled").write_bytes(pickle.dumps(fr.RTRL(fr.GRU(2))))
    code = (
        "import pickle, sys, fastrnn\n"
        "print(type(fastrnn.load(sys.argv[1])).__name__)\n"
        "print(type(pickle.load(open(sys.argv[2], 'rb'))).__name__)"
    )
    done = python("-c", code, tmp_path / "saved", tmp_path / "pickled")
    assert done.stdout.split() == ["WOGD", "RTRL"]


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_imports_nothing_heavy(command):
    modules = imported_by("-m", "fastrnn", *command, "--help")
    assert "click" in modules
    assert not modules & {"numpy", "numba", "pyarrow", "tqdm"}


def test_the_installed_script_is_the_same_command():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    assert pkgutil.resolve_name(project["project"]["scripts"]["fastrnn"]) is main
