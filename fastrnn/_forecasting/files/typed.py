"""Parquet and JSON lines as blocks of Arrow columns, whose numbers are never text."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pyarrow import parquet

from .arrow_types import is_number, periods_as_dates, plain
from .cells import Cells, as_text
from .faults import BadRow
from .kinds import Kind, kind_of, usual_kind
from .layout import FileLayout
from .numbers import Missing

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_ROWS_AT_ONCE = 2**14
_SAMPLE_ROWS = 1000

Split = tuple[Cells, list[BadRow]]


def format_of(path: str) -> str:
    """By the suffix, before any .gz."""
    return _FORMATS.get(Path(path.lower().removesuffix(".gz")).suffix, "csv")


def parquet_blocks(file: parquet.ParquetFile) -> Iterator[Split]:
    """pandas' index comes first, where no target is looked for. The first row counts as line 2."""
    schema, line = file.schema_arrow, 2
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    # An index that counts evenly, as years do, is only described. It may be out of date.
    ranges = {
        str(own["name"]): span
        for own in index
        if isinstance(own, dict) and own["name"] not in (None, *schema.names)
        if len(span := range(own["start"], own["stop"], own["step"])) == file.metadata.num_rows
    }
    order = sorted(range(len(schema)), key=lambda j: schema.names[j] not in index)
    is_counter = [
        re.fullmatch(r"__index_level_\d+__", f.name) and is_number(f.type) for f in schema
    ]
    order = [j for j in order if not is_counter[j]]
    for group in range(file.num_row_groups):  # or Arrow reads ahead without bound
        for batch in file.iter_batches(_ROWS_AT_ONCE, [group], use_threads=False):
            lines = line + np.arange(len(batch))
            columns = [pa.array(span.start + span.step * (lines - 2)) for span in ranges.values()]
            columns += [plain(periods_as_dates(batch.column(j), schema.field(j))) for j in order]
            yield Cells([*ranges, *(schema.names[j] for j in order)], columns, lines), []
            line += len(batch)


def json_blocks(texts: Iterable[str]) -> Iterator[Split | None]:
    """With None for a pause. The first block names the columns."""
    names: list[str] = []
    line = 1
    for text in texts:
        if not text:
            yield None
            continue
        lines = line + np.arange(text.count("\n"))
        faults: list[BadRow] = []
        columns = _by_arrow(text, len(lines))
        if columns is None:
            columns, lines, faults = _by_python(text, line)
        names, line = names or list(columns), line + text.count("\n")
        nothing = pa.nulls(len(lines))
        yield Cells(names, [plain(columns.get(name, nothing)) for name in names], lines), faults


def _by_arrow(text: str, n_lines: int) -> dict[str, pa.Array] | None:
    """None for what Arrow cannot read, or would round."""
    data, whole = pa.py_buffer(text.encode()), pyarrow.json.ReadOptions(False, 2**27)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(data), whole)
        # Dates are read again as text, since Arrow drops their offsets from UTC.
        if dates := [(f.name, pa.string()) for f in table.schema if f.type == pa.timestamp("s")]:
            options = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dates))
            table = pyarrow.json.read_json(pa.BufferReader(data), whole, options).select(
                table.column_names
            )
    except pa.ArrowInvalid:
        return None
    floats = (column for column in table.columns if column.type == pa.float64())
    if len(table) != n_lines or any((pc.max(pc.abs(c)).as_py() or 0) >= 2**53 for c in floats):
        return None
    return {name: table[name].combine_chunks() for name in table.column_names}


def _by_python(text: str, first_line: int) -> tuple[dict[str, pa.Array], Any, list[BadRow]]:
    rows, faults = {}, []
    for number, line in enumerate(io.StringIO(text), first_line):
        try:
            row = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError):
            row = line
        if isinstance(row, dict):
            rows[number] = row
        elif line.strip():
            faults.append(BadRow(number, "it is not a JSON object"))

    def column(name: str) -> pa.Array:
        cells = [row.get(name) for row in rows.values()]
        for kind in None, pa.uint64():
            try:
                return pa.array(cells, kind, from_pandas=True)
            except (pa.ArrowException, OverflowError):
                continue
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())

    names = dict.fromkeys(name for row in rows.values() for name in row)
    return {name: column(name) for name in names}, np.array(list(rows), np.int64), faults


def typed_layout(block: Cells, missing: Missing) -> FileLayout:
    sample = [tuple(as_text(cells[:_SAMPLE_ROWS]).to_pylist()) for cells in block.columns]
    kinds = [
        Kind.NUMBER if is_number(cells.type) else usual_kind([kind_of(t, missing) for t in texts])
        for cells, texts in zip(block.columns, sample, strict=True)
    ]
    return FileLayout(",", None, None, 1, len(kinds), block.names, kinds, sample, is_typed=True)
