"""What a forecaster hands back."""

import dataclasses
from typing import Any

import numpy as np


def _same(ours: Any, theirs: Any) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    if isinstance(ours, tuple) or np.asarray(ours).dtype == object:
        return bool(np.all(ours == theirs))
    return np.array_equal(ours, theirs, equal_nan=True)


class _Fields:
    """Equality for results that hold arrays and NaN."""

    __slots__ = ("_ids",)  # a note, which is no part of the value

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        names = vars(self) | vars(other)
        return all(_same(getattr(self, name), getattr(other, name)) for name in names)


@dataclasses.dataclass(frozen=True, eq=False)
class Forecast(_Fields):
    """Predictions, and the bounds of their intervals, all of one shape.

    Parameters
    ----------
    mean
        The predictions.
    lower, upper
        The bounds. They are infinite while there is too little history to know them.

    Attributes
    ----------
    quantiles
        An array with a first axis over the quantiles that were asked for, or None.
    """

    mean: Any
    lower: Any
    upper: Any
    # Not a field, so that `astuple` and `vars` give the three arrays of one shape.
    quantiles: dataclasses.InitVar[Any] = None

    def __post_init__(self, quantiles: Any) -> None:
        if quantiles is not None:
            vars(self)["quantiles"] = quantiles


def name_streams(forecast: Forecast, ids: list[Any]) -> Forecast:
    """Note that a forecast's first axis follows these ids, for `stream_ids`."""
    object.__setattr__(forecast, "_ids", ids)
    return forecast


def stream_ids(forecast: Forecast) -> list[Any] | None:
    """The ids of a fleet's forecast, and None for any other."""
    return getattr(forecast, "_ids", None)


@dataclasses.dataclass(frozen=True, eq=False)
class Report(_Fields):
    """What a forecaster has met, and how it has done.

    A score is NaN until there is a row to score. It is a float, or an array for several targets.
    In a fleet's report, every field is an array with a first axis over the ids.

    Parameters
    ----------
    rows
        The rows so far. The other counts are of single values.
    missing_inputs, missing_targets
        Values that were NaN, None or infinite.
    outliers
        Readings that were not believed when they came.
    shifts
        Lasting changes of level or scale.
    stuck
        Readings that had not changed for over 256 rows.
    mse, last_value_mse
        The mean squared error of the predictions, and that of repeating the last reading. They
        cover each row that had both a target and an earlier one to repeat.
    coverage
        The share of those rows whose target lay in its interval.
    periods
        The seasons in use, in rows, shortest first. Several targets have a tuple each.
    restarts
        How often an expert has failed and started again.
    mse_ahead, seasonal_mse_ahead
        The mean squared error of a sample of past forecasts, over steps 1 to `horizon` together,
        and that of repeating the longest season, or the last value if there is none.
    """

    rows: Any
    missing_inputs: Any
    missing_targets: Any
    outliers: Any
    shifts: Any
    stuck: Any
    mse: Any
    last_value_mse: Any
    coverage: Any
    periods: Any = ()
    restarts: Any = 0
    mse_ahead: Any = np.nan
    seasonal_mse_ahead: Any = np.nan
