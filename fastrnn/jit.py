"""Predict and step from inside your own `@njit` function, with no Python in the loop.

>>> import numba, numpy as np, fastrnn as fr
>>> @numba.njit
... def learn_a_constant(state, out):
...     for _ in range(50):
...         step(state, 1.0, 0.5, out)
>>> model, out = fr.WOGD(fr.Elman(n_inputs=1), window=8), np.empty(1)
>>> learn_a_constant(state(model), out)
>>> model.n_rows, out.round(2)
(50, array([0.5]))
"""

from typing import Any, NamedTuple

import numpy as np
from numba import extending, njit, types
from numba.core.errors import TypingError
from numpy.typing import NDArray

from ._kernels.machine import call_entry
from ._kernels.stream import ALONE, CHECK, FIRST_WILD, LEARN, PREDICT, STEP
from ._models.model import Model, handle_of
from ._models.network_model import NetworkModel
from ._models.rollouts import entry_of
from ._runtime.errors import DivergenceError

__all__ = ["predict", "simulate", "state", "step"]


class _ModelState(NamedTuple):
    """Every model has this one type, so a function that takes it compiles and caches once."""

    block: NDArray[np.uint8]  # the model's own memory, which this keeps alive
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    out: NDArray[np.float64]
    n_rows: NDArray[np.int64]
    entry: int
    simulation: int  # the entry of rollouts, or 0 if the model has none
    state_start: int
    scratch_start: int
    out_address: int  # which a copy of `out` does not have

    def __reduce__(self) -> Any:
        raise TypeError("a state works only in its own process: save or send the model instead")


def state(model: Model) -> _ModelState:
    """A handle on the model's own memory, to pass to `predict`, `step` and `simulate`.

    It is not a copy: the model sees what is learned through it. It takes no lock, so use a model
    from one thread at a time. Pass it to your function as an argument, and not as a global.

    Parameters
    ----------
    model
        A learner, `Frozen` or `Forecaster`. Its code is compiled now, if it has not been.

    Returns
    -------
    The handle, which has the same type for every model.
    """
    if not isinstance(model, Model):
        raise ValueError(f"model must be a learner or a Forecaster, not {model!r}")
    handle = handle_of(model)
    memory = handle.memory
    simulation = entry_of(handle).address if isinstance(model, NetworkModel) else 0
    x, y, out = (np.zeros(n) for n in (handle.n_inputs, handle.n_outputs, handle.n_outputs))
    n_rows = memory[handle.root.n_rows].reshape(1)
    places = handle.entry.address, simulation, *memory.starts[1:], out.ctypes.data
    return _ModelState(memory.block, x, y, out, n_rows, *places)


def _fill(row: Any, values: Any) -> bool:
    """Copy an array, a tuple, a number or None (missing) to `row`; false if it does not fit."""
    given = np.full(len(row), np.nan) if values is None else np.ravel(values)
    if len(given) == len(row):
        row[:] = given
    return len(given) == len(row)


@extending.overload(_fill)
def _fill_for(row: Any, values: Any) -> Any:
    def fill_missing(row: Any, values: Any) -> bool:
        for i in range(len(row)):
            row[i] = np.nan
        return True

    def fill_one(row: Any, values: Any) -> bool:
        if len(row) == 1:
            row[0] = values
        return len(row) == 1

    def fill_many(row: Any, values: Any) -> bool:
        for i in range(min(len(row), len(values))):
            row[i] = values[i]
        return len(row) == len(values)

    if not (isinstance(row, types.Array) and isinstance(row.dtype, types.Float) and row.ndim == 1):
        raise TypingError(f"out must be a 1-D array of floats, not {row}")
    if isinstance(values, types.NoneType):
        return fill_missing
    if isinstance(values, types.Float | types.Integer | types.Boolean):
        return fill_one
    if isinstance(values, types.UniTuple | types.List) or getattr(values, "ndim", 0) == 1:
        return fill_many
    raise TypingError(f"a row must be a 1-D array, a tuple, a number or None, not {values}")


@extending.register_jitable
def _enter(state: _ModelState, entry: int, arguments: tuple[int, ...]) -> None:
    start, row = np.int64(state.block.ctypes.data), state.n_rows[0]
    memory = start, start + state.state_start, start + state.scratch_start
    result = call_entry(entry, (*memory, *arguments))
    if result < 0:
        raise ValueError("x is not finite, or y is infinite or outside the range of the loss")
    if 0 < result < FIRST_WILD:
        state.block[state.scratch_start :] = 0  # NaN may have reached the padding
        message = "the model diverged: scale the data to about unit size, or lower the rates"
        raise DivergenceError(message, row, None)


@extending.register_jitable
def _check(state: _ModelState) -> None:
    if state.out.ctypes.data != state.out_address:
        # Numba has made read-only copies of the arrays, as it does of all globals.
        raise ValueError("pass the state to your function as an argument, not as a global")


@extending.register_jitable
def _one_row(state: _ModelState, x: Any, y: Any, out: Any, mode: int) -> None:
    _check(state)
    if not _fill(state.x, x) or (x is None and len(state.x)):
        raise ValueError("x must have one value for each of the model's inputs")
    if not _fill(state.y, y) or len(out) != len(state.out):
        raise ValueError("y and out must have one value for each of the model's outputs")
    rows = state.x.ctypes.data, state.y.ctypes.data, state.out.ctypes.data
    _enter(state, state.entry, (*rows, 1, mode | CHECK))
    _fill(out, state.out)


@extending.register_jitable
def _roll_out(state: _ModelState, X: Any, out: Any, n_candidates: int, n_steps: int) -> None:
    """A function of its own, since Numba frees a local array as soon as its address is taken."""
    _enter(state, state.simulation, (X.ctypes.data, out.ctypes.data, 0, n_candidates, n_steps))


@njit
def predict(state: Any, x: Any, out: Any) -> None:
    """Predict the next row, and change nothing.

    Parameters
    ----------
    state
        What `fastrnn.jit.state` returned.
    x
        The row's inputs: a 1-D array, a tuple, a number, or None if the model has none.
    out
        A float array with a place for each output, which receives the prediction.
    """
    _one_row(state, x, None, out, PREDICT | ALONE)


@njit
def step(state: Any, x: Any, y: Any, out: Any, learn: bool = True) -> None:
    """Predict a row, move on past it, and learn from its target.

    Parameters
    ----------
    state
        What `fastrnn.jit.state` returned.
    x
        The row's inputs: a 1-D array, a tuple, a number, or None if the model has none.
    y
        The row's target, in the same forms. With None or NaN, the model only moves on.
    out
        A float array with a place for each output, which receives the prediction.
    learn
        With False, nothing is ever fitted to `y`.
    """
    _one_row(state, x, y, out, STEP | LEARN if learn else STEP)


@njit
def simulate(state: Any, X: Any, out: Any) -> None:
    """Predict what some inputs would lead to from the present state, and change nothing.

    Parameters
    ----------
    state
        What `fastrnn.jit.state` returned for a learner or a `Frozen`.
    X
        An array of shape (H, n_inputs) for H steps, or (K, H, n_inputs) for K candidates.
    out
        A float array of shape (H, n_outputs) or (K, H, n_outputs), which receives the predictions.
        For a single output it may lack the last axis.
    """
    _check(state)
    if not state.simulation:
        raise ValueError("simulate needs a learner or a Frozen: a Forecaster has forecast instead")
    step_axis = int(X.ndim == 3)
    n_candidates, n_steps = X.shape[0] if step_axis else 1, X.shape[step_axis]
    if X.ndim > 3 or (X.shape[-1] if X.ndim > 1 else 1) != len(state.x):
        raise ValueError("X must have shape (steps, inputs) or (candidates, steps, inputs)")
    has_output_axis = out.ndim == step_axis + 2
    if not (
        (out.shape[-1] if has_output_axis else int(out.ndim == step_axis + 1)) == len(state.out)
        and (out.shape[0], out.shape[step_axis]) == (X.shape[0], n_steps)
    ):
        raise ValueError("out must have the shape of X, with outputs in place of inputs")
    predictions = np.empty(out.shape)
    _roll_out(state, np.ascontiguousarray(X).astype(np.float64), predictions, n_candidates, n_steps)
    out[...] = predictions
