"""The river estimators are a Forecaster, and keep river's conventions."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, linear_model, metrics, preprocessing, time_series

import fastrnn as fr
from fastrnn._adapters import replay
from fastrnn.river import RNNClassifier, RNNForecaster, RNNRegressor
from tests import TESTS
from tests.registry import snapshot


def rows(n_rows=300):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    return X, 7 + np.roll(X[:, 0], 1) + 2 * X[:, 2]


def as_dict(row):
    return {name: value for name, value in zip("abc", row, strict=True) if value != 0}


@pytest.mark.parametrize("kind", [RNNRegressor, RNNClassifier, RNNForecaster])
def test_rivers_own_checks(kind):
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


def test_the_memory_that_river_reports_leaves_out_the_compiler():
    model = RNNRegressor()
    model.learn_one({"a": 1.0}, 2.0)
    assert model._raw_memory_usage < 1_000_000


def test_the_regressor_is_a_forecaster_whatever_the_keys_order_or_the_x_predicted():
    X, y = rows()
    X[3::7, 1], X[4::5, 2], y[5::11] = np.nan, 0.0, np.nan
    settings = {"size": "small", "horizon": 2, "level": 0.8, "delay": 1, "seed": 3}
    model, twin = RNNRegressor(**settings), fr.Forecaster(3, **settings)
    assert model.forecaster is None
    for t, (row, target) in enumerate(zip(X, y, strict=True)):
        x = dict(reversed(as_dict(row).items()))
        if t % 14 == 3:
            x |= {"b": None, "when": datetime.datetime(2020, 1, 1)}
        assert model.predict_one(x) == twin.step(row, target)
        if t % 2:
            model.predict_one({"a": 9, "never learned": 1})
        model.learn_one(x, None if t == 5 else target)
        if t == 100:
            model = pickle.loads(pickle.dumps(model))
    assert snapshot(model.forecaster) == snapshot(twin)


def test_late_features_and_classes_give_the_model_that_had_always_expected_them():
    X, y = rows()
    X[:50, 1:] = X[:120, 2] = 0.0
    numbers = np.digitize(y, [6, 8]).clip(0, np.arange(300) // 80)
    labels = [["low", 0, ("high",)][number] for number in numbers]
    labels[9], targets = None, np.eye(3)[numbers]
    targets[9] = np.nan
    model, twin = RNNClassifier(), fr.Forecaster(3, 3, loss="cross_entropy")
    assert (model.predict_proba_one({"a": 1}), model.predict_one({"a": 1})) == ({}, None)
    for row, label in zip(X, labels, strict=True):
        model.learn_one(as_dict(row), label)
    twin.run(X, targets)
    assert snapshot(model.forecaster) == snapshot(twin)
    expected = dict(zip(["low", 0, ("high",)], twin.predict(X[-1]), strict=True))
    assert model.predict_proba_one(as_dict(X[-1])) == expected


def test_a_feature_later_than_the_rows_kept_is_learned_and_the_rest_not_forgotten(monkeypatch):
    monkeypatch.setattr(replay, "_RECENT", 100)
    model, errors, rng = RNNRegressor(), [], np.random.default_rng(0)
    for t in range(1500):
        x = {"early": rng.normal()} | ({"late": rng.normal()} if t >= 500 else {})
        y = 100 + x["early"] + (x["late"] if t >= 600 else 0)
        errors.append(abs(model.predict_one(x) - y))
        model.learn_one(x, y)
    assert model.forecaster.n_rows < 1500
    assert max(np.mean(errors[500:600]), np.mean(errors[1400:])) < 0.1


@pytest.mark.parametrize("n_shops", [3, 12])
def test_sparse_one_hot_rows_are_learned(n_shops):
    rng, model, errors = np.random.default_rng(3), RNNRegressor(), []
    takings = rng.uniform(0, 30, n_shops)
    for shop in rng.integers(n_shops, size=1500):
        x, y = {f"shop {shop}": 1}, takings[shop] + rng.normal(0, 0.1)
        errors.append(model.predict_one(x) - y)
        model.learn_one(x, y)
    assert np.sqrt(np.mean(np.square(errors[-400:]))) < 0.15


@pytest.mark.parametrize("delay", [0, 40])
@pytest.mark.parametrize("rate", [0.3, 0.01])
def test_a_flag_that_has_long_been_off_keeps_its_effect_when_features_appear(rate, delay):
    rng, model = np.random.default_rng(4), RNNRegressor(delay=delay)
    heat, boost = rng.normal(size=9000), (rng.random(9000) < rate) & (np.arange(9000) < 2000)
    y = np.roll(50 - 3 * heat + 12 * boost + rng.normal(0, 0.1, 9000), delay)
    for t in range(9000):
        late = {name: rng.normal() for name, start in (("wind", 7000), ("sun", 8990)) if t >= start}
        model.learn_one({"heat": heat[t], "boost": 1.0 * boost[t]} | late, y[t])
    off, on = (model.predict_one({"heat": 0, "boost": value}) for value in (0, 1))
    assert (off, on) == pytest.approx((50, 62), abs=1)


def test_a_class_that_has_long_been_absent_is_still_known_when_another_appears():
    rng, model = np.random.default_rng(5), RNNClassifier(feed_target=False)
    for t in range(7000):
        label = rng.choice(["a", "b", "c"] if t < 1500 else ["a", "b"])
        model.learn_one({"u": 5.0 * (label == "b"), "v": 5.0 * (label == "c")}, label)
    model.learn_one({"u": -5.0}, "d")
    assert [model.predict_one(x) for x in ({}, {"u": 5.0}, {"v": 5.0})] == ["a", "b", "c"]


def test_the_rows_kept_for_a_wider_model_are_bounded():
    kept, rng = replay.ReplayBuffer(delay=0, has_classes=False), np.random.default_rng(6)
    for t in range(30_000):
        kept.append(np.array([rng.normal(), t < 1000 and t % 2]).tobytes(), float(t))
    (old_X, old_y), (_, recent_y) = kept.sequences(3)
    assert old_y.tolist() == list(range(768, 1024))
    assert (old_X[:232, 1:] == np.c_[old_y[:232] % 2, np.zeros(232)]).all()
    assert 2048 < len(recent_y) < 4400
    assert recent_y.tolist() == list(range(30_000 - len(recent_y), 30_000))


def test_an_estimator_that_release_2_pickled_goes_on_with_its_rows_and_its_missing_features():
    things = pickle.loads((TESTS / "saved" / "v2" / "long" / "objects.pickle").read_bytes())
    model = things["river"][0]
    model.learn_one({"a": 1.0, "b": 0.0, "c": 1.0}, 0.5)
    assert (model.forecaster.n_inputs, model.forecaster.n_rows) == (3, 201)
    assert model.predict_one({"a": 1.0}) == model.predict_one({"a": 1.0, "b": None, "c": None})


def test_features_that_keep_appearing_seldom_widen_the_model():
    model, widths = RNNRegressor(max_features=40), set()
    for name in range(40):
        model.learn_one({name: 1.0}, 1.0)
        widths.add(model.forecaster.n_inputs)
    assert sorted(widths) == [1, 2, 3, 4, 6, 9, 13, 19, 28, 40]
    assert model.forecaster.n_rows == 40


def test_bad_rows_are_named_and_change_nothing():
    classifier = RNNClassifier(max_features=2, max_classes=2)
    regressor = RNNRegressor(max_features=2)
    for model in (classifier, regressor):
        model.learn_one({"a": 1}, 0)
    classifier.learn_one({"a": 2}, 1)
    before = pickle.dumps((classifier, regressor))
    for call, message in [
        (lambda: classifier.learn_one({"b": 1}, 2), "3 classes, but max_classes is 2"),
        (lambda: classifier.learn_one({"b": 1, "c": 1}, 0), "3 features, but max_features is 2"),
        (lambda: regressor.predict_one({"b": 1, "c": 1}), "3 features, but max_features is 2"),
        (lambda: regressor.learn_one({"a": "1"}, 0), "feature 'a' is '1', which is not a number"),
        (lambda: regressor.learn_one({"b": 10**400}, 0), "feature 'b' is 1000"),
        (lambda: regressor.learn_one({"b": 1}, "1"), "y is '1', which is not a number"),
        (lambda: RNNRegressor(level=2), "level must be"),
        (lambda: RNNRegressor(learner="lstm"), "learner"),
        (lambda: RNNForecaster(max_features=-1), "max_features must be"),
        (lambda: RNNClassifier(max_classes=1), "max_classes must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert pickle.dumps((classifier, regressor)) == before


@pytest.mark.parametrize("delay", [None, 5])
def test_pipelines_beat_rivers_linear_models_in_progressive_validation(delay):
    def score(dataset, model, metric):
        pipeline = preprocessing.StandardScaler() | model
        return evaluate.progressive_val_score(dataset, pipeline, metric(), delay=delay).get()

    polls, bananas = datasets.TrumpApproval(), datasets.Bananas()
    error = score(polls, RNNRegressor(), metrics.MAE)
    assert error < score(polls, linear_model.LinearRegression(), metrics.MAE)
    accuracy = score(bananas, RNNClassifier(), metrics.Accuracy)
    assert accuracy > score(bananas, linear_model.LogisticRegression(), metrics.Accuracy)


def test_the_forecaster_is_a_forecaster_with_features_and_without():
    X, y = rows()
    with_features, without = RNNForecaster(horizon=3), RNNForecaster(horizon=3)
    assert without.forecast(2) == [0, 0]
    for row, target in zip(X[:-4], y[:-4], strict=True):
        with_features.learn_one(target, as_dict(row))
        without.learn_one(target)
    twin, plain_twin = fr.Forecaster(3, horizon=3), fr.Forecaster(horizon=3)
    twin.run(X[:-4], y[:-4])
    plain_twin.run(y=y[:-4])
    xs = [*map(as_dict, X[-4:])]
    assert with_features.forecast(4, xs) == twin.forecast(X=X[-4:]).mean.tolist()
    assert without.forecast(4) == without.forecast(4, xs) == plain_twin.forecast(4).mean.tolist()
    with pytest.raises(ValueError, match="needs their future values"):
        with_features.forecast(4)
    with pytest.raises(ValueError, match="xs has 4 rows, but horizon is 3"):
        with_features.forecast(3, xs)


@pytest.mark.filterwarnings("ignore:.*time_series.evaluate:DeprecationWarning")
def test_the_forecaster_runs_in_rivers_evaluation():
    def errors(dataset, model):
        return time_series.evaluate(dataset, model, metrics.MAE(), horizon=3).get()

    dated = datasets.AirlinePassengers()
    plain = [(None, y) for _, y in dated]
    assert errors(dated, RNNForecaster(horizon=3)) == errors(plain, RNNForecaster(horizon=3))
    trend = [({"t": t}, 5.0 * t) for t in range(200)]
    assert max(errors(trend, preprocessing.MaxAbsScaler() | RNNForecaster(horizon=3))) < 20


@pytest.mark.parametrize("kind", [RNNRegressor, RNNClassifier])
def test_pandas_na_is_missing(kind):
    def prediction(missing):
        model = kind()
        for x, y in [(1, 0), (missing, 1), (3, missing), (4, 1)]:
            model.learn_one({"a": x}, y)
        return getattr(model, "predict_proba_one", model.predict_one)({"a": missing})

    assert prediction(pd.NA) == prediction(None)
