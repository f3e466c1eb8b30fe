"""Rows that are out of order: sorted and counted, or refused if their clock begins again."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from .._forecasting.files.faults import Unclear, counted
from .._forecasting.files.reader import RowReader
from .._forecasting.tables.date_forms import has_year
from .._forecasting.tables.panel import Panel
from .._forecasting.tables.restarts import first_restart
from .._forecasting.tables.rows import Rows, is_first
from .messages import say

_RESTART = (
    "the clock begins again here, so sorting would mix two runs. Leave --time out to learn the "
    "rows in this order, or give --id if the runs are different series. If the rows are only "
    "late, give --lateness"
)


def watched(
    batches: Iterable[pa.Table | None], reader: RowReader, panel: Panel
) -> Iterator[pa.Table | None]:
    """The same batches, each of which is to be sorted. The rows before a restart come out first."""
    n_steps_back = 0
    for batch in batches:
        if batch and np.any(np.diff(np.subtract(batch["stamp"], batch["offset"])) < 0):
            rows = _rows(batch).by_id()
            n_steps_back += int(np.sum((np.diff(rows.instants) < 0) & ~is_first(rows.ids)[1:]))
            if not (reader.dates and has_year(reader.dates.pattern)):
                row = first_restart(rows, bool(reader.dates), _lateness(rows, reader, panel))
                if row is not None:
                    yield batch[:row]
                    raise Unclear(batch["line"][row].as_py(), _RESTART)
        yield batch
    if n_steps_back:
        say(f"Sorted the rows by time, which stepped back in {counted(n_steps_back, 'place')}")


def _rows(batch: pa.Table) -> Rows:
    numbers, nothing = np.arange(len(batch)), np.empty((len(batch), 0))
    ids = np.zeros_like(numbers)
    if "id" in batch.column_names:
        ids[:] = batch["id"].combine_chunks().dictionary_encode().indices
    targets = [batch[name] for name in batch.column_names if name.startswith("target")]
    stamps, offsets = batch["stamp"].to_numpy(), batch["offset"].to_numpy()
    return Rows(numbers, ids, stamps, offsets, nothing, np.column_stack(targets), numbers)


def _lateness(rows: Rows, reader: RowReader, panel: Panel) -> float:
    """In the stamps' units. Among dates, a bare number counts steps."""
    moves = np.abs(np.diff(rows.instants))
    return panel.timeline.lateness.length(float(np.median(moves)) if reader.dates else None)
