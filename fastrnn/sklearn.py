"""`Forecaster` as a scikit-learn regressor and classifier."""

import contextlib
import numbers
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._adapters import one_hot
from ._forecasting.model import MAX_OUTPUTS, Forecaster
from ._forecasting.plain import Factory
from ._models.model import handle_of
from ._runtime.extras import needs
from ._runtime.rows import as_floats, row_weights

with needs("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.metrics import accuracy_score, r2_score
    from sklearn.utils import check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["RNNClassifier", "RNNRegressor"]


_CELLS_PER_PIECE = 2**22


def _dense_pieces(X: Any) -> Iterator[tuple[slice, Any]]:
    """A sparse matrix is made dense a few rows at a time, since the whole may not fit in memory."""
    if isinstance(X, np.ndarray):
        yield slice(None), X
        return
    size = max(1, _CELLS_PER_PIECE // X.shape[1])
    for start in range(0, X.shape[0], size):
        yield slice(start, start + size), X[start : start + size].toarray()


def _fit(model: Forecaster, X: Any, y: Any, sample_weight: Any) -> None:
    weights = None if sample_weight is None else row_weights("sample_weight", sample_weight, len(y))
    for rows, inputs in _dense_pieces(X):
        model.run(inputs, y[rows], weight=None if weights is None else weights[rows])


def _check_some_weight(sample_weight: Any) -> None:
    if sample_weight is not None and not np.any(as_floats("sample_weight", sample_weight)):
        raise ValueError("every sample_weight is zero, so there is nothing to fit")


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        learner: str | Factory = "auto",
        size: str = "medium",
        horizon: int = 1,
        level: float = 0.9,
        delay: int = 0,
        feed_target: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.learner = learner
        self.size = size
        self.horizon = horizon
        self.level = level
        self.delay = delay
        self.feed_target = feed_target
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "forecaster_")

    @contextlib.contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        """Validation records the new features before the fit is known to succeed."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _validated(self, *data: Any, **options: bool) -> Any:
        return validate_data(self, *data, accept_sparse="csr", ensure_all_finite=False, **options)

    def _new_forecaster(self, n_outputs: int, loss: str) -> Forecaster:
        settings = self.get_params(deep=False)
        seed = settings.pop("random_state")
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        model = Forecaster(self.n_features_in_, n_outputs, loss=loss, seed=seed, **settings)
        if hasattr(self, "feature_names_in_"):
            handle_of(model).columns = {"inputs": list(map(str, self.feature_names_in_))}
        return model

    def _look_ahead(self, X: ArrayLike) -> NDArray[Any]:
        """Predictions for the rows after those learned, with the model then put back."""
        check_is_fitted(self)
        rows, model = self._validated(X, reset=False), self.forecaster_
        with handle_of(model).trial():
            return np.concatenate([model.run(X, learn=False) for _, X in _dense_pieces(rows)])

    def _score(
        self, metric: Callable[..., float], predictions: Any, y: Any, sample_weight: Any
    ) -> float:
        check_consistent_length(predictions, y, sample_weight)
        delay, n_rows = self.forecaster_.delay, len(predictions)
        if n_rows <= delay:
            raise ValueError(f"with delay={delay}, none of these {n_rows} rows has its target")
        weights = None if sample_weight is None else np.asarray(sample_weight)[delay:]
        return metric(np.asarray(y)[delay:], predictions[: n_rows - delay], sample_weight=weights)


class RNNRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A `Forecaster` for one target or several. Rows are a sequence in time, so never shuffle them.

    Inputs need no scaling. After fitting, `forecaster_` is the model itself.

    Parameters
    ----------
    learner, size, horizon, level, delay
        As for `Forecaster`.
    feed_target
        Whether the target's own past is among the inputs. It is off here, because `predict` is
        given no targets.
    random_state
        The seed of the network's first weights.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(600, 1))
    >>> y = 100 + 5 * np.roll(X[:, 0], 1)  # follows the row before
    >>> round(RNNRegressor().fit(X[:500], y[:500]).score(X[500:], y[500:]), 2)
    1.0
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh, and learn the rows once, in order.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.
        y
            The targets.
        sample_weight
            Each row's weight in the loss. A row of weight 0 still moves the sequence on.

        Returns
        -------
        The estimator itself.
        """
        _check_some_weight(sample_weight)
        with self._undone_on_failure():
            return self._learn(X, y, sample_weight, afresh=True)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the rows that come next. Any split of the rows gives the same model as `fit`.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.
        y
            The targets.
        sample_weight
            Each row's weight in the loss. A row of weight 0 still moves the sequence on.

        Returns
        -------
        The estimator itself.
        """
        return self._learn(X, y, sample_weight, afresh=not self.__sklearn_is_fitted__())

    def _learn(self, X: Any, y: Any, sample_weight: Any, afresh: bool) -> Self:
        X, y = self._validated(X, y, reset=afresh, multi_output=True, y_numeric=True)
        model = self._new_forecaster(np.size(y[0]), "squared") if afresh else self.forecaster_
        _fit(model, X, y, sample_weight)
        if afresh:
            self._target_shape = y.shape[1:]
        self.forecaster_: Forecaster = model
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict `X` as the rows that follow those learned. Changes nothing.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.

        Returns
        -------
        The predictions, in the shape of the targets that were learned.
        """
        return np.reshape(self._look_ahead(X), (-1, *self._target_shape))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² of `predict(X)`, with each target paired with the row that it belongs to.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.
        y
            The targets, as `fit` takes them. The first `delay` belong to earlier rows.
        sample_weight
            Each target's weight in the score.

        Returns
        -------
        The score, which is 1 at best.
        """
        return self._score(r2_score, self.predict(X), y, sample_weight)


class RNNClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A `Forecaster` of class labels. Rows are a sequence in time, so never shuffle them.

    After fitting, `classes_` holds the sorted labels.

    Parameters
    ----------
    learner, size, horizon, level, delay
        As for `Forecaster`.
    feed_target
        Whether the target's own past is among the inputs. It is off here, because `predict` is
        given no targets.
    random_state
        The seed of the network's first weights.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(600, 1))
    >>> y = np.where(np.roll(X[:, 0], 1) > 0, "up", "down")  # follows the row before
    >>> RNNClassifier().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9
    True
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh, and learn the rows once, in order.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.
        y
            The targets.
        sample_weight
            Each row's weight in the loss. A row of weight 0 still moves the sequence on.

        Returns
        -------
        The estimator itself.
        """
        _check_some_weight(sample_weight)
        with self._undone_on_failure():
            return self._learn(X, y, sample_weight, None, afresh=True)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the rows that come next.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.
        y
            The targets.
        sample_weight
            Each row's weight in the loss. A row of weight 0 still moves the sequence on.
        classes
            Every label that may come. The first call needs it.

        Returns
        -------
        The estimator itself.
        """
        afresh = not self.__sklearn_is_fitted__()
        if classes is None and afresh:
            raise ValueError("classes must be passed on the first call to partial_fit")
        labels = self.classes_ if classes is None else unique_labels(classes)
        if not (afresh or np.array_equal(labels, self.classes_)):
            raise ValueError(f"classes is {labels}, but was {self.classes_} on the first call")
        return self._learn(X, y, sample_weight, labels, afresh)

    def _learn(self, X: Any, y: Any, sample_weight: Any, labels: Any, afresh: bool) -> Self:
        X, y = self._validated(X, y, reset=afresh)
        check_classification_targets(y)
        labels = unique_labels(y) if labels is None else labels
        if len(labels) > MAX_OUTPUTS:
            raise ValueError(f"there are {len(labels):,} classes, and the limit is {MAX_OUTPUTS}")
        for row in np.flatnonzero(~np.isin(y, labels)):
            raise ValueError(f"y has {y[row]} at row {row}, which is not among {labels}")
        width = one_hot.n_outputs(len(labels))
        model = self._new_forecaster(width, "cross_entropy") if afresh else self.forecaster_
        _fit(model, X, one_hot.as_targets(np.searchsorted(labels, y), len(labels)), sample_weight)
        self.forecaster_: Forecaster = model
        self.classes_: Any = labels
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        """The probability of each class, for `X` as the rows that follow. Changes nothing.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.

        Returns
        -------
        An array with a row for each of X's, and a column for each of `classes_`.
        """
        predictions = self._look_ahead(X)
        if len(self.classes_) == 2:
            return np.column_stack([1 - predictions, predictions])
        return predictions if len(self.classes_) > 2 else np.ones((len(predictions), 1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class of each row.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.

        Returns
        -------
        An array of labels.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict(X)`, with each target paired with the row that it belongs to.

        Parameters
        ----------
        X
            The inputs, as an array, a table or a sparse matrix. They may be NaN.
        y
            The targets, as `fit` takes them. The first `delay` belong to earlier rows.
        sample_weight
            Each target's weight in the score.

        Returns
        -------
        The score, which is 1 at best.
        """
        return self._score(accuracy_score, self.predict(X), y, sample_weight)
