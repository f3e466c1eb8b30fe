"""From dicts of named features to a forecaster's rows."""

import datetime
import math
import struct
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .._runtime.frames import is_absent

Features = Mapping[Any, Any]

_TIME_STAMPS = datetime.date, datetime.time, np.datetime64


def as_number(name: str, value: Any) -> float:
    """Unlike `float`, takes None and pandas' NA as missing and refuses text."""
    if is_absent(value):
        return math.nan
    try:
        return float(struct.unpack("d", struct.pack("d", value))[0])
    except struct.error:
        raise ValueError(f"{name} is {value!r}, which is not a number") from None


class Layout:
    """Which column each feature has. Columns beyond the names are spare, and always absent."""

    absent = math.nan  # in release 2's pickles, which have no such attribute

    def __init__(
        self, limit: int, names: tuple[Hashable, ...] = (), width: int = 0, absent: float = 0.0
    ) -> None:
        """`absent` stands for a feature that a row does not name."""
        self.limit, self.width, self.absent = limit, width, absent
        self._columns = {name: column for column, name in enumerate(names)}
        self._format, self._spare = f"{width}d", (absent,) * (width - len(names))

    def read(self, x: Features) -> tuple[bytes, list[Hashable]]:
        """The row's packed floats, and the names that have no column."""
        columns = self._columns
        if len(x) == len(columns):
            try:
                return struct.pack(self._format, *map(x.get, columns), *self._spare), []
            except struct.error:
                pass  # one is absent or is no number
        row, unknown = [self.absent] * self.width, []
        for name, value in x.items():
            if isinstance(value, _TIME_STAMPS):
                continue
            number = value if type(value) is float else as_number(f"the feature {name!r}", value)
            if name in columns:
                row[columns[name]] = number
            else:
                unknown.append(name)
        if len(columns) + len(unknown) > self.limit:
            raise ValueError(
                f"{unknown[-1]!r} would make {len(columns) + len(unknown)} features, "
                f"but max_features is {self.limit}"
            )
        return struct.pack(self._format, *row), unknown

    def including(self, unknown: list[Hashable]) -> "Layout":
        """A layout with these names too, whatever their order. It widens by half or not at all."""
        names = (*self._columns, *sorted(unknown, key=repr))
        wider = min(max(len(names), self.width * 3 // 2), self.limit)
        width = self.width if len(names) <= self.width else wider
        return Layout(self.limit, names, width, self.absent)
