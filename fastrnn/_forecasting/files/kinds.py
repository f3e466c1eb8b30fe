"""What a cell holds, by its look alone."""

import enum
import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from .numbers import Missing, possible_marks

DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(\D.{0,25})?|\d{4}-\d\d|\d\d?:\d\d(\D.{0,15})?"
    r"|(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"[- ]\d\d?(\d\d)?\b.{0,25}"
    r"|\d{4}[-/ ]?([qh]\d|[mw]\d\d?)|q\d[-/ ]\d{4}|\dq\d\d(\d\d)?|\d\d?/\d{4}|\d{4}/\d\d",
    re.IGNORECASE,
)


class Kind(enum.StrEnum):
    NUMBER = "numbers"
    DATE = "dates"
    TEXT = "text"
    MISSING = "only missing values"
    EMPTY = "empty"


def folded(name: str) -> str:
    """A name without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def are_mostly_dates(cells: Collection[str]) -> bool:
    return 2 * sum(bool(DATE.fullmatch(cell)) for cell in cells) > len(cells)


def kind_of(cell: str, missing: Missing) -> Kind:
    if not cell:
        return Kind.EMPTY
    if possible_marks(cell):
        return Kind.NUMBER
    if cell.lower() in missing.texts:
        return Kind.MISSING
    return Kind.DATE if DATE.fullmatch(cell) else Kind.TEXT


def usual_kind(kinds: Collection[Kind]) -> Kind:
    """That of most cells, so that a bad cell among numbers is an error and not a text column."""
    counts = Counter(kinds)
    usual = max((Kind.NUMBER, Kind.DATE, Kind.TEXT), key=counts.__getitem__)
    return usual if counts[usual] else Kind.MISSING if counts[Kind.MISSING] else Kind.EMPTY
