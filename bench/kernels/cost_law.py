"""The cost of a WOGD step as its paper states it, and fits of measured times to that law.

The stated law is (w + min(n_h, n_x)) · n_h · (n_h + n_x). It leaves out W's own projection, n_h³.
A stride divides all of that, and adds a cost for each row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

REGIMES = ["idle", "active"]


class Size(NamedTuple):
    w: int
    n_h: int
    n_x: int

    def __str__(self) -> str:
        return f"w{self.w}-h{self.n_h}-x{self.n_x}"

    @property
    def terms(self) -> tuple[int, int, int]:
        """Backpropagation and U's projection, as stated, and W's projection."""
        n_weights = self.n_h * (self.n_h + self.n_x)
        return self.w * n_weights, min(self.n_h, self.n_x) * n_weights, self.cubic

    @property
    def stated(self) -> int:
        return sum(self.terms[:2])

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
STRIDES = [1, 2, 5, 10, 20, 50, 100]
LAWS = {
    "stated law": lambda size: [1, size.stated],
    "with n_h³": lambda size: [1, size.stated, size.cubic],
}


def exponent(values: Sequence[float], costs: Sequence[float]) -> float:
    return float(np.polyfit(np.log(values), np.log(costs), 1)[0])


def growth(sweep: Sweep, times: Times) -> dict[str, Any]:
    """Exponents along a sweep. Fixed costs flatten its small end, so its last step is given too.

    The law's own exponents weigh its terms equally. It leaves their weights open, though, so the
    most that it allows is the exponent of its steepest term.
    """
    measured = [times[size] for size in sweep.sizes]
    terms = np.array([size.terms for size in sweep.sizes]).T
    exponents = {
        "measured": exponent(sweep.values, measured),
        "stated law": exponent(sweep.values, terms[:2].sum(axis=0)),
        "with n_h³": exponent(sweep.values, terms.sum(axis=0)),
        "steepest term": max(exponent(sweep.values, term) for term in terms),
    }
    return exponents | {
        "within it": exponents["measured"] <= exponents["steepest term"],
        "measured, last step": exponent(sweep.values[-2:], measured[-2:]),
    }


def tenfold_window(times: Times) -> float:
    """The largest factor by which ten times the window multiplied the time."""
    wider = {size: size._replace(w=10 * size.w) for size in times}
    return max(times[wide] / times[size] for size, wide in wider.items() if wide in times)


def fit(law: str, times: Times) -> tuple[list[float], Times]:
    """The weights of a constant and the law's terms with least relative error, and their times."""
    terms = np.array([LAWS[law](size) for size in times], dtype=float)
    measured = np.array(list(times.values()))
    scales = terms.max(axis=0)
    weights = nnls(terms / scales / measured[:, None], np.ones(len(times)))[0] / scales
    return weights.tolist(), dict(zip(times, (terms @ weights).tolist(), strict=True))


def fit_stride(times: dict[int, float]) -> dict[int, float]:
    """The times by stride that a + b / stride gives, with the least relative error."""
    terms = np.array([[1, 1 / stride] for stride in times])
    weights = nnls(terms / np.array(list(times.values()))[:, None], np.ones(len(times)))[0]
    return dict(zip(times, (terms @ weights).tolist(), strict=True))
