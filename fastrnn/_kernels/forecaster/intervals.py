"""The interval of the next row, and the score of the predictions so far."""

import math
from statistics import NormalDist

import numpy as np

from ..machine import Part, inline, kernel, sequence, state
from .scaler import LARGEST, NORMAL

_RANGE = 50.0  # how far calibration may move a width from that of Gaussian errors


def gaussian_width(level: float) -> float:
    """Half the interval that holds this share of Gaussian errors, over their mean size."""
    return NORMAL * NormalDist().inv_cdf(0.5 + level / 2)


@inline
def calibrated(factor: float, is_covered: bool, level: float, rate: float) -> float:
    """A step of adaptive conformal inference (Gibbs and Candès, 2021) on a width's logarithm.

    The steps sum to the change in that logarithm, so while it is in range the share of rows
    covered tends to `level`, whatever the errors are.
    """
    step = 0.5 * rate * (level - is_covered) / math.sqrt(level * (1 - level))
    step = min(max(step, -0.3), 0.3)
    return min(max(factor * (1 + step) / (1 - step), 1 / _RANGE), _RANGE)


class Scores(Part):
    """Judges each prediction when its target arrives, and calibrates the next interval by it."""

    def __init__(self, n_outputs: int, level: float, steps: int) -> None:
        """Predictions lie `steps` rows past the last known target."""
        self.level, self.gaussian = level, gaussian_width(level) * math.sqrt(steps)
        self.factor = state(n_outputs, registers=0, initial=1.0)
        self.n_calibrated = state(n_outputs, registers=0)
        self.totals = state((n_outputs, 4), registers=0)  # rows, covered, and both squared errors
        self.last = sequence(n_outputs, registers=0, initial=np.nan)

    @inline
    def half_width(self, k: int, volatility: float) -> float:
        return float(min(self.gaussian * self.factor[k] * volatility, LARGEST))

    @kernel
    def judge(
        self, k: int, target: float, mean: float, width: float, naive: float, learn: bool
    ) -> None:
        """`naive` is the last value that was known when `mean` and `width` were given out."""
        self.last[k] = target
        if math.isnan(naive):
            return
        is_covered = mean - width <= target <= mean + width
        totals = self.totals[k]
        totals[0] += 1
        totals[1] += is_covered
        totals[2] = min(totals[2] + (target - mean) ** 2, LARGEST)
        totals[3] = min(totals[3] + (target - naive) ** 2, LARGEST)
        if learn and width > 0 and target != mean:
            self.n_calibrated[k] += 1
            rate = max(2 / (self.n_calibrated[k] + 20), 0.01)
            self.factor[k] = calibrated(self.factor[k], is_covered, self.level, rate)
