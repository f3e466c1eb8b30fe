"""Lengths of time as people write them: "15min", "B", "3 months", a timedelta or a number."""

import datetime
import numbers
import re
from typing import Any, NamedTuple

import numpy as np

SECOND = 10**6
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
WEEK, YEAR = 7 * DAY, 31_556_952 * SECOND
MONTH = YEAR // 12

# The spellings of pandas and polars, and plain words. The last word is the one that we write.
_FIXED = {
    WEEK: "w wk week",
    DAY: "d daily day",
    HOUR: "h hr hourly hour",
    MINUTE: "m t min minute",
    SECOND: "s sec second",
    1000: "ms millisecond",
    1: "us µs microsecond",
}
_MONTHS = {12: "y a yr yearly annual year", 3: "q quarterly quarter", 1: "mo monthly month"}
_WEEKDAYS = "b bd bday businessday business weekday"
# pandas' names for months, quarters and years, such as MS or BQE: business, unit, start or end.
_ANCHORED = re.compile(r"(B?)([MQYA])([SE]?)")


class Span(NamedTuple):
    """`count` of a `unit`: "microsecond", "weekday", "month" or "number".

    `day` says on which day a month's stamp falls, if the spelling tells.
    """

    count: int | float  # type: ignore[assignment]
    unit: str
    day: str | None = None

    def length(self, step: float | None) -> float:
        """In the stamps' units. A bare number counts steps, if their length is given."""
        lengths = {"microsecond": 1, "weekday": WEEK / 5, "month": MONTH, "number": step or 1}
        return self.count * lengths[self.unit]


def parse_span(name: str, value: Any, may_be_zero: bool = False) -> Span:
    span = _parse(getattr(value, "freqstr", value))  # which pandas' offsets have
    if span is None or not (0 < span.count < 2**62 or (may_be_zero and span.count == 0)):
        raise ValueError(
            f"{name} must be a positive length of time, such as '15min', '1h', '2 days', "
            f"'business day' or 'month', or a timedelta or a number, not {value!r}"
        )
    return span


def parse_every(value: Any) -> Span | str | None:
    if value is None or (isinstance(value, str) and value.lower() == "none"):
        return None
    return "auto" if isinstance(value, str) and value == "auto" else parse_span("every", value)


def _parse(value: Any) -> Span | None:
    if isinstance(value, np.timedelta64):
        return _parse(str(value))
    if isinstance(value, datetime.timedelta):
        return Span(value // datetime.timedelta(microseconds=1), "microsecond")
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number: Any = value
        return Span(int(number) if float(number).is_integer() else float(number), "number")
    parts = re.findall(r"[\d.]+ ?[^\W\d]+ ?", value) if isinstance(value, str) else []
    if len(parts) > 1 and "".join(parts) == value:  # as in 1h30min
        spans = [span for span in map(_parse, parts) if span]
        is_whole = len(spans) == len(parts) and len({span.unit for span in spans}) == 1
        return Span(sum(span.count for span in spans), spans[0].unit) if is_whole else None
    pattern = r"\s*(\d*\.?\d+(?:e-?\d+)?)?\s*([^\d-]*?)(-[A-Za-z]{3})?\s*"  # as in W-SUN
    match = re.fullmatch(pattern, value) if isinstance(value, str) else None
    if match is None or not match[2]:
        return _parse(float(match[1])) if match and match[1] else None
    count, word = float(match[1] or 1), match[2]
    day = None
    if anchored := _ANCHORED.fullmatch(word):
        business, letter, end = anchored.groups()
        word = "mo" if letter == "M" else letter
        if business or end:
            day = ("first" if end == "S" else "last") + " weekday" * bool(business)
    word = word.lower().replace(" ", "").replace("weekly", "week")
    words = {word, word.removesuffix("s")} if len(word) > 2 else {word}
    for length, spellings in _FIXED.items():
        if words & set(spellings.split()):
            return Span(round(count * length), "microsecond")
    for n_months, spellings in _MONTHS.items():
        if words & set(spellings.split()) and (count * n_months).is_integer():
            return Span(round(count * n_months), "month", day)
    is_weekdays = words & set(_WEEKDAYS.split()) and count.is_integer()
    return Span(round(count), "weekday") if is_weekdays else None


def spell(span: Span) -> str:
    """In words that `parse_span` reads."""
    if span.unit == "number":
        return f"{span.count:.15g}"
    units = {"microsecond": _FIXED, "month": _MONTHS, "weekday": {1: _WEEKDAYS}}[span.unit]
    size = next(size for size in units if span.count % size == 0)
    count = int(span.count // size)
    return f"{count} {units[size].split()[-1]}{'s' * (count != 1)}"
