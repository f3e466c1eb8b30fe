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

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ._fleet.fleet import Fleet, lend_streams
from ._kernels.stream import ALONE, LEARN, PREDICT, STEP
from ._models.model import Model, handle_of
from ._models.network_model import NetworkModel
from ._models.rollouts import entry_of
from ._runtime.errors import warn_caller
from ._runtime.gate import install_gate
from ._runtime.states import (
    N_INPUTS,
    N_OUTPUTS,
    SIMULATION,
    Marks,
    check,
    one_row,
    roll_out,
    states_at,
)

__all__ = ["predict", "simulate", "state", "states", "step"]


def state(model: Model) -> NDArray[np.int64]:
    """A handle on the model's own memory, to pass to `predict`, `step` and `simulate`.

    It is not a copy: the model sees what is learned through it. Other threads may use or save the
    model meanwhile, and find it between two rows. Pass it to your function as an argument, and not
    as a global.

    Parameters
    ----------
    model
        A learner, `Frozen` or `Forecaster`. Its code is compiled now, if it has not been.

    Returns
    -------
    The handle, an opaque array that has the same type for every model.
    """
    if isinstance(model, Fleet):
        raise ValueError("model must be a single model: for a fleet, use jit.states(fleet, ids)")
    if not isinstance(model, Model):
        raise ValueError(f"model must be a learner or a Forecaster, not {model!r}")
    handle = handle_of(model)
    if handle.is_from_fleet:
        warn_caller(
            "this model is a copy of a fleet's stream, so the fleet will not learn what it does: "
            "use jit.states(fleet, ids) to step the fleet's own streams"
        )
    gate = install_gate(handle, "lock", [handle.memory.scratch], handle.row_width)
    with gate:
        handle.compile()
    address = np.array([handle.memory.addresses[1]])
    return states_at(address, handle, handle, gate, _simulation(model)).reshape(-1)


def states(fleet: Fleet, ids: Any) -> NDArray[np.int64]:
    """Handles on a fleet's own streams, which learn what compiled code gives them.

    The fleet may be used, saved and grown meanwhile. It refuses to delete one of these streams
    for as long as the handles exist. Threads may step different streams at the same time.

    A row that the model would refuse is skipped, and a stream that diverges is marked as failed.
    Both give NaN and raise nothing, and the fleet's next call from Python warns with the count.

    Parameters
    ----------
    fleet
        A `Fleet` in this process.
    ids
        The streams. One that the fleet does not have yet is added.

    Returns
    -------
    A sequence to pass to your function as an argument, in which item `i` is the state of `ids[i]`.
    """
    if not isinstance(fleet, Fleet):
        raise ValueError(f"fleet must be a Fleet, not {fleet!r}")
    simulation = _simulation(fleet.template)
    loan, handle, gate = lend_streams(fleet, ids)
    marks = Marks(loan.store.failed_at.ctypes.data, loan.slots)
    return states_at(loan.store.addresses[loan.slots], loan, handle, gate, simulation, marks)


def _simulation(model: Model) -> int:
    return entry_of(handle_of(model)).address if isinstance(model, NetworkModel) else 0


@njit
def predict(state: Any, x: Any, out: Any) -> None:
    """Predict the next row, and change nothing.

    Parameters
    ----------
    state
        What `state` returned, or an item of what `states` returned.
    x
        The row's inputs: a 1-D array, a tuple, a number, or None if the model has none.
    out
        A float array with a place for each output, which receives the prediction.
    """
    one_row(state, x, None, out, PREDICT | ALONE)


@njit
def step(state: Any, x: Any, y: Any, out: Any, learn: bool = True) -> None:
    """Predict a row, move on past it, and learn from its target.

    Parameters
    ----------
    state
        What `state` returned, or an item of what `states` returned.
    x
        The row's inputs: a 1-D array, a tuple, a number, or None if the model has none.
    y
        The row's target, in the same forms. With None or NaN, the model only moves on.
    out
        A float array with a place for each output, which receives the prediction.
    learn
        With False, nothing is ever fitted to `y`.
    """
    one_row(state, x, y, out, STEP | LEARN if learn else STEP)


@njit
def simulate(state: Any, X: Any, out: Any) -> None:
    """Predict what some inputs would lead to from the present state, and change nothing.

    Parameters
    ----------
    state
        The state of a learner or a `Frozen`.
    X
        An array of shape (H, n_inputs) for H steps, or (K, H, n_inputs) for K candidates.
    out
        A float array of shape (H, n_outputs) or (K, H, n_outputs), which receives the predictions.
        For a single output it may lack the last axis.
    """
    check(state)
    if not state[SIMULATION]:
        raise ValueError("simulate needs a learner or a Frozen: a Forecaster has forecast instead")
    step_axis = int(X.ndim == 3)
    n_candidates, n_steps = X.shape[0] if step_axis else 1, X.shape[step_axis]
    if X.ndim > 3 or (X.shape[-1] if X.ndim > 1 else 1) != state[N_INPUTS]:
        raise ValueError("X must have shape (steps, inputs) or (candidates, steps, inputs)")
    has_output_axis = out.ndim == step_axis + 2
    width = out.shape[-1] if has_output_axis else int(out.ndim == step_axis + 1)
    if width != state[N_OUTPUTS] or (out.shape[0], out.shape[step_axis]) != (X.shape[0], n_steps):
        raise ValueError("out must have the shape of X, with outputs in place of inputs")
    predictions = np.empty(out.shape)
    roll_out(state, np.ascontiguousarray(X).astype(np.float64), predictions, n_candidates, n_steps)
    out[...] = predictions
