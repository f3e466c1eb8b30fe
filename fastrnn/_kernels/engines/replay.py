"""A window whose states are computed anew whenever the weights have moved."""

from typing import Any

import numpy as np

from ..cells.base import Cell, load, store
from ..linalg import copy_rows, matmul, vecmat
from ..machine import Lifetime, Tensor, inline, kernel, scratch, sequence, unrolled
from .base import Sizes
from .window import Window


class Replay(Window):
    """Replays its rows from an anchor state, with the current weights.

    While the weights stand still, a replay would only arrive at `before` again. A row then costs
    one cell step, and another for the anchor.
    """

    def __init__(self, cell: Cell, sizes: Sizes, window: int, burn_in: int, historic: bool) -> None:
        super().__init__(cell, sizes, window, burn_in, historic)
        # This much of U x is one product over the ring. The recurrence has time for the rest.
        self.n_ahead = max(sizes.n_x - self.panels.n_free_terms, 0)
        self.anchor = self.before.like(Lifetime.SEQUENCE)
        self.is_stale = sequence((), np.int64, below=2)  # whether `before` is
        self.has_replayed = scratch((), np.int64)  # on this row
        self.has_replayed_ahead = scratch((), np.int64)  # for this row, in a fleet's tandem
        self.after = self.states.view(lambda states: states[-1])

    def starting_from(self, state: Any) -> dict[Any, Any]:
        return {self.before: state, self.anchor: state}

    @inline
    def forward(self) -> None:
        if self.has_replayed_ahead:
            self.has_replayed_ahead = 0
        elif self.is_stale:
            self.replay()
        else:
            self.has_replayed = 0
            self.step(self.after, self.before, self.x)
        self.read_out()

    @inline
    def present(self) -> Tensor:
        if not self.is_stale:
            return self.before
        self.replay()
        return self.states[self.slot]

    @kernel
    def replay(self) -> None:
        """Fill `states` and `memos` for the rows in the ring, and for `x` as the newest."""
        slot, W = self.begin_replay(), self.panels.hold(self.W)
        for age in range(self.n_past, -1, -1):
            slot = self.replay_row(slot, age, W)

    @inline
    def begin_replay(self) -> int:
        """Returns the oldest row's slot."""
        n, ahead, oldest = self.n_past + 1, self.n_ahead, self._slot_of(self.n_past)
        for gate in range(self.cell.n_gates if ahead else 0):
            matmul(self.fed[:n, gate], self.inputs[:n], self.U[gate, :ahead])
            vecmat(self.fed[self.slot, gate], self.x, self.U[gate, :ahead])
        copy_rows(self.states[oldest], self.anchor)
        self.has_replayed = 1
        return oldest

    @inline
    def replay_row(self, slot: int, age: int, W: Any) -> int:
        """Returns the next row's slot."""
        cell, panels, ahead = self.cell, self.panels, self.n_ahead
        following = self._next(slot) if age else len(self.inputs)
        before, x = self.states[slot], self.inputs[slot] if age else self.x
        for panel in range(panels.count):
            j = panels.at(before, panels.in_turn(panel, age))
            fed = unrolled(cell.n_gates, load, (self.fed[slot] if ahead else self.nothing, j))
            fed = panels.add_products(fed, x[ahead:], self.U[:, ahead:], j)
            after, memo = self._cell_step(fed, before, W, j)
            unrolled(cell.n_states, store, (self.states[following], j, after))
            unrolled(cell.n_memos, store, (self.memos[slot], j, memo))
        return following

    @inline
    def fill_window(self) -> None:
        if not self.has_replayed:
            self.replay()

    @inline
    def next_anchor(self) -> Tensor:
        """The state after the oldest row, as last replayed."""
        return self.states[self._slot_of(self.n_past - 1)]

    @inline
    def commit(self) -> None:
        if self.n_past + 1 < len(self.inputs):
            self.n_past += 1
        elif self.has_replayed:
            copy_rows(self.anchor, self.next_anchor())
        else:
            self.step(self.states[0], self.anchor, self.inputs[self._next(self.slot)])
            copy_rows(self.anchor, self.states[0])
        self.move_on(self)
        self.slot, self.is_stale = self._next(self.slot), 0

    @inline
    def weights_have_moved(self) -> None:
        self.is_stale = 1
