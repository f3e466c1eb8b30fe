"""Parts that take a single stage through rows, for the tests of stages."""

import numpy as np

from fastrnn._forecasting.kernels.lags import Lags
from fastrnn._forecasting.kernels.season import Season
from fastrnn._kernels.linalg import assign
from fastrnn._kernels.machine import (
    Memory,
    Part,
    compile_entry,
    inline,
    matrix_at,
    scratch,
    type_of,
)


class Driver(Part):
    """Hands its `step` the rows of a matrix in `row`, with their targets, and a row to fill."""

    @inline
    def main(self, x, y, out, n_rows, width):
        rows, targets = matrix_at(x, n_rows, len(self.row)), matrix_at(y, n_rows, 1)
        for t in range(n_rows):
            assign(self.row, rows[t])
            self.step(t, targets[t, 0], matrix_at(out, n_rows, width)[t])
        return 0

    def run(self, rows, targets, width):
        self._memory, out = Memory(self), np.zeros((len(rows), width))
        arrays = [np.ascontiguousarray(array) for array in (rows, targets, out)]
        addresses = (*self._memory.addresses, *(array.ctypes.data for array in arrays))
        compile_entry(type_of(self)).call(*addresses, len(rows), width)
        return out


class SeasonDriver(Driver):
    def __init__(self, longest):
        self.season, self.lags, self.row = Season(longest, ()), Lags(longest + 40), scratch(1)

    @inline
    def step(self, t, target, out):
        out[0] = self.season.echo(self.lags.values(), 0)
        self.lags.push(target, True)
        self.season.follow(self.lags, 1e9, 1e9, True)
