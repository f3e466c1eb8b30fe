"""The ids of a fleet's streams: integers or strings."""

import numbers
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

Id = int | str


def as_id(value: Any, place: str = "") -> Id:
    if isinstance(value, str):
        return str.__str__(value)
    # Not floats or booleans: as keys, 1.0 and True would both be the id 1.
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    raise ValueError(f"ids must be integers or strings, not {value!r}{place}")


def as_ids(ids: Any) -> list[Id]:
    """One id for each row, from any ordered collection."""
    unordered = isinstance(ids, Set) and not isinstance(ids, type({}.keys()))
    if unordered or isinstance(ids, str | bytes | Mapping) or not isinstance(ids, Iterable):
        raise ValueError(f"ids must be a sequence with an id for each row, not {ids!r}")
    if getattr(ids, "ndim", 1) != 1:
        raise ValueError("ids must have one axis, with an id for each row")
    kind = ids.dtype.kind if isinstance(ids, np.ndarray) else "O"
    values: list[Any] = ids.tolist() if hasattr(ids, "tolist") and kind not in "mM" else list(ids)
    if set(map(type, values)) <= {int, str}:
        return values
    return [as_id(value, f" at row {row}") for row, value in enumerate(values)]
