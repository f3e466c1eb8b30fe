"""Parquet and JSON lines, as the CSV that says the same, so that all tables are read one way."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, json, parquet

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_ROWS_AT_ONCE = 2**13


def format_of(path: str) -> str:
    """By the suffix, before any .gz."""
    return _FORMATS.get(Path(path.lower().removesuffix(".gz")).suffix, "csv")


def read_typed(path: str) -> pa.Table:
    if format_of(path) == "parquet":
        return parquet.read_table(path)
    table = json.read_json(path)
    # Dates are read again as text, since Arrow drops their offsets from UTC.
    dates = [(field.name, pa.string()) for field in table.schema if field.type == pa.timestamp("s")]
    as_text = json.ParseOptions(explicit_schema=pa.schema(dates))
    return (
        json.read_json(path, parse_options=as_text).select(table.schema.names) if dates else table
    )


def as_csv(table: pa.Table) -> Iterator[bytes]:
    """Blocks of lines, from the header on, and then an empty one."""
    for number, batch in enumerate(table.to_batches(_ROWS_AT_ONCE)):
        texts = pa.record_batch([*map(_as_text, batch.columns)], batch.schema.names)
        lines = pa.BufferOutputStream()
        csv.write_csv(texts, lines, csv.WriteOptions(include_header=not number))
        yield lines.getvalue().to_pybytes()
    yield b""


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return pa.repeat("", len(column))
    texts = column.cast(pa.string()).fill_null("")
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(texts, r"\.0+(\D|$)", r"\1")
    return texts
