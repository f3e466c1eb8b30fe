"""The worker's side: a share of the streams, and the requests that it serves."""

import io
import pickle
from typing import Any, NamedTuple

import numpy as np

from ..._models.model import handle_of
from ..._runtime.arrays import Arrays
from ..._runtime.locks import fork_safe_lock
from ..._runtime.rows import Matrix
from ..backend import Visits
from ..ids import Id, Ids, Indices
from ..local import LocalBackend


def request(method: str, *arguments: Any) -> bytes:
    """A call to one of `Shard`'s methods. Requests may be joined end to end.

    As bytes, it is its own record in the journal, and Dask does not search it for keys.
    """
    return pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL)


class Reply(NamedTuple):
    value: Any  # of the last request
    n_streams: int


class Shard:
    """Local streams that change in place, and a count of the changes.

    Dask takes tasks to be pure: it may run one twice, or on an old or freshly made copy of its
    argument. Each task therefore says which version it expects, and any other refuses it.
    """

    def __init__(self, template: bytes) -> None:
        self._template, handle = template, handle_of(pickle.loads(template))
        self._streams, self._memory = LocalBackend(handle, threads=1), handle.memory
        self._lock = fork_safe_lock()
        self._version = 0

    def serve(self, version: int, requests: bytes, writes: bool) -> Reply | None:
        """Carry out the requests, or return None if this is not the version they are for."""
        with self._lock:
            if version != self._version:
                return None
            self._version += writes
            stream, value = io.BytesIO(requests), None
            while stream.tell() < len(requests):
                method, arguments = pickle.load(stream)
                value = getattr(self, method)(*arguments)
            return Reply(value, len(self._streams.ids))

    def visit(
        self, names: list[Id], X: Matrix, y: Matrix | None, width: int, mode: int, length: int
    ) -> tuple[Matrix, Indices]:
        out = np.full((len(names), width), np.nan)
        return out, self._streams.visit(Visits(Ids(names), X, y, out, mode, length), False)

    def compile(self) -> None:
        self._streams.compile()

    def ids(self) -> list[Id]:
        return list(self._streams.ids)

    def failed(self) -> list[Id]:
        return self._streams.failed()

    def export(self, names: list[Id], wanted: list[str] | None = None) -> Arrays:
        return self._streams.export(names, self._memory.saved() if wanted is None else wanted)

    def adopt(self, names: list[Id], arrays: Arrays) -> None:
        self._streams.adopt(names, arrays)

    def remove(self, name: Id) -> None:
        self._streams.remove(name)

    def __sizeof__(self) -> int:
        """What Dask weighs when it places tasks and spills to disk."""
        return len(self._memory.block) + len(self._streams.ids) * len(self._memory.state)

    # Dask pickles a shard to spill it to disk, perhaps while a task is waiting to change it.
    def __getstate__(self) -> tuple[bytes, int, list[Id], Arrays]:
        with self._lock:
            return self._template, self._version, self.ids(), self.export(self.ids())

    def __setstate__(self, state: tuple[bytes, int, list[Id], Arrays]) -> None:
        template, version, names, arrays = state
        Shard.__init__(self, template)
        self._version = version
        self.adopt(names, arrays)
