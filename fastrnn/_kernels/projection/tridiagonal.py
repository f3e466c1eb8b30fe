"""Householder reduction of a symmetric matrix to tridiagonal form, and the way back."""

import math

from ..linalg import add_scaled, dot, vecmat
from ..machine import Tensor, kernel, vectors, where


@kernel
def reduce(matrix: Tensor, diagonal: Tensor, coupling: Tensor, work: Tensor) -> None:
    """Find T = Qᵀ·matrix·Q; `coupling[i]` joins i - 1 and i. O(n³).

    Q is a product of reflections I - u uᵀ, and row n of `matrix` is left holding the u that acts
    on the first n coordinates. Working from the last row keeps every vector aligned.
    """
    for n in range(len(matrix) - 1, 0, -1):
        u, p, block = matrix[n, :n], work[:n], matrix[:n, :n]
        diagonal[n] = matrix[n, n]
        for j in vectors(u):
            u[j] = where(j < n, u[j], 0.0)
        last, norm = u[n - 1], math.sqrt(dot(u, u))
        coupling[n] = alpha = -math.copysign(norm, last)
        # So small a row is below rounding, and its square may be inexact from underflow.
        scale = 1.0 / math.sqrt(norm * (norm + abs(last))) if norm > 1e-15 else 0.0
        for j in vectors(u):
            u[j] = scale * where(j < n - 1, u[j], where(j < n, u[j] - alpha, 0.0))

        vecmat(p, u, block)
        add_scaled(p, -0.5 * dot(u, p), u)
        for i in range(n):
            u_i, p_i = u[i], p[i]
            for j in vectors(block):
                block[i, j] = block[i, j] - u_i * p[j] - p_i * u[j]
    diagonal[0], coupling[0] = matrix[0, 0], 0.0


@kernel
def restore(rows: Tensor, reflections: Tensor) -> None:
    """Turn eigenvectors of T into those of the matrix that `reduce` was given."""
    for n in range(1, len(reflections)):
        u = reflections[n, :n]
        for i in range(len(rows)):
            add_scaled(rows[i], -dot(u, rows[i]), u)
