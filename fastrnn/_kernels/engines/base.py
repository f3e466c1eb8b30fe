"""What the learning rules expect of an engine."""

from typing import Any, NamedTuple

import numpy as np

from ..cells.base import Cell
from ..cells.translation import as_part
from ..linalg import assign, copy_rows, dot
from ..machine import Lifetime, Part, Tensor, inline, scratch, sequence
from ..stage.frame import convert

# Unstable weights make RTRL's sensitivities grow without end. Past this they start afresh.
LARGEST_SQUARED_SLOPE = 1e16


@inline
def first_order_move(sensitivities: Tensor, step: Tensor) -> float:
    """A slope says nothing of a move beyond 1, over which a unit saturates."""
    return min(max(float(dot(sensitivities, step[: len(sensitivities)])), -1.0), 1.0)


class Sizes(NamedTuple):
    n_inputs: int
    n_hidden: int
    n_outputs: int
    bias: bool
    dtype: Any
    skip: bool = False  # the output has a term D x
    recurrent_bias: bool = False
    taps: int = 1  # a cell sees this many rows of inputs
    long_taps: int = 0  # and a filter this many. The stage puts its guesses in x, before the bias.

    @property
    def n_guesses(self) -> int:
        return self.n_outputs if self.long_taps else 0

    @property
    def n_x(self) -> int:
        """The length of x."""
        return self.n_inputs * self.taps + self.n_guesses + self.bias


class Engine(Part):
    """`forward()` maps `x` to `logits` and writes only to scratch memory. `commit()` moves time on.

    Between the two, a backpropagating engine needs `record(y, weight)` and offers
    `backpropagate(loss)`, which fills the buffers named in `_gradients`. An RTRL engine instead
    keeps all weights in one row, `theta`, and its `commit()` also fills `jacobian`, the
    derivative of the logits by it. `move_state_with(step)` then puts the state where it would be
    had `theta` always included that step, to first order.

    A context holds what the network remembers of the rows so far. An engine is its own, and
    `new_context()` makes another, for which there are `take_inputs(row, context)`,
    `glance(context)` in place of `forward()`, and `move_on(context)` in place of `commit()`.
    `convert(column, is_target, change)` takes the values that either one keeps to new units.
    """

    _weights: dict[str, Any]  # the buffers that users know as W, U and so on
    _gradients: dict[str, Any]
    cost: int  # multiply-adds in a step, roughly
    _group: int  # in `theta`, the length of a run of weights that belong together
    _n_inner: int  # the weights that come before the readout's in `theta`
    _n_units: int  # the sums that those feed

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self.bias = sizes.bias
        self.x = scratch(sizes.n_x, sizes.dtype)
        self.logits = scratch(sizes.n_outputs, sizes.dtype)

    @property
    def weights(self) -> dict[str, Any]:
        return self._weights

    @inline
    def weights_have_moved(self) -> None:
        """Follows `commit`, for an engine that would predict from a replay with new weights."""


class CellContext(Part):
    before: Any  # the state that the next row starts from
    earlier: Any  # the rows of inputs that x will hold beside the next, newest first
    earlier_in_line: Any

    def starting_from(self, state: Any) -> dict[Any, Any]:
        """The values that buffers take when a sequence starts from this state."""
        return {self.before: state}

    @inline
    def present(self) -> Tensor:
        """The state that the next prediction starts from."""
        return self.before

    @inline
    def convert(self, column: int, is_target: bool, change: tuple[float, float]) -> None:
        if not is_target:
            convert(self.earlier[:, column], change, 0.0)


class CellEngine(Engine, CellContext):
    """An engine for any cell. Its `b` and `D` have no rows unless the network has those weights.

    `gate_weights(gate)` gives a gate's W and U as strided matrices, with a row for each unit.
    """

    after: Any
    C: Any
    D: Any
    gate_weights: Any

    def __init__(self, cell: Cell, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.cell: Cell = as_part(cell)
        self.earlier = sequence((sizes.taps - 1, sizes.n_inputs), sizes.dtype, registers=0)
        self.earlier_in_line = self.earlier.view(np.ravel)

    def _named(self, W: Any, U: Any, b: Any, C: Any, D: Any) -> dict[str, Any]:
        """Those of the buffers that the network has."""
        recurrent = {"b": b} if self._sizes.recurrent_bias else {}
        return {"W": W, "U": U, **recurrent, "C": C, **({"D": D} if self._sizes.skip else {})}

    def new_context(self) -> CellContext:
        context = CellContext()
        context.before, context.earlier = (
            buffer.like(Lifetime.SEQUENCE) for buffer in (self.before, self.earlier)
        )
        context.earlier_in_line = context.earlier.view(np.ravel)
        return context

    @inline
    def take_inputs(self, row: Tensor, context: Any) -> None:
        assign(self.x, row)
        assign(self.x[len(row) :], context.earlier_in_line)
        if self.bias:
            self.x[len(self.x) - 1] = 1.0

    @inline
    def move_on(self, context: Any) -> None:
        copy_rows(context.before, self.after)
        assign(context.earlier_in_line, self.x[: len(context.earlier_in_line)])
