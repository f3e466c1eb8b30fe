"""Takes many streams of one kind through their model's entry."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types

from .machine import CACHE_LINE, call_entry, compile_function, prefetch
from .stream import ADVANCE, FIRST_WILD

# More than this would only push the current stream out of the cache.
_MOST_BYTES_PREFETCHED = 32 * 1024


class FleetCall(NamedTuple):
    """What all visits of a call share. A visit gives one stream `length` rows."""

    entry: int
    table: int
    tandem: tuple[int, ...]  # the entry and the table of a `Tandem`, or zeros
    state_bytes: int
    starts: tuple[int, ...]  # of the first visit's inputs, targets (or 0) and output
    strides: tuple[int, ...]  # how far each of those moves from one visit to the next
    length: int
    mode: int


def _visit(
    call: Any, visits: Any, slots: Any, states: Any, failed: Any, results: Any, scratch: Any
) -> None:
    entry, table, (tandem, tandem_table), state_bytes, starts, strides, length, mode = call
    (x, y, out), (x_bytes, y_bytes, out_bytes) = starts, strides
    half, last, is_second = len(scratch) // 2, len(visits) - 1, False
    for i in range(len(visits)):
        visit, slot, following = visits[i], slots[i], slots[min(i + 1, last)]
        room = np.int64(scratch.ctypes.data) + (half if is_second else 0)
        if is_second:
            is_second = False
        elif tandem and following != slot and not (failed[slot] or failed[following]):
            both = (
                states[following] - states[slot],
                x + visit * x_bytes,
                x + visits[i + 1] * x_bytes,
            )
            upcoming = states[slots[min(i + 2, last)]], states[slots[min(i + 3, last)]]
            call_entry(tandem, (tandem_table, states[slot], room, *both, *upcoming))
            is_second = True
        elif following != slot:
            for offset in range(0, min(state_bytes, _MOST_BYTES_PREFETCHED), CACHE_LINE):
                prefetch(states[following] + offset)
        if failed[slot]:
            continue
        rows = x + visit * x_bytes, y + visit * y_bytes, out + visit * out_bytes
        results[visit] = call_entry(entry, (table, states[slot], room, *rows, length, mode))
        if 0 < results[visit] < FIRST_WILD:
            failed[slot] = mode & ADVANCE != 0
            # Its NaN may have reached the padding, where the next stream would meet it.
            for byte in range(len(scratch)):
                scratch[byte] = 0


@functools.cache
def compiled_visit() -> Any:
    """`(call, visits, slots, states, failed, results, scratch)`: make these visits to these slots.

    `states` holds each slot's address. A stream that diverges is marked in `failed`, and skipped.
    `results` takes what the entry returned for each visit. `scratch` has room for two streams.
    """
    indices, call = types.int64[::1], typeof(FleetCall(0, 0, (0, 0), 0, (0, 0, 0), (0, 0, 0), 0, 0))
    signature = call, indices, indices, indices, indices, indices, types.uint8[::1]
    return compile_function(_visit, signature)
