"""The singular value decomposition by one-sided Jacobi rotations: slow, and hard to upset."""

import math

from ..linalg import clear, dot
from ..machine import Tensor, inline, kernel, vectors

MAX_SWEEPS = 60


@inline
def _rotate(a: Tensor, b: Tensor, cosine: float, sine: float) -> None:
    for j in vectors(a):
        a[j], b[j] = cosine * a[j] - sine * b[j], sine * a[j] + cosine * b[j]


@kernel
def orthogonalise_rows(rows: Tensor, rotation: Tensor, epsilon: float) -> None:
    """Rotate `rows` until they are orthogonal, so that their lengths are the singular values.

    The original is then rotationᵀ @ rows.
    """
    for i in range(len(rotation)):
        clear(rotation[i])
        rotation[i, i] = 1.0
    threshold = epsilon * math.sqrt(rows.shape[1])
    for _ in range(MAX_SWEEPS):
        settled = True
        for p in range(len(rows)):
            for q in range(p):
                pp, qq, pq = dot(rows[p], rows[p]), dot(rows[q], rows[q]), dot(rows[p], rows[q])
                if abs(pq) > threshold * math.sqrt(pp) * math.sqrt(qq) > 0:
                    settled = False
                    cotangent = 0.5 * (qq - pp) / pq
                    root = math.sqrt(1.0 + cotangent * cotangent)
                    tangent = math.copysign(1.0 / (abs(cotangent) + root), cotangent)
                    cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
                    _rotate(rows[p], rows[q], cosine, cosine * tangent)
                    _rotate(rotation[p], rotation[q], cosine, cosine * tangent)
        if settled:
            return
