"""Rollouts of the output-feedback network."""

from typing import Any

from ..engines.feedback import Feedback, logistic
from ..linalg import assign, clear_rows, matmul
from ..machine import Tensor, inline, kernel, scratch, vectors
from ..stage.frame import Frame
from .base import WIDTH, Rollout, job, store_lane


class FeedbackRollout(Rollout):
    """What a job feeds back is read from the logits, or slopes, that it has already written."""

    def __init__(self, engine: Feedback, frame: Frame) -> None:
        n_h, n_o, dtype = engine._sizes.n_hidden, engine._sizes.n_outputs, engine._sizes.dtype
        self.regressors = scratch((engine._n_regressors, WIDTH), dtype)
        self.hidden, self.tangents = scratch((n_h, WIDTH), dtype), scratch((n_h, WIDTH), dtype)
        self.out = scratch((n_o, WIDTH), dtype)
        self.frame = frame
        self.past_inputs, self.past_outputs = (  # newest first
            scratch(history.ring.shape[::2], dtype, registers=0)
            for history in (engine.past_inputs, engine.past_outputs)
        )

    @inline
    def begin(self, context: Any) -> None:
        for age in range(len(self.past_inputs)):
            assign(self.past_inputs[age], context.past_inputs.ago(age)[0])
        for age in range(len(self.past_outputs)):
            assign(self.past_outputs[age], context.past_outputs.ago(age)[0])

    @kernel
    def _gather(self, engine: Any, X: Tensor, logits: Tensor, step: int, lane: int) -> None:
        """The regressors at this step of the candidate whose rows `X` and `logits` begin with."""
        column = self.regressors[:, lane]
        for tap in range(len(engine.input_taps)):
            then, place = step - engine.input_taps[tap], column[tap * X.shape[1] :]
            if then >= 0:
                self.frame.scale_as_given(place, X[then])
            else:
                assign(place, self.past_inputs[-then - 1])
        for tap in range(len(engine.output_taps)):
            then, start = (
                step - engine.output_taps[tap],
                engine.first_feedback + tap * len(self.out),
            )
            if then >= 0:
                assign(column[start:], logits[then])
            else:
                assign(column[start:], self.past_outputs[-then - 1])
        if engine.bias:
            column[len(column) - 1] = 1.0

    @kernel
    def simulate(
        self, engine: Any, X: Tensor, logits: Tensor, n_steps: int, first: int, count: int
    ) -> None:
        hidden = self.hidden[:, :count]
        for step in range(n_steps):
            for lane in range(count):
                origin = (first + lane) * n_steps
                self._gather(engine, X[origin:], logits[origin:], step, lane)
            matmul(hidden, engine.W.T, self.regressors[:, :count])
            for unit in range(len(hidden)):
                for j in vectors(hidden):
                    hidden[unit, j] = logistic(hidden[unit, j], engine.slope)[0]
            matmul(self.out, engine.V, hidden)
            for lane in range(count):
                store_lane(logits[(first + lane) * n_steps + step], self.out, lane, 0, 1)

    @kernel
    def differentiate(
        self,
        engine: Any,
        X: Tensor,
        logits: Tensor,
        slopes: Tensor,
        n_steps: int,
        first: int,
        count: int,
    ) -> None:
        hidden, tangents, n_inputs = self.hidden[:, :count], self.tangents[:, :count], X.shape[1]
        for step in range(n_steps):
            for lane in range(count):
                origin, _ = job(first + lane, n_steps, n_inputs)
                self._gather(engine, X[origin:], logits[origin:], step, lane)
            matmul(hidden, engine.W.T, self.regressors[:, :count])
            clear_rows(self.regressors)
            for lane in range(count):
                origin, varied = job(first + lane, n_steps, n_inputs)
                self._gather_tangents(engine, slopes[origin:], n_inputs, varied, step, lane)
            matmul(tangents, engine.W.T, self.regressors[:, :count])
            for unit in range(len(hidden)):
                for j in vectors(hidden):
                    tangents[unit, j] *= logistic(hidden[unit, j], engine.slope)[1]
            matmul(self.out, engine.V, tangents)
            for lane in range(count):
                origin, varied = job(first + lane, n_steps, n_inputs)
                store_lane(slopes[origin + step], self.out, lane, varied, n_steps * n_inputs)

    @kernel
    def _gather_tangents(
        self, engine: Any, slopes: Tensor, n_inputs: int, varied: int, step: int, lane: int
    ) -> None:
        n_outputs = len(self.out)
        for tap in range(len(engine.input_taps)):
            if step - engine.input_taps[tap] == varied // n_inputs:
                self.regressors[tap * n_inputs + varied % n_inputs, lane] = 1.0
        for tap in range(len(engine.output_taps)):
            then, row = step - engine.output_taps[tap], engine.first_feedback + tap * n_outputs
            for o in range(n_outputs if then >= 0 else 0):
                self.regressors[row + o, lane] = slopes[
                    then, o * slopes.shape[1] // n_outputs + varied
                ]
