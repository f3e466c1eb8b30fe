"""Blocks of cells as Arrow batches of the columns that a model takes."""

import contextlib
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..tables.date_forms import fits, form_of_digits
from ..tables.dates import BadStamp, Dates
from ..tables.panel import Panel
from ..tables.rows import NEVER
from .cells import NO_SPELLING, Cells, Column, Lines, first
from .faults import BadRow, Unclear, quoted
from .hints import Forms, Hints, Roles
from .kinds import Kind, are_mostly_dates, folded
from .layout import FileLayout
from .numbers import Missing, Numbers, possible_marks, respelling, swap_marks
from .splitter import NO_SEPARATOR
from .typed import Split

_TOTALS = (
    r"(?i)^((grand |sub ?)?total[es]?|totaal|gesamt\w*|sum(me|a)?|somme|average|avg|mean)( \d+)?:?$"
    r"|. Total$"  # a spreadsheet's subtotal
)
_MOST_WARNINGS = 3
_FEWEST_TERMS = 5  # of a sum that is not one by chance


class RowReader:
    """Converts the columns that have a role. `dates` is None unless the time stamps are dates.

    A batch has each row's `line`, `stamp`, `offset` from UTC and any `id`. Its other columns are
    such as "input 0", "target 0" and "label 0", by their place in the roles.
    """

    def __init__(
        self, layout: FileLayout, roles: Roles, hints: Hints, known: Forms, panel: Panel
    ) -> None:
        self._roles, self._positions = roles, {name: j for j, name in enumerate(layout.names)}
        sample = dict(zip(layout.names, layout.sample, strict=True))
        kinds = dict(zip(layout.names, layout.kinds, strict=True))
        for name in roles.used:
            if NO_SPELLING in sample[name]:
                raise ValueError(f"{quoted(name)} holds lists, records or bytes, not plain values")
        # A word such as Average may be an id, or one of a few categories.
        counts = Counter(layout.sample[0])
        is_kind = layout.kinds[0] is Kind.TEXT and 2 * len(counts) < counts.total()
        self._usual_words = pa.array([w for w in counts if is_kind and counts[w] > 1], pa.string())
        self._may_have_totals = layout.names[0] not in (*roles.id, *roles.inputs)
        self._is_led_by_a_clock = layout.names[0] not in roles.used and _is_clock(layout)
        self._is_second_a_label = (
            any(
                name not in roles.used and kinds[name] is not Kind.NUMBER
                for name in layout.names[1:2]
            )
            and layout.sample[0].count("") < len(layout.sample[0]) / 10
        )
        self._known_ids: set[str] = set()
        self._spellings: dict[str, str] = {}
        self._dated = [n for n in roles.labels if not roles.time and are_mostly_dates(sample[n])]
        self._last_block: Cells | None = None
        self._may_end_in_a_sum = layout.kinds[0] is not Kind.DATE and not roles.time
        self._sum = self._last_target = self._n_terms = 0.0  # of the first target
        self._skips_bad_rows, self.n_bad_rows = hints.on_error == "skip", 0

        missing, self._hint = Missing(hints.missing), layout.decimal_mark() or known.decimal
        self._missing = missing
        separator = layout.separator if len(layout.names) > 1 else NO_SEPARATOR
        self._numbers = {
            name: Numbers(missing, hints.decimal, self._hint, separator) for name in roles.used
        }
        self._respell = {name: respelling(sample[name], missing) for name in roles.used}
        self._no_category, schema = pa.array(["", *hints.missing], pa.string()), panel.schema
        self._categories = {
            name
            for name in roles.inputs
            if missing.are_words(sample[name], layout.is_typed and kinds[name] is not Kind.NUMBER)
        }
        if schema.categories is not None:
            own_names = zip(roles.inputs, schema.inputs, strict=False)
            self._categories = {name for name, own in own_names if own in schema.categories}

        stamps, given = sample[roles.time[0]] if roles.time else (), hints.time_format
        are_numbers = [kinds[name] for name in roles.time] == [Kind.NUMBER]
        last, self.dates = panel.timeline.history.window.walls.max(initial=NEVER), None
        if are_numbers and not given and (last == NEVER or panel.timeline.is_dated):
            given = None if fits(stamps[0], known.time_format) else form_of_digits(stamps)
        if stamps and (given or not are_numbers or fits(stamps[0], known.time_format)):
            self.dates = Dates(given, known.time_format, panel.tz, int(last))

    def take_notes(self, forms: Forms) -> None:
        """Remember the forms that the rows so far have shown."""
        marks = {numbers.mark for numbers in self._numbers.values()} - {None}
        forms.decimal = marks.pop() if len(marks) == 1 else self._hint
        if self.dates and self.dates.is_settled:
            forms.time_format, forms.zone = self.dates.pattern, self.dates.zone

    def read(self, splits: Iterable[Split | None]) -> Iterator[pa.Table | None]:
        """With None for a pause. The rows before a bad one come out before it is raised."""
        for split in splits:
            batch, faults = self._good_rows(*split) if split else (None, [])
            yield batch
            for fault in faults:
                if self._stops_at(fault):
                    raise fault
                if self.n_bad_rows < _MOST_WARNINGS:
                    warnings.warn(f"skipped {fault}", stacklevel=1)
                self.n_bad_rows += len(fault.lines)

    def _stops_at(self, fault: BadRow) -> bool:
        return not self._skips_bad_rows or isinstance(fault, Unclear)

    def _good_rows(self, block: Cells, faults: list[BadRow]) -> tuple[Any, list[BadRow]]:
        """Each try finds all the rows with one kind of fault in one column."""
        while True:
            faults.sort(key=lambda fault: fault.line)
            end = next((fault.line for fault in faults if self._stops_at(fault)), np.inf)
            block = block.where(block.lines < end)
            try:
                batch = self._convert(block) if len(block.lines) else None
            except BadRow as fault:
                faults.append(fault)
                block = block.where(~np.isin(block.lines, fault.lines))
            else:
                if batch:
                    self._note_end(block, batch)
                return batch, faults

    def _note_end(self, block: Cells, batch: pa.Table) -> None:
        self._last_block = block
        if self._may_end_in_a_sum and self._roles.targets:
            values = np.nan_to_num(batch["target 0"].to_numpy())
            self._sum, self._last_target = self._sum + values.sum(), values[-1]
            self._n_terms += np.count_nonzero(values)

    def finish(self) -> None:
        """Check the end of the table. Totals have many names, but no date, and are sums."""
        if self._last_block is None and self.n_bad_rows:
            raise ValueError(f"none of the {self.n_bad_rows:,} rows could be read")
        if self._last_block and self._may_end_in_a_sum and self._n_terms > _FEWEST_TERMS:
            column = self._last_block.column(0)
            is_label = not possible_marks(cell := column.text(-1)) and self._may_have_totals
            is_sum = self._last_target and np.isclose(2 * self._last_target, self._sum, 1e-4, 0)
            if is_label and is_sum and cell not in self._usual_words.to_pylist():
                raise column.fault(-1, "this row holds the total of the others: remove it")
        if self._last_block and self._dated:
            column = self._last_block.column(self._positions[self._dated[0]])
            if not are_mostly_dates([cell := column.text(-1)]):
                cause = f"{quoted(cell)} is not a date. If the row holds totals, remove it"
                raise column.fault(len(column.lines) - 1, cause)

    def _convert(self, block: Cells) -> pa.Table:
        roles = self._roles

        def column(name: str) -> Column:
            return block.column(self._positions[name])

        def values(name: str) -> Any:
            if name in self._categories:
                cells = column(name).cells
                return pc.if_else(pc.is_in(cells, self._no_category), None, cells)
            if (cells := block.columns[self._positions[name]]).type != pa.string():
                return self._numbers[name].read_typed(cells)
            cells = self._respell[name](column(name).cells)
            return self._numbers[name].read(Column(name, cells, block.lines))

        if self._may_have_totals and block.columns[0].type == pa.string():
            self._check_for_totals(first_column := block.column(0))
            is_blank = pc.equal(first_column.cells, "")
            if is_blank.true_count and self._is_second_a_label:
                self._check_for_totals(block.where(np.array(is_blank)).column(1))
            if self._is_led_by_a_clock:
                self._check_for_words(first_column)
        batch = {f"input {j}": values(name) for j, name in enumerate(roles.inputs)}
        batch |= {f"target {j}": values(name) for j, name in enumerate(roles.targets)}
        batch |= {"id": self._ids(column(roles.id[0]))} if roles.id else {}
        labels = [column(name).cells for name in roles.labels]
        stamps = offsets = np.zeros(len(block.lines), np.int64)
        if self.dates:
            stamps, offsets = _read_dates(self.dates, labels, " ".join(roles.time), block.lines)
        elif roles.time:
            stamps = values(roles.time[0])
            if not (is_sound := np.abs(stamps) < -NEVER / 2).all():
                rows = np.flatnonzero(~is_sound)
                raise column(roles.time[0]).fault(rows, "the time stamp is missing or vast")
            is_text = block.columns[self._positions[roles.time[0]]].type == pa.string()
            if is_text and self._numbers[roles.time[0]].mark == ",":
                labels = [pc.replace_substring(swap_marks(labels[0]), ",", "")]
            labels = [pc.ascii_ltrim(labels[0], "+")]  # which would pass for a formula
            if np.abs(stamps).max() >= 2**53 and pc.all(pc.ascii_is_decimal(labels[0])).as_py():
                stamps = labels[0].cast(pa.int64())  # as a float it has lost digits
        batch |= {f"label {j}": cells for j, cells in enumerate(labels)}
        return pa.table(batch | {"line": block.lines, "stamp": stamps, "offset": offsets})

    def _check_for_totals(self, column: Column) -> None:
        has_no_words = pc.max(column.cells).as_py() < "A"  # quickly, for numbers and dates
        if has_no_words and not pc.ends_with(column.cells, "Total").true_count:
            return
        is_total = pc.match_substring_regex(column.cells, _TOTALS)
        is_total = pc.and_not(is_total, pc.is_in(column.cells, self._usual_words))
        if (row := first(is_total)) is not None:
            cause = f"{quoted(column.text(row))} looks like the start of a row of totals"
            raise column.fault(is_total, f"{cause}: remove that row")

    def _check_for_words(self, column: Column) -> None:
        if pc.max(column.cells).as_py() >= "A":
            is_word = pc.match_substring_regex(self._missing.nulled(column.cells), r"^\pL")
            if (row := first(is_word)) is not None:
                cause = f"{quoted(column.text(row))} stands where other rows have a time or a count"
                raise column.fault(
                    is_word, f"{cause}. If it starts totals or settings, remove them"
                )

    def _ids(self, column: Column) -> pa.Array:
        """Accents count however they are stored. It warns, once, of ids that look alike."""
        if (is_empty := pc.equal(column.cells, "")).true_count:
            raise column.fault(is_empty, "the id is empty")
        coded = column.cells.dictionary_encode()
        names = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
        for name in [name for name in names if name not in self._known_ids]:
            self._known_ids.add(name)
            other = self._spellings.setdefault(folded(name).rstrip("."), name)
            if other != name and len(self._known_ids) == len(self._spellings) + 1:
                both = f"{quoted(other)} and {quoted(name)}"
                warnings.warn(f"the ids {both} count as different streams", stacklevel=1)
        return pa.array(names, pa.string()).take(coded.indices)


def _is_clock(layout: FileLayout) -> bool:
    """Whether the first column has dates in digits, or numbers that nearly always rise."""
    cells = [cell for cell in layout.sample[0] if not cell[:1].isalpha()]
    if layout.kinds[0] is not Kind.NUMBER:
        return layout.kinds[0] is Kind.DATE and len(cells) > 0.9 * len(layout.sample[0])
    values = []
    for cell in cells:
        with contextlib.suppress(ValueError):
            values.append(float(cell.replace(",", ".")))
    return bool(np.sum(np.diff(values) > 0) > max(0.9 * len(values), _FEWEST_TERMS))


def _read_dates(dates: Dates, cells: list[pa.Array], name: str, lines: Lines) -> tuple[Lines, ...]:
    try:
        return dates.read(pc.binary_join_element_wise(*cells, " ") if cells[1:] else cells[0])
    except BadStamp as error:
        options = " or ".join(f"--time-format {pattern!r}" for pattern in error.patterns or ())
        advice = "" if error.patterns is None else f". Give {options or '--time-format'}"
        kind = Unclear if error.patterns or error.concerns_all else BadRow
        raise kind(lines[error.rows], f"{error}{advice}", name) from None
