"""The cost of a WOGD step as its paper states it, and the exponents of measured times.

The stated law is (w + min(n_h, n_x)) · n_h · (n_h + n_x). It leaves out W's own projection, n_h³.
A stride divides all of that, and adds a cost for each row.
"""

from typing import Any, NamedTuple

import numpy as np

# The law's degree in each axis. W's projection costs nothing while the constraint is idle.
DEGREES = {"idle": {"w": 1, "n_h": 2, "n_x": 1}, "active": {"w": 1, "n_h": 3, "n_x": 1}}
REGIMES = list(DEGREES)
N_FITTED = 3  # the largest sizes of a sweep: at small ones, fixed costs would hide a steeper term
# From 64 to 256 units, W outgrows two caches. If that halves the speed, the exponent gains 0.5.
MARGIN = 0.5
MARGIN_OVER_EARLIER = 0.2


class Size(NamedTuple):
    w: int
    n_h: int
    n_x: int

    def __str__(self) -> str:
        return f"w{self.w}-h{self.n_h}-x{self.n_x}"

    @property
    def stated(self) -> int:
        return (self.w + min(self.n_h, self.n_x)) * self.n_h * (self.n_h + self.n_x)

    @property
    def cubic(self) -> int:
        return self.n_h**3


class Sweep(NamedTuple):
    axis: str
    through: Size

    @property
    def values(self) -> list[int]:
        return AXES[self.axis]

    @property
    def sizes(self) -> list[Size]:
        return [self.through._replace(**{self.axis: value}) for value in self.values]

    def exponent(self, times: "Times") -> float:
        costs = [times[size] for size in self.sizes]
        return float(np.polyfit(np.log(self.values[-N_FITTED:]), np.log(costs[-N_FITTED:]), 1)[0])

    def __str__(self) -> str:
        fixed = (f"{name}={n}" for name, n in self.through._asdict().items() if name != self.axis)
        return f"{self.axis} at {', '.join(fixed)}"


Times = dict[Size, float]  # microseconds a step

AXES = {
    "w": [10, 30, 100, 300, 1000],
    "n_h": [4, 8, 16, 32, 64, 128, 256],
    "n_x": [1, 4, 16, 64, 256],
}
# Three axes through the usual size, and three where the projections weigh most.
SWEEPS = [
    *(Sweep(axis, Size(100, 16, 16)) for axis in AXES),
    Sweep("w", Size(10, 64, 16)),
    Sweep("n_h", Size(10, 64, 1)),
    Sweep("n_x", Size(10, 64, 1)),
]
SIZES = sorted({size for sweep in SWEEPS for size in sweep.sizes})


def judge(sweep: Sweep, regime: str, times: Times, earlier: Times | None) -> dict[str, Any]:
    """A sweep's exponent, and the most that the law and an earlier run allow it to be."""
    measured, degree = sweep.exponent(times), DEGREES[regime][sweep.axis]
    row = {"sweep": str(sweep), "constraint": regime, "measured": measured, "law": degree}
    limit = degree + MARGIN
    if earlier:
        row["earlier"] = sweep.exponent(earlier)
        limit = min(limit, row["earlier"] + MARGIN_OVER_EARLIER)
    return row | {"limit": limit, "passes": measured <= limit}
