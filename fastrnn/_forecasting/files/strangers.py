"""The one test of a line against its columns' kinds, which finds totals, subtotals and settings.

Such a line has numbers where the rows have them, so only its label gives it away.
"""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..tables.panel import Panel
from .cells import Cells, Column, first
from .faults import BadRow, quoted
from .hints import Roles
from .kinds import DATE, Kind, are_mostly_dates
from .layout import FileLayout
from .numbers import Missing, possible_marks

_TOTALS = (
    r"(?i)^((grand |sub ?)?total[es]?|totaal|gesamt\w*|sum(me|a)?|somme|average|avg|mean)( \d+)?:?$"
    r"|. Total$"  # a spreadsheet's subtotal
)
_FEWEST_TERMS = 5  # of a sum, or of a rise, that is not one by chance


class Strangers:
    """Finds them in a table. The labels are in the first column, or in the second under a blank.

    An id or a category may be any word, Total too. It is a stranger only in the last line, and if
    it has never come before. With time stamps the last line needs no test, as totals have none.
    """

    def __init__(self, layout: FileLayout, roles: Roles, missing: Missing, panel: Panel) -> None:
        names, kinds, sample = layout.names, layout.kinds, layout.sample
        self._missing, self._panel, self._sum = missing, panel, RunningSum()
        self._earlier_ids = panel.timeline.positions
        first = Labels.of(sample[0], kinds[0], is_used=names[0] in roles.used)
        if 2 * sample[0].count("") > len(sample[0]):
            first = first._replace(keys=frozenset(r.cells[0] for r in layout.left_out) - {""})
        self._first = None if names[0] in (*roles.id, *roles.inputs) else first
        is_led = sample[0].count("") < len(sample[0]) / 10 and len(names) > 1
        self._has_second = is_led and names[1] not in roles.used and kinds[1] is not Kind.NUMBER

        self._at_the_end: dict[int, Labels] = {}
        if not roles.time and roles.targets:
            if kinds[0] is Kind.TEXT or (self._first and kinds[0] is not Kind.DATE):
                self._at_the_end[0] = first
            self._at_the_end |= {names.index(name): Labels() for name in roles.id}
            dated = [j for j in map(names.index, roles.labels) if are_mostly_dates(sample[j])]
            self._at_the_end |= {j: Labels(has_dates=True) for j in dated[:1]}
        self._used = {*roles.id, *roles.inputs}

    def check(self, cells: Cells) -> None:
        """Raise the first kind of stranger that these lines have."""
        if self._first and cells.columns[0].type == pa.string():
            fault = self._first.stranger(column := cells.column(0), self._missing)
            if (
                not fault
                and self._has_second
                and (is_blank := pc.equal(column.cells, "")).true_count
            ):
                fault = Labels().stranger(cells.where(np.array(is_blank)).column(1), self._missing)
            if fault:
                raise fault

    def at_the_end(self, cells: Cells, batch: pa.Table) -> BadRow | None:
        """What is wrong with the last of these good lines, if the table ends there."""
        if self._at_the_end:
            self._sum.add(batch["target 0"].to_numpy())
        for position, labels in self._at_the_end.items():
            last = Cells(cells.names, [own[-1:] for own in cells.columns], cells.lines[-1:])
            fault = labels.stranger_at_the_end(last.column(position), self._sum.ends_in_it)
            if fault and not self._has_come_before(cells.column(position)):
                return fault
        return None

    def _has_come_before(self, column: Column) -> bool:
        """Whether the last cell is a known id or category."""
        cell, categories = column.text(-1), (self._panel.schema.categories or {}).values()
        is_learned = cell in self._panel.timeline.positions or any(
            cell in kinds.labels for kinds in categories
        )
        return column.name in self._used and (is_learned or cell in column.cells[:-1].to_pylist())

    def total_among(self, ids: Collection[str]) -> str | None:
        """One of these ids that is new to the models, and looks like totals."""
        new = pa.array([name for name in ids if name not in self._earlier_ids], pa.string())
        return min(new.filter(are_totals(new)).to_pylist(), default=None)


class Labels(NamedTuple):
    """What a column that leads its lines usually holds."""

    is_clock: bool = False  # dates in digits, or numbers that nearly always rise
    has_dates: bool = False
    words: frozenset[str] = frozenset()  # that come again, as Average may among grades
    keys: frozenset[str] = frozenset()  # of the settings above the data, if it is mostly empty

    @classmethod
    def of(cls, sample: Sequence[str], kind: Kind, is_used: bool) -> "Labels":
        counts = Counter(sample)
        are_few = kind is Kind.TEXT and 2 * len(counts) < len(sample)
        words = frozenset(word for word in counts if are_few and counts[word] > 1)
        return cls(not is_used and _is_clock(sample, kind), words=words)

    def stranger(self, column: Column, missing: Missing) -> BadRow | None:
        """The lines with a word that does not belong here: a total's, a key, or any on a clock."""
        cells = column.cells
        has_no_words = (pc.max(cells).as_py() or "") < "A"  # quickly, for numbers and dates
        if has_no_words and not pc.ends_with(cells, "Total").true_count:
            return None
        is_strange = pc.and_not(are_totals(cells), pc.is_in(cells, pa.array(self.words, "string")))
        cause = "looks like the start of a row of totals. Remove that row"
        if self.keys and not is_strange.true_count:
            is_strange = pc.is_in(cells, pa.array(self.keys))
            cause = "also starts a line above the data. Remove this further block of settings"
        if self.is_clock and not is_strange.true_count:
            is_strange = pc.match_substring_regex(missing.nulled(cells), r"^\pL")
            cause = (
                "stands where other rows have a time or a count. If it starts a reading, give it "
                "as --missing. If it starts totals or settings, remove them"
            )
        if (row := first(is_strange)) is None:
            return None
        return column.fault(is_strange, f"{quoted(column.text(row))} {cause}")

    def stranger_at_the_end(self, column: Column, is_sum: bool) -> BadRow | None:
        """The last line must meet a stricter test, since totals have many names."""
        cell = column.text(-1)
        if self.has_dates:
            cause = f"{quoted(cell)} is not a date. If the row holds totals, remove it"
            return None if DATE.fullmatch(cell) else column.fault(-1, cause)
        if cell in self.words or possible_marks(cell):
            return None
        if is_sum:
            return column.fault(-1, "this row holds the total of the others. Remove it")
        if self.is_clock and not cell:
            return column.fault(
                -1, "the time or count is empty. If the row holds totals, remove it"
            )
        if are_totals(column.cells[-1:]).true_count:
            cause = f"{quoted(cell)} comes only here, and looks like totals. Remove that row"
            return column.fault(-1, cause)
        return None


class RunningSum:
    """Of a column, to tell whether its last value is the sum of the others."""

    def __init__(self) -> None:
        self._sum = self._last = self._n_terms = 0.0

    def add(self, values: Any) -> None:
        values = np.nan_to_num(values)
        self._sum, self._last = self._sum + values.sum(), values[-1]
        self._n_terms += np.count_nonzero(values)

    @property
    def ends_in_it(self) -> bool:
        is_sum = self._last and abs(2 * self._last - self._sum) <= 1e-4 * abs(self._sum)
        return bool(is_sum and self._n_terms > _FEWEST_TERMS)


def are_totals(cells: pa.Array) -> pa.Array:
    return pc.match_substring_regex(cells, _TOTALS)


def _is_clock(sample: Sequence[str], kind: Kind) -> bool:
    cells = [cell for cell in sample if not cell[:1].isalpha()]
    if kind is not Kind.NUMBER:
        return kind is Kind.DATE and len(cells) > 0.9 * len(sample)
    values = []
    for cell in cells:
        with contextlib.suppress(ValueError):
            values.append(float(cell.replace(",", ".")))
    return bool(np.sum(np.diff(values) > 0) > max(0.9 * len(values), _FEWEST_TERMS))
