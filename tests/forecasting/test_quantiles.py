"""Quantiles, bounds, periods, scenarios, and the scores of later steps."""

import copy
import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastrnn as fr

rng = np.random.default_rng
PROBABILITIES = (0.001, 0.05, 0.2, 0.5, 0.8, 0.95, 0.999)


def trained(y, **settings):
    model = fr.Forecaster(**settings)
    model.run(y=y)
    return model


def daily(n_rows, seed=0):
    return 50 + 10 * np.sin(2 * np.pi * np.arange(n_rows) / 24) + rng(seed).normal(size=n_rows)


class TestQuantiles:
    def test_they_never_cross_and_two_of_them_are_the_interval(self):
        model = trained(rng(0).poisson(0.7, 900), horizon=5)
        found = model.forecast(9, quantiles=PROBABILITIES)
        assert found.quantiles.shape == (7, 9)
        assert (np.diff(found.quantiles, axis=0) >= 0).all()
        assert_array_equal(found.quantiles[[1, 5]], [found.lower, found.upper])
        assert model.forecast().quantiles is None
        assert_array_equal(model.forecast(9, quantiles=[0.8]).quantiles[0], found.quantiles[4])

    def test_those_of_skewed_noise_are_its_own_on_each_side(self):
        wanted, found = (0.05, 0.25, 0.5, 0.75, 0.95), []
        model = trained(rng(0).exponential(size=4000), horizon=4)
        for seed in range(1, 40):
            model.run(y=rng(seed).exponential(size=101))
            found.append(model.forecast(quantiles=wanted).quantiles)
        assert_allclose(stats.expon.cdf(found).mean(axis=(0, 2)), wanted, atol=0.04)

    def test_intervals_follow_the_phase_of_the_season(self):
        t = np.arange(24 * 150)
        y = daily(len(t)) + 6 * rng(1).normal(size=len(t)) * (t % 24 == 9)
        found = trained(y, horizon=24).forecast()
        widths = found.upper - found.lower
        assert widths[9] > 2.5 * np.median(widths)

    def test_intervals_follow_the_level(self):
        level = np.exp(np.sin(np.cumsum(rng(1).normal(0.03, 0.02, 6000))))
        y = 100 * level * (1 + 0.1 * rng(0).normal(size=6000))
        found = fr.Forecaster().run(y=y, intervals=True)
        covered = (found.lower <= y) & (y <= found.upper)
        for rows in level < 0.5, level > 2:
            assert covered[rows].mean() == pytest.approx(0.9, abs=0.04)

    def test_no_history_gives_no_certainty(self):
        fleet = fr.Fleet(fr.Forecaster(size="small"))
        fleet.run(["empty"] * 50 + ["single"] + ["flat"] * 5, y=[np.nan] * 50 + [7.0] * 6)
        found = fleet.forecast(["empty", "single", "flat", "unknown"], 3, quantiles=(0.2, 0.5, 0.7))
        assert_array_equal(found.upper - found.lower, np.inf)
        assert_array_equal(found.quantiles[:, 1, 0], [-np.inf, 7, np.inf])

    def test_a_fleet_gives_each_stream_its_own(self):
        fleet = fr.Fleet(fr.Forecaster(0, 2, size="small", horizon=3))
        fleet.run(np.arange(600) % 3, y=rng(0).normal(size=(600, 2)))
        found = fleet.forecast([2, 0], 4, quantiles=(0.1, 0.5, 0.9))
        assert found.quantiles.shape == (3, 2, 4, 2)
        assert_array_equal(
            found.quantiles[:, 0], fleet[2].forecast(4, quantiles=(0.1, 0.5, 0.9)).quantiles
        )

    def test_a_result_still_unpacks_into_three_and_keeps_its_quantiles_in_a_pickle(self):
        model = trained(pd.Series(daily(100), name="load"))
        assert len(vars(model.forecast())) == 3
        found = model.forecast(2, quantiles=[0.3])
        assert len(dataclasses.astuple(found)) == 3
        assert pickle.loads(pickle.dumps(found)) == found != model.forecast(2)

    @pytest.mark.parametrize("wrong", [0.5, "0.5", [0], [50], [np.nan], [None]])
    def test_wrong_ones_are_refused(self, wrong):
        with pytest.raises(ValueError, match="quantiles must be"):
            fr.Forecaster().forecast(quantiles=wrong)


class TestBounds:
    def test_counts_stay_within_them(self):
        y = rng(0).poisson(np.tile([6, 7, 5, 8, 12, 0.3, 0.05], 86))
        model = fr.Forecaster(horizon=28, bounds=(0, None))
        assert model.run(y=y, intervals=True).lower.min() == 0
        found = model.forecast(quantiles=PROBABILITIES)
        assert min(found.mean.min(), found.lower.min(), found.quantiles.min()) == 0

    def test_they_hold_even_where_the_readings_pass_them(self):
        model = fr.Forecaster(horizon=4, bounds=(45, 55))
        for found in model.run(y=daily(500), intervals=True), model.forecast(24):
            assert (found.lower.min(), found.upper.max()) == (45, 55)
            assert ((found.lower <= found.mean) & (found.mean <= found.upper)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": 0}, "a pair"),
        ({"bounds": (0, 1, 2)}, "a pair"),
        ({"bounds": (3, 1)}, "low end below"),
        ({"bounds": (np.nan, None)}, "the low end of bounds"),
        ({"bounds": (0, 1), "loss": "cross_entropy"}, "cross_entropy"),
        ({"period": 0}, "period must be"),
        ({"period": 52.18}, "period must be an integer"),
        ({"period": "24"}, "period must be"),
        ({"period": [24, 10**9]}, "each period"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fr.Forecaster(**settings)


def test_period_and_bounds_are_saved(tmp_path):
    model = trained(daily(300), horizon=3, period=np.array([168, 24]), bounds=[0, np.inf])
    model.save(tmp_path / "model")
    loaded = fr.load(tmp_path / "model")
    assert repr(loaded) == "Forecaster(horizon=3, period=(168, 24), bounds=(0.0, None))"
    assert loaded.report().periods == (24, 168)
    assert loaded.run(y=daily(400), intervals=True) == model.run(y=daily(400), intervals=True)


def test_a_given_period_is_used_after_two_cycles_and_may_be_longer_than_the_search():
    cycle = 10 * rng(1).normal(size=3000)
    model = trained(np.tile(cycle, 3)[:7000] + rng(0).normal(size=7000), horizon=8, period=3000)
    assert np.abs(model.forecast().mean - cycle[1000:1008]).mean() < 3


def test_a_period_of_one_stops_the_search():
    assert trained(daily(500), period=1).report().periods == ()


def test_scenarios_are_forecast_as_each_would_be_alone():
    X = rng(0).normal(size=(300, 2))
    model, futures = fr.Forecaster(2, horizon=4), rng(1).normal(size=(3, 5, 2))
    model.run(X, X.sum(axis=1) + rng(2).normal(size=300))
    found = model.forecast(X=futures, quantiles=(0.1, 0.6))
    for k, future in enumerate(futures):
        alone = model.forecast(X=future, quantiles=(0.1, 0.6))
        assert alone == fr.Forecast(
            found.mean[k], found.lower[k], found.upper[k], found.quantiles[:, k]
        )
    with pytest.raises(ValueError, match="4 for steps and 5 for X"):
        model.forecast(4, futures)


@pytest.mark.parametrize("n_inputs", [0, 1])
def test_the_scores_ahead_are_those_of_real_forecasts(n_inputs):
    y, X = daily(3000) + rng(1).normal(0, 0.5, 3000).cumsum(), rng(2).normal(size=(3000, n_inputs))
    y += 3 * X.sum(axis=1)
    model, errors = fr.Forecaster(n_inputs, horizon=6, period=24), []
    for start in range(1, 2994):
        model.step(X[start - 1], y[start - 1])
        rows = np.arange(start, start + 6)
        naive = y[rows - 24] if start > 24 else y[start - 1]
        errors.append([model.forecast(X=X[rows]).mean - y[rows], naive - y[rows]])
    report = model.report()
    expected = np.mean(np.square(errors), axis=(0, 2))
    assert_allclose([report.mse_ahead, report.seasonal_mse_ahead], expected, rtol=0.15)


def test_a_fleets_report_is_that_of_each_stream():
    fleet = fr.Fleet(fr.Forecaster(size="small", horizon=3))
    fleet.run(["daily", "noise"] * 400, y=np.c_[daily(400), rng(1).normal(size=400)].ravel())
    together = fleet.report()
    assert list(together.periods) == [(24,), ()]
    for i, name in enumerate(fleet):
        assert fleet[name].report() == fr.Report(*(field[i] for field in vars(together).values()))
    assert fleet.report([]).rows.shape == (0,)


def test_targets_that_were_not_learned_are_never_fitted_later():
    """Not even when a newly found period has the experts go through the stored rows again."""

    def table(held_out):
        model = trained(rng(0).normal(size=30), horizon=4)
        model.run(y=held_out, learn=False)
        model.run(y=daily(300) - 50)
        assert model.report().periods == (24,)
        return model._handle.memory, model._handle.root.model

    for held_out in np.zeros(200), daily(200) - 50:
        memory, pipeline = table(held_out)
        experts = pipeline.backtests[0].multi_steps[0].experts[0]
        assert memory[experts.direct.count] <= 330
        assert memory[experts.smoothing.count] <= 330
        assert memory[pipeline.predictor.signals.targets[0].season.count] <= 330


def test_a_rows_weight_is_its_share_of_the_fit():
    X = rng(0).normal(size=(2000, 1))
    is_heavy = np.arange(2000) % 2 == 0
    model = fr.Forecaster(1, feed_target=False)
    twin = copy.copy(model)
    y = np.where(is_heavy, 1, -1) * X[:, 0]
    model.run(X, y, weight=np.where(is_heavy, 9.0, 1.0))
    twin.run(X, y)
    assert abs(twin.predict([1.0])) < 0.3
    model.reset_state()
    assert model.predict([1.0]) > 0.5


@pytest.mark.parametrize(("height", "probability"), [(200, 0.99), (-200, 0.01)])
@pytest.mark.parametrize("horizon", [6, 40])
def test_a_far_quantile_of_a_late_step_allows_for_rare_peaks(height, probability, horizon):
    rng = np.random.default_rng(3)
    y = rng.normal(size=4000) + height * (rng.random(4000) < 0.04) * rng.uniform(0.8, 1.2, 4000)
    model, found = fr.Forecaster(horizon=horizon), []
    for stop in range(3000, 4000, 20):
        model.run(y=y[model.n_rows : stop])
        found.append(model.forecast(quantiles=[probability]).quantiles[0, -1])
    assert 0.5 < np.median(found) / np.quantile(y, probability) < 2
