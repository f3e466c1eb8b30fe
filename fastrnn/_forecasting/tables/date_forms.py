"""The forms in which people write dates, as `strptime` patterns, for reading and for writing."""

import contextlib
import functools
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._runtime.rows import Matrix
from .rows import NEVER, Integers
from .spans import DAY, MINUTE, SECOND

ISO = "%Y-%m-%d"
ZONE = r":\d\d[.\d]*(?P<zone> ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))$"
_MONTHS_IN = {"%q": 3, "%o": 6}  # our own fields, for the number of a quarter and of a half year
_END_OF_DAY = re.compile(r"(?<=[ T])24(:00(:00)?)(?![:\d])")
_YEAR_1000 = datetime(1000, 1, 1, tzinfo=UTC).timestamp()
# The patterns in each group are rivals: one date may fit both.
DATES = [
    (ISO,),
    *((f"%d{s}%m{s}{year}", f"%m{s}%d{s}{year}") for s in "/-" for year in ("%Y", "%y")),
    *((date,) for date in ("%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%b %Y")),
    *((date,) for date in ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y")),
    *((date,) for date in ("%B %d, %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y %b", "%m/%Y", "%Y/%m")),
    *((f"%Y{s}{part}",) for s in ("", "-", " ", "/") for part in ("Q%q", "H%o", "M%m")),
    *((date,) for date in ("Q%q %Y", "Q%q-%Y", "Q%q/%Y", "%qQ%Y", "%qQ%y", "%G-W%V", "%GW%V", "")),
]
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H.%M.%S", "%I:%M:%S %p", "%I:%M %p", "%H"]
TIMES = [
    "",
    *(f"{joint}{clock}" for joint in (" ", "T", ", ") for clock in _CLOCKS),
    *(f"{joint}{clock}%z" for joint in (" ", "T") for clock in _CLOCKS[:3]),
    " %H:%M:%S %z",
    " %H:%M:%S UTC",
]


def form_of_digits(cells: Sequence[str]) -> str | None:
    """The pattern of stamps such as 20240131 or 202452, if all of them have it."""
    fields = [r"(19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3])"]
    fields += [r"[0-5]\d"] * 2
    numbers = [cell for cell in cells if cell[:1].isdecimal()]
    for n in range(2, 7):
        if numbers and all(re.fullmatch("".join(fields[:n]), cell) for cell in numbers):
            return "%Y%m%d%H%M%S"[: 2 * n]
    are_weeks = all(re.fullmatch(rf"{fields[0]}(0[1-9]|[1-4]\d|5[0-3])", cell) for cell in numbers)
    return "%G%V" if numbers and are_weeks else None


def seconds_of(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def has_year(pattern: str) -> bool:
    return bool(re.search("%[YyGcx]", pattern))


def parse(cell: str, pattern: str) -> float:
    if "%f" in pattern:  # which takes no nanoseconds
        cell = re.sub(r"(\.\d{6})\d+", r"\1", cell)
    if "%z" in pattern:  # which needs the minutes
        cell = re.sub(r"(:\d\d[.\d]*[-+]\d\d)$", r"\1:00", cell)
    for field, n_months in _MONTHS_IN.items():
        for part in range(12 // n_months) if field in pattern else ():
            own = pattern.replace(field, str(part + 1))
            if not math.isnan(seconds := parse(f"{part * n_months + 1} {cell}", f"%m {own}")):
                return seconds
    if "%V" in pattern and not re.search("%[aAuw]", pattern):  # a week is known by its Monday
        cell, pattern = f"1 {cell}", f"%u {pattern}"
    if not has_year(pattern):  # which Python refuses from 3.15 on, if there is a day
        cell, pattern = f"1900 {cell}", f"%Y {pattern}"
    try:
        moment = datetime.strptime(cell, pattern.strip())
    except (ValueError, re.error):  # the latter for a pattern that has a field twice
        midnight, is_end = _END_OF_DAY.subn(r"00\1", cell, 1)
        return parse(midnight, pattern) + DAY / SECOND if is_end else math.nan
    # Python 3.11 reads a week 53 that its year lacks as the next year's first.
    is_lacking = (
        "%V" in pattern and moment.strftime("%V") == "01" and moment.strftime("%G") not in cell
    )
    return math.nan if is_lacking else seconds_of(moment)


def fits(cell: str, pattern: str | None) -> bool:
    return pattern is not None and not math.isnan(parse(cell, pattern))


def parse_all(cells: pa.Array, pattern: str) -> Matrix:
    """What Arrow can read, with NaN for the rest."""
    if pattern.startswith(ISO):
        with contextlib.suppress(pa.ArrowInvalid):
            stamps = cells.cast(pa.timestamp("ns", "UTC" if "%z" in pattern else None))
            microseconds: Matrix = stamps.cast(pa.int64()).to_numpy() // 1000
            return microseconds / 1e6
    if re.search("%[fqoGV]", pattern):
        return np.full(len(cells), np.nan)
    stamps = pc.strptime(cells, pattern.strip(), "s", error_is_null=True)
    seconds = np.array(stamps.cast(pa.int64()).to_numpy(zero_copy_only=False), np.float64)
    # Arrow's %Y also takes two digits, and older ones read 30 February as 1 March.
    is_doubtful = pc.and_(pc.less(pc.day(stamps), 4), pc.match_substring_regex(cells, "29|3[01]"))
    return np.where((seconds < _YEAR_1000) | is_doubtful.fill_null(True), np.nan, seconds)


def utc_offset(zone: str | None) -> int:
    """For a zone such as Z or +02:00."""
    zone = (zone or "Z").strip().replace("UTC", "Z")
    return -round(seconds_of(datetime.fromisoformat(f"1970-01-01T00:00{zone}"))) * SECOND


def _fine_enough(pattern: str, stamps: Integers) -> str:
    """With any fields that the last row could leave out as zero, but these stamps cannot."""
    if any(pattern in rivals for rivals in DATES):
        pattern += " %H:%M" if np.any(stamps % DAY) else ""
    if "%S" not in pattern and np.any(stamps % MINUTE):
        pattern = pattern.replace(":%M", ":%M:%S")
    if "%f" not in pattern and np.any(stamps % SECOND):
        pattern = pattern.replace("%S", "%S.%f")
    return pattern


def _format_date(stamp: int, offset: int, pattern: str, zone: str | None) -> str:
    """In the form of the input, whose last row had this `zone`."""
    is_utc = (zone or "").strip() in ("Z", "UTC")
    moment = np.datetime64(stamp - offset * is_utc, "us").item()
    if not isinstance(moment, datetime):  # unknown, or beyond the year 9999
        return ""
    if zone and not is_utc and offset != utc_offset(zone):
        hours, minutes = divmod(abs(offset) // MINUTE, 60)
        zone = f"{'-' if offset < 0 else '+'}{hours:02}{':' * (':' in zone)}{minutes:02}"
    pattern = pattern.replace("%z", (zone or "Z").strip())
    for field, n_months in _MONTHS_IN.items():
        pattern = pattern.replace(field, str((moment.month - 1) // n_months + 1))
    return moment.strftime(pattern).strip()


def format_dates(stamps: Integers, offsets: Integers, pattern: str, zone: str | None) -> list[str]:
    pattern = _fine_enough(pattern, stamps[stamps != NEVER])
    spell = functools.cache(functools.partial(_format_date, pattern=pattern, zone=zone))
    return list(map(spell, stamps.tolist(), offsets.tolist()))


def split_stamps(stamps: pa.Array, n_columns: int) -> list[pa.Array]:
    """Stamps that were joined, by column. A date and a time of day may have spaces of their own."""

    def split(stamp: str) -> list[str]:
        cells = re.split(r" (?=\d+:)", stamp, maxsplit=1)
        cells = cells if len(cells) == n_columns else stamp.split(" ", n_columns - 1)
        return cells + [""] * n_columns

    if n_columns < 2:
        return [stamps] * n_columns
    rows = list(map(split, stamps.fill_null("").to_pylist()))
    return [pa.array([cells[j] for cells in rows], pa.string()) for j in range(n_columns)]
