"""Lines of text as rows of cells."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .cells import Cells
from .faults import BadRow, counted, quoted

# The separator of a table with one column, whose commas are decimal marks.
NO_SEPARATOR = "\x1f"
OPEN_QUOTE = "a quote opens here and is not closed"


class Record(NamedTuple):
    line: int
    cells: list[str]
    fault: str | None = None  # then the cells are only what lies between the separators


class Records:
    """The rows in `text` that are not empty.

    Then `rest` holds any whose quote is still open, unless the text `is_whole`.
    """

    def __init__(self, text: str, first_line: int, separator: str, is_whole: bool) -> None:
        self._lines = io.StringIO(text).readlines()
        self._first_line, self._separator, self._is_whole = first_line, separator, is_whole
        self.rest = ""

    def _reader(self, lines: list[str], strict: bool) -> Any:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=strict)

    def __iter__(self) -> Iterator[Record]:
        lines, start = self._lines, 0
        reader = self._reader([*lines, "\n"], strict=False)  # an open quote takes that line too
        while start < len(lines):
            try:
                cells = next(reader)
                if reader.line_num > len(lines) and not self._is_whole:
                    self.rest = "".join(lines[start:])
                    return
                if reader.line_num > start + 1:  # or a stray quote would swallow rows in silence
                    list(self._reader(lines[start : reader.line_num], strict=True))
            except csv.Error:
                for number in range(start, min(reader.line_num, len(lines))):
                    yield from self._alone(number)
            else:
                if record := self._record(start, cells):
                    yield record
            start = reader.line_num

    def _record(self, number: int, cells: list[str]) -> Record | None:
        cells = [cell.strip() for cell in cells]
        is_filled = any(cells) or self._lines[number] == '""\n'  # which is a lone missing value
        return Record(self._first_line + number, cells) if is_filled else None

    def _alone(self, number: int) -> Iterator[Record]:
        """One of the lines that a stray quote ran over."""
        line = self._lines[number]
        try:
            cells = next(reader := self._reader([line, "\n"], strict=False))
            fault = OPEN_QUOTE if reader.line_num > 1 else None
        except csv.Error as error:
            fault = str(error)
        if fault:
            cells = [cell.strip().strip('"') for cell in line.split(self._separator)]
            yield Record(self._first_line + number, cells, fault)
        elif record := self._record(number, cells):
            yield record


class Splitter:
    """Splits the successive blocks of text below a header. Empty rows are counted and dropped.

    Arrow's parser takes the blocks in which each line is one full row. The others go through the
    `csv` module, which is slower but can tell on which line a row began.
    """

    def __init__(
        self, names: list[str], separator: str, first_line: int, width: int, n_needed: int = 0
    ) -> None:
        """A line usually has `width` cells, some perhaps empty. It may end after `n_needed`."""
        self._n_needed = n_needed or len(names)
        self._names, self._separator, self._line = names, separator, first_line
        self._rest = ""
        self.n_empty = 0
        keys = [str(position) for position in range(max(width, self._n_needed))]
        self._arrow_options = (
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**27),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
        )

    def split(self, text: str) -> tuple[Cells, list[BadRow]]:
        """The rows that `text` completes, and an error for each misfit."""
        text, self._rest = self._rest + text, ""
        n_lines = text.count("\n")
        block = self._split_regular(text, n_lines)
        found = (block, []) if block else self._split_any(text)
        self._line += n_lines - self._rest.count("\n")
        return found

    def finish(self) -> tuple[Cells, list[BadRow]] | None:
        """The lines from a quote that was never closed, if there is one."""
        return self._split_any(self._rest, is_whole=True) if self._rest else None

    def _split_regular(self, text: str, n_lines: int) -> Cells | None:
        if '"' in text and (text.count('"') % 2 or ' "' in text or len(self._names) == 1):
            return None
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(text.encode()), *self._arrow_options)
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        columns, trailing = columns[: len(self._names)], columns[len(self._names) :]
        if table.num_rows != n_lines or any(_is_filled(cells).true_count for cells in trailing):
            return None
        if columns[-1][-1].as_py().endswith("\n"):  # an open quote
            return None

        lines = self._line + np.arange(n_lines)
        is_filled = _is_filled(columns[0])
        for cells in columns[1:]:
            if is_filled.false_count:
                is_filled = pc.or_(is_filled, _is_filled(cells))
        if is_filled.false_count:
            self.n_empty += is_filled.false_count
            columns = [cells.filter(is_filled) for cells in columns]
            lines = lines[is_filled.to_numpy(zero_copy_only=False)]
        columns += [pa.repeat("", len(lines))] * (len(self._names) - len(columns))
        return Cells(self._names, columns, lines)

    def _split_any(self, text: str, is_whole: bool = False) -> tuple[Cells, list[BadRow]]:
        records, width = Records(text, self._line, self._separator, is_whole), len(self._names)
        rows = list(records)
        misfits = itertools.filterfalse(self._fits, rows)
        faults = [BadRow(row.line, row.fault or self._misfit(row.cells)) for row in misfits]
        good = list(filter(self._fits, rows))
        columns = zip(*((row.cells + [""] * width)[:width] for row in good), strict=True)
        arrays = [pa.array(column, pa.string()) for column in columns]
        self._rest = records.rest
        n_in_rows = len(rows) + "".join("".join(row.cells) for row in rows).count("\n")
        self.n_empty += text.count("\n") - self._rest.count("\n") - n_in_rows
        return Cells(self._names, arrays, np.array([row.line for row in good], np.int64)), faults

    def _fits(self, row: Record) -> bool:
        is_long = any(row.cells[len(self._names) :])
        return len(row.cells) >= self._n_needed and not (is_long or row.fault)

    def _misfit(self, cells: list[str]) -> str:
        width = len(self._names)
        cause = (
            f"it has {counted(len(cells), 'cell')}, but the table has {counted(width, 'column')}"
        )
        if len(cells) < width:
            return f"{cause}, so it has none for {quoted(self._names[len(cells)])}"
        if self._separator == ",":
            return f"{cause}. A cell with a comma in it, even a decimal comma, needs quotes"
        return cause


def _is_filled(cells: pa.Array) -> pa.Array:
    return pc.binary_length(pc.utf8_trim_whitespace(cells)).cast(pa.bool_())
