"""How compiled loops and Python take turns at a stream. A gate is given by its address.

It has lanes, each with the memory that one thread needs for a step. Compiled code takes any free
lane for each step, and Python takes them all for each call.
"""

from numba import extending

from .machine import CACHE_LINE, atomic_load, atomic_store, compare_and_swap, nap

# Offsets in a gate's first cache line, and in each of the lanes that follow it.
_IS_WANTED, N_LANES, LANE_BYTES = 0, 8, 16
_HOLDER, SCRATCH = 0, 8  # the latter has the address of scratch memory
N_SKIPPED, N_DIVERGED = 16, 24  # of a fleet's rows, since Python last looked
ROW = 32  # room for x, y and out

_NOBODY, _COMPILED_CODE, _PYTHON = range(3)
_TRIES_BEFORE_SLEEP = 20_000  # some tens of microseconds


@extending.register_jitable
def take_lane(gate: int, preferred: int) -> int:
    """Wait for a free lane, and return its address."""
    n_lanes, size = atomic_load(gate + N_LANES), atomic_load(gate + LANE_BYTES)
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


def set_closed(gate: int, closed: bool) -> bool:
    """Take every lane for Python, or give them back. False if a long step still has one."""
    atomic_store(gate + _IS_WANTED, int(closed))
    for number in range(atomic_load(gate + N_LANES)):
        holder = gate + CACHE_LINE + number * atomic_load(gate + LANE_BYTES) + _HOLDER
        if not closed:
            compare_and_swap(holder, _PYTHON, _NOBODY)
            continue
        for _ in range(_TRIES_BEFORE_SLEEP):
            if compare_and_swap(holder, _NOBODY, _PYTHON) != _COMPILED_CODE:
                break
        else:
            return False
    return True
