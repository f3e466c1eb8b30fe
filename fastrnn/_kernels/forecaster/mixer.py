"""Weights experts by their recent losses."""

from ..machine import Part, Tensor, kernel, state

_DISCOUNT = 0.985
_SHARPNESS = 12
_TINY = 1e-30


class Mixer(Part):
    """An expert's weight goes as its discounted squared error to the power -12.

    That is the likelihood of 24 rows of Gaussian errors of unknown variance, so the rule has no
    scale. The power starts lower, while there are fewer rows than that.
    """

    def __init__(self, n: int) -> None:
        self.losses = state(n)
        self.weights = state(n, initial=1.0)  # not normalised
        self.count = state()

    @kernel
    def blend(self, guesses: Tensor) -> float:
        """The weighted mean of the first len(guesses) experts."""
        total = mass = 0.0
        for i in range(len(guesses)):
            total += self.weights[i] * (guesses[i] - guesses[0])
            mass += self.weights[i]
        return float(guesses[0] + total / mass)

    @kernel
    def learn(self, guesses: Tensor, target: float) -> None:
        for i in range(len(guesses)):
            self.losses[i] = _DISCOUNT * self.losses[i] + (guesses[i] - target) ** 2
        self.count = min(self.count + 0.5, _SHARPNESS)
        best = self.best(0, len(guesses))
        for i in range(len(guesses)):
            ratio = max(best / (self.losses[i] + _TINY), 1e-20)
            weight = 1.0
            for _ in range(int(self.count)):
                weight *= ratio
            self.weights[i] = weight

    @kernel
    def best(self, start: int, stop: int) -> float:
        """The least loss in a range of experts."""
        least = self.losses[start]
        for i in range(start + 1, stop):
            least = min(least, self.losses[i])
        return float(least + _TINY)
