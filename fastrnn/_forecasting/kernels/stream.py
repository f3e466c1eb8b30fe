"""The root part of a forecaster: the common loop, with intervals and forecasts added."""

from ..._kernels.linalg import assign
from ..._kernels.machine import Memory, Tensor, address, inline, matrix_at
from ..._kernels.stream import CHECK, OK, OWN_MODES, PREDICT, Stream, diverged
from .queue import LOWER, MEAN, UPPER
from .uncertainty import N_KNOTS

BOUNDS = OWN_MODES  # each row of the output holds the means, lower and upper bounds
FORECAST = 2 * OWN_MODES  # the rows are future ones
FORECAST_WIDTH = 1 + N_KNOTS  # numbers for each target in a row of a forecast


class ForecasterStream(Stream):
    prefetches = True

    def initialise(self, memory: Memory) -> None:
        predictor, buffers = self.model.predictor, list(memory.paths)
        # The one-step experts' state comes first in a predictor, and a row goes through all of it.
        start, stop = buffers.index(predictor.first), buffers.index(predictor.signals.scaler.anchor)
        predictor.prefetcher.plan(memory, self.model.queue.ring, swept=set(buffers[start:stop]))

    @inline
    def serve(self, inputs: Tensor, y: int, out: int, mode: int) -> int:
        if self.model.is_behind and mode & (PREDICT | FORECAST):
            self.model.catch_up()
        # A model's own single rows come unchecked, and a fleet's have been checked before.
        is_in_fleet = len(inputs) == 1 and not mode & CHECK
        self.model.predictor.prefetcher.begin(address(self.model.queue.ring), is_in_fleet)
        if not mode & FORECAST:
            width = self.model.n_outputs * (3 if mode & BOUNDS else 1)
            return self.run(inputs, y, matrix_at(out, len(inputs), width), mode)
        if self.has_diverged:
            return diverged(0)
        self.is_predicted = 0
        if len(inputs):
            width = FORECAST_WIDTH * self.model.n_outputs
            self.model.forecast(inputs, matrix_at(out, len(inputs), width))
        return OK

    @inline
    def answer(self, out: Tensor, mode: int) -> None:
        """With BOUNDS, which goes with ADVANCE, the answer is the one that has just been noted."""
        n = self.model.n_outputs
        assign(out, self.model.prediction)
        for k in range(n if mode & BOUNDS else 0):
            answer = self.model.queue.answer(0, k)
            out[k], out[n + k], out[2 * n + k] = answer[MEAN], answer[LOWER], answer[UPPER]
