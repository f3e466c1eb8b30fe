"""Cells of text that know where they came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .faults import BadRow

Lines = NDArray[Any]  # the line of the input on which each row starts
NO_SPELLING = "(a list, a record or bytes)"
A_DURATION = "(a duration)"


def first(flags: pa.Array) -> int | None:
    """The position of the first flag that is set."""
    return int(pc.index(flags, True).as_py()) if flags.true_count else None


def as_text(cells: pa.Array) -> pa.Array:
    """Of any type. Lists, records and bytes that are no text become `NO_SPELLING`."""
    if cells.type == pa.string() and not cells.null_count:
        return cells
    try:
        texts = cells.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pc.if_else(cells.is_valid(), NO_SPELLING, "")
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(texts, r"\.0+(\D|$)", r"\1")
    return texts


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array
    lines: Lines

    def text(self, row: int) -> str:
        return str(self.cells[row].as_py())

    def fault(self, rows: Any, cause: str) -> BadRow:
        """For one row, or for several by their positions or flags."""
        if isinstance(rows, pa.Array):
            rows = rows.fill_null(False).to_numpy(zero_copy_only=False)
        return BadRow(np.atleast_1d(self.lines[rows]), cause, self.name)


@dataclass(frozen=True)
class Cells:
    """Some rows of a table, by column. A typed file may have numbers as well as text."""

    names: list[str]
    columns: list[pa.Array]
    lines: Lines

    def column(self, position: int) -> Column:
        cells = pc.utf8_trim_whitespace(as_text(self.columns[position]))
        return Column(self.names[position], cells, self.lines)

    def where(self, flags: NDArray[np.bool_]) -> "Cells":
        if flags.all():
            return self
        return Cells(self.names, [cells.filter(flags) for cells in self.columns], self.lines[flags])
