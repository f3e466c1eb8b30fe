"""What stands between the cells."""

import re

from .hints import Hints
from .kinds import DATE
from .numbers import possible_marks
from .splitter import NO_SEPARATOR

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


class UnclearSeparator(ValueError):
    """More lines might make it clear."""


def _has_decimal_commas_alone(lines: list[str], hints: Hints) -> bool:
    """Whether lines such as 1,5 are one column. They are, under a header with one name."""
    numeric = [bool(possible_marks(line.strip(" "))) for line in lines]
    if True not in numeric:
        return False
    start = numeric.index(True)
    with_commas = [is_number for line, is_number in zip(lines, numeric, strict=True) if "," in line]
    has_one_name = start > 0 and "," not in lines[start - 1]
    return (has_one_name or hints.decimal == ",") and 2 * sum(with_commas) > len(with_commas)


def _has_commas_in_numbers_only(lines: list[str], separator: str) -> bool:
    """Judged by the last line that has any, since titles and names may have others."""
    cells = next((line for line in reversed(lines) if "," in line), "").split(separator)
    with_commas = [cell.strip() for cell in cells if "," in cell]
    return bool(with_commas) and all(map(possible_marks, with_commas))


def find_separator(text: str, hints: Hints) -> str:
    lines = [line for line in text.split("\n") if re.search(r"\w", line)]
    declared = re.fullmatch(r'"?sep=(.)"?', lines[0]) if lines else None  # a note for Excel
    if declared:
        return declared[1]
    if _has_decimal_commas_alone(lines, hints):
        return NO_SEPARATOR
    lines = lines[-20:]  # titles are at the other end
    candidates = [s for s in SEPARATORS if 2 * sum(s in line for line in lines) >= len(lines)]
    if any(_has_commas_in_numbers_only(lines, other) for other in candidates):
        candidates = [separator for separator in candidates if separator != ","]
    if len(candidates) < 2 or not lines:
        return candidates[0] if candidates else ","

    merits = {separator: _merit(lines, separator) for separator in candidates}
    best = [separator for separator in candidates if merits[separator] == max(merits.values())]
    if len(best) > 1:
        either = " or ".join(SEPARATORS[separator] for separator in best)
        raise UnclearSeparator(f"the cells may be separated by {either}: give --separator")
    return best[0]


def _merit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many numbers and dates it sets free, and how many lines it cuts as it does the last."""
    rows = [re.sub(r'"[^"]*"', "a", line[:2000]).split(separator) for line in lines]
    cells = [cell.strip() for row in rows for cell in row]
    n_values = sum(bool(possible_marks(cell) or DATE.fullmatch(cell)) for cell in cells)
    return n_values, sum(len(row) == len(rows[-1]) for row in rows)
