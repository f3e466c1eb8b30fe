"""The benchmarks of error score what they say, and their compiled peers are the textbook ones."""

import numpy as np
import pytest

from bench import report, workloads
from bench.models import frontier, jobs
from bench.models.streams import tapped, worst_prediction
from bench.peers.filters import nlms, rls
from bench.peers.loops import PEERS

COMPILED = ["compiled NLMS", "compiled RLS"]


def linear_rows(n_rows, noise=0.1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    return X, X @ rng.normal(size=(3, 2)) + [1, -2] + noise * rng.normal(size=(n_rows, 2))


def with_constant(X):
    return np.column_stack([X, np.ones(len(X))])


def test_nlms_is_the_textbook_rule():
    (X, y), weights, expected = linear_rows(50), np.zeros((2, 4)), []
    for x, target in zip(with_constant(X), y, strict=True):
        expected.append(weights @ x)
        weights += 0.5 * np.outer(target - weights @ x, x) / (x @ x)
    np.testing.assert_allclose(nlms(0.5, X, y), expected, atol=1e-12)


@pytest.mark.parametrize(("forgetting", "delay"), [(1.0, 0), (0.9, 0), (1.0, 4), (0.9, 4)])
def test_rls_solves_the_ridge_regression_of_the_targets_that_have_come(forgetting, delay):
    X, y = linear_rows(40)
    y[::3] = np.nan
    Z, expected = with_constant(X), []
    for t in range(len(y)):
        known = [row for row in range(t - delay) if row % 3]
        weighted = Z[known].T * forgetting ** np.arange(len(known))[::-1]
        gram = weighted @ Z[known] + 2.0 * forgetting ** len(known) * np.eye(4)
        expected.append(Z[t] @ np.linalg.solve(gram, weighted @ y[known]))
    np.testing.assert_allclose(rls(2.0, forgetting, X, y, delay), expected, atol=1e-10)


def test_rls_survives_a_long_silence():
    X, y = linear_rows(20_000, noise=0)
    X[100:-100], y[100:-100] = 0, [1, -2]
    np.testing.assert_allclose(rls(0.01, 0.9, X, y, 0)[100:], y[100:], atol=1e-4)


def test_taps_hold_the_past_and_never_the_future():
    assert tapped(np.array([[1, 2], [3, 4]]), 2).tolist() == [[1, 2, 0, 0], [3, 4, 1, 2]]


def test_the_worst_prediction_is_in_ranges_of_its_own_column():
    y = np.array([[0.0, 0], [2, 100]])
    assert worst_prediction(y + np.array([-1, 10]), y) == 0.5
    assert worst_prediction(y * np.array([1, np.nan]), y) == np.inf


@pytest.mark.parametrize(("row", "is_counted"), [(19, False), (20, True)])
def test_an_early_burst_counts_after_the_first_twentieth(row, is_counted):
    y = np.resize([-1.0, 1.0], (400, 1))
    guesses = y + 0.1
    guesses[row] += 9.9
    whole, worst = (10 * np.log10((379 * 0.01 + 100) / 380), 5) if is_counted else (-20, 0.05)
    expected = {"whole": whole, "online": -20, "worst prediction": worst}
    assert frontier.scores(guesses, y) == pytest.approx(expected)


def test_a_peer_has_its_best_setting_for_each_error():
    rows = np.arange(400.0)[:, None], np.resize([-1.0, 1.0], (400, 1))
    settings = [lambda X, y: y + 0.1, lambda X, y: y + 0.5 * (rows[0] < 100)]
    expected = {"whole": -20, "online": -40, "worst prediction": 0.05}
    assert frontier.theirs(settings, rows) == pytest.approx(expected)


def test_a_preset_loses_wherever_any_peer_is_better():
    errors = {"WOGD.fast": [-5, -5], "RAGD": [-9, -9], COMPILED[0]: [-4, -4], COMPILED[1]: [-1, -6]}
    found = {
        name: {s: {"whole": e, "online": e} for s, e in zip("ab", pair, strict=True)}
        for name, pair in errors.items()
    }
    assert [(row["wins"], row["loses on"]) for row in frontier.wins(found)] == [(1, "b")] * 2


def test_peers_keep_their_errors_from_a_run_on_the_same_streams(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(frontier, "LEARNERS", {})
    monkeypatch.setattr(frontier, "PEERS", {name: PEERS[name] for name in COMPILED})
    command(frontier, "--rows 2000")
    first = report.load("frontier")["Whole error by stream"]
    assert first[0]["stream"] == "channel"
    assert max(first[0][name] for name in COMPILED) < -15

    monkeypatch.setattr(frontier, "theirs", None)
    command(frontier, "--rows 2000 --peers-from frontier.json")
    assert report.load("frontier")["Whole error by stream"] == first
    with pytest.raises(SystemExit, match="other streams"):
        command(frontier, "--rows 2001 --peers-from frontier.json")


class Recorder:
    """Predicts zero, and keeps what it was given."""

    def make(self, n_inputs, n_outputs, seed, **settings):
        self.settings = settings
        return self

    def run(self, X, y):
        self.y = y
        return np.zeros_like(y)


def test_a_preset_is_told_only_the_targets_that_have_come():
    rows, model = np.arange(100.0)[:, None], Recorder()
    jobs.ours(model.make, jobs.soft_sensor(rows, rows, every=20), seed=0)
    told = {row: value for row, value in enumerate(model.y[:, 0]) if not np.isnan(value)}
    assert told == {8: 0, 28: 20, 48: 40, 68: 60, 88: 80}
    assert model.settings == {"taps": 20, "delay": 8}

    error = jobs.ours(model.make, jobs.decoder(rows, rows), seed=0)
    assert np.isnan(model.y[:, 0]).tolist() == [False] * 70 + [True] * 30
    assert error == pytest.approx(np.sqrt(np.mean(rows[70:] ** 2)))

    rows = np.arange(700.0)[:, None]
    jobs.ours(model.make, jobs.breathing(rows), seed=0)
    np.testing.assert_array_equal(model.y[10:], rows[10:-10])  # the row that has just been read


def test_jobs_are_scored_beside_ridge_regression(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs, "PRESETS", {"zero": Recorder().make})
    X, y = linear_rows(1000)
    np.savez("rows.npz", X=X, y=y)
    np.savez("chests.npz", y, 2 * y)
    command(jobs, "--breathing chests.npz --debutanizer rows.npz --cortex rows.npz --seeds 1")
    _, table = report.load("jobs").values()
    assert len({row["job"] for row in table}) == 4
    zero, ridge, forgetting = (row for row in table if row["job"] == "decoder")
    assert forgetting["RMSE"] <= ridge["RMSE"] == pytest.approx(0.1, rel=0.1)  # the noise
    assert zero["dB over ridge"] == pytest.approx(20 * np.log10(zero["RMSE"] / ridge["RMSE"]))


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", workloads.PRESETS)
def test_a_preset_does_a_job_with_late_targets(name):
    waves = np.sin(np.outer(np.arange(1500), [0.2, 0.3]))
    assert jobs.ours(workloads.PRESETS[name], jobs.breathing(waves), seed=0) < 0.1
