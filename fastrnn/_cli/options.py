"""The arguments of `fastrnn run` and `fastrnn backtest`."""

from dataclasses import dataclass

from .._forecasting.files.hints import Hints


@dataclass(frozen=True)
class Options(Hints):
    """None stands for an option that was not given, so that a saved state can supply it."""

    file: str
    targets: tuple[str, ...]
    inputs: tuple[str, ...]
    all_inputs: bool
    time: tuple[str, ...]
    id: str | None
    every: str | None
    tz: str | None
    lateness: str | None
    expire: str | None
    forecast: int
    future: str | None
    quantiles: tuple[float, ...]
    learner: str | None
    size: str | None
    level: float | None
    delay: int | None
    periods: tuple[int, ...]
    min: float | None
    max: float | None
    state: str | None
    output: str | None
    plot: str | None
    status: bool
