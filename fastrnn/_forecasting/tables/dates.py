"""A column of text as time stamps."""

import contextlib
import functools
import itertools
import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._runtime.rows import Matrix
from .date_forms import (
    DATES,
    ISO,
    TIMES,
    ZONE,
    fits,
    has_year,
    parse,
    parse_all,
    seconds_of,
    utc_offset,
)
from .rows import NEVER, Integers
from .spans import DAY, SECOND, YEAR
from .zones import offsets_at


class BadStamp(ValueError):
    """`patterns` are those that fit, if more than one does. It is None where none would help."""

    def __init__(
        self, rows: Any, cell: str, cause: str, patterns: Sequence[str] | None = None
    ) -> None:
        super().__init__(f"{cell[:60]!r} {cause}" if cell else "the time stamp is empty")
        self.rows, self.patterns = np.atleast_1d(rows), patterns if cell else None
        self.concerns_all = False


class Dates:
    """Reads one column, block by block, in the `given` pattern or else in that of its first cell.

    01/02/2024 fits two patterns. Both stay in the running for as long as they agree. Once they do
    not, some date in the same block must rule one out, or the pattern must be `remembered` from an
    earlier run. `zone` is the last cell's offset from UTC, as it is written there. A stamp with no
    year, or no date, gets the one that puts it nearest to the `last` stamp.
    """

    def __init__(
        self, given: str | None, remembered: str | None, tz: str | None = None, last: int = NEVER
    ) -> None:
        self._dates = [given] if given else []
        self._times = [""] if given else list(TIMES)  # the one that fitted last comes first
        self._given, self._remembered, self._tz, self._last = given, remembered, tz, last
        self._first: str | None = None
        self.zone: str | None = None
        self._by_shape: dict[tuple[str, str], list[str]] = {}

    @property
    def pattern(self) -> str:
        return self._dates[0] + self._times[0]

    @property
    def has_times(self) -> bool:
        return bool(re.search("%[HIcX]", self.pattern))

    @property
    def is_settled(self) -> bool:
        return len(self._dates) == 1

    def read(self, cells: pa.Array) -> tuple[Integers, Integers]:
        """The wall clock, which without `tz` is as it is written, and its offsets from UTC."""
        stamps = np.round(self._instants(cells) * SECOND).astype(np.int64)
        offsets = np.zeros_like(stamps)
        if self.zone and self._tz:
            offsets = offsets_at(self._tz, stamps)
        elif self.zone:
            zones = pc.extract_regex(cells, ZONE).field(0).dictionary_encode()
            offsets = np.array([*map(utc_offset, zones.dictionary.to_pylist())])[zones.indices]
        stamps = stamps + offsets
        if "%y" in self.pattern:
            stamps = self._in_their_century(stamps, cells)
        elif not has_year(self.pattern):
            period = 365 * DAY if re.search("%[djmbB]", self.pattern) else DAY
            before = stamps[0] if self._last == NEVER else self._last
            stamps = np.unwrap(np.append(before, stamps), period=period)[1:]
        self._last = stamps[-1]
        return stamps, offsets

    def _in_their_century(self, stamps: Integers, cells: pa.Array) -> Integers:
        """Python puts 68 in 2068 and 69 in 1969. A run of years through those lies in the 1900s."""
        times = np.append(stamps, stamps[0] if self._last == NEVER else self._last).view("M8[us]")
        years = times.astype("M8[Y]").astype(np.int64) + 1970
        if years.min() < 2000 <= years[:-1].max():
            known = np.unique(years % 100)
            start = known[np.diff(known, prepend=known[-1] - 100).argmax()]
            is_early = (years[:-1] >= 2000 + start) & (years.min() < 1900 + 69 + 20) & (start > 0)
            months = times[:-1].astype("M8[M]")
            earlier = (months - np.timedelta64(100, "Y")).astype("M8[us]") + (times[:-1] - months)
            stamps = np.where(is_early, earlier.view(np.int64), stamps)
        jumps = np.abs(np.diff(stamps, prepend=stamps[0] if self._last == NEVER else self._last))
        if jumps.max() > 90 * YEAR:
            row = int(jumps.argmax())
            error = BadStamp(row, cells[row].as_py(), "needs all four digits of its year")
            error.concerns_all = True
            raise error
        return stamps

    def _instants(self, cells: pa.Array) -> Matrix:
        """In seconds. Those that name no zone count as UTC."""
        if self._first is None:
            self._start(cells)
        readings = {date: self._read_as(date, cells) for date in self._dates}
        n_good = {date: np.append(np.isnan(own), True).argmax() for date, own in readings.items()}
        n_rows = max(n_good.values())
        fitting = [date for date in self._dates if n_good[date] == n_rows]
        if n_rows < len(cells):
            rows = np.flatnonzero(np.isnan([readings[date] for date in fitting]).all(axis=0))
            raise self._misfit(cells, rows, fitting[0] + self._times[0])
        self._dates = fitting
        differences = np.flatnonzero(readings[self._dates[0]] != readings[self._dates[-1]])
        if len(differences):
            raise self._unclear(cells, int(differences[0]), "day or the month", self._dates)
        self._check_for_year_first(cells, readings[self._dates[0]])
        self._follow(cells[n_rows - 1].as_py())
        return readings[self._dates[0]]

    def _check_for_year_first(self, cells: pa.Array, seconds: Matrix) -> None:
        """24/07/01 and 24/07/02 may be a year apart, but a day is likelier."""
        date, first = self._dates[0], str(self._first)
        short = re.fullmatch(r"%[dm](\W)%[dm]\W%y", date)
        if short and not self._given and not (self._remembered or "").startswith(date):
            rival = short[1].join(["%y", "%m", "%d"])
            ours = np.append(seconds, self._fit(date, first))
            theirs = np.append(self._read_as(rival, cells), self._fit(rival, first))
            if np.ptp(theirs) < np.ptp(ours):
                raise self._unclear(cells, 0, "year last or", [date, rival])

    def _unclear(self, cells: pa.Array, row: int, what: str, dates: list[str]) -> BadStamp:
        patterns = [date + self._times[0] for date in dates]
        return BadStamp(row, cells[row].as_py(), f"may have the {what} first", patterns)

    def _follow(self, cell: str) -> None:
        """Take the last cell's form, since ISO 8601 is read whatever the pattern."""
        if ":" in cell:
            self._fit(self._dates[0], cell)
        zone = re.search(ZONE, cell) if fits(cell, self.pattern) else None
        self.zone = zone["zone"] if zone else None

    def _start(self, cells: pa.Array) -> None:
        cell, known = cells[0].as_py(), self._remembered
        if known and not self._given and fits(cell, known):
            date = max((d for d in itertools.chain(*DATES) if known.startswith(d)), key=len)
            is_usual = known.removeprefix(date) in TIMES
            self._dates, self._times = ([date], self._times) if is_usual else ([known], [""])
        for rivals in [self._dates] if self._dates else DATES:
            if fitting := [date for date in rivals if not math.isnan(self._read_one(date, cell))]:
                self._dates, self._first = fitting, cell
                return
        shapes = pc.replace_substring_regex(cells, r"\d", "1")
        is_alike = pc.equal(shapes, shapes[0]) if self._fits_no_form(cell) else [True]
        raise self._misfit(cells, np.flatnonzero(is_alike), self._given)

    def _fits_no_form(self, cell: str) -> bool:
        dates = self._dates or itertools.chain(*DATES)
        return not any(self._times_for(date, cell) for date in dates)

    def _read_as(self, date: str, cells: pa.Array) -> Matrix:
        """NaN for those that do not fit."""
        seconds = parse_all(cells, date + self._times[0])
        read_one = functools.cache(functools.partial(self._read_one, date))
        for row in np.flatnonzero(np.isnan(seconds)).tolist():
            seconds[row] = read_one(cells[row].as_py())
        return seconds

    def _read_one(self, date: str, cell: str) -> float:
        if date == ISO and self._first and not self._given:
            with contextlib.suppress(ValueError):
                return seconds_of(datetime.fromisoformat(cell))
        return self._fit(date, cell)

    def _times_for(self, date: str, cell: str) -> list[str]:
        """The forms of time that a cell of this shape may have. Trying them all is slow."""
        if self._given:
            return self._times
        key = date, re.sub(r"\d", "1", cell)
        if key not in self._by_shape:
            has_digits = key[1] != cell or "1" in cell
            times = [t for t in self._times if has_digits and fits(key[1], date + t)]
            self._by_shape = {**self._by_shape, key: times} if len(self._by_shape) < 1000 else {}
            return times
        return self._by_shape[key]

    def _fit(self, date: str, cell: str) -> float:
        for time in self._times_for(date, cell) if cell else ():
            if not math.isnan(seconds := parse(cell, date + time)):
                self._times.insert(0, self._times.pop(self._times.index(time)))
                return seconds
        return math.nan

    def _misfit(self, cells: pa.Array, rows: Integers, pattern: str | None) -> BadStamp:
        cell = cells[int(rows[0])].as_py()
        if pattern is None:
            return BadStamp(rows, cell, "is not a time stamp of a known form", patterns=())
        return BadStamp(rows, cell, f"is not a time stamp of the form {pattern.strip()!r}")
