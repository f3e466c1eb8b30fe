"""Arrays to pandas, polars and Arrow tables."""

import dataclasses
import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from ..._runtime.rows import Matrix
from .rows import NEVER, Integers, Rows, Stamps, Status
from .schema import Schema, result_name
from .spans import DAY

Column = nw.Series[Any]


class Table(Protocol):
    """A pandas, polars or Arrow table, whose kind is known only at run time."""

    def __len__(self) -> int: ...
    def __getitem__(self, key: Any) -> Any: ...
    def __getattr__(self, name: str) -> Any: ...


@dataclasses.dataclass(frozen=True)
class Writer:
    """Makes the columns of a result, in the library and with the stamps that the schema has."""

    schema: Schema

    @property
    def _library(self) -> Any:
        name = self.schema.library  # a saved model may be opened where that one is not installed
        return name if importlib.util.find_spec(name) else "pyarrow"

    def column(self, values: Any, dtype: Any = None) -> Column:
        return nw.new_series("", values, dtype, backend=self._library)

    def texts(self, values: Sequence[str | None]) -> Column:
        return self.column(values, None if self._library == "pandas" else nw.String)

    def ids(self, names: NDArray[Any], positions: Integers) -> Column:
        is_text = names.dtype == object and all(isinstance(name, str) for name in names[:1])
        column = self.texts(names.tolist()) if is_text else self.column(as_integers(names))
        return nw.maybe_reset_index(column[positions])

    def status(self, codes: NDArray[Any]) -> Column:
        return self.ids(np.array([status.word for status in Status], object), codes)

    def stamps(self, stamps: Stamps, utc_offsets: Integers) -> Column:
        kind, zone, is_unknown = self.schema.stamp_type, self.schema.zone, stamps == NEVER
        if kind == "number":
            if is_unknown.any():
                return self.column(np.where(is_unknown, np.nan, stamps)).fill_nan(None)
            return self.column(stamps)
        times = (stamps - utc_offsets if zone else stamps).astype("datetime64[us]")
        times[is_unknown] = np.datetime64("NaT", "us")
        if kind == "date" and not np.any(stamps[~is_unknown] % DAY):
            days = times.astype("datetime64[D]")
            return self.column(days.astype(object) if self._library == "pandas" else days)
        unit: Any = "us" if kind == "date" else kind
        if unit == "ns" and np.any(np.abs(stamps[~is_unknown]) >= 2**63 // 1000 - DAY):
            unit = "us"  # nanoseconds end in 2262
        column = self.column(times.astype(f"datetime64[{unit}]"))
        if zone and self._library == "pyarrow":  # whose conversions need a database on Windows
            return column.cast(nw.Datetime(unit, zone))
        return column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else column

    def keys(self, names: NDArray[Any], rows: Rows) -> dict[str, Column]:
        """The columns of ids, if there is one, and of stamps."""
        ids = {} if self.schema.id is None else {self.schema.id: self.ids(names, rows.ids)}
        return ids | {self.schema.time: self.stamps(rows.stamps, rows.utc_offsets)}

    def by_target(self, parts: Sequence[str], values: Matrix) -> dict[str, Matrix]:
        """From values by part, row and target."""
        targets = self.schema.targets
        return {
            result_name(part, target, targets): values[i, :, j]
            for j, target in enumerate(targets)
            for i, part in enumerate(parts)
        }

    def table(
        self,
        keys: Mapping[str, Column],
        made: Mapping[str, Any],
        targets: Sequence[Column] = (),
        last: Mapping[str, Column] | None = None,
    ) -> Table:
        """Our columns between the user's own. A name of ours that is taken gets an underscore."""
        own_targets = dict(zip(self.schema.targets, targets, strict=False))
        taken = {*keys, *own_targets}

        def ours(given: Mapping[str, Any]) -> dict[str, Column]:
            columns = {}
            for name, values in given.items():
                while name in taken:
                    name += "_"
                columns[name] = values if isinstance(values, nw.Series) else self.column(values)
            return columns

        columns = {**keys, **ours(made), **own_targets, **ours(last or {})}
        natives = {name: column.to_native() for name, column in columns.items()}
        table: Table = nw.from_dict(natives, backend=self._library).to_native()
        return table


def as_integers(names: NDArray[Any]) -> NDArray[Any]:
    """Ids that are too large for a signed integer are Python's own until here."""
    return names.astype(np.uint64) if names.dtype == object else names


def in_order_of_id(names: NDArray[Any], ids: Integers) -> Integers:
    """The order that sorts rows by name, which does not depend on when each id first came."""
    return np.argsort(np.argsort(np.argsort(names))[ids], kind="stable")
