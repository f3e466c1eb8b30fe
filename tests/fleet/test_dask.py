"""A fleet on a real cluster is a local fleet, whatever happens to its workers."""

import contextlib
import os
import pickle
import threading
import time
import warnings

import numpy as np
import pandas as pd
import psutil
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, Status
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._fleet.cluster import backend, journal, shard, shards
from fastrnn._kernels.stream import LEARN, STEP
from fastrnn.dask import Fleet
from tests.fleet.support import some_ids
from tests.registry import CASES, snapshot

WOGD = CASES["wogd-elman"]
N_WORKERS = 2


class Cluster:
    """One cluster for all tests. It is replaced if a test leaves it short of a worker, or fails."""

    def __init__(self):
        self._stack, self._client = contextlib.ExitStack(), None

    def client(self, patience=20):
        if self._client:
            with contextlib.suppress(OSError):  # which a timeout is too
                self._client.wait_for_workers(N_WORKERS, timeout=patience)
                return self._client
            self.close()
        cluster = LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
        self._client = self._stack.enter_context(Client(self._stack.enter_context(cluster)))
        return self._client

    def close(self):
        self._client = None
        with contextlib.suppress(OSError):
            self._stack.close()


@pytest.fixture(scope="module")
def cluster():
    with contextlib.closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture
def client(cluster, request):
    n_failed = request.session.testsfailed
    yield cluster.client()
    if request.session.testsfailed > n_failed:
        cluster.close()  # its workers may be paused or patched


@pytest.fixture
def _small_pieces(monkeypatch):
    """Calls, checkpoints and replays then take several messages each."""
    for module in (journal, shards, backend):
        monkeypatch.setattr(module, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(shards, "_LEAST_GROWTH", 0)


@pytest.fixture
def sent(monkeypatch):
    """The size of each message to a shard, with its reply."""
    sizes, send = [], shards.Shards._send

    def measure(self, requests, writes):
        replies = send(self, requests, writes)
        sizes.extend(len(requests[r]) + len(pickle.dumps(replies.get(r))) for r in requests)
        return replies

    monkeypatch.setattr(shards.Shards, "_send", measure)
    return sizes


class Twins:
    """A Dask fleet and a local one, which are given the same rows and must agree."""

    def __init__(self, client, case=WOGD, **settings):
        self.remote, self.local = Fleet(case.make(), client, **settings), fr.Fleet(case.make())
        self._case, self._seed = case, 0

    def run(self, n_rows, **options):
        self._seed += 1
        rows = some_ids(n_rows), *self._case.rows(n_rows, self._seed)
        ours, theirs = self.remote.run(*rows, **options), self.local.run(*rows, **options)
        np.testing.assert_equal(
            getattr(ours, "__dict__", ours), getattr(theirs, "__dict__", theirs)
        )

    def assert_same_state(self):
        assert snapshot(self.remote) == snapshot(self.local)

    @property
    def remotes(self):
        return self.remote._backend.shards._remotes


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def kill(client, worker):
    psutil.Process(client.run(os.getpid, workers=[worker])[worker]).kill()


def keys_held(client):
    return set().union(*client.run(lambda dask_worker: set(dask_worker.data)).values())


@pytest.mark.usefixtures("_small_pieces")
@pytest.mark.parametrize(("name", "n_shards"), [("wogd-elman", 3), ("ragd-autonomous", 1)])
def test_it_gives_what_a_local_fleet_gives(client, name, n_shards):
    twins = Twins(client, CASES[name], shards=n_shards)
    for n_rows in (0, 1, 7, 1500):
        twins.run(n_rows)
    twins.run(20, learn=False, progress=True)
    ids, X = [2, "new", "1", 2], CASES[name].rows(4)[0]
    assert_array_equal(twins.remote.predict(ids, X), twins.local.predict(ids, X))
    twins.assert_same_state()


def test_forecasts_and_intervals(client):
    twins = Twins(client, CASES["forecaster"])
    assert twins.remote.shards == N_WORKERS
    twins.remote.compile()
    twins.run(300, intervals=True)
    assert twins.remote.report() == twins.local.report()
    ids, X = [3, "new", "0"], np.random.default_rng(0).normal(size=(3, 4, 2))
    for future in (X, X[0], X[:, :0]):
        assert twins.remote.forecast(ids, X=future) == twins.local.forecast(ids, X=future)
    assert twins.remote[3].report() == twins.local[3].report()
    twins.assert_same_state()


def test_ids_come_and_go(client):
    twins, model = Twins(client, shards=3), WOGD.make(seed=9)
    model.run(*WOGD.rows(30))
    twins.run(60)
    for fleet in (twins.remote, twins.local):
        del fleet[1]
        fleet["0"] = fleet[np.int8(77)] = model
        assert (1 in fleet, 77 in fleet, 1.5 in fleet, len(fleet)) == (False, True, False, 12)
        assert snapshot(fleet[77])[1] == snapshot(model)[1]
        for missing in (fleet.__getitem__, fleet.__delitem__):
            with pytest.raises(KeyError, match="1"):
                missing(1)
        with pytest.raises(ValueError, match="must be like WOGD"):
            fleet[5] = CASES["ragd"].make()
    twins.run(60)
    assert list(twins.remote) == list(twins.local)
    twins.assert_same_state()


def test_bad_arguments_are_named_and_change_nothing(client):
    X, y = WOGD.rows(40)
    fleet, frame = Fleet(WOGD.make(), client), pd.DataFrame(X, range(9, 49), list("uvw"))
    assert fleet.run(range(40), frame, y).index.equals(frame.index)
    before = snapshot(fleet)
    with pytest.raises(ValueError, match="has columns"):
        fleet.run(range(40), frame[list("wvu")], y)
    with pytest.raises(ValueError, match="has columns"):
        fleet[0].run(frame[list("wvu")], y)
    assert snapshot(fleet) == before
    with pytest.raises(ValueError, match="cannot reach a fleet on Dask"):
        fr.jit.states(fleet, [0])
    with pytest.raises(ValueError, match="template must be"):
        Fleet(fr.Elman(1), client)
    with pytest.raises(ValueError, match="client must be"):
        Fleet(WOGD.make(), client.cluster)
    with pytest.raises(ValueError, match="shards must be"):
        Fleet(WOGD.make(), client, shards=0)


def test_a_bad_row_is_skipped_on_the_client(client):
    X, y = WOGD.rows(40)
    X[39, 0] = np.inf
    fleet, local = Fleet(WOGD.make(), client), fr.Fleet(WOGD.make())
    with pytest.warns(RuntimeWarning, match="skipped 1 of 40 rows.*row 39, column 0"):
        predictions = fleet.run(range(40), X, y)
    assert_array_equal(predictions, [*local.run(range(39), X[:39], y[:39]), np.nan])
    assert snapshot(fleet) == snapshot(local)


def test_a_diverged_stream_warns_once_on_the_client(client):
    ids, (X, y) = ["a", "bad", "c"] * 30, WOGD.rows(90)
    y[31::3] = 1e308
    fleet, local = Fleet(WOGD.make(scale=False), client), fr.Fleet(WOGD.make(scale=False))
    with pytest.warns(RuntimeWarning, match=r"\['bad'\] diverged") as caught:
        assert_array_equal(fleet.run(ids, X, y), local.run(ids, X, y))
    assert [warning.filename for warning in caught] == [__file__] * 2
    client.cancel([remote.copy for remote in fleet._backend.shards._remotes if remote.copy])
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert np.isnan(fleet.run(["bad"], X[:1], y[:1])).all()
        fleet["worse"] = fleet["bad"]
        assert fleet.failed == Fleet(fleet, client, shards=1).failed == ("bad", "worse")
        del fleet["bad"]
    assert fleet.failed == ("worse",)


@pytest.mark.usefixtures("_small_pieces")
def test_a_saved_fleet_opens_locally_and_with_any_shard_count(client, tmp_path):
    twins = Twins(client, shards=2)
    for n_shards in (1, 5):
        twins.run(100)
        twins.remote.save(tmp_path / "fleet")
        loaded = fr.load(tmp_path / "fleet")
        assert type(loaded) is type(pickle.loads(pickle.dumps(twins.remote))) is fr.Fleet
        assert snapshot(loaded) == snapshot(twins.local)
        twins.remote = Fleet(loaded, client, shards=n_shards)
    twins.run(100)
    twins.assert_same_state()


def test_ids_are_spread_evenly_by_a_hash_that_every_process_shares():
    name = "é\ud800"
    assert [backend.stable_hash(each) % 1000 for each in (7, "7", name)] == [890, 636, 649]
    counts = np.bincount([backend.stable_hash(n) % 8 for n in range(0, 64_000, 8)])
    assert counts.min() > 900


def test_a_call_moves_rows_and_not_state(client, sent):
    fleet, (X, y) = Fleet(WOGD.make(), client), WOGD.rows(2000)
    for _ in range(5):
        sent.clear()
        fleet.run(range(2000), X, y)
        assert len(sent) == N_WORKERS
        assert sum(sent) < 2 * (X.nbytes + y.nbytes)


def test_the_journal_stays_bounded_and_checkpoints_are_amortised(client, sent, monkeypatch):
    monkeypatch.setattr(shards, "_LEAST_GROWTH", 0)
    twins, sizes = Twins(client, shards=1), []
    for _ in range(40):
        twins.run(300)
        sizes.append(twins.remotes[0].journal.size)
    state_bytes, row_bytes = 12 * len(WOGD.make()._handle.memory.state), 40 * 300 * 48
    assert row_bytes > 5 * state_bytes
    assert max(sizes) <= 2 * state_bytes
    assert sum(sent) < 2 * row_bytes


@pytest.mark.usefixtures("_small_pieces")
def test_a_worker_killed_between_calls_loses_nothing(client):
    twins = Twins(client, shards=4)
    twins.run(2500)
    for fleet in (twins.remote, twins.local):
        del fleet[2]
    twins.run(30)
    victim = next(r for r in twins.remotes if 0 < r.journal.checkpoint_size < r.journal.size)
    kill(client, victim.worker)
    twins.run(100)
    twins.assert_same_state()

    client.wait_for_workers(N_WORKERS, timeout=120)
    twins.run(5000)
    workers = [remote.worker for remote in twins.remotes]
    assert [workers.count(worker) for worker in client.nthreads()] == [2, 2], "it spreads out again"


def test_a_worker_killed_during_a_call_learns_no_row_twice(client, tmp_path):
    twins, learned = Twins(client), tmp_path / "learned"
    twins.run(100)

    def hang_after_learning():
        visit = shard.Shard.visit

        def hang(*arguments):
            visit(*arguments)
            learned.touch()
            time.sleep(600)

        shard.Shard.visit = hang

    def kill_then():
        eventually(learned.exists)
        kill(client, victim)

    victim = twins.remotes[0].worker
    client.run(hang_after_learning, workers=[victim])
    killer = threading.Thread(target=kill_then)
    killer.start()
    twins.run(100)
    killer.join()
    assert victim not in client.nthreads()
    twins.assert_same_state()


def test_a_restart_of_every_worker_loses_nothing(client):
    twins = Twins(client)
    twins.run(100)
    client.restart()
    twins.run(100)
    twins.assert_same_state()


@pytest.mark.exhaustive
def test_these_tests_outlive_a_worker_that_does_not_come_back(cluster):
    lost = cluster.client()
    lost.retire_workers(list(lost.nthreads())[:1])
    eventually(lambda: len(lost.nthreads()) < N_WORKERS)
    assert len(cluster.client(patience=0.1).nthreads()) == N_WORKERS


def test_a_task_that_runs_twice_learns_once(client, monkeypatch):
    twins, submit = Twins(client), shards.Shards._submit
    twins.run(100)

    def twice(self, remote, *call):
        monkeypatch.undo()
        assert submit(self, remote, *call).result() is not None
        return submit(self, remote, *call)

    monkeypatch.setattr(shards.Shards, "_submit", twice)
    twins.run(100)
    twins.assert_same_state()


def test_a_shard_that_was_spilled_keeps_its_version():
    first, (X, y) = shard.Shard(pickle.dumps(WOGD.make())), WOGD.rows(9)
    visit = shard.request("visit", [1] * 9, X, y[:, None], 1, STEP | LEARN, 1)
    first.serve(0, visit, True)
    second = pickle.loads(pickle.dumps(first))
    assert second.serve(0, visit, True) is None
    assert_array_equal(*(each.serve(1, visit, True).value[0] for each in (first, second)))


@pytest.mark.usefixtures("_small_pieces")
@pytest.mark.parametrize("n_messages", [1, 6])
def test_an_interrupted_call_or_replay_has_changed_nothing(client, monkeypatch, n_messages):
    twins, send = Twins(client), shards.Shards._send
    twins.run(900)
    left = 0

    def interrupt(self, requests, writes):
        nonlocal left
        replies, left = send(self, requests, writes), left - 1
        if left == 0:
            raise KeyboardInterrupt
        return replies

    monkeypatch.setattr(shards.Shards, "_send", interrupt)
    left = n_messages
    with pytest.raises(KeyboardInterrupt):
        twins.remote.run(some_ids(5000, n_ids=14), *WOGD.rows(5000))
    left = 1
    with pytest.raises(KeyboardInterrupt):
        _ = twins.remote.failed
    twins.run(50)
    twins.assert_same_state()


def test_an_error_on_a_worker_is_raised_and_endless_losses_end(client, monkeypatch):
    twins, submit = Twins(client), shards.Shards._submit
    twins.run(50)
    for fault, error in [((divmod, 1, 0), ZeroDivisionError), ((type(None),), RuntimeError)]:

        def fail(self, remote, *call, fault=fault):
            return submit(self, remote, *(fault if remote is twins.remotes[1] else call))

        with monkeypatch.context() as patch:
            patch.setattr(shards.Shards, "_submit", fail)
            with pytest.raises(error, match=r"by zero|lost 8 times"):
                twins.run(50)
    twins.run(50)
    twins.assert_same_state()


def test_a_full_disk_loses_no_stream(client):
    resource = pytest.importorskip("resource")
    twins, limits = Twins(client, shards=1), resource.getrlimit(resource.RLIMIT_FSIZE)
    twins.run(2000)
    rows = some_ids(9000, n_ids=14), *WOGD.rows(9000)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            twins.remote.run(*rows)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    twins.run(50)
    twins.assert_same_state()


def test_many_journals_share_one_file_and_reuse_its_blocks():
    disk, rng = journal.Disk(), np.random.default_rng(0)
    for _ in range(3):
        journals = {journal.Journal(disk): b"" for _ in range(20)}
        for each in list(journals) * 3:
            each.append(request := rng.bytes(rng.integers(100_000)))
            journals[each] += request
        assert all(b"".join(each.pieces()) == whole for each, whole in journals.items())
        del journals, each
    assert disk.lend() < 100


def test_dask_is_told_what_a_shard_weighs():
    one, (X, y) = shard.Shard(pickle.dumps(WOGD.make())), WOGD.rows(500)
    one.visit(list(range(500)), X, y[:, None], 1, STEP, 1)
    assert sizeof(one) > 500 * len(WOGD.make()._handle.memory.state)


def test_a_paused_worker_is_not_waited_for(client):
    twins = Twins(client)
    twins.run(50)
    victim = twins.remotes[0].worker

    def set_status(name, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False  # or it would resume by itself
        dask_worker.status = Status[name]

    client.run(set_status, "paused", workers=[victim])
    try:
        twins.run(50)
        assert victim not in [remote.worker for remote in twins.remotes]
    finally:
        client.run(set_status, "running", workers=[victim])
    twins.assert_same_state()


def test_closing_or_dropping_a_fleet_frees_the_workers(client):
    others, dropped = keys_held(client), Fleet(WOGD.make(), client)
    with Fleet(WOGD.make(), client, shards=3) as closed:
        for fleet in (dropped, closed):
            fleet.run(range(40), *WOGD.rows(40))
        eventually(lambda: len(keys_held(client) - others) == 5)
        assert "40 streams, in 3 shards" in repr(closed)
    eventually(lambda: len(keys_held(client) - others) == 2)
    del dropped
    eventually(lambda: keys_held(client) <= others)
    with pytest.raises(ValueError, match="closed"):
        closed.run([1], *WOGD.rows(1))


def test_a_template_with_fixed_sizes_is_refused(cluster):
    template = CASES["ragd"].make()
    template.compile(fixed_sizes=True)
    for given in template, fr.Fleet(template):
        with pytest.raises(ValueError, match="Dask cannot use fixed_sizes"):
            Fleet(given, cluster.client())
