"""The partitioned-block frequency-domain Kalman filter, which finds each step of the long taps.

After Enzner and Vary (2006), and Kuech, Mabande and Enzner (2014). The taps are cut into partitions
of one block, and each frequency of each partition has a variance of its own. A spectrum is a row of
real parts and then imaginary ones, taken over two blocks from the newest row backwards. All of this
only steers the steps, so single precision is enough.
"""

from typing import Any

import numpy as np

from ..linalg import clear, matmul, rescale, vecmat
from ..machine import Part, Tensor, constant, inline, kernel, scratch, sequence, state, vectors

BLOCK = 64  # the rows between steps, the taps in a partition, and the frequencies in a spectrum

PRIOR, FADE = 4.0, 1.25  # the first variances' sum, and the power of age by which they fall
# Variances drift to a resting level, of which one part fades with age and the other lies where the
# taps are large. Its sum is fixed: one that grew with the taps would diverge under a pure tone.
DRIFT, RESTING_BY_AGE, RESTING_BY_SIZE = 0.001, 0.1, 1.0
HASTE = 0.2  # further drift, for each unit of evidence that the plant has changed
SHRINK = 0.4  # the share of what a block reveals that is taken as known
NOISE_RATE, LEAST_NOISE = 0.2, 1e-6
SPILL = 0.1  # of each frequency's power into its neighbours, since a block has sharp edges


class Spectra(Part):
    """Each input's spectrum as it was at the end of each of the last blocks, in a ring."""

    def __init__(self, n_inputs: int, n_partitions: int) -> None:
        angles = np.pi / BLOCK * np.outer(np.arange(2 * BLOCK), np.arange(BLOCK))
        transform = np.hstack([np.cos(angles), -np.sin(angles)])
        inverse = transform[:BLOCK].T / BLOCK  # to the taps of one partition
        inverse[0] /= 2
        self.transform, self.inverse = (constant(m, np.float32) for m in (transform, inverse))
        self.ring = sequence((n_inputs, n_partitions, 2 * BLOCK), np.float32)
        self.sums = sequence((n_inputs, n_partitions), registers=0)  # frequency zero, uncentred
        self.newest = sequence((), np.int64, below=n_partitions)

    @inline
    def of(self, i: int, partition: int) -> Tensor:
        slot, n = self.newest + partition, self.ring.shape[1]
        return self.ring[i, slot - n if slot >= n else slot]

    @kernel
    def take_block(self, past: Any) -> None:
        self.newest = (self.newest or self.ring.shape[1]) - 1
        for i in range(len(self.ring)):
            vecmat(self.of(i, 0), past.by_age(i)[1:], self.transform)
            self.sums[i, self.newest] = self.of(i, 0)[0]

    @inline
    def centre_on(self, centres: Tensor) -> None:
        for i in range(len(self.ring)):
            for slot in range(self.ring.shape[1]):
                self.ring[i, slot, 0] = self.sums[i, slot] - 2 * BLOCK * centres[i]

    @inline
    def convert(self, i: int, change: tuple[float, float]) -> None:
        for slot in range(self.ring.shape[1]):
            rescale(self.ring[i, slot], change[0])
            self.sums[i, slot] = change[0] * self.sums[i, slot] + 2 * BLOCK * change[1]


class Kalman(Part):
    """For one output."""

    def __init__(self, n_inputs: int, n_partitions: int) -> None:
        by_age = np.arange(1.0, n_partitions + 1) ** -FADE
        by_age /= n_inputs * by_age.sum()
        shape, single = (n_inputs, n_partitions, BLOCK), np.float32
        self.by_age = constant(by_age, registers=0)
        self.variances = state(shape, single, initial=PRIOR * by_age[:, None])
        self.noise = state(BLOCK, single)
        self.step = state(shape, single)
        self.E, self.expected, self.gain = (scratch(n * BLOCK, single) for n in (2, 1, 1))
        self.changes = scratch((n_partitions, 2 * BLOCK), single)

    @kernel
    def find_step(
        self, spectra: Any, errors: Tensor, share: float, sizes: Tensor, evidence: float
    ) -> None:
        """Fill `step`, from a block in which this share of the rows had a target.

        `sizes` are the partitions' norms, over their sum.
        """
        vecmat(self.E, errors, spectra.transform[:BLOCK])
        self._find_gain(spectra)
        Er, Ei, drift = self.E[:BLOCK], self.E[BLOCK:], DRIFT + HASTE * evidence
        for i in range(len(self.variances)):
            for k in range(len(self.changes)):
                S, P, change = spectra.of(i, k), self.variances[i, k], self.changes[k]
                resting = RESTING_BY_AGE * self.by_age[k] + RESTING_BY_SIZE * sizes[i, k]
                for f in vectors(P):
                    real, imaginary, rate = S[f], S[BLOCK:][f], P[f] * self.gain[f]
                    change[f] = rate * (real * Er[f] + imaginary * Ei[f])
                    change[BLOCK:][f] = rate * (imaginary * Er[f] - real * Ei[f])
                    revealed = rate * (real * real + imaginary * imaginary) * P[f]
                    P[f] += share * (drift * (resting - P[f]) - SHRINK * revealed)
            matmul(self.step[i], self.changes, spectra.inverse)

    @inline
    def _find_gain(self, spectra: Any) -> None:
        """One over the power that the error should have: the noise's, and the variances' part."""
        E, noise, expected = self.E, self.noise, self.expected
        rate = NOISE_RATE if noise[0] else 1.0
        for f in vectors(noise):
            power = E[f] * E[f] + E[BLOCK:][f] * E[BLOCK:][f] + BLOCK * LEAST_NOISE
            noise[f] += rate * (power - noise[f])
            expected[f] = 0.5 * (noise[f] + power)  # so a second talker counts at once
        for i in range(len(self.variances)):
            for k in range(len(self.changes)):
                S, P = spectra.of(i, k), self.variances[i, k]
                for f in vectors(P):
                    expected[f] += P[f] * (S[f] * S[f] + S[BLOCK:][f] * S[BLOCK:][f])
        for f in range(BLOCK):
            neighbours = expected[abs(f - 1)] + expected[min(f + 1, BLOCK - 1)]
            self.gain[f] = 1 / (expected[f] + SPILL * neighbours)

    @kernel
    def start_afresh(self) -> None:
        clear(self.noise)
        for i in range(len(self.variances)):
            for k in range(len(self.changes)):
                for f in vectors(self.noise):
                    self.variances[i, k, f] = PRIOR * self.by_age[k]
