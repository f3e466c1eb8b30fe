"""What a fleet of Forecasters offers beyond other fleets."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._fleet.backend import Backend, Visits
from .._fleet.forecasts import Forecasts
from .._fleet.ids import Id, Ids
from .._runtime.arrays import Arrays
from .._runtime.handle import Handle
from .._runtime.rows import Batch, Matrix
from .._saving.files import Header
from . import packing, queries
from .kernels.stream import BOUNDS, FORECAST, FORECAST_WIDTH
from .results import Forecast, Report, name_streams


class FleetForecasts(Forecasts):
    foreign_keys = packing.FOREIGN_KEYS

    def __init__(self, template: Handle, horizon: int) -> None:
        self._handle, self._horizon = template, horizon

    def ask_for_intervals(self, mode: int, width: int) -> tuple[int, int]:
        return mode | BOUNDS, 3 * width

    def with_intervals(self, batch: Batch, out: Matrix) -> Forecast:
        return queries.with_intervals(self._handle, batch, out)

    def forecast(
        self,
        visit: Callable[[Visits], None],
        ids: Ids,
        steps: int | None,
        X: Any,
        quantiles: Iterable[float],
    ) -> Forecast:
        handle, wanted = self._handle, queries.probabilities(quantiles)
        inputs, shared = queries.future_inputs(handle, self._horizon, steps, X)
        if shared is not None:
            inputs = np.tile(inputs, (len(ids), 1, 1))
        elif len(inputs) != len(ids):
            raise ValueError(f"X has future inputs for {len(inputs)} ids, not for {len(ids)}")
        n_ids, length, n_inputs = inputs.shape
        width = FORECAST_WIDTH * handle.n_outputs
        out = np.full((n_ids, length * width), np.nan)
        visit(Visits(ids, inputs.reshape(n_ids, length * n_inputs), None, out, FORECAST, length))
        found = queries.read_forecast(handle, out.reshape(n_ids, length, width), wanted)
        return name_streams(found, ids.tolist())

    def report(self, backend: Backend, names: list[Id]) -> Report:
        root = self._handle.root
        saved_as = {buffer: name for name, buffer in self._handle.memory.saved().items()}
        wanted = [saved_as[b] for b in queries.reported_buffers(root) if b in saved_as]
        arrays = backend.export(names, wanted)
        return queries.read_report(root, lambda buffer: arrays[f"streams.{saved_as[buffer]}"])

    def completed(self, template: Header, streams: Arrays, n_streams: int) -> Arrays:
        return packing.completed(template, streams, self._handle.memory, (n_streams,))
