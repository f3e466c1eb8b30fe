"""Arithmetic that several stages share."""

import math

from ..._kernels.machine import inline

LARGEST = 1e300  # differences of readings must not overflow
NORMAL = math.sqrt(math.pi / 2)  # standard deviation over mean absolute deviation
CLIP = 6.0  # standard deviations, for whatever goes through a nonlinearity

_ROUNDING = 2e-15  # a smaller relative change is no change
_GOLDEN = (math.sqrt(5) - 1) / 2


@inline
def is_known(reading: float) -> bool:
    return abs(reading) < math.inf


@inline
def clipped(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)


@inline
def within(value: float, lowest: float, highest: float) -> float:
    """The nearest number in the range, and its middle for NaN."""
    return (lowest + highest) / 2 if math.isnan(value) else clipped(value, lowest, highest)


@inline
def clipped_ratio(value: float, scale: float) -> float:
    """value / scale within ±CLIP, and zero while there is no scale."""
    return clipped(value / scale, -CLIP, CLIP) if scale > 0 else 0.0


@inline
def distance(reading: float, other: float) -> float:
    """How far apart two readings are, beyond rounding."""
    apart = abs(reading - other)
    return 0.0 if apart <= _ROUNDING * abs(reading) else apart


@inline
def scattered(time: int) -> float:
    """A number in [0, 1) that is spread evenly over the rows, and in step with no season."""
    multiple = time * _GOLDEN
    return multiple - math.floor(multiple)


@inline
def band_of(step: int) -> int:
    """Steps, counted from zero, share what they learn in bands: 0, 1, 2 to 3, 4 to 7 and so on."""
    band = 0
    while step >> band > 0:
        band += 1
    return band


def n_bands(reach: int) -> int:
    """How many bands hold this many steps."""
    return (reach - 1).bit_length() + 1
