"""Brings a fleet's next stream into the cache while this one is at work."""

from collections.abc import Collection

import numpy as np

from ..._kernels.machine import (
    CACHE_LINE,
    Buffer,
    Memory,
    Part,
    constant,
    inline,
    kernel,
    prefetch,
    scratch,
)

_MOST_LINES = 768
_N_TURNS = 7  # calls of `turn` in a row
_HEAD = 6 * CACHE_LINE  # as far into a long buffer as a usual row goes


class Prefetcher(Part):
    """A fleet keeps its streams side by side, and goes through them in that order.

    The processor would stall if it were asked for all of the next one at once. So the stages take
    turns to ask for a part, and the waits overlap with their work.
    """

    def __init__(self) -> None:
        self.offsets = constant(np.zeros(_MOST_LINES), np.int64)
        self.n_lines = constant([0], np.int64)
        self.anchor = scratch(dtype=np.int64)
        self.left = scratch(dtype=np.int64)  # lines

    def plan(self, memory: Memory, anchor: Buffer, swept: Collection[Buffer]) -> None:
        """List the lines that a usual row touches, from the `anchor` of the stream before.

        Those are the whole of each buffer that is `swept`, and the head of any other.
        """
        lines: set[int] = set()
        for buffer in memory.saved().values():
            start = memory[buffer].ctypes.data
            size = min(buffer.nbytes, _MOST_LINES * CACHE_LINE if buffer in swept else _HEAD)
            if size:
                lines.update(range(start // CACHE_LINE, (start + size - 1) // CACHE_LINE + 1))
            if len(lines) > _MOST_LINES:
                break
        chosen = CACHE_LINE * np.array(sorted(lines)[:_MOST_LINES])
        anchor_before = memory[anchor].ctypes.data - len(memory.state)
        memory[self.offsets][: len(chosen)] = chosen - anchor_before
        memory[self.n_lines][0] = len(chosen)

    @kernel
    def begin(self, anchor: int, is_in_fleet: bool) -> None:
        self.anchor, self.left = anchor, self.n_lines[0] * is_in_fleet

    @inline
    def turn(self) -> None:
        if self.left > 0:
            self._fetch_a_part()

    @kernel
    def _fetch_a_part(self) -> None:
        n, anchor = self.n_lines[0], self.anchor
        first = n - self.left
        self.left = max(self.left - n // _N_TURNS - 1, 0)
        for line in range(first, n - self.left):
            prefetch(anchor + self.offsets[line])
