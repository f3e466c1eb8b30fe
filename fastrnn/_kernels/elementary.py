"""Vector tanh, sigmoid and exp, accurate to a few units in the last place.

They write x = r + k·ln(2)/2 with |r| ≤ ln(2)/4 and take tanh r = p/q, a minimax rational
function. Then exp 2x = 2^k (q + p)/(q - p), and each needs one division. NaN passes through.
"""

import math

from .machine import Vector, inline, maximum, minimum, power_of_two, splat, where

_HALF_LN2 = math.log(2) / 2
# Adding one of these rounds to an integer k, and leaves k plus the exponent bias in the low bits.
_ROUND_DOUBLE = 1.5 * 2**52 + 1023
_ROUND_SINGLE = 1.5 * 2**23 + 127
# Few enough bits that k times it is exact in either precision.
_HALF_LN2_HEAD = 355 / 1024
_HALF_LN2_TAIL = -0.00010609722002734529


@inline
def _reduce(x: Vector) -> tuple[Vector, Vector]:
    """k and 2^k."""
    rounder = _ROUND_DOUBLE if x.itemsize == 8 else _ROUND_SINGLE
    biased = x * (1 / _HALF_LN2) + rounder
    return biased - rounder, power_of_two(biased)


@inline
def _tanh_fraction(r: Vector) -> tuple[Vector, Vector]:
    """p and q."""
    r2 = r * r
    if r.itemsize == 4:
        return r + (r * 0.06658702803196474) * r2, 1.0 + r2 * 0.3999201149601415
    odd = 0.11109935930367139 + r2 * 0.0010574181694910638
    even = 0.4444326926369989 + r2 * 0.015868315717031775
    return r + (r * r2) * odd, 1.0 + r2 * even


@inline
def _tanh_single(x: Vector, a: float) -> Vector:
    """a·tanh(a·x), for a constant power of two, which folds into the coefficients.

    One minimax rational function covers the whole range, with less latency.
    """
    s = a * a
    s2, s3, s4, s5 = s * s, s * s * s, s * s * s * s, s * s * s * s * s  # ** would be a loop
    u = minimum(x * x, 81.0 / s)
    u2 = u * u
    odd = (2.066126531e-05 * s4 * u + 0.003498996239 * s3) + 1.341982587e-08 * s5 * u2
    even = (0.0003291038641 * s3 * u + 0.02589020699 * s2) + 7.804730961e-07 * s4 * u2
    numerator = (x * u2) * odd + x * (0.1338398041 * s2 * u + s)
    return maximum(minimum(numerator / (u2 * even + (0.4671730189 * s * u + 1.0)), a), -a)


@inline
def tanh(x: Vector) -> Vector:
    if x.itemsize == 4:
        return _tanh_single(x, 1.0)
    x = maximum(minimum(x, 20.0), -20.0)
    k, scale = _reduce(x)
    # The rounding of k·ln(2)/2 grows with k, but the slope of tanh falls far faster.
    p, q = _tanh_fraction(x - k * _HALF_LN2)
    less, more = scale - 1.0, scale + 1.0
    return (more * p + less * q) / (less * p + more * q)


@inline
def sigmoid(x: Vector) -> Vector:
    """Accurate in absolute terms, as a gate needs, and never outside [0, 1]."""
    if x.itemsize == 4:
        return 0.5 + _tanh_single(x, 0.5)
    x = maximum(minimum(x * 0.5, 20.0), -20.0)
    k, scale = _reduce(x)
    p, q = _tanh_fraction(x - k * _HALF_LN2)
    rising = scale * (q + p)
    return rising / (rising + (q - p))


@inline
def exp_negative(x: Vector) -> Vector:
    """exp x for x ≤ 0; zero near and below the smallest normal number."""
    lowest = -708.0 if x.itemsize == 8 else -87.0
    half = maximum(x, lowest) * 0.5
    k, scale = _reduce(half)
    p, q = _tanh_fraction(half - k * _HALF_LN2_HEAD - k * _HALF_LN2_TAIL)
    return where(x < lowest, splat(0.0, x), scale * ((q + p) / (q - p)))
