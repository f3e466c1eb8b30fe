"""Where the table is in a file and what its columns hold, judged from its first lines."""

import contextlib
import enum
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from click import ClickException

from ..messages import BadRow
from ..options import Options
from .numbers import Missing, possible_marks
from .table import NO_SEPARATOR, Record, Records

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(\D.{0,25})?|\d{4}-\d\d|\d\d?:\d\d(\D.{0,15})?"
    r"|(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"[- ]\d\d?(\d\d)?\b.{0,25}",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[\[(].*[])]|°.{0,2}|[%$€£]|[a-zµ]{1,3}/[a-z]{1,3}[23²³]?|[km]?(wh?|m|g|s)|[hkm]?pa|hz|rpm"
    r"|m?bar|psi|pp[mb]|[km]v|m?volts?|amps?|watts?|m?secs?|deg(ree)?s? ?[cfk]?",
    re.IGNORECASE,
)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|Err:\d+")
_BEYOND_A_LIMIT = re.compile(r"[<>≤≥]=? ?-?[\d.,]+")
_MOST_NOTES = 10  # lines above the header that could pass for data


class UnclearSeparator(ClickException):
    """More lines might make it clear."""


class Kind(enum.StrEnum):
    NUMBER = "numbers"
    DATE = "dates"
    TEXT = "text"
    MISSING = "only missing values"
    EMPTY = "empty"


@dataclass(frozen=True)
class Layout:
    """A table. `kinds` and `sample` are by column, and `width` counts empty trailing cells too."""

    separator: str
    header: Record | None
    units: Record | None
    first_line: int
    width: int
    names: list[str]
    kinds: list[Kind]
    sample: list[tuple[str, ...]]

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
        shown = marks & {".", ","}
        return shown.pop() if len(shown) == 1 else None


def folded(name: str) -> str:
    """A name without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def are_mostly_dates(cells: Collection[str]) -> bool:
    return 2 * sum(bool(_DATE.fullmatch(cell)) for cell in cells) > len(cells)


def _kind(cell: str, missing: Missing) -> Kind:
    if not cell:
        return Kind.EMPTY
    if possible_marks(cell):
        return Kind.NUMBER
    if cell.lower() in missing.texts:
        return Kind.MISSING
    return Kind.DATE if _DATE.fullmatch(cell) else Kind.TEXT


def _usual_kind(kinds: Collection[Kind]) -> Kind:
    """That of most cells, so that a bad cell among numbers is an error and not a text column."""
    counts = Counter(kinds)
    usual = max((Kind.NUMBER, Kind.DATE, Kind.TEXT), key=counts.__getitem__)
    return usual if counts[usual] else Kind.MISSING if counts[Kind.MISSING] else Kind.EMPTY


def _has_decimal_commas_alone(lines: list[str], options: Options) -> bool:
    """Whether lines such as 1,5 are one column. They are, under a header with one name."""
    numeric = [bool(possible_marks(line.strip(" "))) for line in lines]
    if True not in numeric:
        return False
    start = numeric.index(True)
    with_commas = [is_number for line, is_number in zip(lines, numeric, strict=True) if "," in line]
    has_one_name = start > 0 and "," not in lines[start - 1]
    return (has_one_name or options.decimal == ",") and 2 * sum(with_commas) > len(with_commas)


def _has_commas_in_numbers_only(lines: list[str], separator: str) -> bool:
    """Judged by the last line that has any, since titles and names may have others."""
    cells = next((line for line in reversed(lines) if "," in line), "").split(separator)
    with_commas = [cell.strip() for cell in cells if "," in cell]
    return bool(with_commas) and all(map(possible_marks, with_commas))


def _find_separator(text: str, options: Options) -> str:
    lines = [line for line in text.split("\n") if re.search(r"\w", line)]
    declared = re.fullmatch(r'"?sep=(.)"?', lines[0]) if lines else None  # a note for Excel
    if declared:
        return declared[1]
    if _has_decimal_commas_alone(lines, options):
        return NO_SEPARATOR
    lines = lines[-20:]  # titles are at the other end
    candidates = [s for s in SEPARATORS if 2 * sum(s in line for line in lines) >= len(lines)]
    if any(_has_commas_in_numbers_only(lines, other) for other in candidates):
        candidates = [separator for separator in candidates if separator != ","]
    if len(candidates) < 2 or not lines:
        return candidates[0] if candidates else ","

    from clevercsv import Detector

    # Its time grows with the ways that a line could be quoted, and we know how ours are.
    unquoted = "".join(re.sub(r'"[^"]*"|[\'~\\"\0]', "a", line[:2000]) + "\n" for line in lines)
    dialect = Detector().detect(unquoted, delimiters=candidates)
    if dialect is None or not dialect.delimiter:
        either = " or ".join(SEPARATORS[separator] for separator in candidates)
        raise UnclearSeparator(f"the cells may be separated by {either}: give --separator")
    return str(dialect.delimiter)


def _filled_width(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


def _is_units(cells: list[str]) -> bool:
    """Whether a row is such as `,kg,°C`, or has only the dashes that stand for no unit."""
    named = [cell for cell in cells if cell not in ("", "-")]
    if not named:
        return len(cells) > 1 and "-" in cells
    has_values = any(possible_marks(cell) or _DATE.fullmatch(cell) for cell in named)
    return not has_values and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in named) >= len(named)


def _is_numbering(cells: list[str]) -> bool:
    """Whether a row is the header that pandas gives to columns with no names: `,0` or `0,1,2`."""
    numbers = list(map(str, range(len(cells))))
    return cells == ["", *numbers[:-1]] or (cells == numbers and len(cells) > 2)


def _has_numbers_as_names(rows: list[Record], wanted: set[str], missing: Missing) -> bool:
    """Whether the first row is like `site,101,102` with `--id site`, or `,101,102` over dates."""
    first = rows[0].cells
    if any(_kind(cell, missing) is Kind.TEXT and folded(cell) in wanted for cell in first):
        return True
    is_over_dates = {_kind(row.cells[0], missing) for row in rows[1:]} == {Kind.DATE}
    return is_over_dates and not first[0] and all(map(str.isdecimal, first[1:]))


def _is_spoilt(cells: list[str], below: list[Record], missing: Missing) -> bool:
    """Whether a row with text is data for certain: by a date over dates, or by such as `<0.5`."""
    texts = [cell for cell in cells if _kind(cell, missing) is Kind.TEXT]
    if _DATE.fullmatch(cells[0]) and are_mostly_dates([row.cells[0] for row in below]):
        return True
    return all(_SPREADSHEET_ERROR.fullmatch(t) or _BEYOND_A_LIMIT.fullmatch(t) for t in texts)


def _find_header(
    above: list[Record], below: list[Record], width: int, wanted: set[str], missing: Missing
) -> Record | None:
    """Of the titles, notes, names and units above the data, the row that names the columns.

    A first row of data with a bad cell is among them too, and shows by an id or a whole line
    that comes again, by a spreadsheet's error, or as `_is_spoilt` tells.
    """
    values = {pair for r in below for pair in enumerate(r.cells) if pair[1]}
    first_full = min((r.line for r in above if _filled_width(r.cells) >= width), default=math.inf)
    repeated = [one.cells for one, other in itertools.pairwise(above) if one.cells == other.cells]

    def is_data(cells: list[str]) -> bool:
        if cells in repeated or _is_spoilt(cells, below, missing):
            return True
        return any(
            _SPREADSHEET_ERROR.fullmatch(cell)
            or ((j, cell) in values and _kind(cell, missing) is Kind.TEXT)
            for j, cell in enumerate(cells)
        ) and not values.issuperset(enumerate(cells))  # unless the header itself comes again

    def merit(record: Record) -> tuple[int, ...]:
        cells = record.cells
        names = {folded(cell) for cell in cells if _kind(cell, missing) is Kind.TEXT}
        fits = _filled_width(cells) <= width <= len(cells)
        # With no full row above them, Volts and Amps are the names.
        is_names = not (record.line > first_full and _is_units(cells)) and not is_data(cells)
        order = -record.line if cells in repeated else record.line
        return len(names & wanted), is_names, min(len(names), width), fits, order

    return max((r for r in above if len(r.cells) > 1 or width == 1), key=merit, default=None)


def _name_columns(header: list[str], width: int) -> list[str]:
    names = [*header[:width], *[""] * (width - len(header))]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    return [
        " ".join(name.split()) or f"column {position + 1}" for position, name in enumerate(names)
    ]


@dataclass(frozen=True)
class _Body:
    first_line: int
    width: int
    n_filled: int  # columns up to the last that holds anything
    kinds: dict[int, Kind]  # by position, for the columns that are not text or empty


def _find_body(records: list[Record], kinds: dict[int, list[Kind]]) -> _Body | None:
    """The data begins with the first row that has numbers and dates where most rows have them."""
    measured = [r for r in records if set(kinds[r.line]) - {Kind.TEXT, Kind.EMPTY}]
    if not measured:
        return None
    width = Counter(len(r.cells) for r in reversed(measured)).most_common(1)[0][0]
    usual = zip(*(kinds[r.line] for r in measured if len(r.cells) == width), strict=True)
    expected = {j: _usual_kind(column) for j, column in enumerate(usual)}
    expected = {j: kind for j, kind in expected.items() if kind not in (Kind.TEXT, Kind.EMPTY)}

    def is_data(record: Record) -> bool:
        own = kinds[record.line]
        found = [(own[j], kind) for j, kind in expected.items() if j < len(own)]
        is_note = Kind.TEXT in own and (Kind.DATE, Kind.NUMBER) in found  # Exported,2024-03-01
        filled = {kind for kind, _ in found} - {Kind.EMPTY}
        return bool(filled) and Kind.TEXT not in filled and not is_note and 2 * len(own) > width

    start = next((r.line for r in records if is_data(r)), None)
    if start is None:
        return None
    n_filled = max(_filled_width(r.cells) for r in measured if len(r.cells) == width)
    return _Body(start, width, n_filled, expected)


def _find_late_header(
    records: list[Record], kinds: dict[int, list[Kind]], body: _Body, wanted: set[str]
) -> Record | None:
    """The header, if it is below titles that passed for data, such as `March 2024,`.

    It has text over all the numbers and dates. So may a bad row, and therefore it needs more of the
    `wanted` names than any such line above, or else to be above all that is like the table.
    """

    def is_names(record: Record) -> bool:
        own = dict(enumerate(kinds[record.line]))
        unnamed = [j for j in body.kinds if own.get(j) is not Kind.TEXT]
        is_named = not unnamed or (unnamed == [0] and not record.cells[0])
        return is_named and _filled_width(record.cells) <= body.width

    def is_like_the_table(record: Record) -> bool:
        own = {j: kind for j, kind in enumerate(kinds[record.line]) if kind is not Kind.EMPTY}
        fits = all(own.get(j, kind) in (kind, Kind.MISSING) for j, kind in body.kinds.items())
        is_alone = len(own) < min(2, body.n_filled)
        return fits and not is_alone and len(record.cells) == body.width

    def n_wanted(record: Record) -> int:
        return len(wanted.intersection(map(folded, record.cells)))

    start = next(n for n, record in enumerate(records) if record.line == body.first_line)
    for n, record in enumerate(records[start + 1 : start + 1 + _MOST_NOTES], start + 1):
        above = records[:n]
        if is_names(record) and (
            n_wanted(record) > max(map(n_wanted, filter(is_names, above)), default=0)
            or not any(is_names(r) or is_like_the_table(r) for r in above)
        ):
            return record
    return None


def find_layout(text: str, options: Options, missing: Missing, wanted: set[str]) -> Layout | None:
    """The table that begins in `text`, or None if no row of numbers or dates has come yet.

    `wanted` holds `folded` names that the header is expected to have.
    """
    separator = options.separator or _find_separator(text, options)
    records: list[Record] = []
    with contextlib.suppress(BadRow):  # it is raised again when that row's turn comes
        records.extend(Records(text, 1, separator))
    kinds = {line: [_kind(cell, missing) for cell in cells] for line, cells in records}

    body = _find_body(records, kinds)
    if body and (late := _find_late_header(records, kinds, body, wanted)):
        records = records[records.index(late) :]
        body = _find_body(records, kinds)
    if body is None:
        return None
    start, width, n_columns = body.first_line, body.width, body.n_filled
    above = [r for r in records if r.line < start and Kind.TEXT in kinds[r.line]]
    data = [r for r in records if r.line >= start]
    header = _find_header(above, data, n_columns, wanted, missing)
    is_unasked = header is not None and wanted.isdisjoint(map(folded, header.cells))
    if header and is_unasked and _is_spoilt(header.cells, data, missing):
        header, start = None, next(r.line for r in above if _is_spoilt(r.cells, data, missing))
    elif header is None and width > 1:
        if _is_numbering(records[0].cells):
            header = records[0]
        elif _has_numbers_as_names(data, wanted, missing):
            header = data[0]
    units = None
    if header:
        n_columns = max(_filled_width(header.cells), min(len(header.cells), n_columns))
        below = [r for r in records if r.line > header.line]
        if below and _is_units(below[0].cells):
            units = below.pop(0)
        # Where rows have dates, one with neither a date nor a number still belongs to the header.
        if Kind.DATE in kinds[start]:
            below = [
                r for r in below if r.line >= start or {Kind.DATE, Kind.NUMBER} & set(kinds[r.line])
            ]
        if not below:
            return None
        start = below[0].line

    rows = [r for r in records if r.line >= start]
    rows = [r for r in rows if len(r.cells) >= n_columns and not any(r.cells[n_columns:])] or rows
    padding = [Kind.EMPTY] * n_columns
    by_column = zip(*((kinds[r.line] + padding)[:n_columns] for r in rows), strict=True)
    return Layout(
        separator,
        header,
        units,
        start,
        width,
        _name_columns(header.cells if header else [], n_columns),
        [_usual_kind(column) for column in by_column],
        list(zip(*((r.cells + [""] * n_columns)[:n_columns] for r in rows), strict=True)),
    )
