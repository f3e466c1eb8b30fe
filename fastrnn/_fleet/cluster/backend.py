"""The backend that hashes a fleet's ids to shards on Dask workers."""

import hashlib
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from ..._kernels.stream import ADVANCE
from ..._models.model import Model, handle_of
from ..._runtime.arrays import Arrays, prefixed, under
from ..._runtime.blocks import Block
from ..._runtime.handle import Handle
from ..._runtime.pacing import progress_bar
from ..backend import Visits
from ..ids import Id, Ids, Indices, pick
from ..schedule import group_by_stream
from .journal import PIECE_BYTES
from .shard import request
from .shards import Shards

_ID_BYTES = 32  # in a message, roughly


class DaskBackend:
    def __init__(self, template: Model, client: Any, n_shards: int) -> None:
        if handle_of(template).has_fixed_sizes:
            raise ValueError(
                "a fleet on Dask cannot use fixed_sizes, which holds only in this process: "
                "give it a template that was compiled without"
            )
        self.n_shards = n_shards
        self._buffers = handle_of(template).memory.saved()
        self._numbers: dict[Id, int] = {}  # of the ids' shards
        self._shards: Shards | None = Shards(template, client, n_shards)

    @property
    def ids(self) -> Collection[Id]:
        return self._numbers

    @property
    def is_closed(self) -> bool:
        return self._shards is None

    @property
    def shards(self) -> Shards:
        if self._shards is None:
            raise ValueError("this fleet is closed, and its streams are gone")
        return self._shards

    def close(self) -> None:
        self._shards, self._numbers = None, {}

    def compile(self) -> None:
        self.shards.read(dict.fromkeys(range(self.n_shards), request("compile")))

    def _locate(self, names: list[Id]) -> tuple[Indices, dict[Id, int]]:
        """The shard of each name, and of each new id."""
        unknown = dict.fromkeys(itertools.filterfalse(self._numbers.__contains__, names))
        new = {name: stable_hash(name) % self.n_shards for name in unknown}
        found = map(self._numbers.get, names, map(new.get, names))
        return np.fromiter(found, np.int64, len(names)), new

    def visit(self, visits: Visits, progress: bool) -> Indices:
        ids, X, y, out, mode, length = visits
        shards, names = self.shards, ids.tolist()
        numbers, new = self._locate(names)
        row_bytes = _ID_BYTES + sum(m.itemsize * m.shape[1] for m in (X, y, out) if m is not None)
        results = np.empty(len(names), np.int64)

        def ask(rows: Indices) -> bytes:
            given = pick(names, rows), X[rows], None if y is None else y[rows]
            return request("visit", *given, out.shape[1], mode, length)

        def visit(send: Callable[[dict[int, bytes]], dict[int, Any]]) -> None:
            with progress_bar(len(names), progress) as advance:
                for pieces in _rounds(numbers, max(1, PIECE_BYTES // row_bytes)):
                    answers = send({number: ask(rows) for number, rows in pieces.items()})
                    for number, rows in pieces.items():
                        out[rows], results[rows] = answers[number]
                        advance(len(rows))

        if mode & ADVANCE:
            with shards.transaction():
                visit(shards.write)
                self._numbers.update(new)
        else:
            visit(shards.read)
        return results

    def visit_few(self, ids: Ids, block: Block, mode: int) -> None:
        """A round trip costs far more than could be saved."""

    def failed(self) -> list[Id]:
        answers = self.shards.read(dict.fromkeys(self._numbers.values(), request("failed")))
        return list(filter(set(itertools.chain(*answers.values())).__contains__, self._numbers))

    def read(self, name: Id, into: Handle) -> None:
        if not self.is_closed and name not in self._numbers:
            raise KeyError(name)
        state = under("streams.", self.export([name], self._buffers))
        into.restore(into.columns, {key: values[0] for key, values in state.items()})

    def write(self, name: Id, source: Handle) -> None:
        state = {key: values[None] for key, values in source.export()[1].items()}
        failed = np.array([source.has_diverged])
        self.adopt([name], {"failed": failed, **prefixed("streams.", state)})

    def remove(self, name: Id) -> None:
        shards, number = self.shards, self._numbers[name]
        with shards.transaction():
            shards.write({number: request("remove", name)})
            del self._numbers[name]

    def export(self, names: list[Id], wanted: Collection[str]) -> Arrays:
        shards, keys, n = self.shards, list(wanted), len(names)
        streams = {k: np.empty((n, *self._buffers[k].shape), self._buffers[k].dtype) for k in keys}
        arrays = {"failed": np.empty(n, bool), **prefixed("streams.", streams)}
        stream_bytes = _ID_BYTES + sum(self._buffers[key].nbytes for key in keys)
        for pieces in _rounds(self._locate(names)[0], max(1, PIECE_BYTES // stream_bytes)):
            requests = {n: request("export", pick(names, rows), keys) for n, rows in pieces.items()}
            for number, piece in shards.read(requests).items():
                for key, values in piece.items():
                    arrays[key][pieces[number]] = values
        return arrays

    def adopt(self, names: list[Id], arrays: Arrays) -> None:
        shards, (numbers, new) = self.shards, self._locate(names)

        def ask(rows: Indices) -> bytes:
            return request("adopt", pick(names, rows), {k: a[rows] for k, a in arrays.items()})

        with shards.transaction():
            for pieces in _rounds(numbers, shards.streams_per_piece):
                shards.write({number: ask(rows) for number, rows in pieces.items()})
            self._numbers.update(new)


def stable_hash(name: Id) -> int:
    """Unlike `hash`, the same in every process."""
    return int.from_bytes(hashlib.blake2b(ascii(name).encode(), digest_size=8).digest())


def _rounds(numbers: Indices, most_rows: int) -> Iterator[dict[int, Indices]]:
    """Each shard's rows, in order, and at most `most_rows` of them in a round."""
    rows, ordered = group_by_stream(numbers)
    present, starts = np.unique(ordered, return_index=True)
    groups = dict(zip(present.tolist(), np.split(rows, starts)[1:], strict=True))
    for start in range(0, max(map(len, groups.values()), default=0), most_rows):
        yield {n: own[start : start + most_rows] for n, own in groups.items() if len(own) > start}
