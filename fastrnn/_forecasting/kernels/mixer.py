"""Weights the experts of the next row by their recent losses."""

from ..._kernels.linalg import clear
from ..._kernels.machine import (
    Part,
    Tensor,
    inline,
    kernel,
    maximum,
    scratch,
    state,
    vectors,
    where,
)

MEMORY = 500.0  # rows, of the slow ranking

_TINY = 1e-30
_SURPRISE = 200.0  # no row counts for more than this many usual ones


class Ranking(Part):
    """An expert's weight goes as its discounted squared error to the power -2^`doublings`.

    That is the likelihood of twice as many rows of Gaussian errors of unknown variance, so the
    rule has no scale. The power starts lower, while there are fewer rows than that.
    """

    def __init__(self, n: int, memory: float, doublings: int) -> None:
        self.memory, self.doublings = memory, doublings
        self.losses = state(n)
        self.weights = state(n, initial=1.0)  # not normalised

    @kernel
    def blend(self, guesses: Tensor) -> float:
        """The weighted mean of the first len(guesses) experts."""
        total = mass = 0.0
        for i in range(len(guesses)):
            total += self.weights[i] * (guesses[i] - guesses[0])
            mass += self.weights[i]
        return float(guesses[0] + total / mass)

    @kernel
    def learn(
        self, guesses: Tensor, target: float, trust: float, n_rows: float, spell: float
    ) -> None:
        """The memory stretches by `spell`, the rows from one change of the target to the next."""
        losses, n, kept = self.losses, len(self.losses), 1 - 1 / (self.memory * spell)
        for j in vectors(losses):
            error = where(j < n, guesses[j] - target, 0.0)
            losses[j] = kept * losses[j] + trust * error * error
        best = self.best(0, n)
        for j in vectors(losses):
            weight = maximum(best / (losses[j] + _TINY), 1e-15)
            for doubling in range(self.doublings):
                if n_rows >= 4 << doubling:
                    weight *= weight
            self.weights[j] = where(j < n, weight, 0.0)

    @kernel
    def best(self, start: int, stop: int) -> float:
        """The least loss in a range of experts."""
        least = self.losses[start]
        for i in range(start + 1, stop):
            least = min(least, self.losses[i])
        return float(least + _TINY)


class Mixer(Part):
    """Ranks the experts over the last 20 rows and over the last 500, then ranks the two blends."""

    def __init__(self, n: int) -> None:
        self.quick, self.slow = Ranking(n, 20.0, 2), Ranking(n, MEMORY, 4)
        self.judge = Ranking(2, 300.0, 4)
        self.n_rows = state()
        self.blends = scratch(2)

    @kernel
    def blend(self, guesses: Tensor) -> float:
        """The weighted mean of the first len(guesses) experts."""
        self.blends[0], self.blends[1] = self.quick.blend(guesses), self.slow.blend(guesses)
        return float(self.judge.blend(self.blends))

    @kernel
    def learn(self, guesses: Tensor, target: float, weight: float, spell: float) -> None:
        """Follows a `blend` of all the guesses."""
        if self.n_rows == 0:
            clear(self.quick.losses)
            clear(self.slow.losses)
            clear(self.judge.losses)
        self.n_rows = n_rows = min(self.n_rows + 1, MEMORY)
        usual = self.slow.best(0, len(guesses)) / n_rows
        error = (self.blends[0] - target) ** 2
        trust = min(1.0, _SURPRISE * usual / (error + _TINY)) if n_rows > 32 * spell else 1.0
        self.slow.learn(guesses, target, weight * trust, n_rows, spell)
        self.quick.learn(guesses, target, weight, n_rows, spell)
        # The judge goes by relative errors, so that a bad spell does not blind it afterwards.
        scale = self.quick.best(0, len(guesses)) + error
        self.judge.learn(self.blends, target, weight / scale, n_rows, spell)

    @inline
    def reopen(self) -> None:
        """Have the next `learn` forget the losses."""
        self.n_rows = 0.0
