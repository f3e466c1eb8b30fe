"""The root part of a forecaster: the common loop, with intervals and forecasts added."""

from ..linalg import assign
from ..machine import Tensor, inline
from ..stream import BOUNDS, FORECAST, OK, Stream, diverged


class ForecasterStream(Stream):
    @inline
    def serve(self, inputs: Tensor, y: int, out: Tensor, mode: int) -> int:
        if not mode & FORECAST:
            return self.run(inputs, y, out, mode)
        if self.has_diverged:
            return diverged(0)
        self.is_predicted = 0
        if len(inputs):
            self.model.forecast(inputs, out)
        return OK

    @inline
    def answer(self, out: Tensor, mode: int) -> None:
        if mode & BOUNDS:
            self.model.bound(out, self.model.prediction, self.model.widths)
        else:
            assign(out, self.model.prediction)
