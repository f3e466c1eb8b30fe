"""Which column of a table is what, and how its values become rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.rows import Matrix
from .categories import Categories
from .rows import Integers, Rows, Stamps

ONLY_ID = 0  # of a table that has no column of ids
PARTS = ("prediction", "lower", "upper")


class Coded(NamedTuple):
    """A column as its distinct values and each row's position among them, or -1 if it has none."""

    values: list[Any]
    codes: Integers


class Columns(NamedTuple):
    """A table as arrays. The fields are those of `Rows`, but ids and inputs are not yet encoded."""

    ids: Coded
    stamps: Stamps
    utc_offsets: Integers
    inputs: Mapping[str, Matrix | Coded]
    targets: Matrix


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns' names, and what the tables so far have shown of their types.

    `categories` is None until the first rows have come. `stamp_type` is "number", "date", or a
    datetime's unit, such as "ns". Results are tables of the `library`, with stamps in the `zone`.
    """

    time: str
    targets: tuple[str, ...]
    id: str | None = None
    inputs: tuple[str, ...] = ()
    categories: Mapping[str, Categories] | None = None
    stamp_type: str = "us"
    zone: str | None = None
    library: str = "pyarrow"

    def check(self) -> None:
        names = [self.time, *self.targets, *([] if self.id is None else [self.id])]
        for name in self.columns:
            if not isinstance(name, str):
                raise ValueError(f"columns must be given by name, as text, not as {name!r}")
        if not self.targets or len(set(names)) < len(names):
            raise ValueError("the time, the id and each target must be different columns")
        if len({*self.inputs, *self.targets}) < len(self.inputs) + len(self.targets):
            raise ValueError("an input must be named only once, and cannot be a target too")

    @property
    def columns(self) -> list[str]:
        return [*([] if self.id is None else [self.id]), self.time, *self.inputs, *self.targets]

    @property
    def n_inputs(self) -> int:
        """Of the model, which has a column for each category."""
        return len(self.inputs) + sum(kinds.room - 1 for kinds in (self.categories or {}).values())

    def having_seen(self, columns: Columns) -> "Schema":
        """With the categories that these inputs have."""
        coded = {name: c for name, c in columns.inputs.items() if isinstance(c, Coded)}
        known = self.categories
        if known is None:
            known = {name: Categories.for_first(len(c.values)) for name, c in coded.items()}
        grown = {
            name: kinds.including(name, *coded[name], columns.stamps) if name in coded else kinds
            for name, kinds in known.items()
        }
        return dataclasses.replace(self, categories=grown)

    def rows_of(self, columns: Columns) -> Rows:
        ids, stamps, utc_offsets, inputs, targets = columns
        numbers = np.arange(len(stamps))
        encoded = self._encode(inputs, len(numbers))
        return Rows(numbers, ids.codes, stamps, utc_offsets, encoded, targets, ticks=numbers)

    def _encode(self, columns: Mapping[str, Matrix | Coded], n_rows: int) -> Matrix:
        parts, categories = [np.empty((n_rows, 0))], self.categories or {}
        for name in self.inputs:
            column, kinds = columns[name], categories.get(name)
            if kinds and isinstance(column, Coded):
                parts.append(kinds.encode(*column))
            elif not kinds and not isinstance(column, Coded):
                parts.append(column[:, None])
            elif np.all(column.codes < 0 if isinstance(column, Coded) else np.isnan(column)):
                parts.append(np.full((n_rows, kinds.room if kinds else 1), np.nan))
            else:
                was, now = ("categories", "numbers") if kinds else ("numbers", "categories")
                raise ValueError(f"the input {name!r} held {was} before, but now holds {now}")
        return np.hstack(parts)


def result_name(part: str, target: str, targets: Sequence[str]) -> str:
    """Such as "upper", or "load_upper" among several targets."""
    return f"{target}_{part}" if len(targets) > 1 else part


def part_names(quantiles: Sequence[float]) -> list[str]:
    return [*PARTS, *(f"q{np.format_float_positional(share, trim='-')}" for share in quantiles)]
