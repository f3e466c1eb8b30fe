"""The scikit-learn estimators are a Forecaster, and keep scikit-learn's conventions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import fastrnn as fr
from fastrnn.sklearn import RNNClassifier, RNNRegressor
from tests.registry import snapshot

ROWS_ARE_A_SEQUENCE = {
    "check_methods_sample_order_invariance": "a prediction depends on the rows before it",
    "check_methods_subset_invariance": "a prediction depends on the rows before it",
    "check_sample_weight_equivalence_on_dense_data": "a repeated row is a further step in time",
    "check_sample_weight_equivalence_on_sparse_data": "a repeated row is a further step in time",
}


def rows(n_rows=600):
    """Raw inputs, and a target that no model without memory can predict."""
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    return 50 + X * [1e3, 1e-2], 7 + np.roll(X[:, 0], 1) - np.roll(X[:, 1], 2)


def labels_of(y, n_classes):
    edges = np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1])
    return np.array(["a", "b", "c"])[np.digitize(y, edges)]


@parametrize_with_checks(
    [RNNRegressor(), RNNClassifier()], expected_failed_checks=lambda _: ROWS_ARE_A_SEQUENCE
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [RNNRegressor, RNNClassifier])
def test_column_names_are_matched_and_no_poor_score_is_pleaded(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())
    tags = get_tags(kind())
    assert not (tags.regressor_tags or tags.classifier_tags).poor_score


@pytest.mark.parametrize("shape", [(), (1,), (2,)])
def test_the_regressor_is_a_forecaster_however_the_rows_are_split(shape):
    X, y = rows()
    X[::17, 0], X[5, 1] = np.nan, np.inf
    y = np.column_stack([y, -y])[:, : max(shape, default=1)].reshape(-1, *shape)
    settings = {"size": "small", "horizon": 2, "level": 0.8, "delay": 1, "feed_target": True}
    twin = fr.Forecaster(2, y[0].size, seed=3, **settings)
    twin.run(X[:500], y[:500])
    whole, split = (RNNRegressor(random_state=3, **settings) for _ in range(2))
    whole.fit(X[500:], y[500:]).fit(X[:500], y[:500])
    for part in (np.s_[:1], np.s_[1:40], np.s_[40:500]):
        split.partial_fit(X[part], y[part]).predict(X[:9])
    assert snapshot(whole.forecaster_) == snapshot(split.forecaster_) == snapshot(twin)
    expected = twin.run(X[500:], learn=False).reshape(100, *shape)
    assert_array_equal(split.predict(X[500:]), expected, strict=True)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_classifier_learns_labels_however_the_rows_are_split(n_classes):
    X, y = rows(1200)
    y = labels_of(y, n_classes)
    whole, split = RNNClassifier().fit(X[:1000], y[:1000]), RNNClassifier()
    split.partial_fit(X[:1], y[:1], classes=np.unique(y)[::-1]).partial_fit(X[1:1000], y[1:1000])
    probabilities = split.predict_proba(X[1000:])
    assert snapshot(split.forecaster_) == snapshot(whole.forecaster_)
    assert probabilities.shape == (200, n_classes)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert whole.score(X[1000:], y[1000:]) > 0.8


def test_bad_rows_are_named_and_change_nothing():
    X, y = rows(30)
    labels = labels_of(y, 2)
    with pytest.raises(ValueError, match="first call"):
        RNNClassifier().partial_fit(X, labels)
    with pytest.raises(ValueError, match="300 classes, and the limit is 256"):
        RNNClassifier().partial_fit(X, np.zeros(30), classes=range(300))
    classifier, regressor = RNNClassifier().fit(X, labels), RNNRegressor().fit(X, y)
    before = snapshot(classifier.forecaster_), snapshot(regressor.forecaster_)
    with pytest.raises(ValueError, match="z at row 29, which is not among"):
        classifier.partial_fit(X, [*labels[1:], "z"])
    with pytest.raises(ValueError, match="on the first call"):
        classifier.partial_fit(X, labels, classes=["a", "b", "c"])
    with pytest.raises(ValueError, match=r"y must have shape \(rows, 1\)"):
        regressor.partial_fit(X, X)
    assert (snapshot(classifier.forecaster_), snapshot(regressor.forecaster_)) == before

    unfitted = RNNRegressor(size="huge")
    with pytest.raises(ValueError, match="size must be"):
        unfitted.fit(X, y)
    with pytest.raises(NotFittedError):
        unfitted.predict(X)


def test_random_state_takes_scikit_learns_forms():
    def seed(random_state):
        return RNNRegressor(random_state=random_state).fit(*rows(5)).forecaster_.seed

    assert seed(np.int8(4)) == 4
    assert seed(np.random.RandomState(1)) == seed(np.random.RandomState(1)) != seed(None)


def test_a_pipeline_is_searched_over_time_series_splits():
    X, y = rows(900)
    frame = pd.DataFrame(X, columns=["u", "v"])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), RNNRegressor())
    grid = {"rnnregressor__size": ["small", "medium"]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), error_score="raise").fit(frame, y)
    assert search.best_score_ > 0.95
    assert list(search.best_estimator_[-1].feature_names_in_) == ["u", "v"]


def test_the_forecaster_knows_the_columns():
    X, y = rows(50)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = RNNRegressor().fit(frame, y).forecaster_
    assert_array_equal(model.forecast(X=frame[:2]).mean, model.forecast(X=X[:2]).mean)
    with pytest.raises(ValueError, match="columns"):
        model.forecast(X=frame[["b", "a"]][:2])


@pytest.mark.parametrize("kind", [RNNRegressor, RNNClassifier])
def test_a_failed_refit_changes_nothing(kind):
    X, y = rows(50)
    frame = pd.DataFrame(X, columns=["a", "b"])
    estimator = kind().fit(frame, y > 7)
    before = estimator.predict(frame)
    with pytest.raises(ValueError, match="size"):
        estimator.set_params(size="vast").fit(X[:, :1], y > 7)
    assert (estimator.n_features_in_, list(estimator.feature_names_in_)) == (2, ["a", "b"])
    assert_array_equal(estimator.predict(frame), before)


@pytest.mark.parametrize("kind", [RNNRegressor, RNNClassifier])
def test_an_encoders_sparse_output_and_weights_give_what_a_forecaster_gives(kind, monkeypatch):
    monkeypatch.setattr("fastrnn.sklearn._CELLS_PER_PIECE", 100)
    days = np.random.default_rng(0).integers(4, size=(300, 1))
    y, weights = days[:, 0] % 2, np.resize([1, 0, 2.5], 300)
    pipeline = make_pipeline(OneHotEncoder(), kind())
    pipeline.fit(days, y, **{f"{kind.__name__.lower()}__sample_weight": weights})
    loss = "squared" if kind is RNNRegressor else "cross_entropy"
    alone = fr.Forecaster(4, feed_target=False, loss=loss)
    alone.run(np.eye(4)[days[:, 0]], y, weight=weights)
    assert snapshot(pipeline[-1].forecaster_) == snapshot(alone)
    assert_array_equal(pipeline.predict(days).round(), y)


@pytest.mark.parametrize("delay", [0, 1, 7])
def test_a_late_target_is_scored_against_its_own_row(delay):
    X = np.random.default_rng(1).normal(size=(900, 2))
    y = np.roll(X @ [1.0, -2.0], delay)
    for model, targets in (RNNRegressor(delay=delay), y), (RNNClassifier(delay=delay), y > 0):
        assert model.fit(X[:700], targets[:700]).score(X[700:], targets[700:]) > 0.95
    spoiled, weights = (y > 0) ^ (np.arange(900) % 2 == 0), np.arange(900) % 2
    assert model.score(X[700:], spoiled[700:], weights[700:]) > 0.95


def test_rows_that_all_wait_for_their_targets_cannot_be_scored():
    X = np.random.default_rng(1).normal(size=(50, 1))
    with pytest.raises(ValueError, match="with delay=5, none of these 4 rows"):
        RNNRegressor(delay=5).fit(X, X[:, 0]).score(X[:4], X[:4, 0])
