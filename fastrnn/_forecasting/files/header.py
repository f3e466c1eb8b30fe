"""Tells the data from the header, and the header from titles, notes and units."""

import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass

from .kinds import DATE, Kind, are_mostly_dates, folded, kind_of, usual_kind
from .numbers import Missing, possible_marks
from .splitter import Record

_UNIT = re.compile(
    r"[\[(].*[])]|°.{0,2}|[%$€£]|[a-zµ]{1,3}/[a-z]{1,3}[23²³]?|[km]?(wh?|m|g|s)|[hkm]?pa|hz|rpm"
    r"|m?bar|psi|pp[mb]|[km]v|m?volts?|amps?|watts?|m?secs?|deg(ree)?s? ?[cfk]?",
    re.IGNORECASE,
)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|Err:\d+")
_BEYOND_A_LIMIT = re.compile(r"[<>≤≥]=? ?-?[\d.,]+")
_CLOCK_NAME = re.compile(r"(date|time)[ _/]?(time|stamp)?( ?[\[(].*)?|t|x")
_MOST_NOTES = 10  # lines above the header that could pass for data
_MOST_SETTINGS = 200  # lines of any kind between those and the header


def filled_width(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


@dataclass(frozen=True)
class Body:
    first_line: int
    width: int
    n_filled: int  # columns up to the last that holds anything
    kinds: dict[int, Kind]  # by position, for the columns that are not text or empty


def find_body(records: list[Record], kinds: dict[int, list[Kind]]) -> Body | None:
    """The data begins with the first row that has numbers and dates where most rows have them."""
    measured = [r for r in records if set(kinds[r.line]) - {Kind.TEXT, Kind.EMPTY}]
    if not measured:
        return None
    width = Counter(len(r.cells) for r in reversed(measured)).most_common(1)[0][0]
    usual = zip(*(kinds[r.line] for r in measured if len(r.cells) == width), strict=True)
    expected = {j: usual_kind(column) for j, column in enumerate(usual)}
    expected = {j: kind for j, kind in expected.items() if kind not in (Kind.TEXT, Kind.EMPTY)}

    def is_data(record: Record) -> bool:
        own = kinds[record.line]
        found = [(own[j], kind) for j, kind in expected.items() if j < len(own)]
        is_note = Kind.TEXT in own and (Kind.DATE, Kind.NUMBER) in found  # Exported,2024-03-01
        filled = {kind for kind, _ in found} - {Kind.EMPTY}
        return bool(filled) and Kind.TEXT not in filled and not is_note and 2 * len(own) > width

    rows = list(filter(is_data, records))
    if not rows:
        return None
    # Over a first column that is left empty, a run of lines with a word there is of settings.
    n_led = next((n for n, r in enumerate(rows) if kinds[r.line][0] is not Kind.TEXT), 0)
    is_blank = 2 * sum(not r.cells[0] for r in rows[n_led:]) > len(rows) - n_led
    start = rows[n_led if is_blank and n_led > 1 else 0].line
    n_filled = max(filled_width(r.cells) for r in measured if len(r.cells) == width)
    return Body(start, width, n_filled, expected)


def is_units(cells: list[str]) -> bool:
    """Whether a row is such as `,kg,°C`, or has only the dashes that stand for no unit."""
    named = [cell for cell in cells if cell not in ("", "-")]
    if not named:
        return len(cells) > 1 and "-" in cells
    has_values = any(possible_marks(cell) or DATE.fullmatch(cell) for cell in named)
    return not has_values and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in named) >= len(named)


def has_codes(record: Record, kinds: dict[int, list[Kind]], body: Body) -> bool:
    """Whether a line is like the rows, but for codes such as A100 where they have numbers."""
    own = kinds[record.line]
    words = [record.cells[j] for j in body.kinds if j < len(own) and own[j] is Kind.TEXT]
    is_full = len(own) >= body.n_filled and 0 < len(words) < len(body.kinds)
    return is_full and all(re.search(r"\d", word) for word in words)


def n_more_header(below: list[Record], kinds: dict[int, list[Kind]], body: Body) -> int:
    """How many lines under the names are words over all the numbers, or a few settings.

    One that starts with an id of the data is a bad row.
    """
    ids = {r.cells[0] for r in below if r.line >= body.first_line and 0 not in body.kinds} - {""}
    n, settings = 0, []
    for n, record in enumerate(below):
        cells, own = record.cells, kinds[record.line]
        has_error = any(
            _SPREADSHEET_ERROR.fullmatch(c) or _BEYOND_A_LIMIT.fullmatch(c) for c in cells
        )
        if record.line >= body.first_line or len(body.kinds) < 2 or has_error or cells[0] in ids:
            break
        found = {kind for j, kind in enumerate(own) if j in body.kinds}
        is_words = found <= {Kind.TEXT, Kind.EMPTY, Kind.MISSING} or len(cells) < body.n_filled
        if not (is_words and Kind.TEXT in found):
            if own[0] is not Kind.TEXT or 0 not in body.kinds or has_codes(record, kinds, body):
                break
            settings.append(n)  # as in Gain,10,10
    return settings[0] if len(settings) > _MOST_NOTES else n


def other_header(below: list[Record], kinds: dict[int, list[Kind]], body: Body) -> int | None:
    """The last line near the top of the data that has words over all its numbers."""
    lines = [
        r.line
        for r in below[:_MOST_SETTINGS]
        if all(kinds[r.line][j : j + 1] == [Kind.TEXT] for j in body.kinds)
    ]
    return lines[-1] if lines and body.kinds and body.n_filled > 1 else None


def is_numbering(cells: list[str]) -> bool:
    """Whether a row is the header that pandas gives to columns with no names: `,0` or `0,1,2`."""
    numbers = list(map(str, range(len(cells))))
    return cells == ["", *numbers[:-1]] or (cells == numbers and len(cells) > 2)


def has_numbers_as_names(rows: list[Record], wanted: set[str], missing: Missing) -> bool:
    """Whether the first row is like `site,101,102` with `--id site`, or `,101,102` over dates."""
    first = rows[0].cells
    if any(kind_of(cell, missing) is Kind.TEXT and folded(cell) in wanted for cell in first):
        return True
    is_over_dates = {kind_of(row.cells[0], missing) for row in rows[1:]} == {Kind.DATE}
    return is_over_dates and not first[0] and all(map(str.isdecimal, first[1:]))


def is_spoilt(cells: list[str], below: list[Record], missing: Missing) -> bool:
    """Whether a row with text is data for certain: by a date over dates, or by such as `<0.5`."""
    texts = [cell for cell in cells if kind_of(cell, missing) is Kind.TEXT]
    if DATE.fullmatch(cells[0]) and are_mostly_dates([row.cells[0] for row in below]):
        return True
    return all(_SPREADSHEET_ERROR.fullmatch(t) or _BEYOND_A_LIMIT.fullmatch(t) for t in texts)


def find_header(
    above: list[Record], below: list[Record], width: int, wanted: set[str], missing: Missing
) -> Record | None:
    """Of the titles, notes, names and units above the data, the row that names the columns.

    A first row of data with a bad cell is among them too, and shows by an id or a whole line
    that comes again, by a spreadsheet's error, or as `is_spoilt` tells.
    """
    values = {pair for r in below for pair in enumerate(r.cells) if pair[1]}
    first_full = min((r.line for r in above if filled_width(r.cells) >= width), default=math.inf)
    repeated = [one.cells for one, other in itertools.pairwise(above) if one.cells == other.cells]

    def is_data(cells: list[str]) -> bool:
        if cells in repeated or is_spoilt(cells, below, missing):
            return True
        return any(
            _SPREADSHEET_ERROR.fullmatch(cell)
            or ((j, cell) in values and kind_of(cell, missing) is Kind.TEXT)
            for j, cell in enumerate(cells)
        ) and not values.issuperset(enumerate(cells))  # unless the header itself comes again

    def merit(record: Record) -> tuple[int, ...]:
        cells = record.cells
        names = {folded(cell) for cell in cells if kind_of(cell, missing) is Kind.TEXT}
        n_spare = record is above[-1]  # for a column of comments, which the rows leave out
        fits = filled_width(cells) - n_spare <= width <= len(cells)
        # With no full row above them, Volts and Amps are the names.
        is_names = not (record.line > first_full and is_units(cells[:width])) and not is_data(cells)
        has_clock = bool(_CLOCK_NAME.fullmatch(folded(cells[0])))
        return len(names & wanted), is_names, min(len(names), width), fits, has_clock

    merits = {r.line: merit(r) for r in above if len(r.cells) > 1 or width == 1}
    most = max(merits.values(), default=None)
    best = {r.line: r for r in above if r.line in merits and merits[r.line] == most}
    if not best:
        return None
    line = max((n for n, r in best.items() if r.cells not in repeated), default=min(best))
    # Names stand over their units. But of two cells, the upper line may well be such as Site,Oslo.
    while width > 2 and line - 1 in best and filled_width(best[line - 1].cells) == width:
        line -= 1
    return best[line]


def find_late_header(
    records: list[Record], kinds: dict[int, list[Kind]], body: Body, wanted: set[str]
) -> Record | None:
    """The header, if it is below titles that passed for data, such as `March 2024,`.

    It has text over all the numbers and dates. So may a bad row, and therefore it needs more of the
    `wanted` names than any such line above, or else to be above all that is like the table.
    """

    def is_names(record: Record) -> bool:
        own = dict(enumerate(kinds[record.line]))
        unnamed = [j for j in body.kinds if own.get(j) is not Kind.TEXT]
        is_named = not unnamed or (unnamed == [0] and not record.cells[0])
        return is_named and filled_width(record.cells) <= body.width

    def is_like_the_table(record: Record) -> bool:
        own = {j: kind for j, kind in enumerate(kinds[record.line]) if kind is not Kind.EMPTY}
        fits = all(own.get(j, kind) in (kind, Kind.MISSING) for j, kind in body.kinds.items())
        is_alone = len(own) < min(2, body.n_filled)
        return fits and not is_alone and len(record.cells) == body.width

    def n_wanted(record: Record) -> int:
        return len(wanted.intersection(map(folded, record.cells)))

    def ends_a_block(n: int) -> bool:
        """Whether a block of settings in rows ends above it, and a longer table begins."""
        record, rows = records[n], [r for r in records[:n] if is_like_the_table(r)]
        names = [record.cells[j] for j in body.kinds if j < len(record.cells)]
        is_apart = not rows or rows[-1].line < record.line - 1 or len(rows) == 1
        is_new = all(r.cells != record.cells for r in records[:n])
        has_names = (
            len(set(names)) == len(names) > 1 and filled_width(record.cells) >= body.n_filled
        )
        is_longer = len(rows) <= min(_MOST_NOTES, len(records) - n - 2)
        return is_apart and is_new and has_names and is_longer and not is_units(record.cells)

    start, found = next(n for n, r in enumerate(records) if r.line == body.first_line), None
    for n, record in enumerate(records[start + 1 : start + 1 + _MOST_SETTINGS], start + 1):
        if is_names(record):
            above = records[:n]
            n_before = max(map(n_wanted, filter(is_names, above)), default=0)
            is_first = not any(is_names(r) or is_like_the_table(r) for r in above)
            is_under = found is not None and found.line == record.line - 1  # as units may be
            is_new = not n_before and not is_under and ends_a_block(n)
            if n_wanted(record) > n_before or is_first or is_new:
                found = record
    return found
