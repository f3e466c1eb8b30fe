"""The least squares of preconditioned WOGD, which is wary of spikes and quick after a change."""

import math
from typing import Any

from ..engines.recurrence import Recurrence
from ..linalg import dot
from ..losses import SQUARED
from ..machine import Tensor, inline, state, vectors
from .change import QUICK, Change
from .readouts import LeastSquaresReadout, count_features, move_readout

# Small first features need a wide prior. At the start the weights share a smaller one between
# them, so that a short or a wide stream is not overfitted.
PRIOR, SHARED_PRIOR = 12.0, 8.0
LARGEST_STEP = 0.6  # in a row
HASTE = 0.2  # the share that is forgotten in a row, for each unit of evidence of a change


class TrackingReadout(LeastSquaresReadout):
    """For squared error. Unbounded steps would fit each row of a spike exactly, and overshoot."""

    def __init__(self, engine: Recurrence, forgetting: float) -> None:
        n = count_features(engine)
        super().__init__(engine, SHARED_PRIOR / n, PRIOR, forgetting, SQUARED)
        self.change = Change()
        self.trend = state((engine.C.shape[0], n))  # the sum of the latest steps

    @inline
    def _observe(self, covariance: Any, rule: Any, o: int) -> None:
        squared_pull = rule.weight * rule.weight * dot(rule.error, rule.error)
        most = LARGEST_STEP**2 / squared_pull if squared_pull else math.inf
        covariance.observe(self.z, rule.weight, most, HASTE * self.change.evidence())

    @inline
    def _step(self, rule: Any, o: int, pull: float, gain: Tensor) -> None:
        if pull:
            trend = self.trend[o]
            self.change.observe(-float(rule.error[o]), dot(trend, self.z))
            for j in vectors(trend):
                trend[j] = (1 - QUICK) * trend[j] + pull * gain[j]
            move_readout(rule.engine, o, pull, gain)
