"""The forecasting benchmarks run, and Forecaster reaches the scores that the docs give."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fastrnn as fr
from bench import report as results
from bench.forecasting import accuracy, ahead, competitions, day_ahead, streams
from bench.forecasting import speed as forecaster_speed


@pytest.fixture
def shared(pytestconfig):
    folder = pytestconfig.rootpath.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no folder of reference data beside the checkout")
    return folder


def driven(n_rows):
    X = np.random.default_rng(1).normal(size=(n_rows, 2))
    noise = np.random.default_rng(0).normal(size=n_rows)
    return X, lfilter([1], [1, -0.8], X @ [2, -1] + 0.3 * noise)


def resonance(n_rows):
    shocks = np.random.default_rng(0).normal(size=n_rows)
    return np.empty((n_rows, 0)), 500 + lfilter([1], [1, -1.5, 0.7], shocks)


@pytest.mark.parametrize("stream", [driven, resonance])
def test_every_step_is_covered_and_beats_the_last_value(stream):
    least, most, score = ahead.intervals(stream(8000), stride=5).values()
    assert 87 < least <= most < 93
    assert score < 1


def test_the_benchmarks_run_without_peers(monkeypatch, tmp_path):
    table = str(tmp_path / "rows.csv")
    np.savetxt(table, np.column_stack(driven(500)), delimiter=",", header="a,b,y")
    monkeypatch.setattr(results, "RESULTS", tmp_path)
    monkeypatch.setattr(forecaster_speed, "pin_to_one_core", lambda: None)
    for module, options in (
        (accuracy, ["--seasonal", table, "4"]),
        (forecaster_speed, ["--seconds=0"]),
    ):
        monkeypatch.setattr("sys.argv", ["", table, "--no-peers", *options])
        module.main()
    (errors,) = results.load("accuracy")["NMSE, one step ahead"]
    assert errors["Forecaster"] < errors["last value"]
    assert len(results.load("forecaster-speed")["From 20 to 200 inputs"]) == 5


class TestRealStreams:
    def test_errors_against_the_best_peers(self, shared):
        peers = pd.read_csv(shared / "data" / "peers.csv", index_col="stream")
        read = {name: streams.read(shared / "data" / f"{name}.csv") for name in peers.index}
        errors = pd.DataFrame({name: accuracy.our_errors(rows) for name, rows in read.items()}).T
        ratios = errors.div(peers.best_nmse, axis=0)
        assert streams.geometric_mean(ratios.Forecaster) <= 0.6
        assert ratios.Forecaster.max() <= 1.15
        assert streams.geometric_mean(ratios.small) <= 1.0
        for name in "wogd", "ragd":
            assert np.mean(errors[name] < errors["last value"]) > 0.5

    def test_errors_against_the_stronger_peers(self, shared):
        best = pd.read_csv(shared / "data" / "best_peers.csv", index_col="stream").best_nmse
        files = [shared / "data" / f"{name}.csv" for name in best.index[:9]]
        read = streams.read_all([*files, shared / "data" / "metrics.npz"])
        errors = {
            n: streams.nmse(fr.Forecaster(X.shape[1]).run(X, y), y) for n, (X, y) in read.items()
        }
        ratios = pd.Series(errors) / best
        assert streams.geometric_mean(ratios) <= 0.86
        assert ratios.max() <= 1.1

    def test_silverbox_runs_free(self, shared):
        path = shared / "data" / "identification" / "silverbox.csv.gz"
        assert accuracy.silverbox(path, range(1))[0]["worst"] < 0.35

    @pytest.mark.exhaustive
    def test_m4(self, shared):
        hourly = competitions.scores(competitions.m4(shared / "data" / "ahead", "Hourly", 24))
        weekly = competitions.scores(competitions.m4(shared / "data" / "ahead", "Weekly", 1))
        assert (hourly.mean(axis=0)[:2] <= [0.82, 7.9]).all()
        assert weekly[:, 0].mean() <= 2.05

    @pytest.mark.exhaustive
    @pytest.mark.parametrize(
        ("name", "most"), [("grid_load", 0.46), ("pedestrians", 0.74), ("departures", 0.83)]
    )
    def test_a_day_ahead(self, shared, name, most):
        found = day_ahead.summary(day_ahead.read(shared / "data" / "ahead" / f"{name}.csv.gz"))
        assert found["RMSE over last week's"] <= most
        assert found["worst hour's"] >= 0.8

    def test_classification(self, shared):
        assert accuracy.classification(shared / "data" / "elec2.csv")["Forecaster, %"] >= 88

    @pytest.mark.parametrize(
        ("name", "period"), [("nyc_taxi", 48), ("santafe_laser", 8), ("bike_hourly", 24)]
    )
    def test_24_steps_ahead(self, shared, name, period):
        stream = streams.read(shared / "data" / f"{name}.csv")
        errors = ahead.last_step_errors(stream[1], period, with_peers=False)
        assert errors["Forecaster"] < errors["seasonal naive"]
        least, most, score = ahead.intervals(stream, stride=5).values()
        assert 87 <= least <= most <= 93
        assert score < 1
