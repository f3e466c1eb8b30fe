"""`fastrnn demo` and `fastrnn compile`."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread

import fastrnn as fr
from fastrnn._cli import demo
from tests.cli.support import command


def test_the_demo_prints_true_errors_and_draws(tmp_path):
    result = command("demo", "--plot", tmp_path / "demo.png")
    rows = re.findall(r"^(.+?) +(\d\.\d{4})( +[\d,]+)?$", result.out, re.MULTILINE)
    naive, wogd, fast, forecaster = (float(error) for _, error, _ in rows)
    y = fr.datasets.nonlinear_plant(demo.N_ROWS)[1]
    assert naive == pytest.approx(np.std(np.diff(y)[len(y) // 2 :]), abs=2e-4)
    assert max(wogd, fast, forecaster) < naive / 5
    assert [bool(speed) for _, _, speed in rows] == [False, True, True, True]
    assert "Compiling" in result.err
    assert imread(tmp_path / "demo.png").std() > 0


def test_compile_readies_the_defaults():
    result = command("compile")
    assert result.code == 0
    assert all(name in result.out for name in ("Forecaster", "Fleet", "WOGD"))


def test_compile_fills_the_chosen_cache_for_a_saved_fleet(tmp_path):
    fr.Fleet(fr.RAGD(fr.OutputFeedback(1, 4))).save(tmp_path / "fleet")
    cache = tmp_path / "cache"

    def python(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        subprocess.run([sys.executable, *arguments], env=environment, cwd=tmp_path, check=True)
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}

    filled = python("-m", "fastrnn", "compile", "fleet")
    assert len(filled) == 2
    assert python("-c", "import fastrnn; fastrnn.load('fleet').run([1], [0.5], [1.0])") == filled


def test_compile_refuses_what_is_no_model():
    command("compile", __file__).assert_refused("not saved by fastrnn")
