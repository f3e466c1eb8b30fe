"""Roots that wrap a learner's stream, and so work on its memory as it lies.

Each is an entry of its own, so that a model that is never rolled out does not compile them.
"""

import math

from ..losses import apply_link
from ..machine import Part, Tensor, flush_denormals, inline, kernel, matrix_at, restore_float_mode
from ..stage.frame import Frame
from ..stream import OK, Stream, diverged, refused
from .base import WIDTH


class Simulation(Part):
    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    @inline
    def main(self, x: int, out: int, slopes: int, n_candidates: int, n_steps: int) -> int:
        """Fill `out` with the predictions. The result counts rows through all candidates."""
        stage, n_rows = self.stream.model, n_candidates * n_steps
        rule = stage.rule
        X, predictions = matrix_at(x, n_rows, rule.n_inputs), matrix_at(out, n_rows, rule.n_outputs)
        for row in range(n_rows):
            if not rule.accepts_inputs(X[row]):
                return refused(row)
        if self.stream.has_diverged:
            return diverged(0)
        float_mode = flush_denormals()
        self.stream.is_predicted = 0
        stage.begin_rollout()
        stage.filter.roll_out(stage.inputs.frame, X, predictions, n_steps)
        if not stage.rollout.needs_logits:
            self.differentiate(X, predictions, slopes, n_steps)
        for first in range(0, n_candidates, WIDTH):
            count = min(WIDTH, n_candidates - first)
            stage.rollout.simulate(rule.engine, X, predictions, n_steps, first, count)
        if stage.rollout.needs_logits:
            self.differentiate(X, predictions, slopes, n_steps)
        result = _link(rule.loss, stage.targets.frame, predictions)
        restore_float_mode(float_mode)
        return result

    @inline
    def differentiate(self, X: Tensor, logits: Tensor, slopes: int, n_steps: int) -> None:
        pass


class Differentiation(Simulation):
    """Also fills `slopes`, with the derivatives of the logits by the scaled inputs."""

    @inline
    def differentiate(self, X: Tensor, logits: Tensor, slopes: int, n_steps: int) -> None:
        stage, n_jobs = self.stream.model, len(X) * X.shape[1]
        out = matrix_at(slopes, len(X), stage.n_outputs * n_steps * stage.n_inputs)
        for first in range(0, n_jobs, WIDTH):
            count = min(WIDTH, n_jobs - first)
            stage.rollout.differentiate(stage.rule.engine, X, logits, out, n_steps, first, count)


@kernel
def _link(loss: int, frame: Frame, logits: Tensor) -> int:
    for row in range(len(logits)):
        apply_link(loss, logits[row])
        frame.unscale(logits[row], logits[row])
        for o in range(logits.shape[1]):
            if not abs(logits[row, o]) < math.inf:
                return diverged(row)
    return OK
