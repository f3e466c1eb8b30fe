"""Learns how far to trust each step of a forecast, by replaying the recent past."""

import math

import numpy as np

from ..linalg import assign
from ..machine import Part, PartList, Tensor, inline, kernel, scratch, sequence, state
from .intervals import calibrated, gaussian_width
from .predictor import N_CANDIDATES, Predictor
from .queue import Queue
from .scaler import LARGEST, clipped_ratio

# The terms of one step of one target: the candidates' weights, and then these.
_SIZE, _FACTOR, _COUNT = range(N_CANDIDATES, N_CANDIDATES + 3)
# The terms that the audits move, those that forecasts use, and those in use `reach` rows ago.
_LATEST, CURRENT, _AUDITED = range(3)

_STEPS_PER_ROW = 8.0  # imagined rows that audits may cost for each real one
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fall in step with no season


class Audit(Part):
    """Keeps a second predictor `reach` rows behind, where the inputs and targets ahead are known.

    That one makes the very forecast that the first would have made there, so its errors are
    honest ones. They set each step's blend of candidates and the width of its interval. Those
    terms change hands every `reach` rows, so that a forecast is audited on the terms it had.
    """

    def __init__(self, trailers: PartList, reach: int, n_outputs: int, level: float) -> None:
        """With a reach of one row there is nothing to audit, and no trailer."""
        self.trailers, self.reach = trailers, reach
        self.level, self.gaussian = level, gaussian_width(level)
        self.share = min(_STEPS_PER_ROW / reach, 1.0)
        steps = (reach * len(trailers), n_outputs)
        self.terms = state((3, *steps, _COUNT + 1), registers=0, initial=[1, 0, 0, 0, 0, 1, 0])
        self.products = state((*steps, N_CANDIDATES, N_CANDIDATES), registers=0)  # of their errors
        self.errors = scratch(N_CANDIDATES, registers=0)
        self.behind = sequence(dtype=np.int64, below=reach + 1)
        self.n_rows = state(dtype=np.int64)
        self.blended = scratch(n_outputs, registers=0)

    @inline
    def has_terms(self, step: int, k: int) -> bool:
        """Whether the step, counted from zero, has been audited enough to go by."""
        return bool(step < self.terms.shape[1] and self.terms[CURRENT, step, k, _COUNT] >= 8)

    @kernel
    def blend(self, edition: int, step: int, dream: Predictor, out: Tensor) -> None:
        """The weighted mean of the candidates for this step."""
        assign(out, dream.out)
        if step == 0 or not len(self.trailers):
            return
        for k in range(len(out)):
            weights = self.terms[edition, min(step, self.reach - 1), k]
            candidates = dream.candidates(k)
            # The last value may suit one step only, by being a season old.
            for c in range(1, N_CANDIDATES - (step >= self.reach)):
                out[k] += weights[c] * (candidates[c] - candidates[0])
        dream.normalise(out)

    @inline
    def half_width(self, edition: int, step: int, k: int, volatility: float) -> float:
        terms = self.terms[edition, step, k]
        return float(min(self.gaussian * terms[_FACTOR] * terms[_SIZE] * volatility, LARGEST))

    @kernel
    def prepare(self, predictor: Predictor, learn: bool) -> None:
        """Precedes the predictor's update. A row that must teach nothing breaks the trail."""
        if not learn:
            self.behind = 0
        elif self.behind == 0:
            predictor.copy_to(self.trailers[0].address())

    @kernel
    def follow(self, queue: Queue, lag: int, room: Tensor) -> None:
        """Follows the predictor's update, on the row that is `lag` rows old."""
        self.behind += 1
        if self.behind < self.reach:
            return
        trailer, oldest = self.trailers[0], lag + self.reach - 1
        self.n_rows += 1
        if (self.n_rows * _GOLDEN) % 1.0 < max(self.share, min(self.share * 8, 300 / self.n_rows)):
            dream = trailer.fork(room)
            for step in range(self.reach):
                dream.predict(queue.inputs(oldest - step))
                self._score(step, dream, trailer, queue.targets(oldest - step))
                dream.coast()
        trailer.predict(queue.inputs(oldest))
        trailer.update(queue.inputs(oldest), queue.targets(oldest), True)
        self.behind -= 1
        if self.n_rows % self.reach == 0:
            for step in range(self.reach):
                for k in range(len(self.blended)):
                    assign(self.terms[_AUDITED, step, k], self.terms[CURRENT, step, k])
                    assign(self.terms[CURRENT, step, k], self.terms[_LATEST, step, k])

    @kernel
    def _score(self, step: int, dream: Predictor, trailer: Predictor, targets: Tensor) -> None:
        self.blend(_AUDITED, step, dream, self.blended)
        for k in range(len(targets)):
            volatility = trailer.far_volatility(k, step)
            if not (abs(targets[k]) < math.inf and volatility > 0 and trailer.signals.teaches(k)):
                continue
            terms, candidates = self.terms[_LATEST, step, k], dream.candidates(k)
            terms[_COUNT] += 1
            rate = max(2 / (terms[_COUNT] + 1), 0.002)
            products, errors = self.products[step, k], self.errors
            for c in range(N_CANDIDATES):
                errors[c] = clipped_ratio(targets[k] - candidates[c], trailer.spread(k))
            for c in range(N_CANDIDATES):
                for d in range(N_CANDIDATES):
                    products[c, d] += rate * (errors[c] * errors[d] - products[c, d])
            _improve(terms, products, 1 + 60 * rate, errors)
            error = abs(targets[k] - self.blended[k])
            largest = 10 * (terms[_SIZE] if terms[_COUNT] > 1 else 1.0 + step) + 0.1
            terms[_SIZE] += max(rate, 0.01) * (min(error / volatility, largest) - terms[_SIZE])
            if error > 0 and self.terms[_AUDITED, step, k, _COUNT] > 0:
                is_covered = error <= self.half_width(_AUDITED, step, k, volatility)
                rate = 0.08 / max(self.reach * self.share, 8.0)
                terms[_FACTOR] = calibrated(terms[_FACTOR], is_covered, self.level, rate)


@kernel
def _improve(weights: Tensor, products: Tensor, caution: float, slopes: Tensor) -> None:
    """Lower the blend's squared error by moving weight from its worst candidate to its best.

    `caution` inflates each candidate's own error, which evens the weights while audits are few.
    """
    worst = best = -1
    for c in range(N_CANDIDATES):
        slopes[c] = (caution - 1) * products[c, c] * weights[c]
        for d in range(N_CANDIDATES):
            slopes[c] += products[c, d] * weights[d]
        if weights[c] > 0 and (worst < 0 or slopes[c] > slopes[worst]):
            worst = c
        if best < 0 or slopes[c] < slopes[best]:
            best = c
    if worst >= 0 and slopes[worst] > slopes[best]:
        own = products[worst, worst] + products[best, best]
        curvature = caution * own - 2 * products[worst, best]
        moved = min((slopes[worst] - slopes[best]) / curvature, weights[worst])
        weights[worst] -= moved
        weights[best] += moved
