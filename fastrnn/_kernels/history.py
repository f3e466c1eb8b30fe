"""A ring of the most recent rows."""

from typing import Any

import numpy as np

from .machine import Part, Tensor, inline, sequence


class History(Part):
    """The last `depth` matrices of a sequence; those before its start are zero."""

    def __init__(self, depth: int, shape: tuple[int, ...], dtype: Any, **layout: Any) -> None:
        depth = max(depth, 1)
        self.ring = sequence((depth, *shape), dtype, **layout)
        self.newest = sequence((), np.int64, below=depth)

    def recent(self, memory: Any, depth: int) -> Any:
        """A copy of the last `depth` matrices, oldest first."""
        in_order = np.roll(memory[self.ring], -1 - int(memory[self.newest]), axis=0)
        return in_order[len(in_order) - depth :]

    def holding(self, matrices: Any) -> dict[Any, Any]:
        """The values that the buffers take to hold these, oldest first, or one for all places."""
        return {self.ring: matrices, self.newest: self.ring.shape[0] - 1} if len(matrices) else {}

    @inline
    def ago(self, steps: int) -> Tensor:
        """The matrix pushed that many pushes before the last, for `steps` below the depth."""
        slot = self.newest - steps
        return self.ring[slot + len(self.ring) if slot < 0 else slot]

    @inline
    def push(self) -> Tensor:
        """Drop the oldest matrix, and return its place to be filled with the newest."""
        self.newest = self.newest + 1 if self.newest + 1 < len(self.ring) else 0
        return self.ring[self.newest]
