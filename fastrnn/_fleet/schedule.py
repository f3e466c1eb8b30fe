"""Shares a call's rows among threads. A stream's rows stay in order, on one thread."""

import collections
import contextlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .ids import Indices

# Small tasks even out the threads' loads, and large ones cost less to hand out.
_TASKS_PER_THREAD = 16
_ROW_BITS = 32


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def group_by_stream(slots: Indices) -> tuple[Indices, Indices]:
    """The rows in order of their slot, and those slots. Quicker than a stable argsort."""
    keys = np.sort(slots << _ROW_BITS | np.arange(len(slots)))
    return keys & (2**_ROW_BITS - 1), keys >> _ROW_BITS


def rows_for_one_thread(most_rows: int) -> int:
    """Up to this many rows, a second thread costs more than it saves."""
    return most_rows // _TASKS_PER_THREAD


def threads_for(n_rows: int, most_threads: int, most_rows: int) -> int:
    """How many threads are worth starting."""
    return min(most_threads, 1 + _TASKS_PER_THREAD * n_rows // most_rows)


def share_out(
    slots: Indices, work: Callable[[int, slice], None], n_threads: int, most_rows: int
) -> None:
    """Call `work(thread, span)` on spans of at most `most_rows` that cover the sorted `slots`.

    On Ctrl-C, or an error, every thread stops after its current span.
    """
    size = len(slots) if n_threads == 1 else len(slots) // (n_threads * _TASKS_PER_THREAD)
    starts = np.unique(np.searchsorted(slots, slots[:: max(size, 1)])).tolist()
    # Without the GIL, threads that share an iterator can be given the same item.
    tasks = collections.deque(zip(starts, [*starts[1:], len(slots)], strict=False))
    stopping = threading.Event()

    def take_tasks(thread: int) -> None:
        while True:
            try:
                first, end = tasks.popleft()
            except IndexError:
                return
            for start in range(first, end, most_rows):
                if stopping.is_set():
                    return
                work(thread, slice(start, min(start + most_rows, end)))

    n_helpers = min(n_threads, len(starts)) - 1
    if n_helpers <= 0:
        return take_tasks(0)
    # The pool cannot be trusted to wait: it loses a thread whose start is cut short by Ctrl-C.
    busy = [threading.Lock() for _ in range(n_helpers)]

    def help_out(helper: int) -> None:
        with busy[helper]:
            take_tasks(1 + helper)

    # A pool that outlived the call would hang in a forked child.
    with ThreadPoolExecutor(n_helpers) as pool:
        try:
            helpers = []
            with contextlib.suppress(RuntimeError):  # the system has no more threads to give
                for number in range(n_helpers):
                    helpers.append(pool.submit(help_out, number))
            take_tasks(0)
            for helper in helpers:
                helper.result()
            _wait(busy)
        finally:
            _stop_and_wait(stopping, busy)


def _wait(busy: list[threading.Lock]) -> None:
    for lock in busy:
        with lock:
            pass


def _stop_and_wait(stopping: threading.Event, busy: list[threading.Lock]) -> None:
    """Kernels write to the caller's memory, so not even a second Ctrl-C may leave one running."""
    try:
        stopping.set()
        _wait(busy)
    except KeyboardInterrupt:
        _stop_and_wait(stopping, busy)
        raise
