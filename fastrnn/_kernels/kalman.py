"""The covariance of a Kalman filter over weights, whole or in diagonal blocks."""

import math
from typing import Any

import numpy as np

from .linalg import add_outer, add_scaled, clear, dot, rescale, vecmat
from .machine import Part, Tensor, inline, kernel, scratch, state


class Covariance(Part):
    """Blocks of `block` consecutive weights; O(weights · block) in time and memory.

    It is symmetric to the last bit, because each downdate is u uᵀ. It is bounded, because no
    variance grows beyond the prior. It stays positive, because each variance is raised by at
    least the downdate's rounding error, and a block that loses positivity even so starts afresh.
    """

    def __init__(self, n_weights: int, block: int, prior: float, dtype: Any) -> None:
        self.block, self.prior = min(block, n_weights), prior
        self.rounding = float(np.finfo(dtype).eps) * math.sqrt(self.block)
        self.rows = state((n_weights, self.block), dtype)
        self.gains = scratch((math.ceil(n_weights / self.block), self.block), dtype)

    def initialise(self, memory: Any) -> None:
        index = np.arange(self.rows.shape[0])
        memory[self.rows][index, index % self.block] = self.prior

    def bound(self, memory: Any) -> None:
        """Scale down, with its covariances, any variance that is above the prior."""
        for P in self._blocks(memory):
            scale = np.sqrt(self.prior / np.maximum(P.diagonal(), P.dtype.type(self.prior)))
            P *= np.outer(scale, scale)

    def variances(self, memory: Any, jacobian: Any) -> Any:
        """h P hᵀ for each row h."""
        pieces = np.split(jacobian, range(self.block, jacobian.shape[1], self.block), axis=1)
        blocks = zip(pieces, self._blocks(memory), strict=True)
        return sum(np.einsum("oi,oi->o", h @ P, h) for h, P in blocks)

    def _blocks(self, memory: Any) -> list[Any]:
        blocks = np.split(memory[self.rows], range(self.block, self.rows.shape[0], self.block))
        return [rows[:, : len(rows)] for rows in blocks]

    @inline
    def _block(self, b: int) -> Tensor:
        size = min(self.block, len(self.rows) - b * self.block)
        return self.rows[b * self.block : b * self.block + size, :size]

    @kernel
    def _start_afresh(self, P: Tensor) -> None:
        for i in range(len(P)):
            clear(P[i])
            P[i, i] = self.prior

    @inline
    def start_afresh(self) -> None:
        for b in range(len(self.gains)):
            self._start_afresh(self._block(b))

    @kernel
    def observe(self, theta: Tensor, h: Tensor, precision: float, pull: float) -> None:
        """Absorb one measurement of h·theta; `pull` is its precision times its innovation.

        `theta` and `h` need a vector of slack, as blocks begin anywhere in them.
        """
        variance = 0.0
        for b in range(len(self.gains)):
            P, h_block = self._block(b), h[b * self.block :]
            gain = self.gains[b, : len(P)]
            vecmat(gain, h_block, P)
            spread = dot(gain, h_block)
            if spread < 0:
                self._start_afresh(P)
                vecmat(gain, h_block, P)
                spread = dot(gain, h_block)
            variance += spread
        shrink = 1.0 / (1.0 + precision * variance)
        for b in range(len(self.gains)):
            P = self._block(b)
            gain = self.gains[b, : len(P)]
            add_scaled(theta[b * self.block :], pull * shrink, gain)
            rescale(gain, math.sqrt(precision * shrink))
            add_outer(P, -1.0, gain, gain)

    @kernel
    def diffuse(self, noise: float) -> None:
        """Let each weight drift by this variance."""
        for b in range(len(self.gains)):
            P = self._block(b)
            for i in range(len(P)):
                if P[i, i] <= 0:  # the noise would hide this proof of lost positivity
                    self._start_afresh(P)
                P[i, i] = min(P[i, i] + max(noise, self.rounding * P[i, i]), self.prior)
