"""What a fleet of Forecasters offers beyond other fleets."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._fleet.backend import Backend, Visits
from .._fleet.ids import Id, Ids
from .._models.model import handle_of
from . import queries
from .results import Forecast, Report, name_streams
from .stages.stream import BOUNDS, FORECAST, FORECAST_WIDTH

if TYPE_CHECKING:
    from .model import Forecaster

with_intervals = queries.with_intervals


def ask_for_intervals(mode: int, width: int) -> tuple[int, int]:
    """The mode of a run that gives bounds too, and the width of its output."""
    return mode | BOUNDS, 3 * width


def forecast(
    template: "Forecaster",
    visit: Callable[[Visits], None],
    ids: Ids,
    steps: int | None,
    X: Any,
    quantiles: Iterable[float],
) -> Forecast:
    handle, wanted = handle_of(template), queries.probabilities(quantiles)
    inputs, shared = queries.future_inputs(handle, template.horizon, steps, X)
    if shared is not None:
        inputs = np.tile(inputs, (len(ids), 1, 1))
    elif len(inputs) != len(ids):
        raise ValueError(f"X has future inputs for {len(inputs)} ids, not for {len(ids)}")
    n_ids, length, n_inputs = inputs.shape
    width = FORECAST_WIDTH * template.n_outputs
    out = np.full((n_ids, length * width), np.nan)
    visit(Visits(ids, inputs.reshape(n_ids, length * n_inputs), None, out, FORECAST, length))
    found = queries.read_forecast(handle, out.reshape(n_ids, length, width), wanted)
    return name_streams(found, ids.tolist())


def report(template: "Forecaster", backend: Backend, names: list[Id]) -> Report:
    handle = handle_of(template)
    saved_as = {buffer: name for name, buffer in handle.memory.saved().items()}
    wanted = [saved_as[b] for b in queries.reported_buffers(handle.root) if b in saved_as]
    arrays = backend.export(names, wanted)
    return queries.read_report(handle.root, lambda buffer: arrays[f"streams.{saved_as[buffer]}"])
