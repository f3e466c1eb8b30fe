"""Whatever the stream, Forecaster is never wild, and real peaks, trends and seasons are signal."""

import copy

import numpy as np
import pytest

import fastrnn as fr
from tests.forecasting import dirty_streams
from tests.forecasting.support import without_network

rng = np.random.default_rng


def ahead(y, steps, **settings):
    model = fr.Forecaster(horizon=steps, **settings)
    model.run(y=y)
    return model.forecast()


@pytest.mark.parametrize("size", ["medium", "small"])
@pytest.mark.parametrize("kind", dirty_streams.SIGNALS)
def test_overlapping_faults_leave_predictions_in_range_and_as_good_as_the_last_value(kind, size):
    new, first = fr.Forecaster(size=size), list(dirty_streams.SIGNALS).index(kind)
    for seed in range(first, 60, len(dirty_streams.SIGNALS)):
        stream = dirty_streams.generate(seed)
        predictions = copy.copy(new).run(y=stream.readings)
        assert dirty_streams.excess(stream, predictions).max() <= 1, seed
        assert dirty_streams.error_ratio(stream, predictions) <= 1.25, seed


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_faults_leave_forecasts_in_range(seed):
    stream = dirty_streams.generate(seed, n_rows=2000)
    forecasts = dirty_streams.forecasts(stream, fr.Forecaster(horizon=12), stride=7)
    assert dirty_streams.excess(stream, forecasts).max() <= 1


def test_a_model_that_has_lived_through_many_changes_of_units_learns_like_a_new_one():
    model, errors = fr.Forecaster(size="small"), []
    y = dirty_streams.SIGNALS["resonance"](rng(0), np.arange(20_000))  # its shocks have size 1
    for seed in range(140):
        model.run(y=dirty_streams.generate(seed, 10_000, rows_per_fault=1000).readings)
        if seed >= 120:
            errors.append(np.std((copy.copy(model).run(y=y) - y)[-4000:]))
    assert np.quantile(errors, 0.9) < 1.1


def test_the_invariants_catch_a_rule_that_follows_spikes_and_one_that_ignores_shifts():
    stream = dirty_streams.generate(1)
    follower = np.r_[0, np.nan_to_num(stream.readings, posinf=0)[:-1]]
    assert dirty_streams.excess(stream, follower).max() > 1
    assert dirty_streams.error_ratio(stream, np.full_like(follower, stream.truth[0])) > 1.25


class TestNeverWild:
    def test_smooth_decays_stay_in_range(self):
        y = np.exp(-(np.arange(60_000) % 3000) / 50)
        assert np.abs(fr.Forecaster().run(y=y)).max() < 2

    def test_a_spike_beside_a_shift(self):
        t = np.arange(4000)
        y = 50 + 10 * np.sin(2 * np.pi * t / 24) + rng(0).normal(size=4000) + 1000 * (t >= 3000)
        y[3005] = 9.9e37
        assert np.abs(fr.Forecaster().run(y=y) - y)[3006:].max() < 10

    @pytest.mark.parametrize("seed", range(3))
    def test_a_simulation_stays_in_range(self, shared, seed):
        path = shared / "data/identification/cascaded_tanks.csv"
        u, u_test, y, y_test = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4)).T
        model = fr.Forecaster(n_inputs=1, seed=seed)
        for _ in range(6):
            model.reset_state()
            model.run(u, y)
        model.reset_state()
        model.run(u_test[:50], y_test[:50], learn=False)
        assert np.abs(model.forecast(X=u_test[50:]).mean - 6.5).max() < 11

    def test_an_unstable_rollout_stays_in_range(self):
        y = 1.02 ** np.arange(200) * np.sin(np.arange(200))
        assert np.abs(ahead(y, 1).mean).max() < 3 * y.max()
        model = fr.Forecaster()
        model.run(y=np.r_[y, np.sin(np.arange(200, 260))])
        assert np.abs(model.forecast(2000).mean).max() < 3 * y.max()

    @pytest.mark.parametrize("damage", [1e6, np.nan])
    @pytest.mark.parametrize("expert", ["network", "steady", "agile"])
    def test_an_expert_that_blows_up_starts_again(self, expert, damage):
        X, y = fr.datasets.nonlinear_plant(9000)
        model = fr.Forecaster(1)
        linear = np.mean((without_network(1).run(X, y) - y)[-1000:] ** 2)
        model.run(X[:3000], y[:3000])
        predictor = model._handle.root.model.predictor
        part = predictor.networks[0] if expert == "network" else predictor.committees[0]
        weights = part.direct if expert == "network" else getattr(part, expert).weights
        model._handle.memory[weights][..., :2] = damage
        assert model.report().restarts == 0
        errors = model.run(X[3000:], y[3000:]) - y[3000:]
        assert np.abs(errors).max() < np.ptp(y)
        assert np.mean(errors[-1000:] ** 2) < 0.5 * linear
        assert model.report().restarts in range(int(np.isnan(damage)), 4)


class TestLevels:
    T = np.arange(3100)

    def test_a_forecast_stays_at_a_new_level(self):
        y = np.sin(2 * np.pi * self.T / 24) + rng(0).normal(0, 0.5, 3100) - 50 * (self.T >= 3090)
        assert np.abs(ahead(y, 48).mean + 50).max() < 3

    @pytest.mark.parametrize("height", [5, 30, 1e6])
    def test_one_odd_last_row_does_not_set_the_level(self, height):
        y = 20 + rng(0).normal(size=3100) + height * (self.T == 3099)
        assert np.abs(ahead(y, 12).mean - 20).max() < 1

    @pytest.mark.parametrize("rows", [5, 30])
    def test_a_short_outage_is_followed_with_no_rebound(self, rows):
        clean = 100 + 10 * np.sin(2 * np.pi * self.T / 24)
        y = clean + rng(0).normal(size=3100)
        y[3000 : 3000 + rows] = 0
        predictions = fr.Forecaster().run(y=y)
        assert np.abs(predictions[3002 : 3000 + rows]).max() < 15
        assert np.abs(predictions - clean)[3002 + rows :].max() < 5

    def test_a_frozen_model_follows_a_shift_too(self):
        model, y = fr.Forecaster(horizon=6), 10 * np.sin(self.T / 4) + rng(0).normal(size=3100)
        model.run(y=y[:3000])
        errors = model.run(y=y[3000:] + 1e6, learn=False) - y[3000:] - 1e6
        assert np.abs(errors[3:]).max() < 6
        assert np.abs(model.forecast().mean - 1e6).max() < 20

    def test_the_horizon_keeps_a_trend(self):
        line = 100 + 0.5 * np.arange(100)
        ends = [ahead(line + rng(s).normal(size=100), 20).mean[-1] for s in range(20)]
        assert np.mean(ends) - line[-1] > 7.5


class TestPeaks:
    @pytest.mark.parametrize("rate", [0.01, 0.003])
    def test_rare_sales_keep_their_mean(self, rate):
        sales = [
            (1 + rng(s).poisson(8, 3000)) * (rng(s + 99).random(3000) < rate) for s in range(30)
        ]
        start, new = round(5 / rate), fr.Forecaster()
        predicted = sum(copy.copy(new).run(y=y)[start:].sum() for y in sales)
        assert 0.75 < predicted / sum(y[start:].sum() for y in sales) < 1.25

    @pytest.mark.parametrize("height", [10, 50])
    def test_a_daily_peak_is_forecast(self, height):
        rows = np.arange(288 * 30)
        y = 10 + rng(0).normal(size=len(rows)) + height * (rows % 288 == 7)
        assert ahead(y, 288).mean[7] > 10 + 0.7 * height

    @pytest.mark.parametrize("height", [10, 200])
    def test_a_peak_that_an_input_announces_is_forecast(self, height):
        promotion = 1.0 * (rng(1).random(3000) < 0.01)
        model = fr.Forecaster(1, horizon=3)
        model.run(promotion, 10 + rng(0).normal(size=3000) + height * promotion)
        found = model.forecast(X=[0.0, 1.0, 0.0]).mean
        assert found == pytest.approx([10, 10 + height, 10], abs=0.2 * height)

    def test_a_few_extreme_rows_do_not_swing_the_later_steps(self):
        clean = 10 * np.sin(2 * np.pi * np.arange(2024) / 24)
        y = clean[:2000] + rng(0).normal(size=2000)
        y[[1900, 1901, 1950, 1985]] += [40, -300, 1e5, 25]
        assert np.abs(ahead(y, 24).mean - clean[2000:]).max() < 2


class TestSeasons:
    def test_three_years_show_a_season(self):
        shape = np.tile([-20, -25, -5, 0, 5, 20, 35, 30, 5, -10, -20, 40.0], 4)
        series = [200 + shape + rng(s).normal(0, 3, 48) for s in range(20)]
        ours = sum(np.abs(ahead(y[:36], 12).mean - y[36:]).mean() for y in series)
        assert ours < 1.5 * sum(np.abs(y[24:36] - y[36:]).mean() for y in series)

    @pytest.mark.parametrize("period", [None, (96, 672)])
    def test_the_small_size_has_the_week_in_quarter_hours(self, period):
        t = np.arange(672 * 8 + 480 + 96)
        clean = 10 * np.sin(2 * np.pi * t / 96) * np.where(t % 672 >= 480, 0.3, 1) + 50
        model = fr.Forecaster(size="small", horizon=96, period=period)
        model.run(y=(clean + rng(0).normal(size=len(t)))[:-96])  # up to a Saturday
        assert model.report().periods == (96, 672)
        assert np.abs(model.forecast().mean - clean[-96:]).mean() < 1.2

    @pytest.mark.parametrize("seed", range(5))
    def test_a_noisy_day_is_not_taken_for_a_shorter_period(self, seed):
        model = fr.Forecaster()
        model.run(y=np.sin(2 * np.pi * np.arange(3000) / 96) + rng(seed).normal(size=3000))
        assert model.report().periods == (96,)

    @pytest.mark.parametrize("seed", range(5))
    def test_noise_and_a_walk_have_no_season(self, seed):
        model = fr.Forecaster(n_outputs=2)
        noise = rng(seed).normal(size=(3000, 2))
        model.run(y=np.c_[noise[:, 0], noise[:, 1].cumsum()])
        assert model.report().periods == ((), ())

    def test_a_season_keeps_its_phase_through_a_long_gap(self):
        clean = 50 + 10 * np.sin(2 * np.pi * np.arange(12_024) / 24)
        y = clean[:12_000] + rng(0).normal(size=12_000)
        y[2000:11_995] = np.nan
        assert np.abs(ahead(y, 24).mean - clean[12_000:]).max() < 3
