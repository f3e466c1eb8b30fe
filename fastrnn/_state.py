"""Between a model's block of state and the named, unpadded arrays that are saved."""

import numpy as np

from ._checkpoint import Arrays
from ._kernels.machine import Memory


def export_state(memory: Memory) -> Arrays:
    return {name: memory[buffer].copy() for name, buffer in memory.saved().items()}


def import_state(memory: Memory, arrays: Arrays) -> None:
    """Fill the state. Kernels trust their indices, so those are checked here."""
    for name, buffer in memory.saved().items():
        saved, place = arrays[name], memory[buffer]
        if saved.shape != place.shape or saved.dtype.name != place.dtype.name:
            raise ValueError(
                f"{name} is {saved.dtype}{saved.shape}, not {place.dtype}{place.shape}"
            )
        if buffer.below is not None and np.any((saved < 0) | (saved >= buffer.below)):
            raise ValueError(f"{name} is out of range")
        place[...] = saved
