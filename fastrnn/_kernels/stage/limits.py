"""A learner that has just been badly wrong stays near the targets that it has seen."""

import math

from ..machine import Part, Tensor, inline, state

# The margin is this many ranges, and this many more over the surprise.
LEAST_MARGIN, MARGIN = 0.05, 0.3
LARGEST_SURPRISE, SURPRISE_KEPT = 1e4, 1 - 1 / 32  # from one row to the next
RANGE_LAPSE = 1 / 16384  # so that one burst does not widen the range for good


class Limits(Part):
    """The surprise is the largest recent squared error, over the target's variance."""

    def __init__(self, n: int, are_on: bool) -> None:
        """If they are on from the first row, a learner that has seen no target predicts zero."""
        self.lowest, self.highest = state(n, registers=0), state(n, registers=0)
        self.surprise = state(n, registers=0, initial=float(are_on))

    @inline
    def apply(self, prediction: Tensor) -> None:
        for o in range(len(self.surprise)):
            value, lowest, highest = prediction[o], self.lowest[o], self.highest[o]
            # An overflow must still show.
            if not lowest <= value <= highest and self.surprise[o] and abs(value) < math.inf:
                margin = (highest - lowest) * (LEAST_MARGIN + MARGIN / self.surprise[o])
                prediction[o] = min(max(value, lowest - margin), highest + margin)

    @inline
    def fade(self) -> None:
        for o in range(len(self.surprise)):
            self.surprise[o] *= SURPRISE_KEPT if self.surprise[o] > 1e-30 else 0.0

    @inline
    def observe(self, o: int, target: float, surprise: float) -> None:
        lowest, highest = self.lowest[o], self.highest[o]
        self.lowest[o] = min(lowest + RANGE_LAPSE * (target - lowest), target)
        self.highest[o] = max(highest + RANGE_LAPSE * (target - highest), target)
        self.surprise[o] = max(self.surprise[o], min(surprise, LARGEST_SURPRISE))

    @inline
    def narrow(self, o: int, low: float, high: float) -> None:
        """Forget any target outside these, which has turned out to be a glitch."""
        self.lowest[o] = min(max(self.lowest[o], low), high)
        self.highest[o] = min(max(self.highest[o], low), high)
