"""The clocks that the command line of release 1 kept under the header's key `cli`.

Such a state is a Forecaster or a Fleet, and still loads as one. `fastrnn run` makes a
TableForecaster of it when it resumes.
"""

from typing import Any

import numpy as np

from ..._saving.files import Header
from ..tables.date_forms import utc_offset
from ..tables.panel import Panel
from ..tables.storage import restore_timeline
from ..tables.zones import offsets_at
from .tables import NEVER, clocks_after, to_format_4

_FAR_STEPS = 100


def resume_format_1(panel: Panel, saved: Header) -> None:
    """Tell an adopted panel how far its ids had come."""
    timeline, template, tz = panel.timeline, panel.template, panel.tz
    if not saved.get("clocks") or not len(timeline.names):
        return
    keys = [""] if panel.schema.id is None else list(map(str, timeline.positions))
    found = [_clock(saved["clocks"].get(key), saved["is_dated"]) for key in keys]
    instants, n_newest, has_ties = map(np.array, zip(*found, strict=True))
    if not np.any(instants % 1):
        instants = instants.astype(np.int64)
    offsets = np.full(len(keys), utc_offset(saved["zone"]))
    if saved["zone"] and tz:
        offsets = offsets_at(tz, instants[:, -1])
    stamps = np.where(instants == NEVER, NEVER, instants + offsets[:, None])
    if tz and not saved["zone"]:
        offsets = offsets_at(tz, instants[:, -1] - offsets_at(tz, instants[:, -1]))
    arrays = clocks_after(
        stamps, offsets, n_newest, has_ties, template.n_inputs, template.n_outputs
    )
    header = {"every": timeline.every, "lateness": timeline.lateness, "ids": [*timeline.positions]}
    panel.timeline = restore_timeline(
        *to_format_4(header | {"is_dated": saved["is_dated"]}, arrays)
    )


def _clock(fields: Any, is_dated: bool) -> tuple[list[Any], int, int]:
    """Three stamps that end with the newest, how many rows had that, and whether rows tie."""
    if fields is None:
        return [NEVER] * 3, 0, 0
    greatest, last, n_since, interval, step, was_shared, _ = fields
    newest, before = greatest, last - max(interval, 0)
    if step and greatest - last > _FAR_STEPS * step:  # a slip, which must not shut rows out
        newest, n_since = last, 1
    if step and interval > _FAR_STEPS * step and last == newest:
        newest = before
    stamps = sorted(
        {before - step, before, newest} if interval > 1.5 * step else {newest - step, newest}
    )
    stamps = [round(stamp * 1e6) if is_dated else stamp for stamp in stamps]
    has_ties = was_shared or (n_since > 1 and not step)
    return [NEVER] * (3 - len(stamps)) + stamps, max(n_since, 1) if has_ties else 1, int(has_ties)
