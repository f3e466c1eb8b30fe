"""A Numba that has not been tested compiles the kernels as plain `@njit` functions."""

import os
import subprocess
import sys

import numpy as np
import pytest

import fastrnn as fr


def printed_on_an_untested_version(code, folder):
    script = f"import sys, numba\nnumba.__version__ = '0.999.0'\n{code}\n"
    script += "assert not any(m.startswith('fastrnn') and 'pipeline' in m for m in sys.modules)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_kernels_compile_without_the_subclasses(tmp_path):
    code = "from tests.kernels.test_kernel_debugging import *\nrun_on_a_matrix(talkative)"
    assert printed_on_an_untested_version(code, tmp_path)[0] == "rows 2 6.0 True 0"


@pytest.mark.parametrize(
    ("change", "n_files"),
    [("", 1), ("del numba.core.caching.UserProvidedCacheLocator", 0)],
    ids=["kept", "gone"],
)
def test_the_cache_is_used_only_while_numba_has_what_it_needs(tmp_path, change, n_files):
    (tmp_path / "twice.py").write_text("def twice(n):\n    return 2 * n\n")
    code = (
        f"{change}\nfrom fastrnn._kernels.machine import compile_function\n"
        "from twice import twice\nprint(compile_function(twice, (numba.int64,))(4))"
    )
    assert printed_on_an_untested_version(code, tmp_path) == ["8"]
    assert len(list(tmp_path.rglob("*.nbc"))) == n_files


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "model", [fr.RAGD(fr.OutputFeedback(1)), fr.WOGD(fr.LSTM(1, 5), window=8)], ids=["ragd", "wogd"]
)
@pytest.mark.parametrize("fixed_sizes", [False, True])
def test_models_give_the_same_answers(tmp_path, model, fixed_sizes):
    model.save(tmp_path / "model")
    code = (
        f"import fastrnn as fr\nmodel = fr.load('model')\nmodel.compile({fixed_sizes=})\n"
        "print(*model.run(*fr.datasets.narma(60)))"
    )
    (printed,) = printed_on_an_untested_version(code, tmp_path)
    expected = model.run(*fr.datasets.narma(60))
    np.testing.assert_allclose(np.array(printed.split(), float), expected, atol=1e-12)
