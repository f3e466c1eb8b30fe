"""The eigenpairs above 1 of a symmetric tridiagonal matrix, one to a vector lane."""

import math
from typing import Any

import numpy as np

from ..linalg import add_scaled, dot, rescale, transpose
from ..machine import Part, Tensor, inline, kernel, scratch, vectors, where, zeros

MAX_PASSES = 80
MAX_SOLVES = 5


class TopEigenpairs(Part):
    """Sturm counts say how many eigenvalues exceed a shift, so none can be missed.

    Newton's method within their brackets finds the values, inverse iteration the vectors, and
    Gram-Schmidt separates those of a cluster. O(n) a pass for each vector of eigenvalues.
    """

    def __init__(self, n: int, n_shifts: int, dtype: Any) -> None:
        self.epsilon = float(np.finfo(dtype).eps)
        width, lanes = max(n, n_shifts), {"dtype": dtype, "registers": 2}
        self.diagonal, self.coupling = scratch(n, dtype), scratch(n + 1, dtype)
        self.values = scratch(width, **lanes)  # the shifts, until they have converged
        self.n_above = scratch(width, **lanes)
        self.newton_step = scratch(width, **lanes)
        self.inverse_pivots = scratch((n, width), **lanes)
        self.columns = scratch((n, width), **lanes)
        self.rows = scratch((n, n), dtype)
        # Each eigenvalue's bracket, the counts at its two ends, and the last move of its shift.
        self.brackets = scratch((n, 5), registers=0)

    @kernel
    def factorise(self, n_shifts: int) -> None:
        """T - shift = L D Lᵀ for each of the first `values`; D's signs give `n_above`."""
        for j in vectors(self.values[:n_shifts], 2):
            shift = self.values[j]
            count = inverse = log_slope = total = zeros(self.values, j)
            for i in range(len(self.diagonal)):
                carried = self.coupling[i] * self.coupling[i] * inverse
                pivot = (self.diagonal[i] - shift) - carried
                pivot = where(abs(pivot) < self.epsilon, -self.epsilon, pivot)
                self.inverse_pivots[i, j] = inverse = 1.0 / pivot
                count = where(pivot > 0.0, count + 1.0, count)
                log_slope = (carried * log_slope - 1.0) * inverse
                total += log_slope
            self.n_above[j] = count
            self.newton_step[j] = -1.0 / total

    @kernel
    def find(self, k: int, low: float, high: float, tolerance: float) -> bool:
        """Put the k eigenpairs in (low, high) into `values` and `rows`; false if uncertified."""
        for i in range(k):
            bracket = self.brackets[i]
            bracket[0], bracket[1], bracket[2], bracket[3], bracket[4] = low, high, k, 0, high
            self.values[i] = low + (high - low) * (k - i) / (k + 1)
        for _ in range(MAX_PASSES):
            self.factorise(k)
            settled = True
            for i in range(k):
                settled &= self._move_shift(i, 4 * self.epsilon * high)
            if settled:
                break

        columns, rows = self.columns[:, :k], self.rows[:k]
        seed = 0
        for i in range(len(columns)):
            for c in range(k):
                seed = (seed * 25173 + 13849) & 0xFFFF
                columns[i, c] = seed / 0x8000 - 1.0
        for solves in range(1, MAX_SOLVES + 1):
            self._solve(columns)
            transpose(rows, columns)
            _orthonormalise(rows)
            if solves > 1 and self._certify(k, tolerance):
                return True
            transpose(columns, rows)
        return False

    @inline
    def _move_shift(self, i: int, resolution: float) -> bool:
        """Narrow the bracket of the i-th largest eigenvalue; true once the shift is on it."""
        bracket, shift, step = self.brackets[i], self.values[i], self.newton_step[i]
        end = 0 if self.n_above[i] > i else 1
        bracket[end], bracket[2 + end] = shift, self.n_above[i]
        low, high = bracket[0], bracket[1]
        inward = step if end == 0 else -step
        trusted = bracket[2] - bracket[3] == 1 and 0 <= inward < high - low
        if high - low <= resolution or (trusted and inward <= resolution):
            return True
        if not (trusted and inward <= 0.5 * bracket[4]):
            step = 0.5 * (low + high) - shift
        self.values[i], bracket[4] = shift + step, abs(step)
        return False

    @inline
    def _solve(self, b: Tensor) -> None:
        """Overwrite each column with (T - its shift)⁻¹ times itself."""
        for j in vectors(b, 2):
            carried = zeros(b, j)
            for i in range(len(b)):
                b[i, j] = carried = (b[i, j] - self.coupling[i] * carried) * self.inverse_pivots[
                    i, j
                ]
            for i in range(len(b) - 2, -1, -1):
                ratio = self.coupling[i + 1] * self.inverse_pivots[i, j]
                b[i, j] = carried = b[i, j] - ratio * carried

    @inline
    def _certify(self, k: int, tolerance: float) -> bool:
        """Whether each pair has a small residual, or lies so near 1 that its vector is moot."""
        n, certified = len(self.diagonal), True
        for c in range(k):
            v, total = self.rows[c], 0.0
            for i in range(n):
                neighbours = self.coupling[i] * v[max(i - 1, 0)]
                neighbours += self.coupling[i + 1] * v[min(i + 1, n - 1)]
                residual = (self.diagonal[i] - self.values[c]) * v[i] + neighbours
                total += residual * residual
            certified &= min(math.sqrt(total), self.values[c] - 1.0) <= tolerance and total < 1e6
        return certified


@inline
def _orthonormalise(rows: Tensor) -> None:
    for i in range(len(rows)):
        row = rows[i]
        rescale(row, 1.0 / math.sqrt(dot(row, row)))
        # A row that loses much of its length has lost accuracy too, and goes round again.
        for _ in range(3 if i else 0):
            for earlier in range(i):
                add_scaled(row, -dot(row, rows[earlier]), rows[earlier])
            kept = math.sqrt(dot(row, row))
            rescale(row, 1.0 / kept)
            if kept > 0.5:
                break
