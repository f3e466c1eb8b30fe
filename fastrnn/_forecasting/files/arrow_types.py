"""Arrow's many types of column as numbers, or else as text."""

import json
import uuid
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..tables.spans import MINUTE
from ..tables.zones import find_zone, offsets_at
from .cells import A_DURATION, as_text

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# pandas' names for the units of its periods, old and new, and NumPy's.
_UNITS = {unit: unit for unit in ("M", "D", "h", "s", "ms", "us", "ns")}
_UNITS |= {"min": "m", "H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3}


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def plain(column: pa.Array) -> pa.Array:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_duration(column.type):  # whose counts would pass for numbers in no known unit
        return pc.if_else(column.is_valid(), A_DURATION, "")
    if column.type == pa.uuid():
        coded = column.storage.dictionary_encode()
        names = [str(uuid.UUID(bytes=own)) for own in coded.dictionary.to_pylist()]
        column = pa.array(names, pa.string()).take(coded.indices)
    elif getattr(column.type, "tz", None) not in (None, "UTC"):
        column = _with_offsets(column)
    return column if is_number(column.type) else as_text(column)


def _with_offsets(stamps: pa.Array) -> pa.Array:
    """As Arrow spells them, but by Python's rules, since Arrow knows no summer time after 2037."""
    zone, naive = stamps.type.tz, stamps.cast(pa.timestamp(stamps.type.unit))
    try:
        find_zone(zone)
    except ValueError:
        return stamps.cast(pa.timestamp(stamps.type.unit, "UTC"))
    instants = naive.fill_null(0).to_numpy()
    minutes = offsets_at(zone, instants.astype("M8[us]").view(np.int64)) // MINUTE
    walls = as_text(pa.array(instants + minutes.astype("m8[m]")))
    offsets, which = np.unique(minutes, return_inverse=True)
    spelled = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}{abs(m) % 60:02}" for m in offsets]
    texts = pc.binary_join_element_wise(walls, pa.array(spelled, pa.string()).take(which), "")
    return pc.if_else(stamps.is_valid(), texts, None)


def periods_as_dates(column: pa.Array, field: pa.Field) -> pa.Array:
    """pandas' periods are stored as counts from 1970, which must not pass for numbers."""
    notes = field.metadata or {}
    if getattr(column.type, "extension_name", "") == "pandas.period":
        column, frequency = column.storage, column.type.freq
    elif notes.get(b"ARROW:extension:name") == b"pandas.period":
        frequency = json.loads(notes[b"ARROW:extension:metadata"])["freq"]
    else:
        return column
    starts = _starts(column.fill_null(0).to_numpy(), frequency)
    if starts is None:
        return pa.repeat(f"a period of pandas ({frequency})", len(column))
    return pc.if_else(column.is_valid(), pa.array(starts), None)


def _starts(counts: Any, frequency: str) -> Any:
    """A period of 2h counts hours. One such as W-SAT or Q-MAR names the day or month of its end."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if unit in _MONTHS_IN and end in _MONTHS:
        counts, unit = counts * _MONTHS_IN[unit] + _MONTHS.index(end) - 11, "M"
    elif unit == "W" and end in _DAYS:
        counts, unit = 7 * counts + _DAYS.index(end) - 10, "D"
    elif unit == "B":
        weeks, days = np.divmod(counts + 3, 5)  # 1970 began on a Thursday
        counts, unit = 7 * weeks + days - 3, "D"
    if unit not in _UNITS:
        return None
    starts = counts.astype(f"M8[{_UNITS[unit]}]")
    return starts.astype("M8[D]" if unit in ("M", "D") else np.promote_types(starts.dtype, "M8[s]"))
