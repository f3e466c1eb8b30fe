"""The backend that keeps a fleet's streams in this process, and steps them on threads."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .._kernels import tandem
from .._kernels.fleet import FleetCall, compiled_visit
from .._kernels.machine import Memory, aligned_zeros, compile_entry, type_of
from .._kernels.stream import ADVANCE, FIRST_WILD, OK
from .._runtime.arrays import Arrays, check_state, export_streams, import_streams, prefixed, under
from .._runtime.blocks import Block
from .._runtime.handle import Handle
from .._runtime.pacing import progress_bar, rows_per_call
from .._runtime.rows import row_address
from .backend import Visits
from .ids import Id, Ids, Indices, pick
from .schedule import group_by_stream, rows_for_one_thread, share_out, threads_for, usable_cores
from .store import TEMPLATE, Store

_MOST_ROWS_UNSCHEDULED = 64


class LocalBackend:
    def __init__(self, template: Handle, threads: int | None) -> None:
        self._template, self._threads = template, threads
        self.store = Store(template.memory.state)
        self._scratches: list[Any] = []  # by thread
        self._tandem: Memory | None = None
        most_rows = rows_per_call(template.root.row_cost)
        self._few = min(_MOST_ROWS_UNSCHEDULED, max(1, rows_for_one_thread(most_rows)))

    @property
    def ids(self) -> Collection[Id]:
        return self.store.slots

    def compile(self) -> None:
        _ = self._template.entry, self._tandem_addresses(), compiled_visit()

    def visit(self, visits: Visits, progress: bool) -> Indices:
        # All that can fail comes before the first row: a stream cannot be wound back.
        store, visit, call = self.store, compiled_visit(), self._call(visits)
        most_rows = rows_per_call(visits.length * self._template.root.row_cost)
        n_threads = threads_for(len(visits.ids), self._threads or usable_cores(), most_rows)
        while len(self._scratches) < n_threads:
            self._scratches.append(aligned_zeros(2 * len(self._template.memory.scratch)))
        results = np.zeros(len(visits.ids), np.int64)
        with progress_bar(len(visits.ids), progress) as advance:
            rows, ordered = self._arrange(visits)

            def work(thread: int, span: slice) -> None:
                streams, scratch = (store.addresses, store.failed), self._scratches[thread]
                visit(call, rows[span], ordered[span], *streams, results, scratch)
                advance(span.stop - span.start)

            share_out(ordered, work, n_threads, most_rows)
        return results

    def visit_few(self, ids: Ids, block: Block, mode: int) -> list[int] | None:
        """A few rows are sooner taken in turn than sorted and shared out."""
        if block.n_rows > self._few:
            return None
        store, template, names = self.store, self._template, ids.tolist()
        slots = [store.slots.get(name, TEMPLATE) for name in names]
        if mode & ADVANCE and TEMPLATE in slots:
            template.compile()
            slots = store.find_or_add(names)[0].tolist()
        table, _, scratch = template.memory.addresses
        (x, x_bytes), (y, y_bytes), (out, out_bytes) = block.places
        results = [OK] * len(slots)
        block.out.fill(np.nan)
        for i, slot in enumerate(slots):
            if store.failed[slot]:
                continue
            rows = x + i * x_bytes, y + i * y_bytes, out + i * out_bytes
            results[i] = template.enter(table, store.addresses.item(slot), scratch, *rows, 1, mode)
            if OK < results[i] < FIRST_WILD:
                store.failed[slot] = mode & ADVANCE
                template.memory.scratch[...] = 0  # NaN may have reached the padding
        return results

    def _call(self, visits: Visits) -> FleetCall:
        memory, matrices = self._template.memory, (visits.inputs, visits.targets, visits.out)
        return FleetCall(
            self._template.entry.address,
            memory.addresses[0],
            self._tandem_addresses(),
            0 if self._template.root.prefetches else len(memory.state),
            tuple(map(row_address, matrices)),
            tuple(0 if rows is None else rows.shape[1] * rows.itemsize for rows in matrices),
            visits.length,
            visits.mode,
        )

    def _tandem_addresses(self) -> tuple[int, int]:
        root, memory = self._template.root, self._template.memory
        # A tandem is code of its own, which would not round as code for fixed sizes does.
        if self._template.has_fixed_sizes or not tandem.suits(root):
            return 0, 0
        if self._tandem is None:
            self._tandem = Memory(tandem.Tandem(root, len(memory.state), len(memory.scratch)))
        return compile_entry(type_of(self._tandem.root)).address, self._tandem.addresses[0]

    def _arrange(self, visits: Visits) -> tuple[Indices, Indices]:
        """The rows grouped by stream, and the slot of each."""
        store, values = self.store, visits.ids.values
        found, new = (
            store.find_or_add(values) if visits.mode & ADVANCE else (store.find(values), [])
        )
        try:
            return group_by_stream(visits.ids.spread(found))
        except BaseException:
            for name in new:
                store.remove(name)
            raise

    def failed(self) -> list[Id]:
        names = list(self.ids) if self.store.failed.any() else []
        return pick(names, np.flatnonzero(self.store.failed[self.store.find(names)]))

    def read(self, name: Id, into: Handle) -> None:
        into.memory.state[...] = self.store.block(self.store.slots[name])

    def write(self, name: Id, source: Handle) -> None:
        (slot,), _ = self.store.find_or_add([name])
        self.store.block(slot)[...] = source.memory.state
        self.store.failed[slot] = source.has_diverged

    def remove(self, name: Id) -> None:
        self.store.remove(name)

    def export(self, names: list[Id], wanted: Collection[str]) -> Arrays:
        slots = self.store.find(names)
        streams = export_streams(self._template.memory, self.store.pages, slots, wanted)
        return {"failed": self.store.failed[slots] != 0, **prefixed("streams.", streams)}

    def adopt(self, names: list[Id], arrays: Arrays) -> None:
        memory, streams = self._template.memory, under("streams.", arrays)
        check_state(memory, streams, (len(names),))
        slots, _ = self.store.find_or_add(names)
        import_streams(memory, self.store.pages, slots, streams)
        self.store.failed[slots] = arrays["failed"] | streams["has_diverged"]

    def copy_streams(self, source: "LocalBackend", names: list[Id]) -> None:
        """Start or replace these streams with those of a backend that has the same template."""
        ours, theirs = self.store.find_or_add(names)[0], source.store.find(names)
        for slot, original in zip(ours.tolist(), theirs.tolist(), strict=True):
            self.store.block(slot)[...] = source.store.block(original)
        self.store.failed[ours] = source.store.failed[theirs]
