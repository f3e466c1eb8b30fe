"""Blocks of text as the columns that a model takes."""

import dataclasses
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._forecasting.files.cells import Block, Column, Lines, first
from .._forecasting.files.faults import BadRow, Unclear, counted, place, quoted
from .._forecasting.files.kinds import Kind, are_mostly_dates, folded
from .._forecasting.files.layout import Layout
from .._forecasting.files.numbers import Missing, Numbers, respelling, swap_marks
from .._forecasting.files.table import NO_SEPARATOR, Table
from .._forecasting.tables.date_forms import fits
from .._forecasting.tables.dates import BadStamp, Dates
from .._forecasting.tables.rows import NEVER
from .columns import Roles
from .messages import say, warn
from .options import Options
from .state import State

_TOTALS = ("total", "totals", "total:", "grand total", "subtotal", "sum", "average", "mean")
_MOST_WARNINGS = 3


class RowReader:
    """Converts the columns that have a role. `dates` is None unless the time stamps are dates.

    A batch has each row's `line`, `stamp`, `offset` from UTC and any `id`. Its other columns are
    such as "input 0", "target 0" and "label 0", by their place in the roles.
    """

    def __init__(self, layout: Layout, roles: Roles, options: Options, state: State) -> None:
        self._roles, self._positions = roles, {name: j for j, name in enumerate(layout.names)}
        sample = dict(zip(layout.names, layout.sample, strict=True))
        kinds = dict(zip(layout.names, layout.kinds, strict=True))
        # A line that is short of a number may have lost one in the middle.
        needed = roles.used | {name for name, kind in kinds.items() if kind is Kind.NUMBER}
        n_needed = max(map(self._positions.__getitem__, needed), default=0) + 1
        shape = layout.separator, layout.first_line, layout.width, n_needed
        self._table = Table(layout.names, *shape)
        self._may_start_with_text = layout.kinds[0] is Kind.TEXT
        self._totals = pa.array(() if layout.names[0] in roles.id else _TOTALS, pa.string())
        self._known_ids: set[str] = set()
        self._spellings: dict[str, str] = {}
        self._dated = [n for n in roles.labels if not roles.time and are_mostly_dates(sample[n])]
        self._last_block: Block | None = None
        self._skips_bad_rows, self._n_bad_rows = options.on_error == "skip", 0

        missing, self._hint = Missing(options.missing), layout.decimal_mark() or state.notes.decimal
        separator = layout.separator if len(layout.names) > 1 else NO_SEPARATOR
        self._numbers = {
            name: Numbers(missing, options.decimal, self._hint, separator) for name in roles.used
        }
        self._respell = {name: respelling(sample[name], missing) for name in roles.used}
        self._missing, schema = missing, state.panel.schema
        self._categories = {name for name in roles.inputs if missing.are_words(sample[name])}
        if schema.categories is not None:
            own_names = zip(roles.inputs, schema.inputs, strict=False)
            self._categories = {name for name, own in own_names if own in schema.categories}

        stamps, known = sample[roles.time[0]] if roles.time else (), state.notes.time_format
        are_numbers = [kinds[name] for name in roles.time] == [Kind.NUMBER]
        self.dates = None
        if stamps and (options.time_format or not are_numbers or fits(stamps[0], known)):
            last = state.panel.timeline.clocks["newest"].max(initial=NEVER)
            self.dates = Dates(options.time_format, known, state.panel.tz, int(last))

    def take_notes(self, state: State) -> None:
        """Have the state remember the forms that the rows so far have shown."""
        notes, panel, dates = state.notes, state.panel, self.dates
        marks = {numbers.mark for numbers in self._numbers.values()} - {None}
        notes.decimal = marks.pop() if len(marks) == 1 else self._hint
        if dates and dates.is_settled:
            notes.time_format, notes.zone = dates.pattern, dates.zone
        kind = "number" if not dates else "us" if dates.has_times else "date"
        zone = (panel.tz or "UTC") if dates and dates.zone else None
        panel.schema = dataclasses.replace(panel.schema, stamp_type=kind, zone=zone)

    def read(self, text: str) -> Iterator[pa.Table]:
        """The rows that `text` completes. Those before a bad one come out before it is raised."""
        for whole in self._table.split(text) if text else ():
            pieces = [whole]
            while pieces:
                if isinstance(block := pieces.pop(), BadRow):
                    self._skip_or_raise(block)
                elif len(block.lines):
                    try:
                        batch = self._convert(block)
                    except BadRow as error:  # another column may have an earlier one
                        row = int(block.lines.searchsorted(error.line))
                        pieces += [block[row + 1 :], error, block[:row]]
                    else:
                        self._last_block = block
                        yield batch

    def _skip_or_raise(self, error: BadRow) -> None:
        if not self._skips_bad_rows or isinstance(error, Unclear):
            raise error
        self._n_bad_rows += 1
        if self._n_bad_rows <= _MOST_WARNINGS:
            warn(f"skipped {error}")

    def finish(self, is_cut_short: bool = False) -> None:
        """Check the end of the table. Totals have many names, but no date."""
        for count, kind in (self._table.n_empty, "empty row"), (self._n_bad_rows, "bad row"):
            if count:
                say(f"Skipped {counted(count, kind)}")
        if is_cut_short:
            return
        self._table.finish()
        if self._last_block and self._dated:
            column = self._last_block.column(self._positions[name := self._dated[0]])
            if not are_mostly_dates([cell := column.text(-1)]):
                warn(
                    f"{place(column.lines[-1], name)}: {quoted(cell)} is not a date, but "
                    "the row is read as data. If it holds totals, remove it"
                )

    def _convert(self, block: Block) -> pa.Table:
        roles = self._roles

        def column(name: str) -> Column:
            return block.column(self._positions[name])

        def values(name: str) -> pa.Array | np.ndarray:
            cells = column(name).cells
            if name in self._categories:
                return self._missing.nulled(cells)
            return self._numbers[name].read(Column(name, self._respell[name](cells), block.lines))

        self._check_for_totals(block.column(0))
        batch = {f"input {j}": values(name) for j, name in enumerate(roles.inputs)}
        batch |= {f"target {j}": values(name) for j, name in enumerate(roles.targets)}
        batch |= {"id": self._ids(column(roles.id[0]))} if roles.id else {}
        labels = [column(name).cells for name in roles.labels]
        stamps = offsets = np.zeros(len(block.lines), np.int64)
        if self.dates:
            stamps, offsets = _read_dates(self.dates, labels, " ".join(roles.time), block.lines)
        elif roles.time:
            stamps = values(roles.time[0])
            for row in np.flatnonzero(~(np.abs(stamps) < -NEVER / 2)):
                raise column(roles.time[0]).fault(int(row), "the time stamp is missing or vast")
            if self._numbers[roles.time[0]].mark == ",":
                labels = [pc.replace_substring(swap_marks(labels[0]), ",", "")]
        batch |= {f"label {j}": cells for j, cells in enumerate(labels)}
        return pa.table(batch | {"line": block.lines, "stamp": stamps, "offset": offsets})

    def _check_for_totals(self, column: Column) -> None:
        row = first(pc.is_in(pc.utf8_lower(column.cells), self._totals))
        if row is None:
            return
        cause = f"{quoted(column.text(row))} looks like the start of a row of totals"
        if not self._may_start_with_text:
            raise column.fault(row, f"{cause}: remove that row")
        warn(f"{place(column.lines[row], column.name)}: {cause}, but it is read as data")
        self._totals = self._totals[:0]

    def _ids(self, column: Column) -> pa.Array:
        """Accents count however they are stored. It warns, once, of ids that look alike."""
        if (row := first(pc.equal(column.cells, ""))) is not None:
            raise column.fault(row, "the id is empty")
        coded = column.cells.dictionary_encode()
        names = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
        for name in [name for name in names if name not in self._known_ids]:
            self._known_ids.add(name)
            other = self._spellings.setdefault(folded(name).rstrip("."), name)
            if other != name and len(self._known_ids) == len(self._spellings) + 1:
                warn(f"the ids {quoted(other)} and {quoted(name)} count as different streams")
        return pa.array(names, pa.string()).take(coded.indices)


def _read_dates(dates: Dates, cells: list[pa.Array], name: str, lines: Lines) -> tuple[Lines, ...]:
    try:
        return dates.read(pc.binary_join_element_wise(*cells, " ") if cells[1:] else cells[0])
    except BadStamp as error:
        options = " or ".join(f"--time-format {pattern!r}" for pattern in error.patterns or ())
        advice = "" if error.patterns is None else f". Give {options or '--time-format'}"
        kind = Unclear if error.patterns else BadRow
        raise kind(int(lines[error.row]), f"{error}{advice}", name) from None
