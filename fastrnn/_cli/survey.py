"""Reading just far enough to know the table and the roles of its columns."""

import dataclasses
import io
import itertools
import math
import time
from collections.abc import Iterator

from click import ClickException

from .._forecasting.files.faults import counted, listed
from .._forecasting.files.hints import Roles
from .._forecasting.files.kinds import Kind, folded
from .._forecasting.files.layout import FileLayout, find_layout
from .._forecasting.files.numbers import Missing
from .._forecasting.files.separator import UnclearSeparator
from .._forecasting.files.source import BLOCK_SIZE, Source
from .._forecasting.files.splitter import Splitter
from .._forecasting.files.typed import Split, json_blocks, parquet_blocks, typed_layout
from .columns import choose_roles, match_roles, undecided
from .messages import say
from .options import Options

_SAMPLE_LINES = 1000
_FEWEST_LINES = 10  # however long they are
_LONGEST_WAIT = 0.3  # seconds, for a pause in a pipe
_MOST_ROWS_HELD = 10  # of a pipe, while they leave its layout open


@dataclasses.dataclass
class SurveyedFile:
    """`head` is the text that has been taken from a pipe so far."""

    source: Source
    options: Options
    layout: FileLayout
    roles: Roles
    head: str = ""
    n_empty: int = 0

    def blocks(self) -> Iterator[Split | None]:
        """All the rows, with None for a pause. A file can be read more than once."""
        source, layout = self.source, self.layout
        texts = itertools.chain([self.head] * source.is_live, source)
        if source.format != "csv":
            yield from parquet_blocks(source.parquet) if source.parquet else json_blocks(texts)
            return
        # A line that is short of a number may have lost one in the middle.
        pairs = enumerate(zip(layout.names, layout.kinds, strict=True), 1)
        needed = [n for n, (name, kind) in pairs if kind is Kind.NUMBER or name in self.roles.used]
        shape = layout.separator, layout.first_line, layout.width, max(needed, default=1)
        table, n_above = Splitter(layout.names, *shape), layout.first_line - 1
        for text in texts:
            if n_above > 0:
                lines = io.StringIO(text).readlines()
                text, n_above = "".join(lines[n_above:]), n_above - len(lines)
            split = table.split(text) if text else None
            self.n_empty = table.n_empty
            yield split
        rest = table.finish()
        self.n_empty = table.n_empty
        yield rest


def _samples(source: Source) -> Iterator[tuple[str, bool]]:
    """The text so far, each time a pipe pauses and at last, with whether more may follow."""
    text, n_shown, deadline = "", 0, math.inf
    for block in source:
        if block and len(text) == n_shown:
            deadline = time.monotonic() + _LONGEST_WAIT
        text += block
        if text.count("\n") >= (_SAMPLE_LINES if len(text) < BLOCK_SIZE else _FEWEST_LINES):
            break
        if source.is_live and len(text) > n_shown and (not block or time.monotonic() > deadline):
            n_shown = len(text)
            yield text, True
    yield text, False


def survey(source: Source, options: Options, saved: Roles | None) -> SurveyedFile | None:
    """None means that there are no rows."""
    if source.format != "csv":
        return _survey_typed(source, options, saved)
    expected = [*options.targets, *options.inputs, *options.time, *(saved.table if saved else ())]
    expected += [options.id] if options.id else []
    wanted, missing = set(map(folded, expected)), Missing(options.missing)
    has_waited = False
    for text, may_grow in _samples(source):
        lines = io.StringIO(text).readlines()
        try:
            layout = find_layout("".join(lines[:_SAMPLE_LINES]), options, missing, wanted, may_grow)
        except UnclearSeparator:
            if may_grow and len(lines) < _MOST_ROWS_HELD:
                continue
            raise
        if layout is None:
            continue
        if saved:
            if layout.header is None and len(layout.names) == len(saved.table):
                layout = dataclasses.replace(layout, names=saved.table)
            roles = match_roles(saved, layout.names, options)
        else:
            roles = choose_roles(layout, options, may_grow)
            empty = undecided(layout, roles, options)
            if empty and may_grow and len(layout.sample[0]) < _MOST_ROWS_HELD:
                if not has_waited:
                    say(f"Waiting for a value in {listed(empty)}; naming the columns spares this")
                has_waited = True
                continue
        say(f"Reading {source.name}: {layout}")
        if above := [record.line for record in layout.left_out]:
            span = f"line {above[0]}" if len(above) == 1 else f"lines {above[0]} to {above[-1]}"
            say(
                f"Skipped {counted(len(above), 'line')} above the data, in {span}. If any is a row "
                "or holds the names, give --header-row, or give its words as --missing"
            )
        return SurveyedFile(source, options, layout, roles, text)

    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) > 1:
        raise ClickException(
            f"{source.name} has no column of numbers in its first {_SAMPLE_LINES:,} lines, such as "
            f"{listed(filled[1:2])}. If they are separated in an unusual way, give --separator"
        )
    return None


def _survey_typed(source: Source, options: Options, saved: Roles | None) -> SurveyedFile | None:
    head = "" if source.parquet else next((text for text in source if text.strip()), "")
    splits = parquet_blocks(source.parquet) if source.parquet else json_blocks([head])
    block, faults = next(splits, None) or (None, [])
    if block is None or not block.names:
        if faults:
            raise ClickException(f"{source.name} is not what its suffix says: {faults[0]}")
        return None
    layout = typed_layout(block, Missing(options.missing))
    say(f"Reading {source.name}")
    if saved:
        return SurveyedFile(
            source, options, layout, match_roles(saved, layout.names, options), head
        )
    return SurveyedFile(
        source, options, layout, choose_roles(layout, options, source.is_live), head
    )
