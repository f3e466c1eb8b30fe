"""The inputs' recent rows, and their convolution with the taps.

All taps but the first block act only on rows that are known a block beforehand. So their part of a
whole block of guesses is one matrix product, and a row's own work is short. The sums have the same
order wherever a block begins.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..linalg import add_matmul, clear_rows, copy_rows, dot
from ..machine import Buffer, Lifetime, Memory, Part, Tensor, inline, kernel, scratch, vectors
from ..stage.frame import convert
from .kalman import BLOCK

PHASES = 4  # neighbouring taps that share each load of the inputs


class Past(Part):
    """A ring for each input, written twice in a row. The present row's place holds a zero."""

    def __init__(self, F: Any, lifetime: Lifetime) -> None:
        n_outputs, n_inputs, n_taps = F.shape
        self.length = length = max(n_taps, 3 * BLOCK)  # a spectrum needs two blocks
        self.F = F
        self.by_phase = F.view(lambda F: F.reshape(n_outputs, n_inputs, -1, PHASES))
        self.rings: Any = Buffer(lifetime, (n_inputs, 2 * length), F.dtype, slack=True)
        width = length + BLOCK + PHASES - 1
        self.windows = self.rings.view(lambda r: sliding_window_view(r, width, 1)[:, ::PHASES])
        self.place: Any = Buffer(lifetime, (), np.dtype(np.int64), below=length)
        # The late taps' part of the next `n_ahead` guesses, the last of them first.
        self.ahead: Any = Buffer(lifetime, (n_outputs, BLOCK), F.dtype)
        self.n_ahead: Any = Buffer(lifetime, (), np.dtype(np.int64), below=BLOCK)
        self.fresh = self.ahead.like(Lifetime.SCRATCH)
        self.products = scratch((PHASES, BLOCK + PHASES - 1), F.dtype)

    def recent(self, memory: Memory) -> Any:
        """The rows before the present one, oldest first."""
        start = int(memory[self.place])
        return memory[self.rings][:, start + 1 : start + self.length].T[::-1].copy()

    def holding(self, rows: Any) -> dict[Any, Any]:
        """The values that buffers take when a sequence starts after these rows."""
        newest = rows[: -self.length : -1]
        ring = np.pad(newest, [(1, self.length - 1 - len(newest)), (0, 0)])
        return {self.rings: np.tile(ring.T, 2)}

    @inline
    def by_age(self, i: int) -> Tensor:
        """One input's values, from the present row's zero backwards."""
        return self.rings[i, self.place :]

    @kernel
    def convolve(self, out: Tensor, row: Tensor) -> None:
        """Given the present row. It writes only to scratch memory."""
        if not self.n_ahead:
            self._look_ahead()
        for o in range(len(self.F)):
            total = self.ahead[o, self.n_ahead - 1] if self.n_ahead else self.fresh[o, BLOCK - 1]
            for i in range(len(self.rings)):
                total += dot(self.F[o, i, :BLOCK], self.by_age(i)) + self.F[o, i, 0] * row[i]
            out[o] = total

    @kernel
    def _look_ahead(self) -> None:
        products, start = self.products, self.place + 1
        for o in range(len(self.F)):
            clear_rows(products)
            for i in range(len(self.rings)):
                taps = self.by_phase[o, i, BLOCK // PHASES :]
                rows = self.windows[i, : len(taps), start : start + products.shape[1]]
                add_matmul(products, taps.T, rows)
            for j in vectors(self.fresh):
                total = products[0, j]
                for phase in range(1, PHASES):
                    total += products[phase, phase:][j]
                self.fresh[o, j] = total

    @inline
    def push(self, row: Tensor) -> None:
        """Follows `convolve`."""
        if not self.n_ahead:
            copy_rows(self.ahead, self.fresh)
        self.n_ahead = (self.n_ahead or BLOCK) - 1
        place, following = self.place, (self.place or self.length) - 1
        for i in range(len(self.rings)):
            self.rings[i, place] = self.rings[i, place + self.length] = row[i]
            self.rings[i, following] = self.rings[i, following + self.length] = 0.0
        self.place = following

    @inline
    def become(self, other: Any) -> None:
        copy_rows(self.rings, other.rings)
        copy_rows(self.ahead, other.ahead)
        self.place, self.n_ahead = other.place, other.n_ahead

    @inline
    def convert(self, i: int, change: tuple[float, float]) -> None:
        convert(self.rings[i], change, 0.0)
        self.rings[i, self.place] = self.rings[i, self.place + self.length] = 0.0
