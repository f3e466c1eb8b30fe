"""Where the table is in a file and what its columns hold, judged from its first lines."""

from dataclasses import dataclass

from .faults import Unclear
from .header import (
    Body,
    filled_width,
    find_body,
    find_header,
    find_late_header,
    has_codes,
    has_numbers_as_names,
    is_numbering,
    is_spoilt,
    is_units,
    n_more_header,
    other_header,
)
from .hints import Hints
from .kinds import Kind, folded, kind_of, usual_kind
from .numbers import Missing, possible_marks
from .separator import SEPARATORS, find_separator
from .splitter import Record, Records


@dataclass(frozen=True)
class FileLayout:
    """A table. `kinds` and `sample` are by column, and `width` counts empty trailing cells too.

    `left_out` has all the other lines above the data, bar empty ones. `other_header` is a
    line among the first rows that may hold the names, if the user has not said which does.
    """

    separator: str
    header: Record | None
    units: Record | None
    first_line: int
    width: int
    names: list[str]
    kinds: list[Kind]
    sample: list[tuple[str, ...]]
    is_typed: bool = False
    left_out: tuple[Record, ...] = ()
    other_header: int | None = None

    def __str__(self) -> str:
        parts = [f"separated by {SEPARATORS.get(self.separator, repr(self.separator))}"]
        parts = parts if len(self.names) > 1 else ["one column"]
        if self.decimal_mark() == ",":
            parts.append("decimal commas")
        parts.append(f"header on line {self.header.line}" if self.header else "no header")
        if self.units:
            parts.append(f"units on line {self.units.line}")
        return ", ".join([*parts, f"data from line {self.first_line}"])

    def decimal_mark(self) -> str | None:
        """The mark that all the numbers in the sample have, if any of them show it."""
        pairs = zip(self.kinds, self.sample, strict=True)
        marks = {possible_marks(cell) for k, cells in pairs if k is Kind.NUMBER for cell in cells}
        shown = set() if self.is_typed else marks & {".", ","}  # typed numbers have no mark
        return shown.pop() if len(shown) == 1 else None


def _name_columns(header: list[str], width: int) -> list[str]:
    names = [*header[:width], *[""] * (width - len(header))]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    unique: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        tidy = " ".join(name.split()) or f"column {number}"
        unique[f"{tidy} ({number})" if tidy in unique else tidy] = None
    return list(unique)


def _guess_header(
    records: list[Record],
    kinds: dict[int, list[Kind]],
    body: Body,
    wanted: set[str],
    missing: Missing,
) -> tuple[Record | None, int]:
    """The header, and the first line that looks like data."""
    above = [r for r in records if r.line < body.first_line and Kind.TEXT in kinds[r.line]]
    data = [r for r in records if r.line >= body.first_line]
    header = find_header(above, data, body.n_filled, wanted, missing)
    is_unasked = header is not None and wanted.isdisjoint(map(folded, header.cells))
    if header and is_unasked and is_spoilt(header.cells, data, missing):
        return None, next(r.line for r in above if is_spoilt(r.cells, data, missing))
    coded = [r for r in above if has_codes(r, kinds, body)]
    if is_unasked and header in coded and len(coded) > 1:
        return None, coded[0].line
    if header is None and body.width > 1:
        if is_numbering(records[0].cells):
            header = records[0]
        elif has_numbers_as_names(data, wanted, missing):
            header = data[0]
    return header, body.first_line


def find_layout(
    text: str, hints: Hints, missing: Missing, wanted: set[str], may_grow: bool
) -> FileLayout | None:
    """The table that begins in `text`, or None if no row of numbers or dates has come yet.

    `wanted` holds `folded` names that the header is expected to have.
    """
    separator = hints.separator or find_separator(text, hints)
    records = everything = list(Records(text, 1, separator, is_whole=not may_grow))
    kinds = {r.line: [kind_of(cell, missing) for cell in r.cells] for r in records}

    named = hints.header_row
    body = find_body([r for r in records if r.line > (named or 0)], kinds)
    if body and named is None and (late := find_late_header(records, kinds, body, wanted)):
        records = records[records.index(late) :]
        body = find_body(records, kinds)
    if body is None:
        return None
    width, n_columns = body.width, body.n_filled
    if named is None:
        header, start = _guess_header(records, kinds, body, wanted, missing)
    else:
        header = next((r for r in records if r.line == named), None)
        start = body.first_line if header else records[0].line
        if named and not header:
            raise Unclear(named, "--header-row names this line, but it is empty")
    units = None
    if header:
        if header.fault:
            raise Unclear(header.line, header.fault)
        n_columns = max(filled_width(header.cells), min(len(header.cells), n_columns))
        below = [r for r in records if r.line > header.line]
        if below and is_units(below[0].cells[: body.n_filled]):
            units = below.pop(0)
        # Where rows have dates, one with neither a date nor a number still belongs to the header.
        if Kind.DATE in kinds[start]:
            below = [
                r for r in below if r.line >= start or {Kind.DATE, Kind.NUMBER} & set(kinds[r.line])
            ]
        below = below[n_more_header(below, kinds, body) :]
        if not below:
            return None
        start = below[0].line

    rows = [r for r in records if r.line >= start]
    rival = None if named is not None else other_header(rows, kinds, body)
    n_least = min(n_columns, width)
    rows = [r for r in rows if len(r.cells) >= n_least and not any(r.cells[n_columns:])] or rows
    padding = [Kind.EMPTY] * n_columns
    by_column = zip(*((kinds[r.line] + padding)[:n_columns] for r in rows), strict=True)
    return FileLayout(
        separator,
        header,
        units,
        start,
        width,
        _name_columns(header.cells if header else [], n_columns),
        [usual_kind(column) for column in by_column],
        list(zip(*((r.cells + [""] * n_columns)[:n_columns] for r in rows), strict=True)),
        left_out=tuple(r for r in everything if r.line < start and r not in (header, units)),
        other_header=rival,
    )
