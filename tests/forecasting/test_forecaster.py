"""What Forecaster adds to the contract: accuracy on raw rows, forecasts, intervals and reports."""

import copy
import dataclasses
import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import fastrnn as fr
from fastrnn._forecasting import recipe
from fastrnn._kernels.machine import Lifetime, type_of
from tests.forecasting.support import without_network
from tests.registry import snapshot


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def resonance(n_rows):
    """Its best one-step error has unit variance."""
    return 500 + lfilter([1], [1, -1.5, 0.7], noise(n_rows))


def driven(n_rows):
    X = noise(n_rows, 2, seed=1)
    return X, lfilter([1], [1, -0.8], X @ [2, -1] + 0.3 * noise(n_rows))


def late_error(predictions, y):
    return np.mean((predictions - y)[len(y) // 2 :] ** 2)


class TestAccuracy:
    T = np.arange(4000)

    @pytest.mark.parametrize("size", ["medium", "small"])
    @pytest.mark.parametrize(
        "y",
        [
            noise(4000),
            noise(4000).cumsum(),
            resonance(4000),
            0.1 * T + noise(4000),
            np.resize(5 * noise(37, seed=1), 4000) + noise(4000),
        ],
        ids=["white", "walk", "resonance", "trend", "season"],
    )
    def test_it_comes_near_the_noise_floor(self, y, size):
        assert late_error(fr.Forecaster(size=size).run(y=y), y) < 1.25

    @pytest.mark.parametrize("n_rows", [100, 3000])
    def test_it_finds_nothing_in_noise(self, n_rows):
        X, y = noise(n_rows, 10, seed=1), noise(n_rows)
        assert (
            np.mean((fr.Forecaster(10).run(X, y) - y)[n_rows // 10 :] ** 2)
            < 1.1 * y[n_rows // 10 :].var()
        )

    def test_the_network_learns_what_is_not_linear(self):
        X, y = fr.datasets.nonlinear_plant(5000)
        linear = late_error(without_network(1).run(X, y), y)
        assert late_error(fr.Forecaster(1).run(X, y), y) < 0.5 * linear

    def test_a_relation_that_reverses_is_followed(self):
        X = noise(4000, 3, seed=1)
        y = X.sum(axis=1) * np.where(self.T < 3000, 1, -1) + 0.1 * noise(4000)
        assert np.mean((fr.Forecaster(3).run(X, y) - y)[3500:] ** 2) < 0.02

    def test_targets_help_each_other_and_only_a_missing_one_is_masked(self):
        leader = 1e6 * noise(2000)
        Y = np.c_[leader, np.roll(leader, 1) / 1e9, np.full(2000, np.nan)]
        model = fr.Forecaster(n_outputs=3)
        assert late_error(model.run(y=Y)[:, 1], Y[:, 1]) < 1e-3 * Y[:, 1].var()
        assert model.report().missing_targets == 2000
        assert_array_equal(np.isnan(model.report().mse), [False, False, True])

    def test_inputs_that_first_carry_values_late_are_used(self):
        X = np.full((2000, 30), np.nan)
        X[:, 0], X[800:, 17] = noise(2000), noise(1200, seed=1)
        y = np.nansum(X, axis=1)
        assert late_error(fr.Forecaster(30, feed_target=False).run(X, y), y) < 0.01

    def test_without_feed_target_a_frozen_model_ignores_the_targets(self):
        X, y = driven(600)
        model = fr.Forecaster(2, feed_target=False)
        model.run(X, y)
        assert_array_equal(copy.copy(model).run(X, y, learn=False), model.run(X, learn=False))

    @pytest.mark.parametrize("n_classes", [2, 4])
    def test_raw_rows_are_classified(self, n_classes):
        labels = np.random.default_rng(2).integers(n_classes, size=1500)
        X = (4 * np.eye(4)[labels] + noise(1500, 4)) * [1e6, 1, 1e-3, 5] + 100
        y = labels if n_classes == 2 else np.eye(n_classes)[labels]
        model = fr.Forecaster(4, 1 if n_classes == 2 else n_classes, loss="cross_entropy")
        found = model.run(X, y, intervals=True)
        assert 0 <= found.lower.min() <= found.upper.max() <= 1
        p = np.c_[1 - found.mean, found.mean] if n_classes == 2 else found.mean
        assert_allclose(p.sum(axis=1), 1)
        assert np.mean(p.argmax(axis=1) == labels) > 0.95


class TestPlainLearners:
    @pytest.mark.parametrize(
        "name",
        ["wogd", "ragd"]
        + [pytest.param(name, marks=pytest.mark.exhaustive) for name in ("rtrl", "tbptt", "ekf")],
    )
    def test_each_beats_the_last_value_on_raw_rows(self, name):
        X, y = driven(3000)
        X, y = 1e4 * X + 1e6, 1e-3 * y - 40
        model = fr.Forecaster(2, learner=name)
        assert late_error(model.run(X, y), y) < 0.3 * late_error(np.roll(y, 1), y)

    def test_a_function_is_not_needed_to_resume(self, tmp_path):
        def make(n_inputs, n_outputs):
            return fr.RAGD(fr.OutputFeedback(n_inputs, 7, n_outputs), nu=0.8, seed=5)

        X, y = driven(400)
        model, expected = fr.Forecaster(2, learner=make), fr.Forecaster(2, learner=make).run(X, y)
        model.run(X[:200], y[:200])
        model.save(tmp_path / "model")
        for resumed in fr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
            assert_array_equal(resumed.run(X[200:], y[200:]), expected[200:])
            assert "nu=0.8" in repr(resumed)

    @pytest.mark.parametrize(
        ("make", "message"),
        [
            (lambda n, o: "wogd", "must return"),
            (lambda n, o: fr.RTRL(fr.Elman(n + 1)), "asked for 3 input"),
            (lambda n, o: fr.RTRL(fr.Elman(n), loss="cross_entropy"), "loss='cross_entropy'"),
        ],
    )
    def test_a_learner_that_does_not_fit_is_refused(self, make, message):
        with pytest.raises(ValueError, match=message):
            fr.Forecaster(learner=make)

    @pytest.mark.exhaustive
    def test_a_learner_that_diverges_says_so(self):
        model = fr.Forecaster(learner=lambda n, o: fr.RTRL(fr.Elman(n, 4, o), lr=1e3))
        with pytest.raises(fr.DivergenceError, match="lower the rates"):
            model.run(y=resonance(5000))


class TestForecasts:
    @pytest.mark.parametrize("settings", [{}, {"horizon": 6}, {"delay": 2}, {"learner": "ragd"}])
    def test_it_starts_at_the_next_row_and_changes_nothing(self, settings):
        X, y = driven(500)
        model = fr.Forecaster(2, **settings)
        model.run(X[:490], y[:490])
        twin, before = copy.copy(model), snapshot(model)
        model.predict(X[490])
        forecast = model.forecast(X=X[490:])
        assert snapshot(model) == before
        assert_array_equal(model.forecast(X=X[490:494]).upper, forecast.upper[:4])
        following = model.run(X[490:], y[490:], intervals=True)
        assert_array_equal(following.mean, twin.run(X[490:], y[490:]))
        for ahead, row in zip(*map(dataclasses.astuple, (forecast, following)), strict=True):
            assert ahead[0] == row[0]

    def test_shapes(self):
        assert fr.Forecaster(horizon=5).forecast().mean.shape == (5,)
        assert fr.Forecaster(0, 3).forecast(7).lower.shape == (7, 3)
        assert fr.Forecaster().forecast(0).upper.shape == (0,)
        future = pd.DataFrame({"u": [1.0, 2.0]}, index=[10, 11])
        assert list(fr.Forecaster(1).forecast(X=future).upper.index) == [10, 11]
        with pytest.raises(dataclasses.FrozenInstanceError):
            fr.Forecaster().forecast().mean = 0

    def test_future_inputs_are_required_and_used(self):
        X, y = driven(1012)
        model = fr.Forecaster(2, horizon=12)
        model.run(pd.DataFrame(X[:1000], columns=["a", "b"]), y[:1000])
        assert np.abs(model.forecast(X=X[1000:]).mean - y[1000:]).max() < 0.5 * y.std()
        for arguments, message in [
            ((3,), "needs their future values"),
            ((3, X[:2]), "3 for steps and 2 for X"),
            ((None, pd.DataFrame(X[:2], columns=["b", "a"])), "has columns"),
            ((10**9, X[:2]), "steps must be"),
        ]:
            with pytest.raises(ValueError, match=message):
                model.forecast(*arguments)

    def test_a_season_is_carried_far_ahead(self):
        cycle = np.resize(10 * noise(24, seed=1), 3100)
        model = fr.Forecaster(horizon=24)
        model.run(y=cycle[:3000] + noise(3000))
        assert np.abs(model.forecast(100).mean - cycle[3000:]).mean() < 1.5

    def test_a_very_long_forecast_stays_finite(self):
        model = fr.Forecaster()
        model.run(y=1.05 ** np.arange(300))
        assert np.isfinite(dataclasses.astuple(model.forecast(20_000))).all()

    @pytest.mark.parametrize("delay", [1, 5])
    def test_a_late_target_is_matched_with_its_own_row(self, delay):
        X = noise(2000, 1)
        y = 3 * X[:, 0] + 0.1 * noise(2000, seed=1)
        model = fr.Forecaster(1, delay=delay)
        predictions = model.run(X, np.r_[np.full(delay, np.nan), y[:-delay]])
        assert late_error(predictions, y) < 0.012
        report = model.report()
        assert report.missing_targets == 0
        scored = slice(delay + 1, -delay)
        assert report.mse == pytest.approx(np.mean((predictions - y)[scored] ** 2))
        naive = y[scored] - y[: -2 * delay - 1]
        assert report.last_value_mse == pytest.approx(np.mean(naive**2))
        assert report.coverage == pytest.approx(0.9, abs=0.02)


class TestIntervals:
    @pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
    @pytest.mark.parametrize("kind", ["gaussian", "heavy", "counts", "spells"])
    def test_one_step_coverage(self, kind, level):
        rng = np.random.default_rng(0)
        y = {
            "gaussian": resonance(8000),
            "heavy": rng.standard_t(2, 8000),
            "counts": rng.poisson(3, 8000),
            "spells": noise(8000) * np.exp(np.sin(np.arange(8000) / 100)),
        }[kind]
        found = fr.Forecaster(level=level).run(y=y, intervals=True)
        covered = (found.lower <= y) & (y <= found.upper)
        assert covered[800:].mean() == pytest.approx(level, abs=min(0.015, (1 - level) / 2))

    def test_beyond_the_horizon_they_widen_as_the_errors_would(self):
        growth = []
        for y in noise(3000), noise(3000).cumsum():
            model = fr.Forecaster()
            model.run(y=y)
            forecast = model.forecast(16)
            widths = forecast.upper - forecast.lower
            growth.append(widths[-1] / widths[0])
        assert_allclose(growth, [1, 4], rtol=0.25)


def test_the_report_agrees_with_the_predictions():
    X, y = driven(1000)
    X[5:8, 0], y[700], y[300:310] = np.nan, 1e4, np.nan
    model = fr.Forecaster(2)
    assert np.isnan(model.report().mse)
    found, report = model.run(X, y, intervals=True), model.report()
    assert (report.rows, report.missing_inputs, report.missing_targets) == (1000, 3, 10)
    assert (report.outliers, report.shifts, report.stuck) == (1, 0, 0)
    known = np.flatnonzero(~np.isnan(y))
    scored = known[1:]
    assert report.mse == pytest.approx(np.mean((found.mean - y)[scored] ** 2))
    assert report.last_value_mse == pytest.approx(np.mean(np.diff(y[known]) ** 2))
    assert report.coverage == np.mean(((found.lower <= y) & (y <= found.upper))[scored])
    assert copy.copy(model).report() == report


@pytest.mark.parametrize("settings", [{"horizon": 4, "delay": 1}, {"learner": "ragd"}])
class TestLifetimes:
    @staticmethod
    def lasting(model):
        """What has been learned: the state that is neither the sequence nor a count."""
        counts = re.compile(r"n_rows$|\.(scores|counts|snapshots)\.")
        return {
            path: model._handle.memory[buffer].tobytes()
            for path, buffer in model._handle.memory.saved().items()
            if buffer.lifetime is Lifetime.STATE and not counts.search(path)
        }

    def test_without_learning_only_the_history_and_scores_move(self, settings):
        X, y = driven(900)
        model = fr.Forecaster(2, **settings)
        model.run(X[:600], y[:600])
        before, report, blind = self.lasting(model), model.report(), copy.copy(model)
        y[800:] += 1e6
        predictions = model.run(X[600:], y[600:], learn=False)
        assert self.lasting(model) == before
        assert model.report().mse > report.mse
        assert not np.array_equal(predictions[:50], blind.run(X[600:650], learn=False))

    def test_reset_state_forgets_the_sequence_and_nothing_else(self, settings):
        X, y = driven(900)
        model = fr.Forecaster(2, **settings)
        model.run(X[:600], y[:600])
        twin, before = copy.copy(model), self.lasting(model)
        twin.run(X[600:700] + 3, y[600:700], learn=False)
        model.reset_state(), twin.reset_state()
        assert self.lasting(model) == before
        X[700] = np.nan
        assert model.run(X[700:], y[700:], intervals=True) == twin.run(
            X[700:], y[700:], intervals=True
        )


class TestSettings:
    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"n_inputs": 10**9}, "n_inputs"),
            ({"n_outputs": 0}, "n_outputs"),
            ({"n_inputs": 5000, "n_outputs": 200}, "n_inputs times n_outputs"),
            ({"horizon": 10**9}, "horizon"),
            ({"delay": -1}, "delay"),
            ({"level": 90}, "level"),
            ({"size": "large"}, "'small', 'medium'"),
            ({"learner": "lstm"}, "'auto', 'wogd'"),
            ({"learner": "ragd", "loss": "cross_entropy"}, "only the squared loss"),
            ({"feed_target": "no"}, "feed_target"),
        ],
    )
    def test_a_wrong_one_is_named(self, settings, message):
        with pytest.raises(ValueError, match=message):
            fr.Forecaster(**settings)

    def test_labels_are_checked(self):
        model = fr.Forecaster(0, 2, loss="cross_entropy")
        with pytest.raises(ValueError, match=r"2\.0 at row 1, column 1"):
            model.run(y=[[1, 0], [0, 2]])
        with pytest.raises(ValueError, match="one-hot"):
            model.step(y=[1, 1])
        assert model.n_rows == 0

    def test_all_share_one_compiled_type(self):
        other = fr.Forecaster(40, 3, size="small", horizon=9, delay=2, loss="cross_entropy")
        assert type_of(other._handle.root) == type_of(fr.Forecaster()._handle.root)

    @pytest.mark.parametrize(
        ("size", "horizon", "limit"),
        [("small", 1, 32_000), ("small", 24, 64_000), ("medium", 1, 1_000_000)],
    )
    def test_memory_of_a_single_series(self, size, horizon, limit, tmp_path):
        model = fr.Forecaster(size=size, horizon=horizon)
        model.run(y=resonance(1000))
        model.save(tmp_path / "model")
        assert max(model._handle.memory.state.nbytes, (tmp_path / "model").stat().st_size) <= limit

    def test_memory_is_linear_in_the_inputs(self):
        sizes = [fr.Forecaster(n)._handle.memory.state.nbytes for n in (20, 200, 2000)]
        assert sizes[1] < 12 * sizes[0]
        assert sizes[2] < 12 * sizes[1]

    def test_a_saved_model_keeps_its_recipe(self, monkeypatch):
        y, choose = resonance(400), recipe.choose
        model = fr.Forecaster()
        model.run(y=y[:200])
        saved, expected = pickle.dumps(model), model.run(y=y[200:])
        monkeypatch.setattr(recipe, "choose", lambda n, o, _, *flags: choose(n, o, "small", *flags))
        assert not np.array_equal(fr.Forecaster().run(y=y)[200:], expected)
        assert_array_equal(pickle.loads(saved).run(y=y[200:]), expected)


@pytest.mark.parametrize("n_outputs", [1, 5])
def test_a_classifier_starts_at_even_odds_and_leaves_them_slowly(n_outputs):
    n_classes, losses = max(n_outputs, 2), []
    for seed in range(10):
        labels = np.random.default_rng(seed).integers(n_classes, size=20)
        model = fr.Forecaster(0, n_outputs, loss="cross_entropy")
        assert_allclose(model.predict(), 1 / n_classes)
        p = model.run(y=np.eye(n_classes)[labels][:, -n_outputs:])
        losses.append(-np.log((np.c_[1 - p, p] if n_outputs == 1 else p)[np.arange(20), labels]))
    assert np.mean(losses) < 1.2 * np.log(n_classes)


def test_more_classes_than_the_network_takes_are_still_learned():
    labels = np.arange(1500) * 7 % 40
    p = fr.Forecaster(0, 40, loss="cross_entropy").run(y=np.eye(40)[labels])
    assert_allclose(p.sum(axis=1), 1)
    assert np.mean(p.argmax(axis=1)[1000:] == labels[1000:]) > 0.99


def test_an_oversized_model_is_refused_before_its_state_is_allocated():
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="GiB, and the limit is 2 GiB"):
            fr.Forecaster(0, 100, horizon=10_000, period=100_000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50e6
