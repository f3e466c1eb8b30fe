"""Checks the arguments of `simulate` and `jacobian`, and calls their entries."""

import math
from typing import Any, NoReturn

import numpy as np

from .._kernels.losses import CROSS_ENTROPY
from .._kernels.machine import Entry, compile_entry, type_of
from .._kernels.rollouts.base import WIDTH
from .._kernels.rollouts.entries import Differentiation, Simulation
from .._runtime.handle import Handle
from .._runtime.rows import Batch, Matrix, as_floats, match_columns

MAX_JACOBIAN_BYTES = 2**31
_STEPS_PER_CALL = 20_000

_wrapper_types: dict[tuple[type, Any], Any] = {}


def entry_of(handle: Handle, kind: type[Simulation] = Simulation) -> Entry:
    """It takes the addresses of the handle's own memory."""
    key = kind, type_of(handle.root)
    if key not in _wrapper_types:
        _wrapper_types[key] = type_of(kind(handle.root))
    return compile_entry(_wrapper_types[key])


def simulate(handle: Handle, X: Any) -> Any:
    candidates, batch = _candidates(handle, X)
    out = _roll_out(handle, Simulation, candidates, None)
    if batch is not None:
        return batch.like_targets(out[0], handle.columns.get("targets"))
    return out[..., 0] if handle.n_outputs == 1 else out


def jacobian(handle: Handle, X: Any) -> Matrix:
    candidates, batch = _candidates(handle, X)
    n_candidates, n_steps, n_inputs = candidates.shape
    shape = n_candidates, n_steps, handle.n_outputs, n_steps, n_inputs
    if (size := 8 * math.prod(shape)) > MAX_JACOBIAN_BYTES:
        raise ValueError(
            f"this Jacobian needs {size / 2**30:.3g} GiB, and the limit is "
            f"{MAX_JACOBIAN_BYTES / 2**30:g} GiB: use fewer steps or candidates"
        )
    slopes = np.empty(shape)
    stage, memory = handle.root.model, handle.memory
    with handle.lock:
        p = _roll_out(handle, Differentiation, candidates, slopes)[..., None, None]
        gains = memory[stage.inputs.frame.gain]
        slopes *= memory[stage.targets.frame.scale][:, None, None] * gains
    if stage.rule.loss == CROSS_ENTROPY:  # through the sigmoid or the softmax
        slopes = p * (slopes - (p * slopes).sum(axis=2, keepdims=True))
    return slopes if batch is None else slopes[0]


def _candidates(handle: Handle, X: Any) -> tuple[Matrix, Batch | None]:
    """X with a first axis over candidates and, if it came without one, as a batch of rows."""
    values = as_floats("X", X)
    if values.ndim != 3:
        batch = Batch(X, None, {}, handle.n_inputs, handle.n_outputs)
        match_columns(handle.columns, X, None, one_row=False)
        return batch.inputs[None], batch
    if values.shape[2] != handle.n_inputs:
        raise ValueError(
            f"X must have shape (candidates, steps, {handle.n_inputs}), not {values.shape}"
        )
    return values, None


def _roll_out(handle: Handle, kind: type[Simulation], X: Matrix, slopes: Matrix | None) -> Matrix:
    n_candidates, n_steps, n_inputs = X.shape
    call, out = entry_of(handle, kind).call, np.empty((n_candidates, n_steps, handle.n_outputs))
    # Whole candidates go to each call, few enough for Python to see Ctrl-C between two.
    work = n_steps * (1 if slopes is None else n_steps * n_inputs)
    size = WIDTH * max(1, _STEPS_PER_CALL // max(WIDTH * work, 1))
    with handle.lock:
        for first in range(0, n_candidates, size):
            x, answers = X[first:].ctypes.data, out[first:].ctypes.data
            derivatives = 0 if slopes is None else slopes[first:].ctypes.data
            count = min(size, n_candidates - first)
            if result := call(*handle.memory.addresses, x, answers, derivatives, count, n_steps):
                candidate, step = divmod(abs(result) - 1, max(n_steps, 1))
                _fail(handle, result < 0, X, out, first + candidate, step)
    return out


def _fail(
    handle: Handle, is_refused: bool, X: Matrix, out: Matrix, candidate: int, step: int
) -> NoReturn:
    if is_refused:
        name = f"X[{candidate}]" if len(X) > 1 else "X"
        raise handle.advice.refusal(name, X[candidate, step], None, step, handle.columns)
    handle.diverge(step, out[candidate, :step])
