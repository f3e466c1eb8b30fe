"""Householder reduction of a symmetric matrix to tridiagonal form, and the way back."""

import math

from ..linalg import add_scaled, clear, dot
from ..machine import Lanes, Tensor, inline, kernel, lanes_at, vectors, where, zeros


@inline
def _make_reflector(row: Tensor) -> float:
    """Replace `row` by the u for which I - u uᵀ leaves only its last entry, and return that."""
    n = len(row)
    for j in vectors(row):
        row[j] = where(j < n, row[j], 0.0)
    last, norm = row[n - 1], math.sqrt(dot(row, row))
    alpha = -math.copysign(norm, last)
    # So small a row is below rounding, and its square may be inexact from underflow.
    scale = 1.0 / math.sqrt(norm * (norm + abs(last))) if norm > 1e-15 else 0.0
    for j in vectors(row):
        row[j] = scale * where(j < n - 1, row[j], where(j < n, row[j] - alpha, 0.0))
    return alpha


@inline
def _sweep(block: Tensor, u: Tensor, p: Tensor, v: Tensor, product: Tensor, j: Lanes) -> None:
    """block -= u pᵀ + p uᵀ, and then product = v @ block, for some columns in one pass."""
    u_j, p_j, total = u[j], p[j], zeros(block, j)
    for i in range(len(block)):
        block[i, j] = updated = block[i, j] - u[i] * p_j - p[i] * u_j
        total += v[i] * updated
    product[j] = total


@kernel
def reduce(matrix: Tensor, diagonal: Tensor, coupling: Tensor, work: Tensor) -> None:
    """Find T = Qᵀ·matrix·Q; `coupling[i]` joins i - 1 and i. O(n³).

    Q is a product of reflections I - u uᵀ, and row n of `matrix` is left holding the u that acts
    on the first n coordinates. Working from the last row keeps every vector aligned. Each
    reflection is applied during the pass that prepares the next.
    """
    u, p, product = work[0], work[0], work[1]
    clear(p)
    for n in range(len(matrix) - 1, -1, -1):
        row, block = matrix[n, : n + 1], matrix[:n, :n]
        for j in vectors(row):
            row[j] = row[j] - u[n] * p[j] - p[n] * u[j]
        v, diagonal[n] = row[:n], row[n]
        coupling[n] = _make_reflector(v) if n else 0.0
        column = 0
        while n - column > 3 * block.lanes:
            _sweep(block, u, p, v, product, lanes_at(block, column, 4))
            column += 4 * block.lanes
        while column < n:
            _sweep(block, u, p, v, product, lanes_at(block, column, 1))
            column += block.lanes
        add_scaled(product, -0.5 * dot(v, product), v)
        u, p, product = v, product, p


@kernel
def restore(rows: Tensor, reflections: Tensor) -> None:
    """Turn eigenvectors of T into those of the matrix that `reduce` was given."""
    for n in range(1, len(reflections)):
        u = reflections[n, :n]
        for i in range(len(rows)):
            add_scaled(rows[i], -dot(u, rows[i]), u)
