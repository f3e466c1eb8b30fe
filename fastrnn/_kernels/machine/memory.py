"""Lays a tree of parts out in memory, and gives Python views of its buffers."""

import copy
from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np

from .buffers import CACHE_LINE, Array, Buffer, Lifetime, View
from .parts import REGION, SCRATCH, STATE, TABLE, Part, PartList, Static, members, type_of
from .processor import IS_REFERENCE, vector_bytes

MAX_BYTES = 2**31


def check_size(nbytes: int) -> None:
    if nbytes > MAX_BYTES:
        raise ValueError(
            f"this model needs at least {nbytes / 2**30:.3g} GiB, and the limit is "
            f"{MAX_BYTES / 2**30:g} GiB: use fewer units, inputs or rows of history"
        )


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


def used_buffers(root: Part) -> set[Buffer]:
    """Those that the kernels compiled in this process refer to. The cache leaves no such record."""
    parts = (part for _, part in _walk(root) if isinstance(part, Part))
    used = (v for part in parts for name, v in members(part).items() if name in type_of(part).used)
    return {v.base if isinstance(v, View) else v for v in used if isinstance(v, Buffer | View)}


def most_state_bytes(root: Part) -> int:
    """An upper bound on the size of a part's state, found without allocating it."""
    buffers = {value for _, value in _walk(root) if isinstance(value, Buffer)}
    return sum(b.nbytes + CACHE_LINE for b in buffers if REGION[b.lifetime] == STATE)


class Memory:
    """One block of bytes with the table, the state and the scratch memory of a part."""

    def __init__(self, root: Part, first: Collection[Buffer] = ()) -> None:
        """The buffers in `first` lie before the others of their region."""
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
        for buffer in sorted(self.paths, key=lambda buffer: buffer not in first):
            region = REGION[buffer.lifetime]
            alignment = vector_bytes() if buffer.shape and buffer.registers else 8
            self._offsets[buffer] = _round_up(ends[region], alignment)
            ends[region] = self._offsets[buffer] + buffer.nbytes
        sizes = [_round_up(end, CACHE_LINE) for end in ends]
        check_size(sum(sizes))

        self.starts = (0, sizes[TABLE], sizes[TABLE] + sizes[STATE])
        self._saved = {path: b for b, path in self.paths.items() if REGION[b.lifetime] == STATE}
        self._allocate(sum(sizes))
        self._free_slot = type_of(root).n_slots
        self._describe(root, 0, 0)
        for buffer in self.paths:
            if np.any(buffer.initial):
                self[buffer][...] = buffer.initial
        for part in {id(v): v for _, v in _walk(root) if isinstance(v, Part)}.values():
            part.initialise(self)

    def _allocate(self, nbytes: int) -> None:
        self.block = aligned_zeros(nbytes)
        _, state, scratch = self.starts
        first = self.block.ctypes.data
        self.addresses = first, first + state, first + scratch

    # These views are not kept, or tools that add up a model's arrays would count the block twice.
    @property
    def table(self) -> Array:
        return self.block[: self.starts[STATE]]

    @property
    def state(self) -> Array:
        return self.block[self.starts[STATE] : self.starts[SCRATCH]]

    @property
    def scratch(self) -> Array:
        return self.block[self.starts[SCRATCH] :]

    def copy(self) -> Self:
        """The same layout and parts, with a copy of the state and with clean scratch memory."""
        twin = copy.copy(self)
        twin._allocate(len(self.block))
        twin.table[...], twin.state[...] = self.table, self.state
        return twin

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

    def span(self, buffer: Buffer) -> slice:
        """Where a buffer lies in its region, with its padding."""
        return slice(self._offsets[buffer], self._offsets[buffer] + buffer.nbytes)

    def saved(self) -> dict[str, Buffer]:
        """The buffers of the stream's state, each under the first path that reaches it."""
        return self._saved

    def reset_sequence(self) -> None:
        """Return the sequence buffers to their initial values."""
        for buffer in self.paths:
            if buffer.lifetime is Lifetime.SEQUENCE:
                self[buffer][...] = buffer.initial

    def _kernel_view(self, buffer: Buffer | View) -> Array:
        if isinstance(buffer, View):
            return buffer.select(self._kernel_view(buffer.base))
        start = self.starts[REGION[buffer.lifetime]] + self._offsets[buffer]
        padded = np.ndarray(buffer.padded_shape, buffer.dtype, self.block, start)
        return padded[..., : buffer.kernel_shape[-1]] if buffer.shape else padded

    def _extent(self, buffer: Buffer, view: Array) -> list[int]:
        """Where a view begins in its buffer, the buffer's size, and its bare and padded widths."""
        start = self.addresses[REGION[buffer.lifetime]] + self._offsets[buffer]
        offset, size = (view.ctypes.data - start) // view.itemsize, buffer.nbytes // view.itemsize
        return [offset, size, buffer.kernel_shape[-1], buffer.padded_shape[-1]]

    def _describe(self, value: Any, slot: int, owner: int) -> None:
        """Fill the table slots of an attribute of the part whose own slots begin at `owner`."""
        table = self.table.view(np.int64)
        if isinstance(value, Part):
            for name, member in members(value).items():
                self._describe(member, slot + type_of(value).fields[name].slot, slot)
        elif isinstance(value, PartList):
            first, size = self._free_slot, type_of(value.like).n_slots
            self._free_slot += len(value) * size
            table[slot : slot + 2] = len(value), 8 * (first - slot)
            for i, item in enumerate(value.parts):
                self._describe(item, first + i * size, first + i * size)
        elif isinstance(value, Buffer | View):
            array = self._kernel_view(value)
            region = REGION[(value.base if isinstance(value, View) else value).lifetime]
            start = self.addresses[region] + (8 * owner if region == TABLE else 0)
            strides = [stride // array.itemsize for stride in array.strides]
            axes = [number for axis in zip(array.shape, strides, strict=True) for number in axis]
            if IS_REFERENCE and axes:
                axes += self._extent(value.base if isinstance(value, View) else value, array)
            table[slot : slot + 1 + len(axes)] = array.ctypes.data - start, *axes
        elif isinstance(value, float | np.floating):
            table.view(np.float64)[slot] = value
        elif not isinstance(value, Static):
            table[slot] = value
