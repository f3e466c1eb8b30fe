"""The ids of a fleet's streams: integers or strings."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime.frames import as_columnar, is_pandas

Id = int | str
Indices = NDArray[np.int64]

_PLAIN_IDS = frozenset([int, str])


@dataclasses.dataclass(slots=True)
class Ids:
    """An id for each row: `values` itself or, if there are `codes`, `values[codes]`."""

    values: list[Id] | Indices
    codes: Indices | None = None

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def of_rows(self, rows: Indices) -> list[Id]:
        return pick(self.values, rows if self.codes is None else self.codes[rows])

    def spread(self, by_value: Indices) -> Indices:
        """From a number for each of `values` to one for each row."""
        return by_value if self.codes is None else by_value[self.codes]

    def tolist(self) -> list[Id]:
        if self.codes is not None:
            return pick(self.values, self.codes)
        return list(self.values) if isinstance(self.values, list) else self.values.tolist()


def pick(values: list[Id] | Indices, positions: Indices) -> list[Id]:
    if isinstance(values, list):
        return list(map(values.__getitem__, positions.tolist()))
    picked: list[Id] = values[positions].tolist()
    return picked


def as_id(value: Any, place: str = "") -> Id:
    if isinstance(value, str):
        return str.__str__(value)
    # Not floats or booleans: as keys, 1.0 and True would both be the id 1.
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    raise ValueError(f"ids must be integers or strings, not {value!r}{place}")


def as_ids(ids: Any) -> Ids:
    """One id for each row, from any ordered collection."""
    if isinstance(ids, Ids):
        return ids
    if type(ids) is list and _PLAIN_IDS.issuperset(map(type, ids)):
        return Ids(ids.copy())
    if type(ids) is np.ndarray and ids.dtype == np.int64 and ids.ndim == 1:
        return Ids(ids)
    if (column := as_columnar(ids)) is not None:
        if len(column.shape) != 1:
            raise ValueError("ids must be one column, with an id for each row")
        is_whole = column.dtype.is_integer() and not column.null_count()
        ids = column.to_numpy() if is_whole else column.to_list()
    unordered = isinstance(ids, Set) and not isinstance(ids, type({}.keys()))
    if unordered or isinstance(ids, str | bytes | Mapping) or not isinstance(ids, Iterable):
        raise ValueError(f"ids must be a sequence with an id for each row, not {ids!r}")
    if getattr(ids, "ndim", 1) != 1:
        raise ValueError("ids must have one axis, with an id for each row")
    dtype = getattr(ids, "dtype", None) if type(ids) is np.ndarray or is_pandas(ids) else None
    if isinstance(dtype, np.dtype) and dtype.kind in "iu" and np.can_cast(dtype, np.int64):
        return Ids(np.asarray(ids, np.int64))
    is_time = isinstance(ids, np.ndarray) and ids.dtype.kind in "mM"
    values: list[Any] = ids.tolist() if hasattr(ids, "tolist") and not is_time else list(ids)
    if _PLAIN_IDS.issuperset(map(type, values)):
        return Ids(values)
    return Ids([as_id(value, f" at row {row}") for row, value in enumerate(values)])
