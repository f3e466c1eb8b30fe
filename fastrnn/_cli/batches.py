"""A file's rows in tables that are large enough to be sorted on their own."""

import contextlib
import dataclasses
import io
import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from click import ClickException

from .._forecasting.files.faults import BadRow
from .._forecasting.tables.frames import like
from .._forecasting.tables.schema import ONLY_ID, Coded, Columns
from .._forecasting.tables.sifting import are_in_order
from .exits import Stop
from .rows import RowReader
from .state import State
from .survey import Survey

_ROWS_FOR_AN_ID = 8  # in a table, since taking one costs some time for each id that is known


def _coded(cells: pa.ChunkedArray) -> Coded:
    coded = cells.combine_chunks().dictionary_encode()
    return Coded(coded.dictionary.to_pylist(), np.array(coded.indices.fill_null(-1), np.int64))


def _ids(batch: pa.Table) -> Coded:
    has_ids = "id" in batch.column_names
    return _coded(batch["id"]) if has_ids else Coded([ONLY_ID], np.zeros(len(batch), np.int64))


def as_columns(batch: pa.Table, state: State) -> Columns:
    """Future inputs have no targets, and if they have no ids either then all ids share them."""
    schema, lines, (names, codes) = state.panel.schema, batch["line"].to_numpy(), _ids(batch)
    has_targets = "target 0" in batch.column_names
    if "id" in batch.column_names:
        names = like(names, next(iter(state.panel.timeline.positions), state.like_id))
    ids = Coded(names if has_targets or "id" in batch.column_names else [], codes)
    cells = {name: batch[f"input {j}"] for j, name in enumerate(schema.inputs)}
    inputs = {n: _coded(c) if c.type == pa.string() else c.to_numpy() for n, c in cells.items()}
    targets = np.full((len(lines), len(schema.targets)), np.nan)
    for j in range(targets.shape[1] if has_targets else 0):
        targets[:, j] = batch[f"target {j}"]
    stamps = batch["stamp"].to_numpy()
    stamps = stamps if np.any(stamps % 1) else stamps.astype(np.int64)
    return Columns(lines, ids, stamps, batch["offset"].to_numpy(), inputs, targets)


def whole(table: Survey, reader: RowReader) -> pa.Table:
    if not (batches := [batch for text in table.blocks() for batch in reader.read(text)]):
        raise ClickException(f"{table.source.name} has no rows of data")
    reader.finish()
    return pa.concat_tables(batches)


def tables(table: Survey, reader: RowReader, state: State, stop: Stop) -> Iterator[pa.Table | None]:
    """Rows until they end or a signal comes, with None whenever there is only time passing.

    A file with time stamps comes whole if it is out of order. Other rows come as they are read.
    """
    # The signal is checked first, as it may have cut our writer off in the middle of a line.
    texts = itertools.takewhile(lambda _: not stop.is_asked, table.blocks())
    batches = (batch for text in texts for batch in (reader.read(text) if text else [None]))
    if table.source.is_live or state.panel.every is None:
        yield from batches
    else:
        gathered = _gathered(filter(None, batches), state, _is_in_order(table, state, stop))
        yield from itertools.takewhile(lambda _: not stop.is_asked, gathered)
    reader.finish(is_cut_short=stop.is_asked)


def _gathered(batches: Iterator[pa.Table], state: State, is_in_order: bool) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    try:
        for batch in batches:
            n_wanted = _ROWS_FOR_AN_ID * len(state.panel.timeline.names)
            if is_in_order and sum(map(len, held)) > n_wanted:
                # Rows with the last stamp so far may restate each other, so they stay together.
                n_more = int(np.argmin(batch["stamp"].to_numpy() == held[-1]["stamp"][-1].as_py()))
                yield pa.concat_tables([*held, batch[:n_more]])
                held, batch = [], batch[n_more:]
            held.append(batch)
    except BadRow:
        yield from [pa.concat_tables(held)] if held and is_in_order else ()
        raise
    yield from [pa.concat_tables(held)] if held else ()


def _is_in_order(table: Survey, state: State, stop: Stop) -> bool:
    """Up to any bad row. It reads only the ids and the stamps, and says nothing."""
    with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(BadRow):
        roles = dataclasses.replace(table.roles, inputs=[], targets=[])
        reader = RowReader(table.layout, roles, table.options, state)
        texts = itertools.takewhile(lambda _: not stop.is_asked, table.blocks())
        batches = (batch for text in texts for batch in reader.read(text))
        return are_in_order((_ids(b), np.subtract(b["stamp"], b["offset"])) for b in batches)
    return True
