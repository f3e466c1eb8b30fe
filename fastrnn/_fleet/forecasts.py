"""What a fleet expects of a template that offers more than predictions."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from .._runtime.arrays import Arrays
from .._runtime.rows import Batch, Matrix
from .._saving.files import Header
from .backend import Backend, Visits
from .ids import Id, Ids

if TYPE_CHECKING:
    from .. import Forecast, Report


class Forecasts(Protocol):
    """The work behind `Fleet.forecast`, `Fleet.report` and intervals."""

    foreign_keys: tuple[str, ...]  # as `Saveable` has them, for the fleet's file

    def ask_for_intervals(self, mode: int, width: int) -> tuple[int, int]:
        """The mode of a run that gives bounds too, and the width of its output."""

    def with_intervals(self, batch: Batch, out: Matrix) -> "Forecast":
        """What such a run returns."""

    def forecast(
        self,
        visit: Callable[[Visits], None],
        ids: Ids,
        steps: int | None,
        X: Any,
        quantiles: Iterable[float],
    ) -> "Forecast": ...

    def report(self, backend: Backend, names: list[Id]) -> "Report": ...

    def completed(self, template: Header, streams: Arrays, n_streams: int) -> Arrays:
        """The saved streams, with any arrays that their migration left out."""


@runtime_checkable
class OffersForecasts(Protocol):
    def _for_a_fleet(self) -> Forecasts: ...
