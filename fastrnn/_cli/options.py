"""The arguments of `fastrnn run`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """None stands for an option that was not given, so that a saved state can supply it."""

    file: str
    targets: tuple[str, ...]
    inputs: tuple[str, ...]
    all_inputs: bool
    time: tuple[str, ...]
    id: str | None
    learner: str | None
    forecast: int
    level: float | None
    delay: int | None
    state: str | None
    output: str | None
    plot: str | None
    missing: tuple[str, ...]
    separator: str | None
    decimal: str | None
    time_format: str | None
    encoding: str
