"""Joins a forecaster's many small arrays, whose entries would outweigh them in an archive."""

import math
from typing import Any

import numpy as np

from .._kernels.machine import Memory
from .._runtime.arrays import Arrays, initial_state
from .._saving.files import Header

FOREIGN_KEYS = ("cli",)  # the command line's notes in a header, which saving again must keep

# For each dtype and then each part, the names and shapes of its arrays, in the order of joining.
Contents = dict[str, dict[str, dict[str, Any]]]


def pack(arrays: Arrays) -> tuple[Contents, Arrays]:
    """One flat array for each dtype, and the layout that undoes it."""
    layout: Contents = {}
    pieces: dict[str, list[Any]] = {}
    filled = [path for path, array in arrays.items() if array.size]
    for path in sorted(filled, key=lambda path: path.rpartition(".")):
        (part, _, name), array = path.rpartition("."), arrays[path]
        layout.setdefault(array.dtype.name, {}).setdefault(part, {})[name] = list(array.shape)
        pieces.setdefault(array.dtype.name, []).append(array.ravel())
    return layout, {dtype: np.concatenate(flat) for dtype, flat in pieces.items()}


def unpack(layout: Contents, packed: Arrays) -> Arrays:
    arrays = {}
    for dtype, parts in layout.items():
        start = 0
        for part, shapes in parts.items():
            for name, shape in shapes.items():
                stop = start + math.prod(shape)
                arrays[f"{part}.{name}".lstrip(".")] = packed[dtype][start:stop].reshape(shape)
                start = stop
    return arrays


def completed(header: Header, arrays: Arrays, memory: Memory, leading: tuple[int, ...]) -> Arrays:
    """With the declared values of the arrays that a migration has left out."""
    return initial_state(memory, leading) | arrays if header.get("is_partial") else arrays
