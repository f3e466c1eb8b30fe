"""Optional libraries stay optional, seen from fresh processes."""

import subprocess
import sys

# For each extra, the libraries that it installs, with the one that is imported first in front.
EXTRAS = {
    "dask": ["distributed", "dask"],
    "plot": ["matplotlib"],
    "river": ["river"],
    "sklearn": ["sklearn"],
}
OPTIONAL = [*(name for names in EXTRAS.values() for name in names), "pandas", "polars", "torch"]


def printed_by(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_no_model_imports_an_optional_library():
    modules = printed_by(
        "import sys, fastrnn as fr\n"
        "[getattr(fr, name) for name in fr.__all__ if name != 'plot']\n"
        "fr.Fleet(fr.Forecaster())\n"
        "print(*sys.modules, sep='\\n')"
    )
    assert "numba" in modules
    assert not set(modules) & set(OPTIONAL)


def test_a_program_that_uses_only_learners_loads_nothing_of_forecasting(tmp_path):
    path = repr(str(tmp_path / "model"))
    modules = printed_by(
        "import sys, numpy as np, fastrnn as fr\n"
        "fr.datasets, fr.jit, fr.theory, fr.RAGD, fr.RTRL, fr.TBPTT, fr.EKF, fr.Frozen\n"
        "learner, y = fr.WOGD(fr.Elman(1)), np.sin(np.arange(50))\n"
        f"fr.Fleet(learner).save({path}), fr.load({path})\n"
        "fr.plot.predictions(y, y), fr.plot.learning_curves(y, {'exact': y})\n"
        "print(*sys.modules, sep='\\n')"
    )
    assert "fastrnn._models.learners.wogd" in modules
    assert not [name for name in modules if name.startswith("fastrnn._forecasting")]


def test_a_missing_library_names_its_extra():
    messages = printed_by(
        "import importlib, sys\n"
        "class Uninstalled:\n"
        "    def find_spec(name, path, target):\n"
        f"        if name in {OPTIONAL}:\n"
        "            raise ModuleNotFoundError(name=name)\n"
        "sys.meta_path.insert(0, Uninstalled)\n"
        f"for extra in {list(EXTRAS)}:\n"
        "    try:\n"
        "        module = importlib.import_module(f'fastrnn.{extra}')\n"
        "        module.predictions([0], [0])  # only plot gets here: it imports when it draws\n"
        "    except ModuleNotFoundError as error:\n"
        "        print(error)"
    )
    for (extra, libraries), message in zip(EXTRAS.items(), messages, strict=True):
        assert f"needs {libraries[0]}," in message
        assert f'pip install ".[{extra}]"' in message
