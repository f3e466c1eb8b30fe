"""The root of a frozen cell, which takes its rows a block at a time.

A small network's row is one chain of waits, and whatever lies between two rows lengthens it. So
scaling, taps and the link each get a pass of their own. The answers are those of single rows.
"""

import math

from ..linalg import assign
from ..losses import apply_link
from ..machine import Lifetime, Tensor, inline, kernel, matrix_at, scratch
from ..stream import CHECK, LEARN, OK, STEP
from .stage import Stage, StagedStream

FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 4, 64, 2048


class BlockStream(StagedStream):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        engine = stage.rule.engine
        (n_x,), dtype = engine.x.shape, engine.x.dtype
        rows = min(max(MOST_VALUES // (n_x + stage.n_outputs), FEWEST_ROWS), MOST_ROWS)
        self.xs = scratch((rows, n_x), dtype)
        self.logits = scratch((rows, stage.n_outputs), dtype, registers=0)
        self.answers = scratch((rows, stage.n_outputs), registers=0)
        self.spare = engine.after.like(Lifetime.SCRATCH)

    @inline
    def serve(self, inputs: Tensor, y: int, out: int, mode: int) -> int:
        answers = matrix_at(out, len(inputs), self.model.n_outputs)
        if len(inputs) < FEWEST_ROWS or mode & STEP != STEP or self.has_diverged:
            return self.run(inputs, y, answers, mode & ~LEARN)
        result: int = self.run(inputs, y, answers, mode & CHECK)
        for start in range(0, len(inputs) if result == OK else 0, len(self.xs)):
            rows = inputs[start : start + len(self.xs)]
            if not self._sweep(rows, answers[start:]):
                result = self.run(rows, 0, answers[start:], STEP)
                if result != OK:
                    return start + result
        return result

    @kernel
    def _sweep(self, rows: Tensor, out: Tensor) -> bool:
        """False, with nothing changed, if a row is wild or its answer is not finite."""
        engine, xs = self.model.rule.engine, self.xs[: len(rows)]
        if not self._take(xs, rows):
            return False
        engine.sweep(self.logits, xs, self.spare)
        if not self._answer(self.answers[: len(rows)]):
            return False
        for o in range(out.shape[1]):
            assign(out[:, o], self.answers[: len(rows), o])
        assign(engine.x, xs[len(xs) - 1])
        engine.commit()
        self.is_predicted = 0
        self.n_rows += len(rows)
        return True

    @inline
    def _take(self, xs: Tensor, rows: Tensor) -> bool:
        """Column by column, which makes the loops long."""
        frame, engine, n = self.model.inputs.frame, self.model.rule.engine, rows.shape[1]
        is_wild = False
        for i in range(n):
            for row in range(len(rows)):
                is_wild |= frame.is_wild(i, rows[row, i])
                xs[row, i] = frame.scaled(i, rows[row, i])
        for i in range(len(engine.earlier_in_line)):
            xs[0, n + i] = engine.earlier_in_line[i]
            assign(xs[1:, n + i], xs[: len(xs) - 1, i])
        for row in range(len(rows) if engine.bias else 0):
            xs[row, xs.shape[1] - 1] = 1.0
        return not is_wild

    @inline
    def _answer(self, answers: Tensor) -> bool:
        frame, loss, is_finite = self.model.targets.frame, self.model.rule.loss, True
        for o in range(answers.shape[1]):
            assign(answers[:, o], self.logits[: len(answers), o])
        for row in range(len(answers)):
            apply_link(loss, answers[row])
        for o in range(answers.shape[1]):
            for row in range(len(answers)):
                answers[row, o] = frame.unscaled(o, answers[row, o])
                is_finite &= abs(answers[row, o]) < math.inf
        return is_finite
