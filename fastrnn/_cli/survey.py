"""Reading just far enough to know the table and the roles of its columns."""

import dataclasses
import io
import itertools
import math
import time
from collections.abc import Iterator

from click import ClickException

from .._forecasting.files.faults import BadRow, listed
from .._forecasting.files.kinds import folded
from .._forecasting.files.layout import Layout, find_layout
from .._forecasting.files.numbers import Missing
from .._forecasting.files.separator import UnclearSeparator
from .._forecasting.files.source import BLOCK_SIZE, Source
from .._forecasting.files.table import OPEN_QUOTE, Records
from .columns import Roles, choose_roles, match_roles, undecided
from .messages import say
from .options import Options

_SAMPLE_LINES = 1000
_FEWEST_LINES = 10  # however long they are
_LONGEST_WAIT = 0.3  # seconds, for a pause in a pipe
_MOST_ROWS_HELD = 10  # of a pipe, while they leave its layout open


@dataclasses.dataclass(frozen=True)
class Survey:
    """`head` is the text that has been taken from a pipe so far."""

    source: Source
    options: Options
    layout: Layout
    roles: Roles
    head: str

    def blocks(self) -> Iterator[str]:
        """All the text from the first row of data on. A file can be read more than once."""
        n_above = self.layout.first_line - 1
        for text in itertools.chain([self.head] * self.source.is_live, self.source):
            yield "".join(io.StringIO(text).readlines()[n_above:]) if n_above > 0 else text
            n_above -= text.count("\n") if n_above > 0 else 0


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


def survey(source: Source, options: Options, saved: Roles | None) -> Survey | None:
    """None means that there are no rows."""
    if source.typed:
        options = dataclasses.replace(options, separator=",", decimal=".", header_row=1)
    expected = [*options.targets, *options.inputs, *options.time, *(saved.table if saved else ())]
    expected += [options.id] if options.id else []
    wanted, missing = set(map(folded, expected)), Missing(options.missing)
    has_waited = False
    for text, may_grow in _samples(source):
        lines = io.StringIO(text).readlines()
        try:
            layout = find_layout("".join(lines[:_SAMPLE_LINES]), options, missing, wanted)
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
        say(f"Reading {source.name}{'' if source.typed else f': {layout}'}")
        return Survey(source, options, layout, roles, text)

    records = Records(text, 1, ",")
    if len(list(records)) < _SAMPLE_LINES and records.rest:
        raise BadRow(len(lines) - records.rest.count("\n") + 1, OPEN_QUOTE)
    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) > 1:
        raise ClickException(
            f"{source.name} has no column of numbers in its first {_SAMPLE_LINES:,} lines, such as "
            f"{listed(filled[1:2])}. If they are separated in an unusual way, give --separator"
        )
    return None
