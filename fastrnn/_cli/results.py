"""Predictions as the table that is written."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._forecasting.files.typed import format_of
from .._forecasting.files.writing import as_cells
from .._forecasting.tables.date_forms import format_dates, split_stamps
from .._forecasting.tables.panel import Predicted
from .._forecasting.tables.results import Writer
from .._forecasting.tables.rows import NEVER, Integers, Stamps
from .._forecasting.tables.schema import part_names, result_name
from .opening import Opened


class Results:
    """Each row's id, its time, and then each target with its predictions. `more` columns follow.

    CSV has the time as it was written. Parquet has it as a timestamp or a number.
    """

    def __init__(self, job: Opened, more: Sequence[str] = ()) -> None:
        options, self._state, roles, _ = job
        kinds = ["parquet"] if job.state.panel.timeline.is_dated else ["parquet", "jsonl"]
        self._is_typed = bool(roles.time) and format_of(options.output or "") in kinds
        self._roles, self._parts, targets = roles, part_names(options.quantiles), roles.targets
        made = {t: [result_name(part, t, targets) for part in self._parts] for t in targets}
        taken = set(more).union(*made.values())
        copied = [*roles.id, *([" ".join(roles.time)] if self._is_typed else roles.labels)]
        self.names = [f"{name}_observed" if name in taken else name for name in copied]
        for target, names in made.items():
            self.names += [f"{target}_observed" if target in taken else target, *names]
        self.names += more
        self.first_target = self.names[len(copied)]
        self.header = ",".join(as_cells(pa.array(self.names)).to_pylist()) + "\n"

    def table(
        self, ids: NDArray[Any], predicted: Predicted, given: pa.Table | None, *more: Any
    ) -> pa.Table:
        """`given` holds the rows as they were read. Without it, their times are spelled anew."""
        (rows, values), n_labels, columns = predicted, len(self._roles.labels), []
        if self._roles.id:
            names = (
                pa.array(map(str, ids[rows.ids]))
                if given is None
                else given["id"].take(rows.numbers)
            )
            like = next(iter(ids), self._state.like_id)
            kind = pa.int64() if ids.dtype != object or not len(ids) else pa.uint64()
            columns.append(names.cast(pa.string() if isinstance(like, str) else kind))
        if given is None or self._is_typed:
            stamps = self.stamps(rows.stamps, rows.utc_offsets)
            columns += [stamps] if self._is_typed else split_stamps(stamps, n_labels)
        else:
            columns += [given[f"label {j}"].take(rows.numbers) for j in range(n_labels)]
        no_quantiles = [np.full(len(rows), np.nan)] * (len(self._parts) - len(values))
        for j in range(len(self._roles.targets)):
            parts = rows.targets[:, j], *values[:, :, j], *no_quantiles
            columns += [pa.array(part, from_pandas=True) for part in parts]  # NaN becomes null
        return pa.table([*columns, *more], self.names)

    def stamps(self, stamps: Stamps, offsets: Integers) -> pa.Array:
        """Null where one cannot be told."""
        panel, notes = self._state.panel, self._state.notes
        if not self._roles.time:
            return pa.nulls(len(stamps), pa.string())
        if self._is_typed or not panel.timeline.is_dated:
            writer = Writer(dataclasses.replace(panel.schema, library="pyarrow"))
            return writer.stamps(stamps, offsets).to_native()
        usual = ("%Y-%m-%dT%H:%M:%S%z", "+00:00") if panel.schema.zone else ("%Y-%m-%d", None)
        form = (notes.time_format, notes.zone) if notes.time_format else usual
        return pa.array(format_dates(stamps, offsets, *form), pa.string(), mask=stamps == NEVER)
