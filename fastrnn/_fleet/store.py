"""The memory of a local fleet's streams."""

import dataclasses
import itertools
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.machine import aligned_zeros
from .._runtime.arrays import by_page
from .ids import Id, Indices, pick

# A fleet grows by whole pages, so no stream is ever moved. Memory is taken as it is first used.
_PAGE_BYTES = 2**25
# Integer ids below this many times the number of slots are also kept in an array.
_SPARSEST_NUMBERING = 16
TEMPLATE = 0  # the slot that stands for every unknown id


@dataclasses.dataclass(eq=False)
class Loan:
    """Streams whose addresses compiled code has. They keep their slots while this exists."""

    ids: frozenset[Id]
    slots: Indices
    store: "Store"  # which may outlive the fleet


class Store:
    """Equal blocks of state in numbered slots, and the id that each belongs to."""

    def __init__(self, initial: NDArray[np.uint8]) -> None:
        self.slots: dict[Id, int] = {}
        self.pages: list[NDArray[np.uint8]] = []
        self.addresses = np.empty(0, np.int64)
        self.failed = np.empty(0, np.int64)  # flags, as words that compiled loops can set
        self.failed_at = np.zeros(1, np.int64)  # their address, which changes as the store grows
        self._initial = initial
        self._per_page = max(1, _PAGE_BYTES // len(initial))
        self._n_used = 0
        self._freed: list[int] = []
        self._by_number = np.empty(0, np.int64)  # a cache of `slots`, with TEMPLATE for a miss
        self._loans: weakref.WeakSet[Loan] = weakref.WeakSet()
        self._take(1)

    def block(self, slot: int) -> NDArray[Any]:
        page, row = divmod(slot, self._per_page)
        block: NDArray[Any] = self.pages[page][row]
        return block

    def find(self, ids: list[Id] | Indices) -> Indices:
        """The slot of each id."""
        if not isinstance(ids, list):
            return self._find_numbers(ids)
        return np.fromiter(map(self.slots.get, ids, itertools.repeat(TEMPLATE)), np.int64, len(ids))

    def _find_numbers(self, ids: Indices) -> Indices:
        limit = _SPARSEST_NUMBERING * len(self.addresses)
        if not len(ids) or ids.min() < 0 or ids.max() >= limit:
            return self.find(ids.tolist())
        if len(self._by_number) < limit:
            self._by_number = np.zeros(limit, np.int64)
        slots: Indices = self._by_number[ids]
        if slots.all():
            return slots
        missed = np.unique(ids[slots == TEMPLATE])
        self._by_number[missed] = self.find(missed.tolist())
        return self._by_number[ids]

    def find_or_add(self, ids: list[Id] | Indices) -> tuple[Indices, list[Id]]:
        """The slot of each id, and those ids that are new."""
        slots = self.find(ids)
        if slots.all():
            return slots, []
        new = list(dict.fromkeys(pick(ids, np.flatnonzero(slots == TEMPLATE))))
        self.slots.update(zip(new, self._take(len(new)), strict=True))
        return self.find(ids), new

    def lend(self, ids: list[Id]) -> Loan:
        slots, _ = self.find_or_add(ids)
        self._loans.add(loan := Loan(frozenset(ids), slots, self))
        return loan

    def remove(self, stream: Id) -> None:
        if any(stream in loan.ids for loan in self._loans):
            raise ValueError(
                f"compiled code may still step the fleet's stream {stream!r}: "
                "first delete what jit.states returned for it"
            )
        self._freed.append(self.slots.pop(stream))
        if isinstance(stream, int) and 0 <= stream < len(self._by_number):
            self._by_number[stream] = TEMPLATE

    def _take(self, count: int) -> list[int]:
        """That many unused slots, each holding the initial state."""
        n_reused = min(count, len(self._freed))
        end = self._n_used + count - n_reused
        self._reserve(end)
        slots = [self._freed.pop() for _ in range(n_reused)] + list(range(self._n_used, end))
        self._n_used = end
        for page, _, rows in by_page(self.pages, np.array(slots)):
            page[rows] = self._initial
        self.failed[slots] = False
        return slots

    def _reserve(self, n_slots: int) -> None:
        size, missing = len(self._initial), n_slots - len(self.addresses)
        if missing <= 0:
            return
        pages = [
            aligned_zeros(self._per_page * size).reshape(self._per_page, size)
            for _ in range(-(-missing // self._per_page))
        ]
        added = np.add.outer([page.ctypes.data for page in pages], np.arange(self._per_page) * size)
        self.pages, self.addresses, self.failed = (
            self.pages + pages,
            np.concatenate([self.addresses, added.ravel()]),
            np.concatenate([self.failed, np.zeros(added.size, np.int64)]),
        )
        self.failed_at[0] = self.failed.ctypes.data
