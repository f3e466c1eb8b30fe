"""pandas, polars and Arrow tables to arrays."""

import dataclasses
import datetime
import re
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from ..._fleet.ids import Id
from ..._runtime.rows import Matrix
from .panel import Panel
from .rows import NEVER, Integers, Stamps, factorize
from .schema import ONLY_ID, Coded, Columns
from .zones import find_zone, offsets_at

Frame = nw.DataFrame[Any]
Column = nw.Series[Any]


def as_frame(table: Any, names: Sequence[str], optional: Sequence[Any] = ()) -> Frame:
    """The table, once it is known to have these columns. pandas' index may hold some of them."""
    if nw.dependencies.is_pandas_dataframe(table):
        wanted = {*names, *optional} - {None}
        if levels := [n for n in table.index.names if n in wanted and n not in table.columns]:
            table = table.reset_index(levels)
        if set(names) <= set(table.columns):  # the others may share a name
            table = table.loc[:, table.columns.isin(wanted)]
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(
            f"a table must be a pandas, polars or Arrow one, not {type(table).__name__}"
        )
    for name in names:
        if name not in frame.columns:
            raise ValueError(f"the table has no column {name!r}; it has {frame.columns[:30]}")
    return frame


def read(frame: Frame, panel: Panel, has_targets: bool = True) -> Columns:
    """The table's columns. What they show of their types is noted in the `panel`, a draft."""
    schema, n_rows = panel.schema, len(frame)
    panel.schema = dataclasses.replace(schema, library=frame.implementation.value)
    zeros = np.zeros(n_rows, np.int64)
    targets = np.full((n_rows, len(schema.targets)), np.nan)
    if not n_rows:  # whose columns may have any type
        nothing = dict.fromkeys(schema.inputs, np.empty(0))
        return Columns(Coded([], zeros), zeros, zeros, nothing, targets)

    ids = Coded([ONLY_ID] if has_targets else [], zeros)
    if schema.id in frame.columns:
        ids = read_ids(frame[schema.id], next(iter(panel.timeline.positions), None))
    time = _in_a_named_zone(frame[schema.time])
    panel.tz = panel.tz or (time.dtype.time_zone if isinstance(time.dtype, nw.Datetime) else None)
    stamps, utc_offsets, stamp_type, zone = read_stamps(time, panel.tz)
    panel.expect_stamps(are_dates=stamp_type != "number")
    panel.schema = dataclasses.replace(panel.schema, stamp_type=stamp_type, zone=zone)
    for j, name in enumerate(schema.targets if has_targets else ()):
        targets[:, j] = read_target(frame[name])
    inputs = {name: read_values(frame[name]) for name in schema.inputs}
    return Columns(ids, stamps, utc_offsets, inputs, targets)


def _in_a_named_zone(column: Column) -> Column:
    """pandas may hold a zone as dateutil's object, or the stamps as Python's. Arrow names those."""
    native = column.to_native()
    if not nw.dependencies.is_pandas_series(native) or column.dtype not in (nw.Unknown, nw.Object):
        return column
    if (zone := getattr(native.iloc[0], "tzinfo", None)) is None:
        return column
    if column.dtype == nw.Object and any(getattr(t, "tzinfo", None) is not zone for t in native):
        return column
    import pyarrow as pa

    try:
        name = pa.scalar(datetime.datetime(2000, 1, 1, tzinfo=zone)).type.tz
        rules = find_zone(name)
    except (ValueError, TypeError, pa.ArrowException):
        return column  # the stamps keep their own offsets from UTC
    if "/" not in name:  # a fixed offset, or an abbreviation that holds only for part of the year
        return column
    in_utc = nw.get_native_namespace(column).to_datetime(native, utc=True)
    named: Column = nw.from_native(in_utc.dt.tz_convert(rules), series_only=True)
    return named


def _refuse_empty_cells(column: Column, what: str) -> None:
    is_empty = column.is_null() | column.is_nan() if column.dtype.is_float() else column.is_null()
    if is_empty.any():
        raise ValueError(f"row {is_empty.arg_true()[0]} has no {what} in {column.name!r}")


def coded(column: Column) -> Coded:
    """Of a column of text, by each library's own hash table."""
    if nw.dependencies.is_pandas_series(native := column.to_native()):
        codes, values = native.factorize()
        return Coded(list(values), codes.astype(np.int64, copy=False))
    column = column.cast(nw.String)
    values = column.drop_nulls().unique(maintain_order=True).to_list()
    if not values:
        return Coded([], np.full(len(column), -1))
    codes = column.replace_strict(values, range(len(values)), return_dtype=nw.Int64)
    return Coded(values, codes.fill_null(-1).to_numpy())


def read_ids(column: Column, known: Id | None) -> Coded:
    """Integers or strings, of the same kind as the id that is `known` from before."""
    _refuse_empty_cells(column, "id")
    if column.dtype.is_float() and np.all(column.to_numpy() % 1 == 0):
        column = column.cast(nw.Int64)
    if column.dtype.is_integer() and column.dtype != nw.UInt64:
        values, codes = factorize(column.to_numpy().astype(np.int64, copy=False))
        names = values.tolist()
    elif column.dtype.is_float() or column.dtype.is_temporal():
        raise ValueError(f"the ids in {column.name!r} must be integers or text, not {column.dtype}")
    else:
        names, codes = coded(column)
    return Coded(like(names, known), codes)


def like(names: Sequence[Any], known: Id | None) -> list[Id]:
    """Ids as text or as integers, so that 7 and "7" are one id however a table was read."""
    are_integers = all(
        kind is int or issubclass(kind, np.integer) for kind in set(map(type, names))
    )
    if isinstance(known, str) or (known is None and not are_integers):
        return list(map(str, names))
    for name in names if not are_integers else ():
        if not re.fullmatch(r"0|-?[1-9][0-9]*", str(name)):
            raise ValueError(f"the ids so far are integers, but {name!r} is not one")
    return list(map(int, names))


def read_values(column: Column) -> Matrix | Coded:
    """Numbers, with NaN where one is missing, or categories."""
    if column.dtype.is_temporal() or column.dtype.is_nested():
        raise ValueError(f"{column.name!r} must hold numbers or categories, not {column.dtype}")
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
    if column.dtype in (nw.Object, nw.Unknown):  # pandas' numbers or booleans, among None
        cells = column.drop_nulls().to_numpy()
        if not {str, bytes} & set(map(type, cells)):
            values = np.full(len(column), np.nan)
            values[~column.is_null().to_numpy()] = cells
            return values
    labels, codes = coded(column)
    return Coded(list(map(str, labels)), codes) if labels else np.full(len(column), np.nan)


def read_target(column: Column) -> Matrix:
    if isinstance(values := read_values(column), Coded):
        shown = ", ".join(map(repr, values.values[:3]))
        raise ValueError(f"the target {column.name!r} must hold numbers, not text such as {shown}")
    return values


def read_stamps(column: Column, tz: str | None) -> tuple[Stamps, Integers, str, str | None]:
    """The wall clock, its offsets from UTC, and the column's type and zone as `Schema` has them."""
    _refuse_empty_cells(column, "time stamp")
    no_offsets = np.zeros(len(column), np.int64)
    if column.dtype.is_numeric():
        kind = np.int64 if column.dtype.is_integer() else np.float64
        stamps = column.to_numpy().astype(kind, copy=False)
        if not np.all(np.abs(stamps) < -NEVER / 2):
            raise ValueError(f"the time stamps in {column.name!r} must be finite and below 2**61")
        return stamps, no_offsets, "number", None
    if column.dtype == nw.Duration:
        raise ValueError(f"{column.name!r} holds durations: convert them to numbers or datetimes")
    if hasattr(getattr(column.to_native(), "array", None), "to_timestamp"):  # pandas' periods
        column = nw.from_native(column.to_native().dt.to_timestamp(), series_only=True)
    if column.dtype == nw.Date:
        stamps = column.cast(nw.Datetime("ms")).to_numpy().astype("datetime64[us]")
        return stamps.astype(np.int64), no_offsets, "date", None
    if not isinstance(column.dtype, nw.Datetime):
        return _parse_stamps(column, tz)
    unit, zone = column.dtype.time_unit, column.dtype.time_zone
    naive = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zone else column
    stamps = naive.to_numpy().astype("datetime64[us]", copy=False).view(np.int64)
    offsets = offsets_at(tz or zone, stamps) if zone else no_offsets
    return stamps + offsets if zone else stamps, offsets, unit, zone


def _parse_stamps(column: Column, tz: str | None) -> tuple[Stamps, Integers, str, str | None]:
    """From text, or from Python's own dates."""
    import pyarrow as pa

    from .date_forms import has_year
    from .dates import BadStamp, Dates

    values, codes = coded(column)
    dates = Dates(None, None, tz)
    try:
        stamps, offsets = dates.read(
            pa.array((str(value).strip() for value in values), pa.string())
        )
    except BadStamp as error:
        raise ValueError(f"in {column.name!r}, {error}: convert the column to datetimes") from None
    if not has_year(dates.pattern):
        raise ValueError(
            f"the time stamps in {column.name!r} need a date, as well as a time of day"
        )
    is_dates = all(type(value) is datetime.date for value in values)
    zone = (tz or "UTC") if dates.zone else None
    return stamps[codes], offsets[codes], "date" if is_dates else "us", zone
