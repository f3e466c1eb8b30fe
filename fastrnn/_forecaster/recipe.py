"""Which experts a forecaster has. A saved file keeps its recipe, so new defaults leave it alone."""

from typing import Any

from .._kernels.forecaster import features
from .._kernels.forecaster.committee import Committee
from .._kernels.forecaster.features import Feature
from .._kernels.forecaster.network import Network, NetworkRecipe
from .._kernels.forecaster.predictor import Predictor
from .._kernels.forecaster.season import OVERHANG
from .._kernels.forecaster.signals import Signals
from .._kernels.machine import PartList

Recipe = dict[str, Any]  # in JSON's terms
Term = tuple[str, str, int, int]  # a kind of feature, whose it is, and its range of orders

SIZES = ("small", "medium")

_KINDS = {
    "bias": features.BIAS,
    "level": features.LEVEL,
    "change": features.CHANGE,
    "power": features.POWER,
    "season_change": features.SEASON_CHANGE,
    "season_gap": features.SEASON_GAP,
}


def choose(n_inputs: int, n_outputs: int, size: str, feeds: bool) -> Recipe:
    """Today's experts for a stream of this shape."""
    small = size == "small"
    # The more columns there are, the fewer lags each gets.
    budget = 8 if small else 40
    lags = min(budget // max(n_inputs, 1), 4 if small else 12)
    lags = max(lags, int(not small and n_inputs <= 32))
    own_lags = 8 if small else 32 if n_inputs <= 4 else 16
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
    network = NetworkRecipe(
        units=4 if small else 8,
        changes=2 if small else 3,
        block=64 if small else 256,
        prior=0.1,
        drift=3e-5,
        caution=3.0,
        mix=1.0,
        init=0.5,
        memory=100.0,
    )
    return {
        "stages": stages,
        "agile_features": 8 if small else 32,
        "longest_period": (344 if small else 1016) if feeds else 8,
        "network": network._asdict(),
    }


def _expand(stage: list[Term], k: int, n_inputs: int, n_outputs: int) -> list[Feature]:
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


def assemble(
    recipe: Recipe, n_inputs: int, n_outputs: int, feeds: bool, labels: bool, seed: int
) -> Predictor:
    """The predictor that a recipe describes."""
    terms = [term for stage in recipe["stages"] for term in stage]
    lags = max((stop for kind, whose, _, stop in terms if (kind, whose) == ("change", "inputs")))
    length = recipe["longest_period"] + OVERHANG
    signals = Signals(n_inputs, n_outputs, lags, length, feeds, labels)
    committees = []
    for k in range(n_outputs):
        expanded = (_expand(stage, k, n_inputs, n_outputs) for stage in recipe["stages"])
        stages = [stage for stage in expanded if stage]
        sizes = recipe["agile_features"], recipe["longest_period"]
        committees.append(Committee(k, stages, *sizes, recipe["network"] is not None))
    if recipe["network"] is None:
        example = Network(signals, NetworkRecipe(**choose(0, 1, "small", True)["network"]), seed)
        return Predictor(signals, PartList(committees), PartList([], like=example))
    network = Network(signals, NetworkRecipe(**recipe["network"]), seed)
    return Predictor(signals, PartList(committees), PartList([network]))
