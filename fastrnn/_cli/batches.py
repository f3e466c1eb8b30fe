"""A file's rows in tables that are large enough to be sorted on their own."""

import contextlib
import dataclasses
import itertools
import warnings
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from click import ClickException

from .._forecasting.files.faults import BadRow, counted
from .._forecasting.files.reader import RowReader
from .._forecasting.tables.frames import like
from .._forecasting.tables.panel import Panel
from .._forecasting.tables.rows import run_edges
from .._forecasting.tables.schema import ONLY_ID, Coded, Columns
from .exits import Stop
from .messages import say
from .order import watched
from .state import State
from .survey import SurveyedFile

_ROWS_FOR_AN_ID = 8  # in a table, since taking one costs some time for each id that is known
_FEWEST_ROWS = 2**15  # and some time besides


def _coded(cells: pa.ChunkedArray) -> Coded:
    coded = cells.combine_chunks().dictionary_encode()
    return Coded(coded.dictionary.to_pylist(), np.array(coded.indices.fill_null(-1), np.int64))


def _ids(batch: pa.Table) -> Coded:
    has_ids = "id" in batch.column_names
    return _coded(batch["id"]) if has_ids else Coded([ONLY_ID], np.zeros(len(batch), np.int64))


def _joined(batches: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(batches, promote_options="permissive")


def as_columns(batch: pa.Table, reader: RowReader, state: State, panel: Panel) -> Columns:
    """The stamps' type is noted in the `panel`.

    Future inputs have no targets, and if they have no ids either then all ids share them.
    """
    dates, (names, codes) = reader.dates, _ids(batch)
    kind = "number" if not dates else "us" if dates.has_times else "date"
    zone = (panel.tz or "UTC") if dates and dates.zone else None
    schema = panel.schema = dataclasses.replace(panel.schema, stamp_type=kind, zone=zone)
    has_targets = "target 0" in batch.column_names
    if "id" in batch.column_names:
        names = like(names, next(iter(panel.timeline.positions), state.like_id))
    ids = Coded(names if has_targets or "id" in batch.column_names else [], codes)
    cells = {name: batch[f"input {j}"] for j, name in enumerate(schema.inputs)}
    inputs = {n: _coded(c) if c.type == pa.string() else c.to_numpy() for n, c in cells.items()}
    targets = np.full((len(batch), len(schema.targets)), np.nan)
    for j in range(targets.shape[1] if has_targets else 0):
        targets[:, j] = batch[f"target {j}"]
    stamps = batch["stamp"].to_numpy()
    stamps = stamps if stamps.dtype.kind == "i" or np.any(stamps % 1) else stamps.astype(np.int64)
    return Columns(ids, stamps, batch["offset"].to_numpy(), inputs, targets)


def _finish(table: SurveyedFile, reader: RowReader, is_cut_short: bool = False) -> None:
    for count, kind in (table.n_empty, "empty row"), (reader.n_bad_rows, "bad row"):
        if count:
            say(f"Skipped {counted(count, kind)}")
    if not is_cut_short:
        reader.finish()


def whole(table: SurveyedFile, reader: RowReader) -> pa.Table:
    batches = list(filter(None, reader.read(table.blocks())))
    _finish(table, reader)
    if not batches:
        raise ClickException(f"{table.source.name} has no rows of data")
    return _joined(batches)


def tables(
    table: SurveyedFile, reader: RowReader, state: State, stop: Stop
) -> Iterator[pa.Table | None]:
    """Rows until they end or a signal comes, with None whenever there is only time passing.

    A file with time stamps comes whole if it is out of order. Other rows come as they are read.
    """
    # The signal is checked first, as it may have cut our writer off in the middle of a line.
    blocks = itertools.takewhile(lambda _: not stop.is_asked, table.blocks())
    batches = reader.read(blocks, is_cut_short=lambda: stop.is_asked)
    if not table.roles.time:
        yield from batches
    elif table.source.is_live:
        yield from watched(batches, reader, state.panel)
    else:
        is_in_order = _is_in_order(table, state, stop)
        batches = _gathered(filter(None, batches), state, is_in_order)
        batches = batches if is_in_order else watched(batches, reader, state.panel)
        yield from itertools.takewhile(lambda _: not stop.is_asked, batches)
    _finish(table, reader, is_cut_short=stop.is_asked)


def _gathered(batches: Iterator[pa.Table], state: State, is_in_order: bool) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    try:
        for batch in batches:
            n_wanted = max(_ROWS_FOR_AN_ID * len(state.panel.timeline.names), _FEWEST_ROWS)
            if is_in_order and sum(map(len, held)) > n_wanted:
                # Rows with the last stamp so far may restate each other, so they stay together.
                n_more = int(np.argmin(batch["stamp"].to_numpy() == held[-1]["stamp"][-1].as_py()))
                yield _joined([*held, batch[:n_more]])
                held, batch = [], batch[n_more:]
            held.append(batch)
    except BadRow:
        yield from [_joined(held)] if held and is_in_order else ()
        raise
    yield from [_joined(held)] if held else ()


def _is_in_order(table: SurveyedFile, state: State, stop: Stop) -> bool:
    """Whether no id steps back in time, up to any bad row. It reads only ids and stamps."""
    roles = dataclasses.replace(table.roles, inputs=[], targets=[])
    latest: dict[object, float] = {}
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(BadRow):
        reader = RowReader(table.layout, roles, table.options, state.notes, state.panel)
        blocks = itertools.takewhile(lambda _: not stop.is_asked, table.blocks())
        for batch in filter(None, reader.read(blocks)):
            names, codes = _ids(batch)
            order = np.argsort(codes, kind="stable")
            ids, times = codes[order], np.subtract(batch["stamp"], batch["offset"])[order]
            starts, ends = run_edges(ids)
            pairs = zip(names, times[starts].tolist(), strict=True)
            steps_back = (times[1:] < times[:-1]) & (ids[1:] == ids[:-1])
            if steps_back.any() or any(own < latest.get(name, own) for name, own in pairs):
                return False
            latest.update(zip(names, times[ends - 1].tolist(), strict=True))
    return True
