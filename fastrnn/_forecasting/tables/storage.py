"""A panel and its schema as a header and arrays (see docs/tables.md)."""

import dataclasses
from typing import Any

import numpy as np

from ..._runtime.arrays import Arrays, prefixed, under
from ..._saving.files import Header
from ..._saving.snapshots import rebuild, snapshot_of
from .categories import Categories
from .grids import grid_of
from .panel import Panel
from .rows import Rows
from .schema import Schema
from .spans import Span
from .timeline import COUNTS, STAMPS, Timeline, as_names

_ROW_ARRAYS = ("ids", "stamps", "utc_offsets", "inputs", "targets", "ticks")


def export(panel: Panel) -> tuple[Header, Arrays]:
    timeline, grid = panel.timeline, panel.timeline.grid
    fleet, arrays = snapshot_of(panel.fleet)
    header = {
        "fleet": fleet,
        "columns": dataclasses.asdict(panel.schema),
        "ids": timeline.names.tolist(),
        "every": panel.every,
        "grid": grid and [grid.span, getattr(grid, "start", 0)],
        "tz": panel.tz,
        "lateness": timeline.lateness,
        "expire": panel.expire,
        "expired_before": panel.expired_before,
        "is_dated": timeline.is_dated,
        "is_settled": panel.early is None,
        "is_replaceable": panel.is_replaceable,
    }
    arrays = prefixed("fleet.", arrays) | prefixed("clocks.", timeline.copy().clocks)
    early = Rows.none() if panel.early is None else panel.early
    for name, rows in {"open": timeline.open, "aside": timeline.aside, "early": early}.items():
        arrays |= {f"{name}.{field}": getattr(rows, field) for field in _ROW_ARRAYS}
    return header, arrays


def restore(header: Header, arrays: Arrays) -> Panel:
    def rows(name: str) -> Rows:
        fields = {field: arrays[f"{name}.{field}"] for field in _ROW_ARRAYS}
        return Rows(np.empty(0, np.int64), **fields).unnumbered()

    def span(saved: Any) -> Any:
        return Span(*saved) if isinstance(saved, list | tuple) else saved

    timeline = Timeline(
        span(header["lateness"]),
        header["is_dated"],
        header["grid"] and grid_of(span(header["grid"][0]), header["grid"][1]),
        as_names(header["ids"]),
        {field: arrays[f"clocks.{field}"].copy() for field in STAMPS + COUNTS},
        rows("open"),
        rows("aside"),
    )
    return Panel(
        _schema(header["columns"]),
        rebuild(header["fleet"], under("fleet.", arrays)),
        timeline,
        span(header["every"]),
        header["tz"],
        span(header["expire"]),
        None if header["is_settled"] else rows("early"),
        header["is_replaceable"],
        header["expired_before"],
    )


def _schema(saved: Header) -> Schema:
    fields: Header = saved | {role: tuple(saved[role]) for role in ("targets", "inputs")}
    fields["categories"] = categories_from(saved["categories"])
    return Schema(**fields)


def categories_from(saved: Header | None) -> dict[str, Categories] | None:
    if saved is None:
        return None
    return {name: Categories(own["room"], tuple(own["labels"])) for name, own in saved.items()}
