"""What is wrong with a file, in words that are safe to show."""

from collections.abc import Sequence

_MOST_LISTED = 30
_MOST_QUOTED = 60


class BadRow(ValueError):
    """A row that cannot be read. The rows before it can."""

    def __init__(self, line: int, cause: str, column: str | None = None) -> None:
        super().__init__(f"{place(line, column)}: {cause}")
        self.line = line


class Unclear(BadRow):
    """A row that can be read in two ways. Skipping it would not help, as the rest are alike."""


def place(line: int, column: str | None) -> str:
    return f"line {line}" if column is None else f"line {line}, column {quoted(column)}"


def quoted(text: str) -> str:
    """Text from a file, made short and safe to show on a terminal."""
    return repr(text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}...")


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(quoted, names[:_MOST_LISTED]))
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
