"""Links exports with a C compiler, and calls them."""

import ctypes
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastrnn as fr

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def printed_by(*command, cwd):
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_has_taken(model, source):
    np.testing.assert_equal(dict(model.weights), dict(source.weights))
    np.testing.assert_equal(dict(model.scaling), dict(source.scaling))


def _pointer(array):
    return None if array is None else ctypes.c_void_p(array.ctypes.data)


class Exported:
    """A model's export, as a shared library. `model` must not be run, so copy it."""

    GUARD = 4096

    def __init__(self, model, folder, name="net", is_written=False):
        if not is_written:
            fr.export.to_c(model, folder, name=name)
        printed_by("cc", "-shared", f"{name}.o", "-lm", "-o", f"{name}.so", cwd=folder)
        self.model, self.folder, self.name = model, folder, name
        self.library = ctypes.CDLL(str(folder / f"{name}.so"))
        self.header = (folder / f"{name}.h").read_text()
        self.size = int(re.search(r"bytes\[(\d+)\]", self.header)[1])

    def code(self, word):
        return int(re.search(rf"#define \w+_{word} (\d+)", self.header)[1])

    def call(self, function, state, *args):
        result = getattr(self.library, f"{self.name}_{function}")(_pointer(state), *args)
        assert (state.base[-self.GUARD :] == 0xFF).all(), "it wrote past its state"
        return result

    def room(self, offset=0):
        """Uninitialised bytes for a state, with a guard behind them."""
        return np.full(offset + self.size + self.GUARD, 0xFF, np.uint8)[offset : -self.GUARD]

    def start(self):
        state = self.room()
        self.call("init", state)
        return state

    def count(self, name, state):
        getattr(self.library, f"{self.name}_{name}").restype = ctypes.c_longlong
        return self.call(name, state)

    def run(self, state, X, y=None, out=None, weights=None):
        """The code and the answers, which are 7 where none were written."""
        X, y, weights = (self._reals(each) for each in (X, y, weights))
        out = self._blank(len(X)) if out is None else out
        function, rows = ("run", (X, y)) if weights is None else ("run_weighted", (X, y, weights))
        return self.call(
            function, state, *map(_pointer, (*rows, out)), ctypes.c_size_t(len(X))
        ), out

    def predict(self, state, x):
        x, out = self._reals(x), self._blank(1)
        return self.call("predict", state, _pointer(x), _pointer(out)), out[0]

    def take_weights(self, state, source):
        self.call("take_weights", state, _pointer(source))

    def back(self, state):
        return fr.export.from_c(self.folder, state, name=self.name)

    def _reals(self, values):
        return None if values is None else np.ascontiguousarray(values, self.model.dtype)

    def _blank(self, n_rows):
        n_outputs = self.model.network.n_outputs
        return np.full((n_rows, n_outputs) if n_outputs > 1 else n_rows, 7, self.model.dtype)
