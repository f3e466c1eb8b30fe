"""A stream as users' compiled loops see it: a row of integers, most of which are addresses.

So every model has the same Numba type, and a matrix of them serves for the streams of a fleet.
"""

from typing import Any, NamedTuple, NoReturn

import numpy as np
from numba import extending, types
from numba.core.errors import TypingError
from numpy.typing import NDArray

from .._kernels.gate import N_DIVERGED, N_SKIPPED, ROW, SCRATCH, leave_lane, take_lane
from .._kernels.machine import atomic_load, atomic_store, call_entry, matrix_at
from .._kernels.stream import ADVANCE, ALONE, CHECK, FIRST_WILD, OK
from .errors import DivergenceError
from .gate import Gate
from .handle import Handle

(
    _ITSELF,  # the row's own address, which a copy does not have
    _ENTRY_AT,  # a word that holds the address of the entry, which `compile` may change
    SIMULATION,  # the entry of rollouts, or 0 if the model has none
    _TABLE,
    _STATE,
    _N_ROWS,  # the address of that count
    _MARKS,  # as `Marks.at`, or 0 for a single model
    _SLOT,
    _GATE,
    _LANE,  # the one to try first
    _MODES,  # those that the stream allows
    _SCRATCH_BYTES,
    N_INPUTS,
    N_OUTPUTS,
    _N_FIELDS,
) = range(15)


class States(np.ndarray[Any, np.dtype[np.int64]]):
    owners: tuple[Any, ...]  # of the memory that the rows point to

    def __reduce__(self) -> NoReturn:
        raise TypeError("a state works only in its own process: save or send the model instead")


class Marks(NamedTuple):
    """Where a fleet marks its streams as failed."""

    at: int  # a word that holds the address of the marks, which may move
    slots: NDArray[np.int64]  # each stream's place among them


def states_at(
    addresses: NDArray[np.int64],
    owner: Any,
    handle: Handle,
    gate: Gate,
    simulation: int,
    marks: Marks | None = None,
) -> States:
    """For the streams at these addresses, which are laid out like the compiled handle's."""
    memory, count = handle.memory, len(addresses)
    states = States((count, _N_FIELDS), np.int64)
    states.owners = owner, handle, gate
    fields: dict[int, Any] = {
        _ITSELF: states.ctypes.data + np.arange(count) * states.strides[0],
        _ENTRY_AT: handle.entry_at.ctypes.data,
        SIMULATION: simulation,
        _TABLE: memory.addresses[0],
        _STATE: addresses,
        _N_ROWS: addresses + (memory[handle.root.n_rows].ctypes.data - memory.addresses[1]),
        _MARKS: marks.at if marks else 0,
        _SLOT: marks.slots if marks else 0,
        _GATE: gate.address,
        _LANE: np.arange(count) * gate.n_lanes // max(count, 1),  # as `prange` divides its range
        _MODES: ~ALONE if marks else -1,
        _SCRATCH_BYTES: len(memory.scratch),
        N_INPUTS: handle.n_inputs,
        N_OUTPUTS: handle.n_outputs,
    }
    for field, value in fields.items():
        states[:, field] = value
    states.flags.writeable = False
    return states


def check(state: Any) -> None:
    if len(state) != _N_FIELDS or state[_ITSELF] != np.int64(state.ctypes.data):
        # Numba makes a copy of each global, and a copy does not keep the model alive.
        raise ValueError("pass the state to your function as an argument, not as a global or copy")


@extending.overload(check)
def _check_for(state: Any) -> Any:
    if not (isinstance(state, types.Array) and (state.dtype, state.ndim) == (types.int64, 1)):
        raise TypingError(f"state must be jit.state(model) or an item of jit.states, not {state}")
    return check


def _fill(start: int, width: int, values: Any) -> bool:
    """Copy an array, a tuple, a number or None (missing) to an address, if it has this width."""
    given = np.full(width, np.nan) if values is None else np.ravel(values)
    return len(given) == width and _fill_many(start, width, given)


def _fill_many(start: int, width: int, values: Any) -> bool:
    row = matrix_at(start, 1, width)
    for i in range(min(width, len(values))):
        row[0, i] = values[i]
    return bool(width == len(values))


@extending.overload(_fill)
def _fill_for(start: int, width: int, values: Any) -> Any:
    def fill_missing(start: int, width: int, values: Any) -> bool:
        row = matrix_at(start, 1, width)
        for i in range(width):
            row[0, i] = np.nan
        return True

    def fill_one(start: int, width: int, values: Any) -> bool:
        return _fill(start, width, (values,))

    if isinstance(values, types.NoneType):
        return fill_missing
    if isinstance(values, types.Float | types.Integer | types.Boolean):
        return fill_one
    if isinstance(values, types.UniTuple | types.List) or getattr(values, "ndim", 0) == 1:
        return _fill_many
    raise TypingError(f"a row must be a 1-D array, a tuple, a number or None, not {values}")


def _fetch(start: int, out: Any) -> None:
    row = matrix_at(start, 1, len(out))
    for i in range(len(out)):
        out[i] = row[0, i]


@extending.overload(_fetch)
def _fetch_for(start: int, out: Any) -> Any:
    if not (isinstance(out, types.Array) and isinstance(out.dtype, types.Float) and out.ndim == 1):
        raise TypingError(f"out must be a 1-D array of floats, not {out}")
    return _fetch


@extending.register_jitable
def _count(state: Any, counter: int) -> None:
    """Note a trouble of a fleet's stream, in a lane that the caller holds."""
    if state[_MARKS]:
        atomic_store(counter, atomic_load(counter) + 1)


@extending.register_jitable
def _enter(state: Any, lane: int, entry: int, arguments: tuple[int, ...], moves_on: bool) -> bool:
    """Call an entry, and say whether it answered.

    A single model that fails leaves the lane and raises. A fleet's stream does not, since `prange`
    would lose the error, and with it the rows of that thread's later streams.
    """
    mark = atomic_load(state[_MARKS]) + 8 * state[_SLOT] if state[_MARKS] else 0
    if mark and atomic_load(mark):
        return False
    row, scratch = atomic_load(state[_N_ROWS]), atomic_load(lane + SCRATCH)
    result = call_entry(entry, (state[_TABLE], state[_STATE], scratch, *arguments))
    if result == OK or result >= FIRST_WILD:
        return True
    if result > OK:
        padded = matrix_at(scratch, 1, state[_SCRATCH_BYTES] // 8)
        for i in range(padded.shape[1]):
            padded[0, i] = 0.0  # NaN may have reached the padding
    if mark:
        atomic_store(mark, int(moves_on and result > OK))
        _count(state, lane + (N_SKIPPED if result < OK else N_DIVERGED))
        return False
    leave_lane(lane)
    if result < OK:
        raise ValueError("x is not finite, or y is infinite or outside the range of the loss")
    raise DivergenceError("the model diverged: lower its rates", row, None)


@extending.register_jitable
def one_row(state: Any, x: Any, y: Any, out: Any, mode: int) -> None:
    check(state)
    n_inputs, n_outputs = state[N_INPUTS], state[N_OUTPUTS]
    lane = take_lane(state[_GATE], state[_LANE])
    y_at = lane + ROW + 8 * n_inputs
    out_at = y_at + 8 * n_outputs
    if not _fill(lane + ROW, n_inputs, x) or (x is None and n_inputs):
        _count(state, lane + N_SKIPPED)  # in case `prange` loses the error
        leave_lane(lane)
        raise ValueError("x must have one value for each of the model's inputs")
    if not _fill(y_at, n_outputs, y) or len(out) != n_outputs:
        _count(state, lane + N_SKIPPED)
        leave_lane(lane)
        raise ValueError("y and out must have one value for each of the model's outputs")
    arguments = lane + ROW, y_at, out_at, 1, mode & state[_MODES] | CHECK
    if not _enter(state, lane, atomic_load(state[_ENTRY_AT]), arguments, mode & ADVANCE != 0):
        _fill(out_at, n_outputs, None)
    _fetch(out_at, out)
    leave_lane(lane)


@extending.register_jitable
def roll_out(state: Any, X: Any, out: Any, n_candidates: int, n_steps: int) -> None:
    """A function of its own, since Numba frees a local array as soon as its address is taken."""
    lane = take_lane(state[_GATE], state[_LANE])
    arguments = X.ctypes.data, out.ctypes.data, 0, n_candidates, n_steps
    if not _enter(state, lane, state[SIMULATION], arguments, False):
        out.fill(np.nan)
    leave_lane(lane)
