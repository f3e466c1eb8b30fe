"""The top eigenpair of a Gram matrix whose other eigenvalues are known to be smaller."""

import math

from ..linalg import dot, rescale, vecmat
from ..machine import Tensor, kernel, vectors

# Beyond this many products, reducing the matrix to tridiagonal form is cheaper.
MAX_PRODUCTS = 40


@kernel
def refine_top(
    gram: Tensor, v: Tensor, rest: float, likely_rest: float, tolerance: float, work: Tensor
) -> float:
    """Refine `v` by Chebyshev-accelerated power iteration, and return its eigenvalue.

    All eigenvalues but one must be at most `rest`. With that gap, the residual bounds the error
    of the vector and of the value (Kato and Temple), and so the error of clipping the value to 1.
    Returns -1 if that cannot be brought under `tolerance` quickly. `likely_rest` is a guess at a
    tighter bound, and affects only the speed.
    """
    product, older = work[0], work[1]
    products = 0.0
    while True:
        rescale(v, 1.0 / math.sqrt(dot(v, v)))
        vecmat(product, v, gram)
        value = float(dot(v, product))
        for j in vectors(v):
            older[j] = product[j] - value * v[j]
        residual = math.sqrt(dot(older, older))
        if not value > rest:
            return -1.0
        error = residual * (max(value - 1.0, 0.0) + residual) / (value - rest)
        if error <= tolerance:
            return value

        # The Chebyshev polynomials of [0, edge] grow fastest outside it.
        edge = max(rest if products else likely_rest, 0.01 * value)
        outside = 2.0 * value / edge - 1.0
        growth = math.log(outside + math.sqrt(outside * outside - 1.0))
        needed = 1.0 + math.log(2.0 * error / tolerance) / growth
        products += needed
        if not products <= MAX_PRODUCTS:
            return -1.0
        for j in vectors(v):
            older[j] = v[j]
            v[j] = (2.0 / edge) * product[j] - v[j]
        for _ in range(int(needed) - 1):
            vecmat(product, v, gram)
            for j in vectors(v):
                newer = (4.0 / edge) * product[j] - (2.0 * v[j] + older[j])
                older[j] = v[j]
                v[j] = newer
