"""Puts a forecaster's parts together."""

import dataclasses
from collections.abc import Callable

from .._kernels.machine import PartList
from . import recipe as recipes
from .kernels.committee import Committee
from .kernels.dead_times import TAPS, DeadTimes, DeadTimeSpec
from .kernels.features import BIAS, Feature
from .kernels.inputs import Inputs, InputSpec
from .kernels.least_squares import RlsSpec
from .kernels.multi_step import MultiStep
from .kernels.network import NetworkSpec, RecurrentExpert
from .kernels.one_step import OneStep
from .kernels.periods import WEEK
from .kernels.pipeline import Pipeline
from .kernels.plain import PlainLearner
from .kernels.rolling_origin import RollingOrigin
from .kernels.scaler import Scaler, ScalerSpec
from .kernels.season import Season
from .kernels.signals import Signals
from .kernels.target import TargetKind, TargetSignal

_FEWEST_LAGS = 8
_N_SNAPSHOTS = {"small": 2, "medium": 3}  # open trials with inputs; each is a whole predictor


@dataclasses.dataclass(frozen=True)
class Plan:
    """The settings, as the parts need them."""

    n_inputs: int
    n_outputs: int
    kind: TargetKind
    size: str
    horizon: int
    delay: int
    level: float
    periods: tuple[int, ...]
    bounds: tuple[float, float]
    seed: int

    @property
    def reach(self) -> int:
        """The steps from the last known target to the last one that is calibrated."""
        return self.delay + self.horizon


def _signals(plan: Plan, inputs: InputSpec, longest: int) -> Signals:
    n_inputs, n_outputs, kind = plan.n_inputs, plan.n_outputs, plan.kind
    longest = max([longest, *(period + _FEWEST_LAGS for period in plan.periods)])
    scaler = Scaler(n_inputs + n_outputs, n_outputs * kind.labels, ScalerSpec())
    # Direct experts look back a long cycle from origins up to a reach ago.
    extra_lags = min(plan.reach - 1, longest)
    targets = [
        TargetSignal(
            scaler, n_inputs + k, kind, Season(longest, plan.periods), extra_lags, plan.bounds
        )
        for k in range(n_outputs)
    ]
    return Signals(scaler, Inputs(scaler, n_inputs, inputs, clips=not kind.feeds), targets)


def with_experts(plan: Plan, recipe: recipes.Recipe) -> OneStep:
    """The predictor that a recipe describes."""
    terms = [term for stage in recipe["stages"] for term in stage]
    lags = max(stop for kind, whose, _, stop in terms if (kind, whose) == ("change", "inputs"))
    n_means = max((stop for kind, _, _, stop in terms if kind == "mean"), default=0)
    search = DeadTimeSpec(**recipe["dead_times"])
    history = search.longest + TAPS if search.n_windows else 0
    signals = _signals(plan, InputSpec(lags, n_means, history), recipe["longest_period"])
    regressions = RlsSpec(**recipe["agile"]), RlsSpec(**recipe["steady"])
    network = RecurrentExpert(signals, NetworkSpec(**recipe["network"]), plan.seed)
    networks = PartList([network] if recipe["has_network"] else [], like=network)
    committees = []
    for k in range(plan.n_outputs):
        stages = (recipes.expand(s, k, plan.n_inputs, plan.n_outputs) for s in recipe["stages"])
        dead_times = DeadTimes(search, plan.n_inputs, lags)
        committees.append(
            Committee(k, [s for s in stages if s], regressions, dead_times, bool(networks))
        )
    return OneStep(signals, PartList(committees), networks)


def with_learner(plan: Plan, learner: PlainLearner) -> OneStep:
    """A predictor that has one plain learner in place of the experts."""
    regressions, dead_times = (RlsSpec(1, 1.0, 1.0),) * 2, DeadTimes(DeadTimeSpec(), 0, 0)
    example = Committee(0, [[Feature(BIAS)]], regressions, dead_times, False)
    signals = _signals(plan, InputSpec(), _FEWEST_LAGS)
    return OneStep(signals, PartList([], like=example), PartList([learner]))


def pipeline(plan: Plan, new_predictor: Callable[[], OneStep]) -> Pipeline:
    predictor, is_backtested = new_predictor(), plan.reach > 1
    longest = predictor.signals.targets[0].season.longest
    spec = recipes.multi_step(plan.size, longest + longest // WEEK)
    snapshots = [
        new_predictor() for _ in range(_N_SNAPSHOTS[plan.size]) if plan.n_inputs and is_backtested
    ]
    n_trials = len(snapshots) or spec.smoothing.n_trials
    has_experts = plan.kind.feeds and len(predictor.committees) > 0
    multi_steps = [
        MultiStep(spec, max(plan.reach, 2), n_trials, plan.level, has_experts, plan.n_inputs > 0)
        for _ in range(plan.n_outputs if is_backtested else 1)
    ]
    backtest = RollingOrigin(
        PartList(multi_steps), PartList(snapshots, predictor), n_trials, plan.reach
    )
    backtests = PartList([backtest] if is_backtested else [], like=backtest)
    return Pipeline(predictor, backtests, plan.delay, plan.level)
