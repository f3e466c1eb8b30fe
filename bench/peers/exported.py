"""A model's export, called by a loop in C."""

import copy
import ctypes
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np

import fastrnn as fr
from fastrnn._kernels.machine import aligned_zeros

LOOP = """
#include "net.h"

size_t state_bytes(void) { return sizeof(net_state); }

int in_blocks(net_state *state, net_real *x, net_real *y, net_real *out, size_t rows, size_t size) {
    int code = 0;
    for (size_t at = 0; at < rows; at += size) {
        size_t i = at * NET_N_INPUTS, o = at * NET_N_OUTPUTS, left = rows - at;
        code |= net_run(state, x + i, y ? y + o : NULL, out + o, left < size ? left : size);
    }
    return code;
}
"""


class Exported:
    def __init__(self, model: Any, block: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            fr.export.to_c(model, folder, name="net")
            Path(folder, "loop.c").write_text(LOOP)
            command = ["cc", "-O2", "-shared", "-fPIC", "loop.c", "net.o", "-lm", "-o", "loop.so"]
            subprocess.run(command, cwd=folder, check=True)
            self.library = ctypes.CDLL(f"{folder}/loop.so")
        self.library.in_blocks.argtypes = [ctypes.c_size_t] * 6
        self.model, self.block, self.state = model, block, aligned_zeros(self.library.state_bytes())
        self.library.net_init(ctypes.c_void_p(self.state.ctypes.data))

    def __deepcopy__(self, memo: Any) -> Self:
        twin = copy.copy(self)
        twin.state = aligned_zeros(len(self.state))
        twin.state[...] = self.state
        return twin

    def run(self, X: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        """Both must be C-ordered, and of the model's dtype."""
        out = np.empty((len(X), self.model.network.n_outputs), self.model.dtype)
        places = (0 if array is None else array.ctypes.data for array in (self.state, X, y, out))
        if code := self.library.in_blocks(*places, len(X), self.block):
            raise SystemExit(f"the export of {self.model} returned {code}")
        return out
