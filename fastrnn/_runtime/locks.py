"""Locks for models and fleets."""

# Fork hooks run newest first, and ours must precede those of this module and of logging: they
# take locks that a call in progress may still need.
import concurrent.futures.thread  # noqa: F401
import os
import threading
import weakref
from typing import Any

_locks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_forking = threading.local()


def fork_safe_lock() -> Any:
    """A re-entrant lock that a fork waits for, so that the child finds whole rows and no holder."""
    lock = threading.RLock()
    hold_during_forks(lock)
    return lock


def hold_during_forks(lock: Any) -> None:
    _locks[id(lock)] = lock


def _before_fork() -> None:
    locks = [lock for reference in _locks.valuerefs() if (lock := reference()) is not None]
    held: list[Any] = []
    _forking.held = held
    while True:
        # Waiting for one lock while holding others could deadlock with a thread that nests them.
        for lock in locks:
            if lock.acquire(blocking=not held):
                held.append(lock)
            else:
                _after_fork()
                locks.remove(lock)
                locks.insert(0, lock)
                break
        else:
            return


def _after_fork() -> None:
    while _forking.held:
        _forking.held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
