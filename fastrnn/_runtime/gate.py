"""A lock that users' compiled loops respect, so that Python never sees half a row.

A gate has lanes, each with the memory that one thread needs for a step. Compiled code takes any
free lane for each step, and Python takes them all for each call.
"""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import extending, types

from .._kernels.machine import (
    CACHE_LINE,
    aligned_zeros,
    atomic_load,
    atomic_store,
    compare_and_swap,
    compile_function,
    nap,
)
from .locks import fork_safe_lock, hold_during_forks

# Offsets in a gate's first cache line, and in each of the lanes that follow it.
_IS_WANTED, _N_LANES, _LANE_BYTES = 0, 8, 16
_HOLDER, SCRATCH, ROW = 0, 8, 16  # the address of scratch memory, and room for x, y and out

_NOBODY, _COMPILED_CODE, _PYTHON = range(3)
_TRIES_BEFORE_SLEEP = 20_000  # some tens of microseconds

_installing = fork_safe_lock()


@extending.register_jitable
def take_lane(gate: int, preferred: int) -> int:
    """Wait for a free lane, and return its address."""
    n_lanes, size = atomic_load(gate + _N_LANES), atomic_load(gate + _LANE_BYTES)
    number = preferred
    while True:
        for _ in range(_TRIES_BEFORE_SLEEP):
            # A tight loop would otherwise take its lane back before Python could.
            if atomic_load(gate + _IS_WANTED):
                continue
            lane: int = gate + CACHE_LINE + number * size
            if compare_and_swap(lane + _HOLDER, _NOBODY, _COMPILED_CODE) == _NOBODY:
                return lane
            number = (number + 1) % n_lanes
        nap()


@extending.register_jitable
def leave_lane(lane: int) -> None:
    atomic_store(lane + _HOLDER, _NOBODY)


def _set_closed(gate: int, closed: bool) -> bool:
    """Take every lane for Python, or give them back. False if a long step still has one."""
    atomic_store(gate + _IS_WANTED, int(closed))
    for number in range(atomic_load(gate + _N_LANES)):
        holder = gate + CACHE_LINE + number * atomic_load(gate + _LANE_BYTES) + _HOLDER
        if not closed:
            compare_and_swap(holder, _PYTHON, _NOBODY)
            continue
        for _ in range(_TRIES_BEFORE_SLEEP):
            if compare_and_swap(holder, _NOBODY, _PYTHON) != _COMPILED_CODE:
                break
        else:
            return False
    return True


class Gate:
    """Wraps a re-entrant lock, and keeps compiled code out while that is held."""

    def __init__(self, lock: Any, scratches: Iterable[Any], row_width: int) -> None:
        self._lock, self._depth, self._scratches = lock, 0, list(scratches)
        self._set_closed = compile_function(_set_closed, (types.int64, types.boolean))
        self.n_lanes = len(self._scratches)
        lane_bytes = -(-(ROW + 8 * row_width) // CACHE_LINE) * CACHE_LINE
        self._words = aligned_zeros(CACHE_LINE + self.n_lanes * lane_bytes).view(np.int64)
        self._words[[_N_LANES // 8, _LANE_BYTES // 8]] = self.n_lanes, lane_bytes
        lanes = self._words[CACHE_LINE // 8 :].reshape(self.n_lanes, -1)
        lanes[:, SCRATCH // 8] = [scratch.ctypes.data for scratch in self._scratches]
        self.address: int = self._words.ctypes.data
        hold_during_forks(self)

    def acquire(self, blocking: bool = True) -> bool:
        if not self._lock.acquire(blocking):
            return False
        self._depth += 1
        try:
            while self._depth == 1 and not self._set_closed(self.address, True):
                time.sleep(1e-4)
        except BaseException:
            self.release()
            raise
        return True

    def release(self, *exception: Any) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                self._set_closed(self.address, False)
        finally:
            self._lock.release()

    __enter__, __exit__ = acquire, release


def install_gate(owner: Any, lock_name: str, scratches: Iterable[Any], row_width: int) -> Gate:
    """Put a gate in the place of an object's lock, which is quicker until one is needed."""
    with _installing:
        if not isinstance(gate := getattr(owner, lock_name), Gate):
            gate = Gate(gate, scratches, row_width)
            setattr(owner, lock_name, gate)
    with gate:  # a call that took the bare lock ends first
        return gate
