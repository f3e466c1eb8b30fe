"""Windowed, truncated backpropagation through time, for any cell."""

import math

import numpy as np

from ..cells.base import Cell, load, store
from ..linalg import assign, clear, combine, copy_rows, dot, matmul, transpose, vecmat
from ..losses import apply_link
from ..machine import (
    Lanes,
    Lifetime,
    Static,
    Tensor,
    Vector,
    inline,
    kernel,
    scratch,
    sequence,
    state,
    unrolled,
    vector_bytes,
    vectors,
    zeros,
)
from .base import Engine, Sizes


def _panel_registers(sizes: Sizes) -> int:
    """The size class: how many vectors of units the recurrence holds in registers at once."""
    needed: int = math.ceil(sizes.n_hidden * np.dtype(sizes.dtype).itemsize / vector_bytes())
    return math.ceil(needed / math.ceil(needed / 4))


@inline
def _recurrent_term(gate: int, W: Tensor, h: Tensor, j: Lanes) -> Vector:
    return combine(h, W[gate], j, zeros(h, j))


class Replay(Engine):
    """Replays the last `window + burn_in` rows from an anchor state, with the current weights.

    Rows sit in a ring. Only the recurrence has to visit them in order; U x and both weight
    gradients are matrix products over the ring as it lies. O(rows · h · (h + x)) a step.
    """

    def __init__(self, cell: Cell, sizes: Sizes, window: int, burn_in: int, historic: bool) -> None:
        super().__init__(sizes)
        gates, rows, dtype = cell.n_gates, window + burn_in, sizes.dtype
        n_x, n_h, n_o = sizes.n_inputs + sizes.bias, sizes.n_hidden, sizes.n_outputs
        self.cell, self.window, self.historic = cell, window, historic
        self.panel = Static(_panel_registers(sizes))
        units = {"dtype": dtype, "registers": self.panel.value}

        self.W = state((gates, n_h, n_h), transposed=True, **units)
        self.U = state((gates, n_h, n_x), transposed=True, **units)
        self.C = state((n_o, n_h), **units)
        self.inputs = sequence((rows, n_x), dtype, registers=0)
        self.targets = sequence((rows, n_o), dtype, registers=0)
        self.readouts = sequence((rows * historic, n_o, n_h), **units)
        self.anchor = sequence((cell.n_states, n_h), **units)
        self.n_past = sequence((), np.int64, below=rows)
        self.slot = sequence((), np.int64, below=rows)  # of the row being predicted

        # states[s] is the state before the row in slot s; the last is the state after the newest.
        self.states = scratch((rows + 1, cell.n_states, n_h), **units)
        self.h = self.states.view(lambda states: states[-1, 0])
        self.memos = scratch((rows, cell.n_memos, n_h), **units)
        # U x going forward, and its gradient going back.
        self.fed = scratch((rows, gates, n_h), **units)
        self.d_recurrent = self.fed if cell.sums_terms else self.fed.like(Lifetime.SCRATCH)
        self.d_state = scratch((cell.n_states, n_h), **units)
        self.W_backward = scratch((gates, n_h, n_h), **units)
        self.errors = scratch(n_o, dtype)
        self.dW, self.dU, self.dC = (w.like(Lifetime.SCRATCH) for w in (self.W, self.U, self.C))
        self._weights = {"W": self.W, "U": self.U, "C": self.C}
        self._gradients = {"W": self.dW, "U": self.dU, "C": self.dC}
        self._cost = rows * n_h * (gates * (3 * n_h + 2 * n_x) + 2 * n_o)

    @inline
    def _slot_of(self, age: int) -> int:
        """Where the row is kept that came `age` rows before the newest; -1 for the next state."""
        slot: int = self.slot - age
        if age < 0:
            return len(self.inputs)
        return slot + len(self.inputs) if slot < 0 else slot

    @kernel
    def forward(self) -> None:
        cell, n = self.cell, self.n_past + 1
        for gate in range(cell.n_gates):
            matmul(self.fed[:n, gate], self.inputs[:n], self.U[gate])
            vecmat(self.fed[self.slot, gate], self.x, self.U[gate])

        slot = self._slot_of(self.n_past)
        copy_rows(self.states[slot], self.anchor)
        for age in range(self.n_past, -1, -1):
            following = self._slot_of(age - 1)
            before = self.states[slot]
            for j in vectors(before, self.panel):
                after, memo = cell.forward(
                    unrolled(cell.n_gates, load, (self.fed[slot], j)),
                    unrolled(cell.n_gates, _recurrent_term, (self.W, before[0], j)),
                    unrolled(cell.n_states, load, (before, j)),
                )
                unrolled(cell.n_states, store, (self.states[following], j, after))
                unrolled(cell.n_memos, store, (self.memos[slot], j, memo))
            slot = following

        for o in range(len(self.C)):
            self.logits[o] = dot(self.C[o], self.h)

    @inline
    def record(self, y: Tensor) -> None:
        """Keep the newest row. A NaN in `y[0]` marks a row with no loss."""
        assign(self.inputs[self.slot], self.x)
        assign(self.targets[self.slot], y)
        if self.historic:
            copy_rows(self.readouts[self.slot], self.C)

    @kernel
    def backpropagate(self, loss: int) -> None:
        """Fill dW and dU for the sum of the window's losses, and dC for the newest loss."""
        cell, n = self.cell, self.n_past + 1
        for gate in range(cell.n_gates):
            transpose(self.W_backward[gate], self.W[gate])
        for part in range(cell.n_states):
            clear(self.d_state[part])

        following = self._slot_of(-1)
        for age in range(n):
            slot = self._slot_of(age)
            before, after = self.states[slot], self.states[following]
            C = self.readouts[slot] if self.historic else self.C
            scored = age < self.window and not math.isnan(self.targets[slot, 0])
            if scored:
                self._score(loss, C, after[0], self.targets[slot])
            for j in vectors(before, self.panel):
                dh = self.d_state[0, j]
                for o in range(len(C) if scored else 0):
                    dh += self.errors[o] * C[o, j]
                for gate in range(cell.n_gates if age else 0):
                    dh = combine(self.d_recurrent[following, gate], self.W_backward[gate], j, dh)
                d_after = unrolled(cell.n_states, load, (self.d_state, j))
                d_fed, d_recurrent, d_before = cell.backward(
                    (dh,) + d_after[1:],  # noqa: RUF005
                    unrolled(cell.n_states, load, (before, j)),
                    unrolled(cell.n_states, load, (after, j)),
                    unrolled(cell.n_memos, load, (self.memos[slot], j)),
                )
                unrolled(cell.n_gates, store, (self.fed[slot], j, d_fed))
                if not cell.sums_terms:
                    unrolled(cell.n_gates, store, (self.d_recurrent[slot], j, d_recurrent))
                unrolled(cell.n_states, store, (self.d_state, j, d_before))
            if age == 0:
                self._readout_gradient()
            following = slot

        for gate in range(cell.n_gates):
            matmul(self.dW[gate], self.states[:n, 0].T, self.d_recurrent[:n, gate])
            matmul(self.dU[gate], self.inputs[:n].T, self.fed[:n, gate])

    @inline
    def _score(self, loss: int, C: Tensor, h: Tensor, y: Tensor) -> None:
        for o in range(len(C)):
            self.errors[o] = dot(C[o], h)
        apply_link(loss, self.errors)
        for o in range(len(C)):
            self.errors[o] -= y[o]

    @inline
    def _readout_gradient(self) -> None:
        for o in range(len(self.C)):
            for j in vectors(self.h):
                self.dC[o, j] = self.errors[o] * self.h[j]

    @inline
    def next_anchor(self) -> Tensor:
        """The state after the oldest row, as last replayed."""
        return self.states[self._slot_of(self.n_past - 1)]

    @inline
    def commit(self) -> None:
        if self.n_past + 1 == len(self.inputs):
            copy_rows(self.anchor, self.next_anchor())
        else:
            self.n_past += 1
        self.slot = self.slot + 1 if self.slot + 1 < len(self.inputs) else 0
