"""A lock that users' compiled loops respect, so that Python never sees half a row."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import types

from .._kernels.gate import LANE_BYTES, N_DIVERGED, N_LANES, N_SKIPPED, ROW, SCRATCH, set_closed
from .._kernels.machine import CACHE_LINE, aligned_zeros, compile_function
from .errors import warn_caller
from .locks import fork_safe_lock, hold_during_forks

_installing = fork_safe_lock()


class Gate:
    """Wraps a re-entrant lock, and keeps compiled code out while that is held.

    Entering it warns of the troubles that compiled code has counted in its lanes meanwhile.
    """

    def __init__(self, lock: Any, scratches: Iterable[Any], row_width: int) -> None:
        self._lock, self._depth, self._scratches = lock, 0, list(scratches)
        self._set_closed = compile_function(set_closed, (types.int64, types.boolean))
        self.n_lanes = len(self._scratches)
        lane_bytes = -(-(ROW + 8 * row_width) // CACHE_LINE) * CACHE_LINE
        self._words = aligned_zeros(CACHE_LINE + self.n_lanes * lane_bytes).view(np.int64)
        self._words[[N_LANES // 8, LANE_BYTES // 8]] = self.n_lanes, lane_bytes
        lanes = self._words[CACHE_LINE // 8 :].reshape(self.n_lanes, -1)
        lanes[:, SCRATCH // 8] = [scratch.ctypes.data for scratch in self._scratches]
        self._troubles = lanes[:, N_SKIPPED // 8 : N_DIVERGED // 8 + 1]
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

    def __enter__(self) -> None:
        self.acquire()
        try:
            if np.count_nonzero(self._troubles):
                n_skipped, n_diverged = self._troubles.sum(axis=0).tolist()
                self._troubles[...] = 0
                warn_caller(_in_words(n_skipped, n_diverged))
        except BaseException:
            self.release()
            raise

    __exit__ = release


def _in_words(n_skipped: int, n_diverged: int) -> str:
    troubles = {
        f"skipped {n_skipped:,} of its rows, which the model would refuse": n_skipped,
        f"diverged in {n_diverged:,} of its rows (see `failed`)": n_diverged,
    }
    met = " and ".join(trouble for trouble, count in troubles.items() if count)
    return f"since the last call from Python, compiled code gave NaN where this fleet {met}"


def install_gate(owner: Any, lock_name: str, scratches: Iterable[Any], row_width: int) -> Gate:
    """Put a gate in the place of an object's lock, which is quicker until one is needed."""
    with _installing:
        if not isinstance(gate := getattr(owner, lock_name), Gate):
            gate = Gate(gate, scratches, row_width)
            setattr(owner, lock_name, gate)
    with gate:  # a call that took the bare lock ends first
        return gate
