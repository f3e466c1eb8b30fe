"""How one output's long taps, offset and share learn from its targets."""

import math
from typing import Any

import numpy as np

from ..linalg import clear, dot, rescale
from ..machine import (
    Part,
    Tensor,
    horizontal_sum,
    inline,
    kernel,
    lanes_at,
    placed,
    scratch,
    sequence,
    state,
    vectors,
    zeros,
)
from .kalman import BLOCK, Kalman
from .track_record import TrackRecord

MEMORY = 32_000.0  # rows, of the means and of the heaviest row weight
SHORT_MEMORY = 1000.0  # of the means, while the errors show that a level has moved
# Noise would let the taps wander wherever the inputs are silent, so they leak in step with it.
LEAK, LOUD = 2e-4, 0.1  # in a block, and the squared error at which it is half of that
LARGEST_NORM = 4.0  # to which new units may magnify the taps


class Fit(Part):
    """A block's step waits for a row with a target, so that no other row changes a weight."""

    def __init__(self, n_inputs: int, n_partitions: int) -> None:
        self.kalman, self.record = Kalman(n_inputs, n_partitions), TrackRecord()
        self.errors = sequence(BLOCK, np.float32)  # newest first, and weighted
        self.block_weight = sequence()  # the mean over the block's rows
        self.heaviest, self.count = state(), state()
        # Both sides are centred alike. An offset trained on the error is worse on slow plants.
        self.centres, self.level = state(n_inputs, registers=0), state()
        self.is_due, self.leak = state((), np.int64, below=2), state()
        self.sizes = scratch((n_inputs, n_partitions), registers=0)

    @inline
    def observe(self, age: int, x: Tensor, y: float, guesses: Any, weight: float) -> None:
        """`guesses` are the filter's and the network's. `age` is the row's when the block ends."""
        self.heaviest = max(weight, self.heaviest * (1 - 1 / MEMORY))
        weight /= self.heaviest
        error = y - guesses[0]
        self.errors[age] = weight * error
        self.block_weight += weight / BLOCK
        self.record.observe(weight, guesses[0] - self.level, error, y - guesses[1])
        self.count = min(self.count + weight, MEMORY)
        rate = weight / self.count
        self.level += rate * (y - self.level)
        for i in range(len(self.centres)):
            self.centres[i] += rate * (x[i] - self.centres[i])

    @kernel
    def end_block(self, taps: Tensor, spectra: Any) -> None:
        spectra.centre_on(self.centres)
        self._measure(taps)
        change = self.record.evidence_of_change()
        self.kalman.find_step(spectra, self.errors, self.block_weight, self.sizes, change)
        power = dot(self.errors, self.errors) / BLOCK
        self.leak = LEAK * power / (power / self.block_weight + LOUD)
        if self.record.is_biased():
            self.count = min(self.count, SHORT_MEMORY)
        self.record.fade(self.block_weight)
        clear(self.errors)
        self.block_weight, self.is_due = 0.0, 1

    @inline
    def _measure(self, taps: Tensor) -> None:
        sizes, total = self.sizes, 1e-30
        for i in range(len(sizes)):
            for k in range(sizes.shape[1]):
                partition = taps[i, k * BLOCK : (k + 1) * BLOCK]
                sizes[i, k] = math.sqrt(dot(partition, partition))
                total += sizes[i, k]
        for i in range(len(sizes)):
            for k in range(sizes.shape[1]):
                sizes[i, k] /= total

    @kernel
    def take_step(self, taps: Tensor) -> None:
        step = self.kalman.step
        for i in range(len(step)):
            for k in range(step.shape[1]):
                partition = taps[i, k * BLOCK : (k + 1) * BLOCK]
                for j in vectors(partition):
                    partition[j] += placed(step[i, k], 0, partition, j) - self.leak * partition[j]
        self.is_due = 0

    @inline
    def offset(self, taps: Tensor) -> float:
        offset: float = self.level
        for i in range(len(taps)):
            offset -= self.centres[i] * _sum(taps[i])
        return offset

    @inline
    def convert_input(self, taps: Tensor, i: int, change: tuple[float, float]) -> float:
        """Returns what that adds to the offset."""
        before = self.centres[i] * _sum(taps[i])
        self.centres[i] = change[0] * self.centres[i] + change[1]
        self._magnify(taps, i, 1 / change[0])
        return float(before - self.centres[i] * _sum(taps[i]))

    @inline
    def convert_target(self, taps: Tensor, change: tuple[float, float]) -> None:
        factor, shift = change
        self.level = factor * self.level + shift
        self.record.rescale(factor, factor * factor)
        rescale(self.errors, factor)
        rescale(self.kalman.noise, factor * factor)
        for i in range(len(taps)):
            self._magnify(taps, i, factor)

    @kernel
    def _magnify(self, taps: Tensor, i: int, factor: float) -> None:
        """The filter goes on predicting as it did, unless it would blow up a fit to quiet noise."""
        factor = min(factor, max(1.0, LARGEST_NORM / math.sqrt(dot(taps[i], taps[i]) + 1e-30)))
        rescale(taps[i], factor)
        for k in range(self.kalman.step.shape[1]):
            rescale(self.kalman.step[i, k], min(factor, 1.0))


@kernel
def _sum(taps: Tensor) -> float:
    total = zeros(taps, lanes_at(taps, 0, 4))
    for j in vectors(taps, 4):
        total += taps[j]
    return float(horizontal_sum(total))
