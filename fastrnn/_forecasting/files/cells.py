"""Cells of text that know where they came from."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .faults import BadRow

Lines = NDArray[Any]  # the line of the input on which each row starts


def first(flags: pa.Array) -> int | None:
    """The position of the first flag that is set."""
    return int(pc.index(flags, True).as_py()) if flags.true_count else None


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array
    lines: Lines

    def text(self, row: int) -> str:
        return str(self.cells[row].as_py())

    def fault(self, row: int, cause: str) -> BadRow:
        return BadRow(int(self.lines[row]), cause, self.name)


@dataclass(frozen=True)
class Block:
    """Some rows of a table, by column."""

    names: list[str]
    columns: list[pa.Array]
    lines: Lines

    def column(self, position: int) -> Column:
        cells = pc.utf8_trim_whitespace(self.columns[position])
        return Column(self.names[position], cells, self.lines)

    def __getitem__(self, rows: slice) -> "Block":
        return Block(self.names, [cells[rows] for cells in self.columns], self.lines[rows])
