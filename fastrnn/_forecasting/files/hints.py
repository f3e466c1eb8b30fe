"""What a user can say of a file, where the file itself does not show it."""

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
