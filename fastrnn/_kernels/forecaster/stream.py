"""The root part of a forecaster: the common loop, with intervals and forecasts added."""

from ..linalg import assign
from ..machine import inline, matrix_at
from ..stream import BOUNDS, CHECK, FORECAST, OK, PREDICT, Stream, diverged, refused


class ForecasterStream(Stream):
    @inline
    def run(self, x: int, y: int, out: int, n_rows: int, mode: int) -> int:
        model = self.model
        inputs = matrix_at(x, n_rows, model.n_inputs)
        targets = matrix_at(y, n_rows, model.n_outputs)
        results = matrix_at(out, n_rows, model.n_outputs * (3 if mode & (BOUNDS | FORECAST) else 1))
        if mode & FORECAST:
            if self.has_diverged:
                return diverged(0)
            self.is_predicted = 0
            if n_rows:
                model.forecast(inputs, results)
            return OK
        for row in range(n_rows if mode & CHECK else 0):
            if not model.accepts(inputs[row], targets[row] if y else self.no_target):
                return refused(row)
        for row in range(n_rows if mode & PREDICT else 0):
            if not self.step(inputs[row], targets[row] if y else self.no_target, mode):
                return diverged(row)
            if mode & BOUNDS:
                model.bound(results[row], model.prediction, model.widths)
            else:
                assign(results[row], model.prediction)
        return OK
