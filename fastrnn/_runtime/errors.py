"""What users are told when a kernel refuses a row, ignores a value, or diverges."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from .rows import Columns, Matrix

WILD_VALUE = (
    "a value more than 200 scales from the rest of its column was taken as missing: "
    "n_ignored counts such values, and scale=False turns this off"
)


def warn_caller(message: str) -> None:
    """Give a RuntimeWarning at the line that called into this package, by whatever route."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastrnn."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


class DivergenceError(FloatingPointError):
    """A learner's numbers overflowed.

    Parameters
    ----------
    message
        What diverged, and what to do about it.
    row
        The row at which it showed. In `run` that is the position among the rows given, and in
        `step` and `predict` it is the position in the stream.
    predictions
        Those that `run` made before that row.
    """

    def __init__(self, message: str, row: int, predictions: Any) -> None:
        super().__init__(message)
        self.row, self.predictions = row, predictions

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.row, self.predictions)


class Objection(NamedTuple):
    """Why a row was refused."""

    in_target: bool
    column: int | None  # None if the row as a whole is at fault
    rule: str


class Advice(NamedTuple):
    """A model's own words for its failures."""

    name: str
    remedy: str  # for divergence
    objection: Callable[[Matrix, Any], Objection]  # to a row's inputs and targets

    def refusal(self, x_name: str, x: Matrix, y: Any, row: int, columns: Columns) -> ValueError:
        in_target, column, rule = self.objection(x, y)
        name, values, role = ("y", y, "targets") if in_target else (x_name, x, "inputs")
        if column is None:
            return ValueError(f"{name} has {values.tolist()} at row {row}: {rule}")
        label = f" ({columns[role][column]!r})" if role in columns else ""
        place = f"at row {row}, column {column}{label}"
        return ValueError(f"{name} has {values[column]} {place}: {rule}")

    def divergence(self, row: int, predictions: Any) -> DivergenceError:
        message = f"{self.name} diverged at row {row}: {self.remedy}"
        return DivergenceError(message, row, predictions)
