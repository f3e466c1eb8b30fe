"""Takes many streams of one kind through their model's entry."""

from typing import Any, NamedTuple

from numba import typeof, types

from .machine import CACHE_LINE, call_entry, compile_function, prefetch
from .stream import ADVANCE

# More than this would only push the current stream out of the cache.
_MOST_BYTES_PREFETCHED = 32 * 1024


class FleetCall(NamedTuple):
    """What all visits of a call share. A visit gives one stream `length` rows."""

    entry: int
    table: int
    state_bytes: int
    starts: tuple[int, ...]  # of the first visit's inputs, targets (or 0) and output
    strides: tuple[int, ...]  # how far each of those moves from one visit to the next
    length: int
    mode: int


def _visit(call: Any, visits: Any, slots: Any, states: Any, failed: Any, scratch: Any) -> None:
    entry, table, state_bytes, (x, y, out), (x_bytes, y_bytes, out_bytes), length, mode = call
    for i in range(len(visits)):
        visit, slot = visits[i], slots[i]
        if i + 1 < len(visits) and slots[i + 1] != slot:
            for offset in range(0, min(state_bytes, _MOST_BYTES_PREFETCHED), CACHE_LINE):
                prefetch(states[slots[i + 1]] + offset)
        if failed[slot]:
            continue
        memory = table, states[slot], scratch.ctypes.data
        rows = x + visit * x_bytes, y + visit * y_bytes, out + visit * out_bytes
        if call_entry(entry, (*memory, *rows, length, mode)):
            failed[slot] = mode & ADVANCE != 0
            # Its NaN may have reached the padding, where the next stream would meet it.
            for byte in range(len(scratch)):
                scratch[byte] = 0


def compiled_visit() -> Any:
    """`(call, visits, slots, states, failed, scratch)`: make these visits, to these streams.

    `states` holds each slot's address. A stream that diverges is marked in `failed`, and skipped.
    """
    indices, call = types.int64[::1], typeof(FleetCall(0, 0, 0, (0, 0, 0), (0, 0, 0), 0, 0))
    signature = call, indices, indices, indices, types.boolean[::1], types.uint8[::1]
    return compile_function(_visit, signature)
