"""A panel and its schema as a header and arrays (see docs/tables.md)."""

import dataclasses
from typing import Any

import numpy as np

from ..._runtime.arrays import Arrays, prefixed, under
from ..._saving.files import Header
from ..._saving.snapshots import rebuild, snapshot_of
from .categories import Categories
from .history import RecentRows
from .panel import Panel
from .rows import Rows
from .schema import Schema
from .spans import Span
from .timeline import COUNTS, INSTANTS, Timeline, as_names

_KEPT_ROWS = ("latest", "open", "aside")
_ROW_ARRAYS = ("ids", "stamps", "utc_offsets", "inputs", "targets")


def export(panel: Panel) -> tuple[Header, Arrays]:
    timeline = panel.timeline.copy()
    fleet, arrays = snapshot_of(panel.fleet)
    header = {
        "fleet": fleet,
        "columns": dataclasses.asdict(panel.schema),
        "ids": timeline.names.tolist(),
        "every": timeline.every,
        "tz": panel.tz,
        "lateness": timeline.lateness,
        "expire": panel.expire,
        "expired_before": panel.expired_before,
        "is_dated": timeline.is_dated,
    }
    arrays = prefixed("fleet.", arrays) | prefixed("clocks.", timeline.clocks)
    for name in _KEPT_ROWS:
        rows = getattr(timeline, name)
        arrays |= {f"{name}.{field}": getattr(rows, field) for field in _ROW_ARRAYS}
    return header, arrays | prefixed("history.", vars(timeline.history))


def restore(header: Header, arrays: Arrays) -> Panel:
    fleet = rebuild(header["fleet"], under("fleet.", arrays))
    schema, timeline = _schema(header["columns"]), restore_timeline(header, arrays)
    expiry = _span(header["expire"]), header["expired_before"]
    return Panel(schema, fleet, timeline, header["tz"], *expiry)


def restore_timeline(header: Header, arrays: Arrays) -> Timeline:
    def rows(name: str) -> Rows:
        fields = {field: arrays[f"{name}.{field}"] for field in _ROW_ARRAYS}
        zeros = np.zeros_like(fields["ids"])
        return Rows(numbers=zeros, ticks=zeros, **fields)

    return Timeline(
        RecentRows(**under("history.", arrays)),
        _span(header["every"]),
        _span(header["lateness"]),
        header["is_dated"],
        as_names(header["ids"]),
        {field: arrays[f"clocks.{field}"].copy() for field in INSTANTS + COUNTS},
        *map(rows, _KEPT_ROWS),
    )


def _span(saved: Any) -> Any:
    return Span(*saved) if isinstance(saved, list | tuple) else saved


def _schema(saved: Header) -> Schema:
    fields: Header = saved | {role: tuple(saved[role]) for role in ("targets", "inputs")}
    fields["categories"] = categories_from(saved["categories"])
    return Schema(**fields)


def categories_from(saved: Header | None) -> dict[str, Categories] | None:
    if saved is None:
        return None
    return {name: Categories(own["room"], tuple(own["labels"])) for name, own in saved.items()}
