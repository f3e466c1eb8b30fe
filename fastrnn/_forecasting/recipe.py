"""Which experts a forecaster has. A saved file keeps its recipe, so new defaults leave it alone."""

from typing import Any

from .kernels import features
from .kernels.dead_times import DeadTimeSpec
from .kernels.direct import DirectSpec
from .kernels.features import Feature
from .kernels.least_squares import RlsSpec
from .kernels.multi_step import MultiStepSpec
from .kernels.network import NetworkSpec
from .kernels.smoothing import Smoother, SmoothingSpec

Recipe = dict[str, Any]  # in JSON's terms
Term = tuple[str, str, int, int]  # a kind of feature, whose it is, and its range of orders

SIZES = ("small", "medium")

_UNLIMITED = 10**6
_MOST_NETWORK_OUTPUTS = 32  # beyond this it would cost tens of times all the other experts
_KINDS = {
    "bias": features.BIAS,
    "level": features.LEVEL,
    "change": features.CHANGE,
    "mean": features.MEAN,
    "power": features.POWER,
    "season_change": features.SEASON_CHANGE,
    "season_gap": features.SEASON_GAP,
}
_SMALL_BANK = (
    Smoother(0.01, 0.05, 0.3),
    Smoother(0.03, 0.3),
    Smoother(0.2, 0.1, 0.3),
    Smoother(0.4, 0.3, damping=0.03),
    Smoother(0.03),
    Smoother(0.3, damping=0.01),
    Smoother(1.0, damping=0.03),
    Smoother(0.8, trend=0.1, damping=0.15),
)
_MEDIUM_BANK = (
    *(
        Smoother(level, season, long_season)
        for level in (0.003, 0.03, 0.2)
        for season, long_season in ((0.03, 0.0), (0.03, 0.2), (0.12, 0.3), (0.4, 0.0))
    ),
    Smoother(0.15, 0.15, damping=0.0),
    Smoother(0.5, 0.2, damping=0.01),
    Smoother(0.3, 0.2, trend=0.08, damping=0.08),
    Smoother(0.8, 0.4, damping=0.03),
    Smoother(0.02),
    Smoother(0.15),
    Smoother(0.15, damping=0.0),
    Smoother(0.5, damping=0.02),
    Smoother(1.0),
    Smoother(1.0, damping=0.0),
    Smoother(0.4, trend=0.08, damping=0.08),
    Smoother(1.0, trend=0.15, damping=0.15),
)


def choose(n_inputs: int, n_outputs: int, size: str, feeds: bool, labels: bool) -> Recipe:
    """Today's experts for a stream of this shape."""
    small = size == "small"
    # The more columns there are, the fewer lags each gets.
    budget = 8 if small else 40
    lags = min(budget // max(n_inputs, 1), 4 if small else 12)
    lags = max(lags, int(not small and n_inputs <= 32))
    own_lags = 8 if small else 32 if n_inputs <= 4 else 16
    agile_features = 8 if small else min(max(n_inputs + 2, 12), 32)
    stages: list[list[Term]] = [
        [("bias", "", 0, 1), ("level", "own", 0, 1)],
        [("level", "inputs", 0, 1)],
        [("change", "own", 0, 1), ("change", "inputs", 0, min(lags, 1))],
        [("season_change", "own", 0, 2), ("season_gap", "own", 0, 1), ("change", "own", 1, 2)],
        [("level", "others", 0, 1), ("change", "others", 0, int(n_outputs <= 8))],
        [("change", "own", 2, 4), ("change", "inputs", 1, min(lags, 3))],
        [("power", "own", 2, 4), ("power", "inputs", 2, 3 if n_inputs <= budget // 2 else 2)],
        [("change", "own", 4, 8), ("change", "inputs", 3, lags)],
        [("change", "own", 8, own_lags)],
    ]
    if not feeds:
        stages = [[term for term in stage if term[1] in ("", "inputs")] for stage in stages]
        # With no target to remember for it, a slow plant is a sum of the inputs' running means.
        stages.append([("mean", "inputs", 0, min(2 * budget // max(n_inputs, 1), 6))])
    network = NetworkSpec(
        units=4 if small else 8,
        changes=2,
        block=80 if small or n_outputs > 4 else 256,
        prior=0.15,
        drift=5e-5,
        input_scale=1.0 if labels else 0.5,
        logit_scale=1.0,
    )
    return {
        "stages": stages,
        "agile": RlsSpec(agile_features, forgetting=0.992, prior=10.0)._asdict(),
        "steady": RlsSpec(_UNLIMITED, forgetting=0.9998, prior=0.1)._asdict(),
        "dead_times": _dead_times(n_inputs, n_outputs, small)._asdict(),
        "longest_period": (680 if small else 2032) if feeds else 8,
        "network": network._asdict(),
        "has_network": n_outputs <= _MOST_NETWORK_OUTPUTS,
    }


def _dead_times(n_inputs: int, n_outputs: int, small: bool) -> DeadTimeSpec:
    """The more pairs of an input and a target there are, the fewer lags are searched."""
    budget, most = (128, 64) if small else (2048, 512)
    longest = min(budget // max(n_inputs * n_outputs, 1), most) // 16 * 16
    if n_inputs == 0 or longest < 32:
        return DeadTimeSpec()
    return DeadTimeSpec(1 if small else min(n_inputs + 1, 4), longest)


def expand(stage: list[Term], k: int, n_inputs: int, n_outputs: int) -> list[Feature]:
    columns = {
        "": [0],
        "inputs": range(n_inputs),
        "own": [n_inputs + k],
        "others": [n_inputs + other for other in range(n_outputs) if other != k],
    }
    return [
        Feature(_KINDS[kind], column, order)
        for kind, whose, start, stop in stage
        for order in range(start, stop)
        for column in columns[whose]
    ]


def multi_step(size: str, table_rows: int) -> MultiStepSpec:
    """The experts of later steps."""
    if size == "small":
        return MultiStepSpec(SmoothingSpec(_SMALL_BANK, table_rows, 3), DirectSpec((1, 2, 7), 1))
    return MultiStepSpec(SmoothingSpec(_MEDIUM_BANK, table_rows, 8), DirectSpec(range(1, 8), 2))
