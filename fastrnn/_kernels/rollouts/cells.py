"""Rollouts of any cell. Derivatives go forwards in time."""

import math
from typing import Any

from ..cells.base import Vectors, load, store
from ..cells.tangent import tangent
from ..engines.base import CellEngine
from ..linalg import add_matmul, assign, clear_rows, copy, matmul
from ..machine import (
    Part,
    Tensor,
    inline,
    kernel,
    scratch,
    unrolled,
    vectors,
)
from ..stage.frame import Frame
from .base import WIDTH, Rollout, job, store_lane


class _Linear(Part):
    """The linear half of a step, which is the same for values and for their derivatives."""

    def __init__(self, engine: CellEngine, long_taps: Any) -> None:
        cell, sizes = engine.cell, engine._sizes
        self.filter = long_taps
        n_h, dtype = sizes.n_hidden, sizes.dtype
        self.x = scratch((sizes.n_x, WIDTH), dtype)
        self.guesses = self.x.view(lambda x: x[sizes.n_inputs * sizes.taps :][: sizes.n_guesses])
        self.state = scratch((cell.n_states, n_h, WIDTH), dtype)
        self.fed = scratch((cell.n_gates, n_h, WIDTH), dtype)
        self.recurrent = scratch((cell.n_gates, n_h, WIDTH), dtype)
        self.out = scratch((sizes.n_outputs, WIDTH), dtype)

    @inline
    def shift_taps(self, engine: Any) -> None:
        """Make room in x for a new row of inputs."""
        for k in range(len(engine.earlier_in_line) - 1, -1, -1):
            copy(self.x[k + engine.earlier.shape[1]], self.x[k])

    @kernel
    def multiply(self, engine: Any, count: int) -> None:
        for gate in range(len(self.fed)):
            W, U = engine.gate_weights(gate)
            matmul(self.fed[gate], U, self.x[:, :count])
            matmul(self.recurrent[gate], W, self.state[0, :, :count])

    @kernel
    def read_out(self, engine: Any, count: int) -> None:
        matmul(self.out, engine.C, self.state[0, :, :count])
        if len(engine.D):
            add_matmul(self.out, engine.D, self.x[:, :count])
        for o in range(len(self.guesses)):
            for j in vectors(self.out[:, :count]):
                self.out[o, j] = self.filter.mixed(o, self.out[o, j], self.guesses[o, j])


class CellRollout(Rollout):
    needs_logits = False

    def __init__(self, engine: CellEngine, frame: Frame, long_taps: Any) -> None:
        self.cell, self.frame, self.filter = engine.cell, frame, long_taps
        self.earlier = scratch(math.prod(engine.earlier.shape), engine.earlier.dtype, registers=0)
        self.start = scratch(engine.before.shape, engine.before.dtype, registers=0)
        self.values, self.tangents = _Linear(engine, long_taps), _Linear(engine, long_taps)

    @kernel
    def begin(self, context: Any) -> None:
        assign(self.earlier, context.earlier_in_line)
        present = context.present()
        for part in range(len(present)):
            assign(self.start[part], present[part])

    @kernel
    def _restart(self, engine: Any) -> None:
        values = self.values
        for j in vectors(values.x):
            for part in range(len(self.start)):
                for unit in range(self.start.shape[1]):
                    values.state[part, unit, j] = self.start[part, unit]
            for k in range(len(self.earlier)):
                values.x[k, j] = self.earlier[k]
            if engine.bias:
                values.x[len(values.x) - 1, j] = 1.0

    @inline
    def _take_row(self, X: Tensor, guesses: Tensor, row: int, lane: int) -> None:
        self.frame.scale_as_given(self.values.x[:, lane], X[row])
        for o in range(len(self.values.guesses)):
            self.values.guesses[o, lane] = guesses[row, o]

    @inline
    def _cell_step(self, engine: Any, unit: int, j: Any) -> tuple[Vectors, Vectors, Vectors]:
        """Move one unit of some jobs on. Gives its state before and after, and the memos."""
        cell, values = self.cell, self.values
        if len(engine.b):
            values.recurrent[cell.n_gates - 1, unit, j] += engine.b[0, unit]
        before = unrolled(cell.n_states, load, (values.state[:, unit], j))
        after, memo = cell.forward(
            unrolled(cell.n_gates, load, (values.fed[:, unit], j)),
            unrolled(cell.n_gates, load, (values.recurrent[:, unit], j)),
            before,
        )
        unrolled(cell.n_states, store, (values.state[:, unit], j, after))
        return before, after, memo

    @kernel
    def simulate(
        self, engine: Any, X: Tensor, logits: Tensor, n_steps: int, first: int, count: int
    ) -> None:
        values = self.values
        self._restart(engine)
        for step in range(n_steps):
            values.shift_taps(engine)
            for lane in range(count):
                self._take_row(X, logits, (first + lane) * n_steps + step, lane)
            values.multiply(engine, count)
            for unit in range(self.start.shape[1]):
                for j in vectors(values.x[:, :count]):
                    self._cell_step(engine, unit, j)
            values.read_out(engine, count)
            for lane in range(count):
                store_lane(logits[(first + lane) * n_steps + step], values.out, lane, 0, 1)

    @kernel
    def differentiate(
        self,
        engine: Any,
        X: Tensor,
        logits: Tensor,
        slopes: Tensor,
        n_steps: int,
        first: int,
        count: int,
    ) -> None:
        values, tangents, n_inputs = self.values, self.tangents, X.shape[1]
        self._restart(engine)
        for part in range(len(tangents.state)):
            clear_rows(tangents.state[part])
        clear_rows(tangents.x)
        for step in range(n_steps):
            values.shift_taps(engine)
            tangents.shift_taps(engine)
            clear_rows(tangents.x[:n_inputs])
            for lane in range(count):
                origin, varied = job(first + lane, n_steps, n_inputs)
                self._take_row(X, logits, origin + step, lane)
                i, age = varied % n_inputs, step - varied // n_inputs
                if age == 0:
                    tangents.x[i, lane] = 1.0
                for o in range(len(tangents.guesses)):
                    tangents.guesses[o, lane] = self.filter.slope(o, i, age)
            values.multiply(engine, count)
            tangents.multiply(engine, count)
            for unit in range(self.start.shape[1]):
                for j in vectors(values.x[:, :count]):
                    self._tangent_step(engine, unit, j)
            tangents.read_out(engine, count)
            for lane in range(count):
                origin, varied = job(first + lane, n_steps, n_inputs)
                store_lane(slopes[origin + step], tangents.out, lane, varied, n_steps * n_inputs)

    @inline
    def _tangent_step(self, engine: Any, unit: int, j: Any) -> None:
        cell, tangents = self.cell, self.tangents
        before, after, memo = self._cell_step(engine, unit, j)
        moves = (
            unrolled(cell.n_gates, load, (tangents.fed[:, unit], j))
            + unrolled(cell.n_gates, load, (tangents.recurrent[:, unit], j))
            + unrolled(cell.n_states, load, (tangents.state[:, unit], j))
        )
        for part in range(cell.n_states):
            tangents.state[part, unit, j] = tangent(part, cell, (before, after, memo), moves)
