"""What the inputs explain is no fault, and is learned however late or slowly they act."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import fastrnn as fr
from fastrnn._models.model import handle_of


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def nmse(predictions, y):
    return np.mean((predictions - y) ** 2) / np.var(y)


def lagged(x, keep=0.7, dead_time=0):
    return lfilter(np.r_[np.zeros(dead_time), 1 - keep], [1, -keep], x)


class TestSilence:
    @pytest.mark.parametrize("n_silent", [100, 1500, 30_000])
    @pytest.mark.parametrize(
        ("drive", "floor", "dead_time", "settings"),
        [
            (noise(2500), 0.0, 0, {}),
            (noise(2500), 0.003, 4, {}),
            (noise(2500), 0.0, 0, {"size": "small"}),
            (noise(2500), 0.003, 0, {"feed_target": False}),
            (noise(250).repeat(10), 0.0, 0, {}),
        ],
        ids=["exact", "noise and a dead time", "small", "no feedback", "steps"],
    )
    def test_a_forecast_still_answers_a_plan(self, n_silent, drive, floor, dead_time, settings):
        u = np.r_[drive, np.zeros(n_silent), noise(20, 1)]
        y = 40 + lagged(u, dead_time=dead_time) + floor * noise(len(u), 2)
        model = fr.Forecaster(1, horizon=20, **settings)
        model.run(u[:-20], y[:-20])
        assert nmse(model.forecast(X=u[-20:, None]).mean, y[-20:]) < 0.02
        assert nmse(model.run(u[-20:], y[-20:]), y[-20:]) < 0.02

    @pytest.mark.parametrize("gain", [0.0, 1e-3, 0.05])
    @pytest.mark.parametrize("n_others", [0, 1])
    def test_bursts_are_predicted_as_well_as_a_steady_signal(self, gain, n_others):
        is_burst = np.arange(16_000) % 2000 < 800
        errors = []
        for envelope in 1.0, np.where(is_burst, 1, gain):
            X = np.c_[envelope * noise(16_000), noise((16_000, n_others), 1)]
            y, model = (
                np.tanh(2 * lagged(X[:, 0], 0.4)) + 0.01 * noise(16_000, 2),
                fr.Forecaster(1 + n_others),
            )
            errors.append(np.mean((model.run(X, y) - y)[is_burst][-2400:] ** 2))
        assert errors[1] < 2 * errors[0]
        assert model.report().shifts == 0

    def test_a_signal_that_stays_small_is_predicted_throughout_and_becomes_the_new_regime(self):
        gain, u = np.where(np.arange(9000) < 500, 1, 1e-3), noise(9000)
        y, model = lagged(u) + 0.03 * noise(9000, 1), fr.Forecaster(1)
        predictions = model.run(gain * u, gain * y) / gain
        assert nmse(predictions[1000:1500], y[1000:1500]) < 0.05
        assert nmse(predictions[-1000:], y[-1000:]) < 0.01
        assert model.report().shifts > 0

    def test_a_night_is_part_of_the_season(self):
        t = np.arange(4000)
        sun = np.maximum(np.sin(2 * np.pi * t / 200), 0).round(9) * (1 + 0.1 * noise(4000))
        model = fr.Forecaster(1, horizon=200)
        model.run(sun[:-200], (sun * (1 + 0.05 * noise(4000, 1)))[:-200])
        found = model.forecast(X=sun[-200:, None])
        widths = found.upper - found.lower
        assert widths[130:190].mean() < 0.2 * widths[30:70].mean()

    def test_a_model_saved_in_one_resumes_exactly(self, tmp_path):
        u = np.r_[noise(600), 1e-3 * noise(300, 1), noise(50, 2)]
        y, model = lagged(u, dead_time=25), fr.Forecaster(1)
        model.run(u[:800], y[:800])
        model.save(tmp_path / "model")
        assert_array_equal(
            fr.load(tmp_path / "model").run(u[800:], y[800:]), model.run(u[800:], y[800:])
        )


class TestDeadTimes:
    X = noise((6000, 3))

    @pytest.mark.parametrize(
        ("n_inputs", "effects", "settings"),
        [
            (1, [(0, 13)], {}),
            (1, [(0, 500)], {}),
            (1, [(0, 50)], {"size": "small"}),
            (1, [(0, 70)], {"feed_target": False}),
            (1, [(0, 0), (0, 45), (0, 160)], {}),
            (3, [(0, 90), (1, 17), (2, 300)], {}),
        ],
    )
    @pytest.mark.parametrize("colour", [0.0, 0.9])
    def test_each_is_found(self, n_inputs, effects, settings, colour):
        X = lfilter([1], [1, -colour], self.X[:, :n_inputs], axis=0)
        y = sum(lagged(X[:, i], 0, lag) for i, lag in effects)
        y += 0.1 * y.std() * noise(6000, 1)
        predictions = fr.Forecaster(n_inputs, **settings).run(X, y)
        assert nmse(predictions[-1000:], y[-1000:]) < 0.015

    def test_a_forecast_uses_the_inputs_that_have_yet_to_act(self):
        u, model = self.X[:3000, 0], fr.Forecaster(1, horizon=60)
        y = lagged(u, 0.5, 40)
        model.run(u[:-60], y[:-60] + 0.02 * noise(2940, 1))
        assert nmse(model.forecast(X=u[-60:, None]).mean, y[-60:]) < 0.01

    def test_the_search_sums_products_of_errors_and_earlier_changes(self):
        """A row adds its error times each earlier change, and the square of that."""
        u, y, model = self.X[:700, 0], noise(700, 1), fr.Forecaster(1)
        model.run(u[:-1], y[:-1])
        before, predictor = copy.copy(model), handle_of(model).root.model.predictor
        model.run(u[-1:], y[-1:])
        search = predictor.committees[0].dead_times
        sums, squares = (
            (handle_of(model).memory[each] - handle_of(before).memory[each])[0]
            for each in (search.products, search.squares)
        )
        changes = np.diff(u[:-1])[::-1][: len(sums)]
        assert_allclose(sums / sums[0], changes / changes[0], rtol=1e-6)
        assert_allclose(squares, sums**2, atol=1e-9)
        assert not handle_of(model).memory[search.starts].any()

    def test_two_spikes_place_no_window(self):
        u, y = 0.01 * self.X[:, 0], 0.01 * self.X[:, 1]
        u[3000], y[3100] = 0.2, 0.08
        model = fr.Forecaster(1)
        model.run(u, y)
        handle = handle_of(model)
        search = handle.root.model.predictor.committees[0].dead_times
        assert not handle.memory[search.starts].any()


@pytest.mark.parametrize("time_constant", [30, 200, 1500])
def test_a_slow_plant_is_identified_from_its_inputs_alone(time_constant):
    u = noise(500).repeat(60)
    y = lagged(u, 1 - 1 / time_constant) + 0.003 * noise(30_000, 1)
    model = fr.Forecaster(1, feed_target=False)
    model.run(u[:25_000], y[:25_000])
    assert nmse(model.run(u[25_000:]), y[25_000:]) < 0.05


def test_a_step_that_acts_a_few_rows_late_is_no_spike():
    u = noise(100).repeat(120)
    y, model = lagged(u, dead_time=3) + 0.001 * noise(12_000, 1), fr.Forecaster(1)
    assert nmse(model.run(u, y)[6000:], y[6000:]) < 1e-4
    assert model.report().outliers < 10


def test_a_peak_that_comes_with_an_input_is_forecast_though_it_nearly_keeps_a_season():
    is_due = np.isin(np.arange(1800), np.resize([31, 30, 31, 28, 31, 30, 31], 60).cumsum())
    y, model = 50 * is_due + 2 * noise(1800), fr.Forecaster(1, horizon=30)
    for origin in range(1200, 1800, 30):
        model.run(1.0 * is_due[model.n_rows : origin], y[model.n_rows : origin])
        plan = 1.0 * is_due[origin : origin + 30]
        assert_allclose(model.forecast(X=plan[:, None]).mean, 50 * plan, atol=10)
