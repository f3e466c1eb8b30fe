"""The distribution of a forecast's error: a scale, times quantiles of the scaled errors."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..._kernels.linalg import assign
from ..._kernels.machine import Part, Tensor, constant, inline, kernel, scratch, sequence, state
from .numbers import NORMAL, band_of, clipped, n_bands, within

N_KNOTS = 7
LOWER_KNOT, MEDIAN_KNOT, UPPER_KNOT = 1, 3, 5

_N_PHASES, _N_LEVELS = 24, 8
_LARGEST_ERROR = 10.0  # times the scale, as far as one error moves it
_LEAST_SIZE = 1e-9


class UncertaintySpec(NamedTuple):
    memory: float = 300.0  # errors, or whole trials, behind each size
    factor_memory: float = 40.0  # and behind each factor
    hesitation: float = 8.0  # errors' worth of belief that a phase or a level is like any other
    step_hesitation: float = 100.0  # and that a step is like its neighbours
    least_factor: float = 0.03
    rate: float = 0.01  # of the quantiles, once they have settled
    conviction: float = 40.0  # errors' worth of belief in the first quantiles
    tails: float = 0.03  # how much heavier than Gaussian they start out


def knot_scores(level: float) -> list[float]:
    """The z-scores of the probabilities whose quantiles are tracked. Two bound the interval."""
    edge = NormalDist().inv_cdf(0.5 + min(level, 1 - 1e-15) / 2)
    return [-edge - 0.8, -edge, -edge / 2, 0.0, edge / 2, edge, edge + 0.8]


class Volatility(Part):
    """The running size of the one-step errors, with what phase and level explain taken out."""

    def __init__(self) -> None:
        self.recent = state()
        self.lasting = state()
        self.count = state()

    @inline
    def at(self, step: int) -> float:
        """A lively or a calm spell says less and less about later steps."""
        return float(self.lasting + (self.recent - self.lasting) / (2 + math.sqrt(step)))

    @inline
    def is_known(self) -> bool:
        """A few errors of zero do not show that there will be none."""
        return bool(self.count >= (2 if self.lasting > 0 else 20))

    @inline
    def restart(self, size: float) -> None:
        """Forget the errors of an earlier regime, which may have had another unit."""
        self.recent = self.lasting = size
        self.count = min(self.count, 4.0)

    @kernel
    def learn(self, size: float, spell: float) -> None:
        self.count = min(self.count + 1, 100 * spell)
        self.recent += (size - self.recent) / min(self.count, 8 * spell)
        self.lasting += (size - self.lasting) / self.count


class Uncertainty(Part):
    """The scale is the volatility times a size for the step, and factors for phase and level.

    Each quantile of the scaled errors takes steps on its pinball loss, as in adaptive conformal
    inference (Gibbs and Candès, 2021). So each is passed as often as it should be, whatever the
    errors are, and the two sides of an interval are calibrated apart.
    """

    def __init__(self, spec: UncertaintySpec, reach: int, level: float, first_size: float) -> None:
        """`first_size` is a guess at the first step's errors, over the volatility."""
        self.reach, self.memory, self.hesitation = reach, spec.memory, spec.hesitation
        self.step_hesitation, self.factor_memory = spec.step_hesitation, spec.factor_memory
        self.least_factor = spec.least_factor
        self.rate, self.conviction = spec.rate, spec.conviction
        scores = np.array(knot_scores(level))
        probabilities = np.array([NormalDist().cdf(score) for score in scores])
        self.probabilities = constant(probabilities)
        self.gains = constant(1 / np.sqrt(probabilities * (1 - probabilities) + 1e-12))
        # Sizes are kept at a node for each doubling of the step, and interpolated.
        self.positions = constant(np.log2(np.arange(1, reach + 1)), registers=0)
        n_nodes = reach.bit_length() + 1
        growth = 2 ** (np.arange(n_nodes) / 3)
        self.sizes = state((n_nodes, 2), registers=0, initial=np.outer(growth, [first_size, 0]))
        self.by_step = state((reach, 2), registers=0, initial=[1, 0])
        self.by_phase = state((_N_PHASES, 2), registers=0, initial=[1, 0])  # each with its count
        self.by_level = state((_N_LEVELS, 2), registers=0, initial=[1, 0])
        self.usual_factor = state(initial=1.0)  # the mean of those two's product
        first = NORMAL * scores * (1 + spec.tails * scores**2)
        self.knots = state((n_bands(reach), N_KNOTS), registers=0, initial=first)
        self.n_trials = state(n_bands(reach), registers=0)
        self.ordered = scratch(N_KNOTS, registers=0)

    @inline
    def knows(self, step: int) -> bool:
        """Whether this step has been scored."""
        return bool(step < self.reach and self.by_step[step, 1] >= 1)

    @kernel
    def size(self, step: int) -> float:
        position = self.positions[step]
        node, sizes = int(position), self.sizes
        smooth = sizes[node, 0] + (position - node) * (sizes[node + 1, 0] - sizes[node, 0])
        return float(smooth * self.by_step[step, 0])

    @inline
    def factor(self, place: tuple[int, int]) -> float:
        return float(self.by_phase[place[0], 0] * self.by_level[place[1], 0])

    @kernel
    def quantiles(self, step: int) -> Tensor:
        """Those of the scaled errors, in order. The interval's two lie on either side of zero."""
        band, ordered = band_of(min(step, self.reach - 1)), self.ordered
        knots = self.knots[band]
        # A scale that rests on few errors is itself in doubt.
        widening = 1 + 2 / (self.n_trials[band] + 2)
        lower, upper = min(knots[LOWER_KNOT], 0.0), max(knots[UPPER_KNOT], 0.0)
        median = clipped(knots[MEDIAN_KNOT], lower, upper)
        ordered[0], ordered[6] = min(knots[0], lower), max(knots[6], upper)
        ordered[2], ordered[4] = clipped(knots[2], lower, median), clipped(knots[4], median, upper)
        ordered[LOWER_KNOT], ordered[MEDIAN_KNOT], ordered[UPPER_KNOT] = lower, median, upper
        for i in range(N_KNOTS):
            ordered[i] *= widening
        return ordered

    @kernel
    def learn_scale(self, step: int, place: tuple[int, int], size: float, share: float) -> None:
        """Take in an error's size over the volatility. It is this share of a trial in its band."""
        ratio = within(size / (self.size(step) * self.factor(place)), 0.0, _LARGEST_ERROR)
        position = self.positions[step]
        node = int(position)
        self._move(self.sizes[node], ratio, (node + 1 - position) * share, 0.5, self.memory)
        self._move(self.sizes[node + 1], ratio, (position - node) * share, 0.5, self.memory)
        self._move(self.by_step[step], ratio, 1.0, self.step_hesitation, self.memory)
        self.usual_factor += (self.factor(place) - self.usual_factor) * share / 50
        for factors, index in ((self.by_phase, place[0]), (self.by_level, place[1])):
            factor = factors[index]
            pulled = ratio + self.least_factor * (1 / factor[0] - 1)
            self._move(factor, pulled, math.sqrt(share), self.hesitation, self.factor_memory)

    @kernel
    def _move(
        self, estimate: Tensor, ratio: float, weight: float, hesitation: float, memory: float
    ) -> None:
        """Update a running mean and its count, by an observation over that mean."""
        estimate[1] = min(estimate[1] + weight, memory)
        moved = estimate[0] * (1 + weight * (ratio - 1) / (estimate[1] + hesitation))
        estimate[0] = clipped(moved, _LEAST_SIZE, 1 / _LEAST_SIZE)

    @kernel
    def learn_quantiles(
        self, step: int, place: tuple[int, int], error: float, given: Tensor, share: float
    ) -> None:
        """Take in an error over the scale that it was given, and the quantiles given with that."""
        band = band_of(step)
        knots, present = self.knots[band], self.quantiles(step)
        self.n_trials[band] += share
        rate = max(1 / (self.n_trials[band] + self.conviction), self.rate) * share
        # Where next to nothing ever happens, being right must not narrow the other intervals.
        rate *= min(3 * self.factor(place) / self.usual_factor, 1.0)
        for i in range(N_KNOTS):
            pull = (self.probabilities[i] - (error <= given[i])) * self.gains[i]
            moved = knots[i] + clipped(rate * pull, -0.3, 0.3) * (abs(knots[i]) + 0.3)
            # A knot that its neighbours hold in place must not wander far behind them.
            slack = 0.5 * abs(present[i]) + 0.1
            knots[i] = clipped(moved, max(present[i] - slack, -1e3), min(present[i] + slack, 1e3))


class IssuedQuantiles(Part):
    """For each trial, the uncertainty as it stood at the origin.

    A trial's errors are correlated. Held to intervals that its earlier steps had widened, the
    later ones would seem well covered, and the intervals would stay too narrow.
    """

    def __init__(self, n_trials: int, reach: int) -> None:
        self.sizes = sequence((n_trials, reach), np.float32, registers=0)
        self.by_phase = sequence((n_trials, _N_PHASES), np.float32, registers=0)
        self.by_level = sequence((n_trials, _N_LEVELS), np.float32, registers=0)
        self.knots = sequence((n_trials, n_bands(reach), N_KNOTS), registers=0)

    @kernel
    def record(self, slot: int, uncertainty: Uncertainty) -> None:
        for step in range(uncertainty.reach):
            self.sizes[slot, step] = uncertainty.size(step)
        for phase in range(_N_PHASES):
            self.by_phase[slot, phase] = uncertainty.by_phase[phase, 0]
        for level in range(_N_LEVELS):
            self.by_level[slot, level] = uncertainty.by_level[level, 0]
        for band in range(len(uncertainty.knots)):
            assign(self.knots[slot, band], uncertainty.quantiles(1 << band >> 1))

    @inline
    def scale(self, slot: int, step: int, place: tuple[int, int]) -> float:
        """Over the volatility."""
        factor = self.by_phase[slot, place[0]] * self.by_level[slot, place[1]]
        return float(self.sizes[slot, step] * factor)


@inline
def place_of(time: int, period: int, z_score: float) -> tuple[int, int]:
    """The bins of a row's phase, and of its forecast's level."""
    period = max(period, 1)
    phase = time % period if period <= _N_PHASES else time % period * _N_PHASES // period
    return phase, int(within(1.5 * z_score + _N_LEVELS / 2, 0.0, _N_LEVELS - 1.0))
