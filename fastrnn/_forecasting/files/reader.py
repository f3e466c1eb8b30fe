"""Blocks of cells as Arrow batches of the columns that a model takes."""

import itertools
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..tables.date_forms import fits, form_of_digits
from ..tables.dates import BadStamp, Dates
from ..tables.panel import Panel
from ..tables.rows import NEVER
from .cells import A_DURATION, NO_SPELLING, Cells, Column, Lines
from .faults import BadRow, Unclear, quoted
from .hints import Forms, Hints, Roles
from .kinds import Kind, folded
from .layout import FileLayout
from .numbers import Missing, Numbers, respelling, swap_marks
from .splitter import NO_SEPARATOR
from .strangers import Strangers
from .typed import Split

_MOST_WARNINGS = 3
_HOW_TO_SKIP = "To leave out such rows and count them, give --on-error skip"
_UNREADABLE = {
    NO_SPELLING: "lists, records or bytes, not plain values",
    A_DURATION: "durations. Store them as numbers, such as seconds",
}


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
        for name, (cell, cause) in itertools.product(roles.used, _UNREADABLE.items()):
            if cell in sample[name]:
                raise ValueError(f"{quoted(name)} holds {cause}")
        self._strangers = Strangers(layout, roles, Missing(hints.missing), panel)
        self._known_ids: set[str] = set()
        self._spellings: dict[str, str] = {}
        self._other_header = layout.other_header
        self._skips_bad_rows, self.n_bad_rows, self.n_rows = hints.on_error == "skip", 0, 0

        missing, self._hint = Missing(hints.missing), layout.decimal_mark() or known.decimal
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

    def read(
        self, splits: Iterable[Split | None], is_cut_short: Callable[[], bool] = bool
    ) -> Iterator[pa.Table | None]:
        """With None for a pause. The rows before a bad one come out before it is raised.

        A row that would be bad as the table's last is held until another comes.
        """
        held: tuple[pa.Table, BadRow] | None = None
        for split in splits:
            batch, cells, faults = self._good_rows(*split) if split else (None, None, [])
            is_stopped = any(map(self._stops_at, faults))
            if held and (batch or is_stopped):
                yield self._counted(held[0])
                held = None
            if batch and cells and (fault := self._strangers.at_the_end(cells, batch)):
                batch, held = (batch, None) if is_stopped else (batch[:-1], (batch[-1:], fault))
            yield self._counted(batch) if batch else None
            for fault in faults:
                self._meet(fault)
        if held and is_cut_short():
            yield self._counted(held[0])
        elif held:
            self._known_ids.difference_update(held[0]["id"].to_pylist() if self._roles.id else ())
            self._meet(held[1])

    def _counted(self, batch: pa.Table) -> pa.Table:
        self.n_rows += len(batch)
        return batch

    def _meet(self, fault: BadRow) -> None:
        if self._stops_at(fault):
            if self._other_header and fault.line <= self._other_header:
                line = self._other_header
                fault.advised(f"If line {line} holds the names, give --header-row {line}")
            raise fault if isinstance(fault, Unclear) else fault.advised(_HOW_TO_SKIP)
        if self.n_bad_rows < _MOST_WARNINGS:
            warnings.warn(f"skipped {fault}", stacklevel=1)
        self.n_bad_rows += len(fault.lines)

    def _stops_at(self, fault: BadRow) -> bool:
        return not self._skips_bad_rows or isinstance(fault, Unclear)

    def _good_rows(self, block: Cells, faults: list[BadRow]) -> tuple[Any, Cells, list[BadRow]]:
        """Each try finds all the rows with one kind of fault in one column."""
        while True:
            faults.sort(key=lambda fault: fault.line)
            end = next((fault.line for fault in faults if self._stops_at(fault)), np.inf)
            block = block.where(block.lines < end)
            try:
                return self._convert(block) if len(block.lines) else None, block, faults
            except BadRow as fault:
                faults.append(fault)
                block = block.where(~np.isin(block.lines, fault.lines))

    def finish(self) -> None:
        if self.n_bad_rows and not self.n_rows:
            raise ValueError(f"none of the {self.n_bad_rows:,} rows could be read")
        if total := self._strangers.total_among(self._known_ids):
            warnings.warn(
                f"the id {quoted(total)} looks like totals, but is a stream", stacklevel=1
            )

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

        self._strangers.check(block)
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


def _read_dates(dates: Dates, cells: list[pa.Array], name: str, lines: Lines) -> tuple[Lines, ...]:
    try:
        return dates.read(pc.binary_join_element_wise(*cells, " ") if cells[1:] else cells[0])
    except BadStamp as error:
        options = " or ".join(f"--time-format {pattern!r}" for pattern in error.patterns or ())
        advice = "" if error.patterns is None else f". Give {options or '--time-format'}"
        kind = Unclear if error.patterns or error.concerns_all else BadRow
        raise kind(lines[error.rows], f"{error}{advice}", name) from None
