"""A window that keeps the states it went through, and so never replays."""

from typing import Any

from ..cells.base import Cell, load, store
from ..cells.tangent import tangent
from ..linalg import clear_rows, copy, copy_rows
from ..machine import Lifetime, Tensor, inline, kernel, scratch, unrolled
from .base import Sizes
from .window import Window


class Stored(Window):
    """Its older states were computed with older weights, which is near enough for a gradient."""

    def __init__(self, cell: Cell, sizes: Sizes, window: int, burn_in: int, historic: bool) -> None:
        super().__init__(cell, sizes, window, burn_in, historic)
        self.states, self.memos = (b.like(Lifetime.SEQUENCE) for b in (self.states, self.memos))
        self.memo = scratch(self.memos.shape[1:], **self._units)
        self.moves = scratch((2, *self.before.shape), **self._units)  # of the state, in turn

    @kernel
    def forward(self) -> None:
        cell, panels, W = self.cell, self.panels, self.panels.hold(self.W)
        for panel in range(panels.count):
            j = panels.at(self.before, panel)
            fed = unrolled(cell.n_gates, load, (self.nothing, j))
            after, memo = self._cell_step(
                panels.add_products(fed, self.x, self.U, j), self.before, W, j
            )
            unrolled(cell.n_states, store, (self.after, j, after))
            unrolled(cell.n_memos, store, (self.memo, j, memo))
        self.read_out()

    @inline
    def fill_window(self) -> None:
        self._store()
        copy_rows(self.states[len(self.inputs)], self.after)

    @inline
    def _store(self) -> None:
        for part in range(self.cell.n_states):
            copy(self.states[self.slot, part], self.before[part])
        for memo in range(self.cell.n_memos):
            copy(self.memos[self.slot, memo], self.memo[memo])

    @inline
    def commit(self) -> None:
        self._store()
        self.move_on(self)
        self.n_past, self.slot = min(self.n_past + 1, len(self.inputs) - 1), self._next(self.slot)

    @kernel
    def push_forward(self, pushes: Tensor, h_moves: Tensor) -> None:
        """Fill in how each row's h would move, were U x pushed by `fed`, and W h by `pushes`."""
        cell, panels, W = self.cell, self.panels, self.panels.hold(self.W)
        clear_rows(self.moves[self.n_past & 1])
        for age in range(self.n_past, -1, -1):
            slot, following = self._slot_of(age), self._slot_of(age - 1)
            moved, moving = self.moves[age & 1], self.moves[1 - (age & 1)]
            for panel in range(panels.count):
                j = panels.at(moved, panel)
                step = (
                    unrolled(cell.n_states, load, (self.states[slot], j)),
                    unrolled(cell.n_states, load, (self.states[following], j)),
                    unrolled(cell.n_memos, load, (self.memos[slot], j)),
                )
                through_h = panels.spread(moved[0], W, j)
                moves = (
                    unrolled(cell.n_gates, load, (self.fed[slot], j))
                    + unrolled(cell.n_gates, _plus_row, (through_h, pushes[slot], j))
                    + unrolled(cell.n_states, load, (moved, j))
                )
                after = unrolled(cell.n_states, tangent, (cell, step, moves))
                unrolled(cell.n_states, store, (moving, j, after))
                h_moves[slot, j] = after[0]


@inline
def _plus_row(i: int, terms: Any, rows: Tensor, j: Any) -> Any:
    return terms[i] + rows[i, j]
