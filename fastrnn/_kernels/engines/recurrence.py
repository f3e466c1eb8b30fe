"""A cell's forward step, which is all that a network needs while its weights stand still."""

from typing import Any

from ..cells.base import Cell, Vectors, load, store
from ..linalg import copy_rows, dot
from ..machine import Lanes, Tensor, inline, kernel, scratch, sequence, state, unrolled
from ..panels import choose_panels
from .base import CellEngine, Sizes


class Recurrence(CellEngine):
    """Kernels see W and U with one row for each input. O(h · (h + x)) a step."""

    def __init__(self, cell: Cell, sizes: Sizes) -> None:
        super().__init__(cell, sizes)
        gates, dtype = cell.n_gates, sizes.dtype
        n_x, n_h, n_o = sizes.n_x, sizes.n_hidden, sizes.n_outputs
        self.panels = choose_panels(n_h, gates, dtype)
        self._units = units = {"dtype": dtype, "registers": self.panels.registers.value}

        self.W = state((gates, n_h, n_h), transposed=True, **units)
        self.U = state((gates, n_h, n_x), transposed=True, **units)
        self.b = state((int(sizes.recurrent_bias), n_h), **units)
        self.C = state((n_o, n_h), **units)
        self.D = state((n_o * sizes.skip, n_x), dtype)
        self.before = sequence((cell.n_states, n_h), **units)
        self.after = scratch((cell.n_states, n_h), **units)
        self.nothing = scratch((gates, n_h), **units)  # stays zero
        self._weights = self._named(self.W, self.U, self.b, self.C, self.D)
        self.cost = n_h * (gates * (n_h + n_x + 20) + n_o)

    @inline
    def gate_weights(self, gate: int) -> tuple[Tensor, Tensor]:
        return self.W[gate].T, self.U[gate].T

    @inline
    def _cell_step(self, fed: Vectors, before: Tensor, W: Any, j: Lanes) -> tuple[Vectors, Vectors]:
        """The state and memos of some units, given their U x."""
        cell = self.cell
        recurrent = self.panels.spread(before[0], W, j)
        if not cell.sums_terms and len(self.b):
            recurrent = recurrent[:-1] + (recurrent[-1] + self.b[0, j],)  # noqa: RUF005
        return cell.forward(fed, recurrent, unrolled(cell.n_states, load, (before, j)))

    @inline
    def _step(self, after: Tensor, before: Tensor, x: Tensor, W: Any) -> None:
        cell, panels = self.cell, self.panels
        for panel in range(panels.count):
            j = panels.at(before, panel)
            fed = panels.add_products(unrolled(cell.n_gates, load, (self.nothing, j)), x, self.U, j)
            unrolled(cell.n_states, store, (after, j, self._cell_step(fed, before, W, j)[0]))

    @inline
    def _read(self, logits: Tensor, h: Tensor, x: Tensor) -> None:
        for o in range(len(self.C)):
            logits[o] = dot(self.C[o], h)
        for o in range(len(self.D)):
            logits[o] += dot(self.D[o], x)

    @kernel
    def step(self, after: Tensor, before: Tensor, x: Tensor) -> None:
        self._step(after, before, x, self.panels.hold(self.W))

    @inline
    def read_out(self) -> None:
        self._read(self.logits, self.after[0], self.x)

    @kernel
    def sweep(self, logits: Tensor, xs: Tensor, spare: Tensor) -> None:
        """`forward` through many rows, which leaves the last state in `after`."""
        after, before, W = self.after, spare, self.panels.hold(self.W)
        if len(xs) & 1:
            after, before = before, after
        copy_rows(after, self.before)
        for row in range(len(xs)):
            after, before = before, after
            self._step(after, before, xs[row], W)
            self._read(logits[row], after[0], xs[row])

    @inline
    def glance(self, context: Any) -> None:
        self.step(self.after, context.before, self.x)
        self.read_out()

    @inline
    def forward(self) -> None:
        self.glance(self)

    @inline
    def commit(self) -> None:
        self.move_on(self)
