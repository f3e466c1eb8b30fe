"""What is known of a file beforehand: from its user, and from earlier files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hints:
    missing: tuple[str, ...]
    on_error: str
    header_row: int | None
    separator: str | None
    decimal: str | None
    time_format: str | None
    encoding: str


@dataclass(frozen=True)
class Roles:
    """Columns by name, as a state keeps them. `table` names them all, used or not.

    `labels` are copied to the output: the `time` columns, or without those any that hold dates.
    """

    targets: list[str]
    inputs: list[str]
    time: list[str]
    id: list[str]
    labels: list[str]
    table: list[str]

    @property
    def used(self) -> set[str]:
        return {*self.targets, *self.inputs, *self.time, *self.id}


@dataclass
class Forms:
    """How earlier files wrote their dates and numbers."""

    time_format: str | None = None
    zone: str | None = None
    decimal: str | None = None
