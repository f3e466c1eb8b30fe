"""Cells as numbers, with either decimal mark."""

import math
import re
from collections.abc import Callable, Iterable
from warnings import warn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._runtime.rows import Matrix
from .cells import Column, first
from .faults import Unclear, place, quoted

MARKS = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_WITH_A_UNIT = re.compile(r"[-+−]?([$€£¥]? ?)[-+−]?\d[\d.,' ]*(\D{0,8})")
_FLAGS = ("false", "true")
_USUAL_MISSING = (
    *("", "-", "--", ".", "..", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "none", "null", "\\n"),
    *(sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")),
)


def _separators(mark: str) -> str:
    """What may stand between thousands."""
    return f"[{_OTHER_MARK[mark]}'’ \u00a0\u202f]"


def _pattern(mark: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}({_separators(mark)}[0-9]{{3}})+"
    return f"^[-+−]?(({whole})([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"


_NUMBER = {mark: re.compile(_pattern(mark)) for mark in MARKS}


def possible_marks(cell: str) -> str:
    """The decimal marks with which `cell` is a number: none, one or both."""
    return "".join(mark for mark, number in _NUMBER.items() if number.match(cell))


def swap_marks(cells: pa.Array) -> pa.Array:
    """Points for commas and commas for points, in one pass over the bytes of all the cells."""
    validity, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(
        cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset
    )


def respelling(sample: Iterable[str], missing: "Missing") -> Callable[[pa.Array], pa.Array]:
    """What makes numbers of a column like this: True and False are 1 and 0, and 5% is 5."""
    texts = set(map(str.lower, sample)) - missing.texts
    if texts and texts <= set(_FLAGS):
        return lambda cells: pc.coalesce(
            pc.index_in(pc.utf8_lower(cells), pa.array(_FLAGS)).cast(pa.string()), cells
        )
    if texts and all(text.endswith("%") for text in texts):
        return lambda cells: pc.utf8_rtrim(cells, "% \u00a0\u202f")
    return lambda cells: cells


class Missing:
    """The spellings of a missing value. One that is a number also covers its other spellings."""

    def __init__(self, extra: Iterable[str]) -> None:
        self.texts = {*_USUAL_MISSING, *(text.strip().lower() for text in extra)}
        numbers = (
            text for text in self.texts if re.fullmatch(r"[-+]?\d+([.,]\d*)?(e[-+]?\d+)?", text)
        )
        self.values = [math.inf, -math.inf, *(float(text.replace(",", ".")) for text in numbers)]
        self._texts = pa.array(self.texts, pa.string())

    def nulled(self, cells: pa.Array) -> pa.Array:
        is_missing = pc.is_in(pc.utf8_lower(cells), self._texts)
        return pc.if_else(is_missing, None, cells) if is_missing.true_count else cells

    def are_words(self, sample: Iterable[str], is_typed: bool) -> bool:
        """Whether a column holds categories. In CSV, numbers with a unit are refused."""
        texts = set(map(str.lower, sample)) - {"", *_FLAGS}
        if is_typed and len(texts) > 1:
            return not any(possible_marks(text.removesuffix("%")) for text in texts)
        texts -= self.texts
        return bool(texts) and not any(map(_WITH_A_UNIT.match, texts))


class Numbers:
    """Reads one column, block by block.

    The first cell that can be read in only one way settles the decimal `mark`. A cell such as 1,234
    that comes before any such cell follows the `hint` from the other columns, or else the custom
    that goes with the `separator`.
    """

    def __init__(self, missing: Missing, mark: str | None, hint: str | None, separator: str):
        self.mark, self._hint, self._separator = mark, hint, separator
        self._missing = missing
        self._may_warn = mark is None
        self._most_digits = 0  # of the whole numbers so far, while the mark is open

    def read(self, column: Column) -> Matrix:
        """The values, with NaN for those that are missing."""
        cells = self._missing.nulled(column.cells)
        self.mark = self.mark or self._find_mark(cells, column)
        try:
            numbers = self._plain(cells)
        except pa.ArrowInvalid:
            numbers = self._plain(self._ungrouped(cells, column))
        return self.read_typed(numbers)

    def read_typed(self, cells: pa.Array) -> Matrix:
        values: Matrix = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        missing = pa.array(self._missing.values)
        if pa.types.is_floating(cells.type):  # -999.9 is another number in 32 bits
            missing = missing.cast(cells.type).cast(pa.float64())
        return np.where(np.isin(values, missing.to_numpy()), np.nan, values)

    def _plain(self, cells: pa.Array) -> pa.Array:
        return (swap_marks(cells) if self.mark == "," else cells).cast(pa.float64())

    def _find_mark(self, cells: pa.Array, column: Column) -> str | None:
        is_marked = pc.match_substring_regex(cells, "[.,]")
        if is_marked.false_count and self._most_digits <= 3:
            digits = pc.utf8_length(pc.utf8_ltrim(cells.filter(pc.invert(is_marked)), "+-−"))
            self._most_digits = max(self._most_digits, pc.max(digits).as_py())
        if not is_marked.true_count:
            return None
        point, comma = (pc.match_substring_regex(cells, _NUMBER[mark].pattern) for mark in MARKS)
        if (row := first(pc.xor(point, comma))) is not None:
            return possible_marks(cells[row].as_py())
        if (row := first(pc.and_(is_marked, point))) is None:
            return None
        return self._judge(column, row)

    def _judge(self, column: Column, row: int) -> str:
        """The mark of a column in which every cell with one is like 1,234 or like 1.234."""
        cell = column.text(row)
        seen = "." if "." in cell else ","
        is_customary = seen == ("," if self._separator == ";" else ".")
        doubt = (
            f"the {MARKS[seen]} in {quoted(cell)} may mark decimals or thousands. "
            "Give the decimal mark, as --decimal . or --decimal ,"
        )
        # Three decimals in every cell are a common format; among short whole numbers they are not.
        is_among_short = 0 < self._most_digits <= 3
        if self._hint:
            return self._hint
        if is_customary and (self._separator == "," or not is_among_short):
            return seen
        if self._most_digits > 3:  # so the column does not group its thousands
            return seen
        raise Unclear(column.lines[row:], doubt, column.name)

    def _ungrouped(self, cells: pa.Array, column: Column) -> pa.Array:
        """Check each cell, and drop its thousands separators."""
        mark = self.mark or "."
        is_bad = pc.invert(pc.match_substring_regex(cells, _NUMBER[mark].pattern))
        if (row := first(is_bad)) is not None:
            cell = quoted(column.text(row))
            if possible_marks(column.text(row)):
                raise column.fault(
                    is_bad, f"{cell} does not fit the column's decimal {MARKS[mark]}"
                )
            advice = f"If it means a missing value, give --missing {cell}"
            if unit := _WITH_A_UNIT.fullmatch(column.text(row)):
                advice = f"Remove the {quoted((unit[1] + unit[2]).strip())} from the column's cells"
                advice = "Put its sign in front" if unit[2] in ("-", "−") else advice
            raise column.fault(is_bad, f"{cell} is not a number. {advice}")
        digits = pc.replace_substring_regex(cells, _separators(mark), "")
        if self._may_warn:
            row = first(pc.match_substring(cells, _OTHER_MARK[mark]))
            if row is not None:
                self._may_warn = False
                warn(
                    f"{place(column.lines[row], column.name)}: the {MARKS[_OTHER_MARK[mark]]} in "
                    f"{quoted(column.text(row))} is taken to separate thousands",
                    stacklevel=1,
                )
        return pc.replace_substring(digits, "−", "-")
