"""A Kalman filter's covariance in a quarter of the memory traffic."""

import math
from typing import Any

import numpy as np

from ..._kernels.linalg import add_scaled, clear, dot
from ..._kernels.machine import (
    Part,
    Static,
    Tensor,
    horizontal_sum,
    inline,
    kernel,
    lanes_at,
    register_count,
    scratch,
    state,
    vector_bytes,
    vectors,
    zeros,
)

_SHIFT = 4
SIDE = 1 << _SHIFT  # of a tile; the same on every processor, since tiles are saved
_ROUNDING = 2e-5  # the least share by which a variance drifts, to outgrow rounding errors


class TiledCovariance(Part):
    """Does what `kalman.Covariance` does, in single precision, and in one pass over half of P.

    P is symmetric, so only the square tiles on and below its diagonal are kept, row by row. Each
    downdate u uᵀ waits, and is applied while the next measurement reads the tiles.
    """

    def __init__(self, n_weights: int, block: int, prior: float) -> None:
        """Only weights in the same run of about `block` have a covariance."""
        n_sides = math.ceil(n_weights / SIDE)
        self.span = math.ceil(n_sides / math.ceil(n_weights / block))  # tiles along a block
        # A tile is swept in strips, so that four rows and their sums stay in registers.
        self.prior = prior
        self.registers = Static(min(4 * SIDE // vector_bytes(), register_count() // 16))
        n_tiles = sum(side % self.span + 1 for side in range(n_sides))
        self.tiles = state((n_tiles, SIDE, SIDE), np.float32)
        self.waiting = state(n_sides * SIDE, np.float32)
        self.gain = scratch(n_sides * SIDE, np.float32)
        self.cost = n_tiles * SIDE * SIDE * 3

    def initialise(self, memory: Any) -> None:
        lengths = np.arange(self.gain.shape[0] // SIDE) % self.span + 1
        memory[self.tiles][np.cumsum(lengths) - 1] = self.prior * np.eye(SIDE)

    @kernel
    def observe(self, theta: Tensor, h: Tensor, precision: float, pull: float) -> bool:
        """Absorb one measurement of h·theta; `pull` is its precision times its innovation.

        False if rounding has cost P its positivity, so that it had to start again.
        """
        gain = self.gain
        clear(gain)
        tile = 0
        for side in range(len(gain) // SIDE):
            length = side % self.span + 1
            for i in range(0, SIDE, 4):
                self._sweep(self.tiles[tile : tile + length], side, i, h)
            tile += length
        variance = dot(gain, h)
        if not variance >= 0:
            self.restart()
            return False
        shrink = 1.0 / (1.0 + precision * variance)
        add_scaled(theta, pull * shrink, gain)
        scale = math.sqrt(precision * shrink)
        for j in vectors(gain):
            self.waiting[j] = scale * gain[j]
        return True

    @inline
    def _sweep(self, tiles: Tensor, side: int, i: int, h: Tensor) -> None:
        """Downdate four rows of a row of tiles, and add their part of P h to the gain."""
        u, gain, row = self.waiting, self.gain, side * SIDE + i
        u0, u1, u2, u3 = u[row], u[row + 1], u[row + 2], u[row + 3]
        h0, h1, h2, h3 = h[row], h[row + 1], h[row + 2], h[row + 3]
        sum0 = sum1 = sum2 = sum3 = zeros(u, lanes_at(u, 0, self.registers))
        first = (side + 1 - len(tiles)) * SIDE
        for column in range(0, len(tiles) * SIDE, self.registers * u.lanes):
            P, j = tiles[column >> _SHIFT, i:], lanes_at(u, first + column, self.registers)
            u_j, h_j, k = u[j], h[j], lanes_at(u, column & (SIDE - 1), self.registers)
            p0, p1 = P[0, k] - u0 * u_j, P[1, k] - u1 * u_j
            p2, p3 = P[2, k] - u2 * u_j, P[3, k] - u3 * u_j
            P[0, k], P[1, k], P[2, k], P[3, k] = p0, p1, p2, p3
            sum0, sum1 = sum0 + p0 * h_j, sum1 + p1 * h_j
            sum2, sum3 = sum2 + p2 * h_j, sum3 + p3 * h_j
            if first + column < side * SIDE:  # the tile also stands for its mirror image
                gain[j] = gain[j] + h0 * p0 + h1 * p1 + h2 * p2 + h3 * p3
        gain[row], gain[row + 1] = horizontal_sum(sum0), horizontal_sum(sum1)
        gain[row + 2], gain[row + 3] = horizontal_sum(sum2), horizontal_sum(sum3)

    @kernel
    def diffuse(self, noise: float) -> None:
        """Let each weight drift by this variance, up to the prior."""
        tile = -1
        for side in range(len(self.waiting) // SIDE):
            tile += side % self.span + 1
            for i in range(SIDE):
                variance = self.tiles[tile, i, i] - self.waiting[side * SIDE + i] ** 2
                growth = max(noise, _ROUNDING * variance)
                self.tiles[tile, i, i] += min(growth, self.prior - variance)

    @kernel
    def restart(self) -> None:
        """Go back to the prior."""
        clear(self.waiting)
        for tile in range(len(self.tiles)):
            for i in range(SIDE):
                clear(self.tiles[tile, i])
        self.diffuse(self.prior)
