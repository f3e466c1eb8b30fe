"""The client's side: sends requests to shards, and rebuilds those that are lost."""

import collections
import contextlib
import dataclasses
import itertools
import threading
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from ..._models.model import Model, handle_of
from ..._runtime.extras import needs
from .journal import PIECE_BYTES, Disk, Journal
from .shard import Reply, Shard, request

with needs("dask"):
    import cloudpickle  # which takes along a class that a script or a notebook defines
    from distributed import KilledWorker

_ATTEMPTS = 8
_WATCH_SECONDS = 0.25
# A small shard is not worth the round trips of a checkpoint until its journal has grown this much.
_LEAST_GROWTH = 2**20
_ALL_PAUSED = "every Dask worker is paused, as for lack of memory: this call waits for one"


@dataclasses.dataclass(eq=False)
class Remote:
    """One shard. The journal is the truth, and the copy on the worker a cache of it."""

    journal: Journal
    n_streams: int = 0
    worker: str = ""
    copy: Any = None  # the future of a `Shard`, which Dask frees with it; None if there is none
    version: int = 0


class Shards:
    """A fixed number of shards, addressed by number."""

    def __init__(self, template: Model, client: Any, count: int) -> None:
        self._client, self._template = client, cloudpickle.dumps(template)
        self._stream_bytes = len(handle_of(template).memory.state)
        self.streams_per_piece = max(1, PIECE_BYTES // self._stream_bytes)
        self._disk = Disk()
        self._remotes = [Remote(Journal(self._disk)) for _ in range(count)]

    def read(self, requests: dict[int, bytes]) -> dict[int, Any]:
        """The answers to requests that change nothing."""
        return self._exchange(requests, writes=False)

    def write(self, requests: dict[int, bytes]) -> dict[int, Any]:
        """The answers to requests that change their shards. Call it inside `transaction`."""
        answers = self._exchange(requests, writes=True)
        for number, sent in requests.items():
            remote = self._remotes[number]
            remote.journal.append(sent)
            # Waiting until the rows outweigh the state keeps checkpoints from doubling the traffic.
            growth = remote.journal.size - remote.journal.checkpoint_size
            if growth > max(remote.n_streams * self._stream_bytes, _LEAST_GROWTH):
                self._checkpoint(number)
        return answers

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Undo the writes inside it unless all succeed."""
        before = [(r, r.journal, r.journal.size) for r in self._remotes]
        try:
            yield
        except BaseException:
            for remote, journal, size in before:
                journal.cut(size)
                remote.journal, remote.copy = journal, None
            raise

    def _checkpoint(self, number: int) -> None:
        """Replace a shard's journal by its present state."""
        remote, journal = self._remotes[number], Journal(self._disk)
        ids = self.read({number: request("ids")})[number]
        for start in range(0, len(ids), self.streams_per_piece):
            names = ids[start : start + self.streams_per_piece]
            arrays = self.read({number: request("export", names)})[number]
            journal.append(request("adopt", names, arrays))
        journal.checkpoint_size = journal.size
        remote.journal = journal
        # With nothing to replay, this is the time to move to a worker that has joined.
        if self._best_worker(remote, self._workers()) != remote.worker:
            remote.copy = None

    def _exchange(self, requests: dict[int, bytes], writes: bool) -> dict[int, Any]:
        answers: dict[int, Any] = {}
        for _ in range(_ATTEMPTS):
            pending = {self._remotes[n]: n for n in requests if n not in answers}
            self._rebuild([remote for remote in pending if remote.copy is None])
            replies = self._send({remote: requests[n] for remote, n in pending.items()}, writes)
            answers |= {pending[remote]: reply.value for remote, reply in replies.items()}
            if len(answers) == len(requests):
                return answers
        raise RuntimeError(
            f"a shard was lost {_ATTEMPTS} times in one call, which has changed nothing: "
            "its workers may be running out of memory"
        )

    def _rebuild(self, remotes: list[Remote]) -> None:
        """Make new copies, and replay their journals side by side."""
        workers = self._workers() if remotes else {}
        try:
            for remote in remotes:
                remote.worker, remote.version = self._best_worker(remote, workers), 0
                remote.copy = self._submit(remote, Shard, self._template)
            for pieces in itertools.zip_longest(*(remote.journal.pieces() for remote in remotes)):
                self._send({r: p for r, p in zip(remotes, pieces, strict=True) if p}, writes=True)
        except BaseException:
            for remote in remotes:
                remote.copy = None  # half a replay must not pass for a whole one
            raise

    def _workers(self) -> dict[str, int]:
        """The number of threads that each worker has. Waits until there is one."""
        while not (workers := self._running_workers()):
            if self._client.nthreads():
                warnings.warn(_ALL_PAUSED, RuntimeWarning, stacklevel=1)
            self._client.submit(int, pure=False).exception()  # an adaptive cluster grows for it
        return workers

    def _running_workers(self) -> dict[str, int]:
        """Those that take tasks: a worker that is short of memory pauses."""
        workers = self._client.sync(self._client.scheduler.identity)["workers"]
        return {name: w["nthreads"] for name, w in workers.items() if w["status"] == "running"}

    def _best_worker(self, remote: Remote, workers: dict[str, int]) -> str:
        """The one that would have the fewest shards for each thread; on a tie, the present one."""
        others = (r for r in self._remotes if r is not remote and r.copy is not None)
        load = collections.Counter(other.worker for other in others)
        return min(workers, key=lambda w: ((load[w] + 1) / workers[w], w != remote.worker))

    def _submit(self, remote: Remote, *call: Any) -> Any:
        return self._client.submit(*call, workers=[remote.worker], pure=False)

    def _send(self, requests: dict[Remote, bytes], writes: bool) -> dict[Remote, Reply]:
        """One attempt. A shard that gives no reply loses its copy."""
        futures = {
            remote: self._submit(remote, Shard.serve, remote.copy, remote.version, sent, writes)
            for remote, sent in requests.items()
            if remote.copy is not None
        }
        with self._watching([(remote.worker, future) for remote, future in futures.items()]):
            results = self._client.gather(dict(enumerate(futures.values())), errors="skip")
        replies = {}
        for position, (remote, future) in enumerate(futures.items()):
            if (reply := results[position]) is not None:
                replies[remote] = reply
                remote.version += writes
                remote.n_streams = reply.n_streams
                continue
            remote.copy = None
            if future.status == "error":
                with contextlib.suppress(KilledWorker):
                    future.result()
        return replies

    @contextlib.contextmanager
    def _watching(self, tasks: Iterable[tuple[str, Any]]) -> Iterator[None]:
        """Cancel the tasks of workers that leave or pause: Dask would wait for their return."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_WATCH_SECONDS):
                # If the scheduler cannot be reached, the waiting thread finds out by itself.
                with contextlib.suppress(Exception):
                    alive = self._running_workers()
                    for worker, future in tasks:
                        if worker not in alive:
                            future.cancel()

        threading.Thread(target=watch, name="fastrnn-watch", daemon=True).start()
        try:
            yield
        finally:
            done.set()
