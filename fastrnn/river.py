"""`Forecaster` as a river regressor, classifier and forecaster."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ._adapters import one_hot
from ._adapters.features import Features, Layout, as_number
from ._adapters.replay import ReplayBuffer
from ._forecasting.model import MAX_INPUTS, MAX_OUTPUTS, Forecaster
from ._forecasting.plain import Factory
from ._forecasting.queries import MAX_STEPS
from ._runtime import checks
from ._runtime.extras import needs
from ._runtime.frames import is_absent

with needs("river"):
    from river import base, time_series

__all__ = ["RNNClassifier", "RNNForecaster", "RNNRegressor"]

_SETTINGS = "size", "horizon", "level", "delay", "feed_target", "seed"


class _Estimator(base.Estimator):
    """A forecaster as wide as the features and classes so far, since spare ones cost time.

    When more appear, a wider one takes over, and first learns the rows that have been kept.
    """

    _loss = "squared"

    def __init__(
        self,
        *,
        learner: str | Factory = "auto",
        size: str = "medium",
        horizon: int = 1,
        level: float = 0.9,
        delay: int = 0,
        feed_target: bool = True,
        seed: int = 0,
        max_features: int = 256,
    ) -> None:
        self.learner = learner
        self.size = size
        self.horizon = horizon
        self.level = level
        self.delay = delay
        self.feed_target = feed_target
        self.seed = seed
        self.max_features = checks.integer("max_features", max_features, 0, MAX_INPUTS)
        self._new_forecaster(1, 1, "auto" if callable(learner) else learner)  # checks the settings
        self._layout = Layout(self.max_features)
        self._replay = ReplayBuffer(delay, self._loss != "squared")
        self._model: Forecaster | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_kept" in state:  # release 2 pickled its recent rows alone
            self._replay = ReplayBuffer(self.delay, self._loss != "squared")
            for row, y in vars(self).pop("_kept"):
                self._replay.append(row, y)

    @property
    def forecaster(self) -> Forecaster | None:
        """The model itself, such as for its `report`; None until a row has been learned."""
        return self._model

    def _new_forecaster(self, n_inputs: int, n_outputs: int, learner: str | Factory) -> Forecaster:
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return Forecaster(n_inputs, n_outputs, learner=learner, loss=self._loss, **settings)

    def _predict(self, x: Features) -> Any:
        row, _ = self._layout.read(x)
        return 0.0 if self._model is None else self._model.predict(np.frombuffer(row))

    def _learn(self, x: Features, y: float, n_classes: int = 0) -> None:
        """`y` is a target or, if there are classes, the number of one."""
        row, unknown = self._layout.read(x)
        model = self._model
        if unknown or model is None or model.n_outputs != one_hot.n_outputs(n_classes):
            model = self._make_room(unknown, n_classes)
            row, _ = self._layout.read(x)
        model.step(np.frombuffer(row), one_hot.as_targets(y, n_classes))
        self._replay.append(row, y)

    def _make_room(self, unknown: list[Hashable], n_classes: int) -> Forecaster:
        layout, model = self._layout.including(unknown), self._model
        shape = layout.width, one_hot.n_outputs(n_classes)
        if model is None or shape != (model.n_inputs, model.n_outputs):
            model = self._new_forecaster(*shape, self.learner)
            for X, y in self._replay.sequences(layout.width):
                model.reset_state()
                model.run(X, one_hot.as_targets(y, n_classes))
        self._layout, self._model = layout, model
        return model

    def _learn_number(self, x: Features, y: Any) -> None:
        self._learn(x, y if type(y) is float else as_number("y", y))


class RNNRegressor(_Estimator, base.Regressor):
    """A `Forecaster` of a number. Rows are a sequence in time, which only `learn_one` moves on.

    Features need no scaling, and may come and go. One that is absent is zero. None, NaN and NA are
    missing, and dates are left out.

    Parameters
    ----------
    learner, size, horizon, level, delay, feed_target, seed
        As for `Forecaster`.
    max_features
        The most features that it takes. One more raises `ValueError`.

    Examples
    --------
    >>> model = RNNRegressor()
    >>> for t in range(300):
    ...     model.learn_one({"load": t % 7}, 20 + 3 * (t % 7))
    >>> round(model.predict_one({"load": 6}))
    38
    """

    def learn_one(self, x: Features, y: float | None) -> None:
        """Learn the next row.

        Parameters
        ----------
        x
            The row's features, by name.
        y
            The row's target, or None if it is missing.
        """
        self._learn_number(x, y)

    def predict_one(self, x: Features) -> float:
        """Predict the next row, and change nothing.

        Parameters
        ----------
        x
            The row's features, by name.

        Returns
        -------
        The prediction.
        """
        prediction: float = self._predict(x)
        return prediction


class RNNClassifier(_Estimator, base.Classifier):
    """A `Forecaster` of labels, which takes features as `RNNRegressor` does.

    Classes may appear at any time.

    Parameters
    ----------
    learner, size, horizon, level, delay, feed_target, seed
        As for `Forecaster`.
    max_features
        The most features that it takes. One more raises `ValueError`.
    max_classes
        The most classes that it takes. One more raises `ValueError`.

    Examples
    --------
    >>> model = RNNClassifier()
    >>> for t in range(300):
    ...     model.learn_one({"load": t % 7}, "high" if t % 7 > 3 else "low")
    >>> model.predict_one({"load": 6})
    'high'
    """

    _loss = "cross_entropy"

    def __init__(
        self,
        *,
        learner: str | Factory = "auto",
        size: str = "medium",
        horizon: int = 1,
        level: float = 0.9,
        delay: int = 0,
        feed_target: bool = True,
        seed: int = 0,
        max_features: int = 256,
        max_classes: int = 32,
    ) -> None:
        super().__init__(
            learner=learner,
            size=size,
            horizon=horizon,
            level=level,
            delay=delay,
            feed_target=feed_target,
            seed=seed,
            max_features=max_features,
        )
        self.max_classes = checks.integer("max_classes", max_classes, 2, MAX_OUTPUTS)
        self._numbers: dict[Any, float] = {}  # of the labels, in order of appearance

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Features, y: Any) -> None:
        """Learn the next row.

        Parameters
        ----------
        x
            The row's features, by name.
        y
            The row's label, or None if it is missing.
        """
        numbers = self._numbers
        if y in numbers:
            self._learn(x, numbers[y], len(numbers))
        elif is_absent(y) or y != y:
            self._learn(x, math.nan, len(numbers))
        elif len(numbers) < self.max_classes:
            self._learn(x, float(len(numbers)), len(numbers) + 1)
            numbers[y] = float(len(numbers))
        else:
            raise ValueError(
                f"{y!r} would make {len(numbers) + 1} classes, but max_classes is {len(numbers)}"
            )

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        """Give the next row's probabilities, and change nothing.

        Parameters
        ----------
        x
            The row's features, by name.
        **kwargs
            Ignored.

        Returns
        -------
        The probability of each class that has been seen.
        """
        labels, prediction = self._numbers, self._predict(x)
        if len(labels) == 2:
            first, second = labels
            return {first: 1 - prediction, second: prediction}
        if len(labels) < 2:
            return dict.fromkeys(labels, 1.0)
        return dict(zip(labels, prediction.tolist(), strict=True))


class RNNForecaster(_Estimator, time_series.base.Forecaster):
    """A `Forecaster` of a series, with any features taken as `RNNRegressor` does.

    Set `horizon` to the number of steps that you will forecast, so that it learns to.

    Parameters
    ----------
    learner, size, horizon, level, delay, feed_target, seed
        As for `Forecaster`.
    max_features
        The most features that it takes. One more raises `ValueError`.

    Examples
    --------
    >>> model = RNNForecaster(horizon=3)
    >>> for y in [10, 20, 40, 30] * 100:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(3)]
    [10, 20, 40]
    """

    def learn_one(self, y: float | None, x: Features | None = None) -> None:
        """Learn the next row.

        Parameters
        ----------
        y
            The row's target, or None if it is missing.
        x
            The row's features, by name.
        """
        self._learn_number(x or {}, y)

    def forecast(self, horizon: int, xs: Sequence[Features] | None = None) -> list[float]:
        """Forecast the next values, and change nothing.

        Parameters
        ----------
        horizon
            The number of steps.
        xs
            Each step's features, which a model with features needs.

        Returns
        -------
        The value at each step.
        """
        steps = checks.integer("horizon", horizon, 0, MAX_STEPS)
        if xs is None and self._layout.width:
            raise ValueError(
                "a model with features needs their future values: give xs, with a dict for each "
                "step; give None for a value that is unknown"
            )
        if xs is not None and len(xs) != steps:
            raise ValueError(f"xs has {len(xs)} rows, but horizon is {steps}")
        rows = None if xs is None else [np.frombuffer(self._layout.read(x or {})[0]) for x in xs]
        if self._model is None:
            return [0.0] * steps
        means: list[float] = self._model.forecast(steps, rows).mean.tolist()
        return means
