"""Clips a matrix's singular values to a radius, by the cheapest method that can be certified.

1. No singular value has moved further than the matrix has since bounds on the largest two were
   last found (Weyl). Often that proves the matrix is inside.
2. If it proves that at most one is over, power iteration refines last step's vector.
3. Otherwise the Gram matrix is made tridiagonal, and every eigenpair over the radius is found.
4. If that fails its check, or the matrix is so large that its Gram matrix is too coarse, an SVD.
"""

import math
from typing import Any

import numpy as np

from ..linalg import (
    add_matmul,
    copy,
    copy_rows,
    dot,
    gram,
    matmul,
    rescale,
    squared_distance,
    transpose,
)
from ..machine import Part, Tensor, constant, inline, kernel, scratch, state
from .eigen import TopEigenpairs
from .jacobi import orthogonalise_rows
from .power import refine_top
from .tridiagonal import reduce, restore

# The shares of the radius at which singular values are counted, to bound the largest two.
LADDER = 1 - 0.002 * np.arange(16) ** 2
# In squared radii; rounding in the Gram matrix grows with it.
LARGEST_EIGENVALUE = 64.0
# A matrix found this far inside gets new bounds, which will spare it the next steps' work.
WELL_INSIDE = 0.96


class Workspace(Part):
    """Scratch memory for one of a stack of matrices, taken as tall: (long, short)."""

    def __init__(self, stack: Any) -> None:
        short, long = sorted(stack.shape[1:])
        dtype = stack.dtype
        # The first rung forgives rounding, or values that were just clipped would be again.
        rungs = LADDER**2
        rungs[0] += 16 * np.finfo(dtype).eps
        self.ladder = constant(rungs, dtype)
        self.eigen = TopEigenpairs(short, len(LADDER), dtype)
        self.gram = scratch((short, short), dtype)
        self.tall = scratch((long, short), dtype)
        self.wide = scratch((short, long), dtype)
        self.images = scratch((long, short), dtype)
        self.work = scratch((2, short), dtype)


class SpectralBall(Part):
    """Keeps `stack[index]` within `radius`, whatever is done to it between projections."""

    def __init__(self, stack: Any, index: int, radius: float, workspace: Workspace) -> None:
        self.matrix = stack.view(lambda matrices: matrices[index])
        self.radius, self.space = radius, workspace
        # `first` and `second` bound the two largest singular values of `reference`.
        self.reference = state(stack.kernel_shape[1:], stack.dtype)
        self.first, self.second = state(), state()
        self.top_vector = state(min(stack.shape[1:]), stack.dtype)

    @kernel
    def project(self) -> bool:
        """False if the matrix is not finite."""
        matrix, space = self.matrix, self.space
        drift = math.sqrt(squared_distance(matrix, self.reference))
        if not drift < math.inf:
            return False
        first, second = (self.first + drift) / self.radius, (self.second + drift) / self.radius
        if first <= 1:
            return True

        is_wide = len(matrix) < matrix.shape[1]
        tall = space.tall if is_wide else matrix
        if is_wide:
            transpose(tall, matrix)
        gram(space.gram, tall)
        for i in range(len(space.gram)):
            rescale(space.gram[i], 1.0 / (self.radius * self.radius))

        rebounded = not (second < 1 and self._clip_top(tall, second * second))
        if rebounded and not self._clip_all(tall, first * first):
            self._clip_by_svd(tall)
        if is_wide:
            transpose(matrix, tall)
        if rebounded:
            copy_rows(self.reference, matrix)
        return True

    @inline
    def _clip_top(self, tall: Tensor, rest: float) -> bool:
        space, eigen = self.space, self.space.eigen
        likely, tolerance = (self.second / self.radius) ** 2, 8 * eigen.epsilon
        value = refine_top(space.gram, self.top_vector, rest, likely, tolerance, space.work)
        if value > 1:
            eigen.values[0] = value
            copy(eigen.rows[0], self.top_vector)
            self._remove_excess(tall, 1)
        return value > WELL_INSIDE

    @kernel
    def _clip_all(self, tall: Tensor, high: float) -> bool:
        space, eigen = self.space, self.space.eigen
        reduce(space.gram, eigen.diagonal, eigen.coupling, space.work)
        gershgorin = 0.0
        for i in range(len(eigen.diagonal)):
            reach = eigen.diagonal[i] + abs(eigen.coupling[i]) + abs(eigen.coupling[i + 1])
            if not reach <= LARGEST_EIGENVALUE:
                return False
            gershgorin = max(gershgorin, reach)

        copy(eigen.values, space.ladder)
        eigen.factorise(len(space.ladder))
        for rung in range(len(space.ladder)):
            bound = self.radius * math.sqrt(space.ladder[rung]) if rung else self.radius
            if rung == 0 or eigen.n_above[rung] < 1:
                self.first = bound
            if rung == 0 or eigen.n_above[rung] < 2:
                self.second = bound

        k = int(eigen.n_above[0])
        if k:
            high = min(high, gershgorin) * (1 + 64 * eigen.epsilon)
            tolerance = (32 + len(space.gram)) * eigen.epsilon * high
            if not eigen.find(k, float(space.ladder[0]), high, tolerance):
                return False
            restore(eigen.rows[:k], space.gram)
            copy(self.top_vector, eigen.rows[0])
            self._remove_excess(tall, k)
        return True

    @kernel
    def _remove_excess(self, tall: Tensor, k: int) -> None:
        """tall -= tall · Σ (1 - 1/σ) v vᵀ, over the first k eigenpairs (σ², v)."""
        space, eigen = self.space, self.space.eigen
        rows, columns, images = eigen.rows[:k], eigen.columns[:, :k], space.images[:, :k]
        transpose(columns, rows)
        matmul(images, tall, columns)
        for i in range(k):
            rescale(rows[i], 1.0 / math.sqrt(eigen.values[i]) - 1.0)
        add_matmul(tall, images, rows)

    @kernel
    def _clip_by_svd(self, tall: Tensor) -> None:
        space = self.space
        transpose(space.wide, tall)
        orthogonalise_rows(space.wide, space.gram, space.eigen.epsilon)
        for i in range(len(space.wide)):
            singular_value = math.sqrt(dot(space.wide[i], space.wide[i]))
            if singular_value > self.radius:
                rescale(space.wide[i], self.radius / singular_value)
        matmul(tall, space.wide.T, space.gram)
        self.first = self.second = self.radius
