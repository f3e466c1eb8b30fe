"""What is wrong with a file, in words that are safe to show."""

import re
from collections.abc import Sequence
from typing import Any, Self

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_LISTED = 30
_MOST_QUOTED = 60


class BadRow(ValueError):
    """A row that cannot be read, or the first of several `lines`. The rows before it can."""

    def __init__(self, lines: Any, cause: str, column: str | None = None) -> None:
        self.lines = [lines] if isinstance(lines, int) else lines
        self.line = int(self.lines[0])
        super().__init__(f"{place(self.line, column)}: {cause}")

    def advised(self, advice: str) -> Self:
        self.args = (f"{self}. {advice}",)
        return self


class Unclear(BadRow):
    """A row that shows a doubt about the whole file, so that skipping it would not help."""


def place(line: int, column: str | None) -> str:
    return f"line {line}" if column is None else f"line {line}, column {quoted(column)}"


def printable(text: str) -> str:
    """With the characters that a terminal would obey spelled out, as in \\x1b."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def quoted(text: str) -> str:
    """Text from a file, made short and safe to show on a terminal."""
    return repr(text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}...")


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(quoted, names[:_MOST_LISTED]))
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
