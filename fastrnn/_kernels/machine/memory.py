"""Lays a tree of parts out in memory, and gives Python views of its buffers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .buffers import CACHE_LINE, Array, Buffer, Lifetime, View
from .parts import REGION, SCRATCH, STATE, TABLE, Part, PartList, Static, members, type_of
from .simd import vector_bytes

MAX_BYTES = 2**31


def aligned_zeros(nbytes: int) -> Array:
    """Zero bytes that begin on a cache line."""
    block = np.zeros(nbytes + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + nbytes]


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _walk(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every attribute under `value` with its dotted path, parents first."""
    yield path.lstrip("."), value
    if isinstance(value, Part):
        for name, member in members(value).items():
            yield from _walk(member, f"{path}.{name}")
    elif isinstance(value, PartList):
        for i, item in enumerate(value.parts):
            yield from _walk(item, f"{path}.{i}")


class Memory:
    """One block of bytes with the table, the state and the scratch memory of a part."""

    def __init__(self, root: Part) -> None:
        self.root = root
        self.paths: dict[Buffer, str] = {}
        n_slots = type_of(root).n_slots
        for path, value in _walk(root):
            if isinstance(value, Buffer | View):
                self.paths.setdefault(value.base if isinstance(value, View) else value, path)
            elif isinstance(value, PartList):
                n_slots += len(value) * type_of(value.like).n_slots

        ends = [8 * n_slots, 0, 0]
        self._offsets: dict[Buffer, int] = {}
        for buffer in self.paths:
            region = REGION[buffer.lifetime]
            alignment = vector_bytes() if buffer.shape and buffer.registers else 8
            self._offsets[buffer] = _round_up(ends[region], alignment)
            ends[region] = self._offsets[buffer] + buffer.nbytes
        sizes = [_round_up(end, CACHE_LINE) for end in ends]
        if sum(sizes) > MAX_BYTES:
            raise ValueError(
                f"this model needs {sum(sizes) / 2**30:.3g} GiB, and the limit is "
                f"{MAX_BYTES / 2**30:g} GiB: use fewer units, inputs or rows of history"
            )

        self.block = aligned_zeros(sum(sizes))
        self._regions = np.split(self.block, np.cumsum(sizes[:-1]))
        self.table: Array = self._regions[TABLE]
        self.state: Array = self._regions[STATE]
        self.scratch: Array = self._regions[SCRATCH]
        self.starts = (0, sizes[TABLE], sizes[TABLE] + sizes[STATE])
        self.addresses = tuple(self.block.ctypes.data + start for start in self.starts)
        self._table = self.block[: 8 * n_slots].view(np.int64)
        self._free_slot = type_of(root).n_slots
        self._describe(root, 0, 0)
        for buffer in self.paths:
            if np.any(buffer.initial):
                self[buffer][...] = buffer.initial
        for part in {id(v): v for _, v in _walk(root) if isinstance(v, Part)}.values():
            part.initialise(self)

    def __getitem__(self, buffer: Buffer | View) -> Array:
        """A writable view of the buffer, without padding and in its declared orientation."""
        array = self._kernel_view(buffer)
        return array.swapaxes(-1, -2) if buffer.transposed else array

    def across(self, states: Array, buffer: Buffer) -> Array:
        """The same view of a state buffer in each row of `states`, which are copies of `state`."""
        own = self[buffer]
        shape, strides = (len(states), *own.shape), (states.strides[0], *own.strides)
        if not own.size or not len(states):
            return np.empty(shape, own.dtype)
        return np.ndarray(shape, own.dtype, states, self._offsets[buffer], strides)

    def saved(self) -> dict[str, Buffer]:
        """The buffers that make up the stream's state, by path."""
        return {path: b for b, path in self.paths.items() if REGION[b.lifetime] == STATE}

    def reset_sequence(self) -> None:
        """Return the sequence buffers to their initial values."""
        for buffer in self.paths:
            if buffer.lifetime is Lifetime.SEQUENCE:
                self[buffer][...] = buffer.initial

    def _kernel_view(self, buffer: Buffer | View) -> Array:
        if isinstance(buffer, View):
            return buffer.select(self._kernel_view(buffer.base))
        region = self._regions[REGION[buffer.lifetime]]
        padded = np.ndarray(buffer.padded_shape, buffer.dtype, region, self._offsets[buffer])
        return padded[..., : buffer.kernel_shape[-1]] if buffer.shape else padded

    def _describe(self, value: Any, slot: int, owner: int) -> None:
        """Fill the table slots of an attribute of the part whose own slots begin at `owner`."""
        if isinstance(value, Part):
            for name, member in members(value).items():
                self._describe(member, slot + type_of(value).fields[name].slot, slot)
        elif isinstance(value, PartList):
            first, size = self._free_slot, type_of(value.like).n_slots
            self._free_slot += len(value) * size
            self._table[slot : slot + 2] = len(value), 8 * (first - slot)
            for i, item in enumerate(value.parts):
                self._describe(item, first + i * size, first + i * size)
        elif isinstance(value, Buffer | View):
            array = self._kernel_view(value)
            region = REGION[(value.base if isinstance(value, View) else value).lifetime]
            start = self.addresses[region] + (8 * owner if region == TABLE else 0)
            strides = [stride // array.itemsize for stride in array.strides]
            axes = [number for axis in zip(array.shape, strides, strict=True) for number in axis]
            self._table[slot : slot + 1 + len(axes)] = array.ctypes.data - start, *axes
        elif isinstance(value, float | np.floating):
            self._table.view(np.float64)[slot] = value
        elif not isinstance(value, Static):
            self._table[slot] = value
