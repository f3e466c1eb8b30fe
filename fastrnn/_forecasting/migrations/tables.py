"""The clocks of a table in earlier formats.

Format 2 kept one grid on the wall clock for all ids, and neither their last stamps nor the values
of their last rows. So each id is given stamps on that grid, and learned rows that match any.
"""

from typing import Any

import numpy as np

from ..._runtime.arrays import Arrays, prefixed, under
from ..._saving.files import Header
from ..._saving.migrations import Migration
from ..tables.zones import localize

NEVER, DAY = -(2**62), 86_400 * 10**6
_WINDOW, _N_STAMPS = 33, 9
_COUNTS = ("is_started", "absent", "skipped", "repeated", "set_aside")
_NEW_COUNTS = ("tick", "course", "padding")


def to_format_3(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    old, columns, tz = under("clocks.", arrays), header["columns"], header["tz"]
    kept = {name: under(f"{name}.", arrays) for name in ("open", "aside")}
    last = old["learned" if header["grid"] else "newest"]
    offsets = old["utc_offset"].copy()
    if header["grid"]:  # that is the newest row's, and the last learned may be before a change
        np.minimum.at(offsets, kept["open"]["ids"], kept["open"]["utc_offsets"])
    if tz and (header["grid"] or not columns["zone"]):
        offsets = localize(tz, last)[1]
    for rows in kept.values() if tz and not columns["zone"] else ():
        rows["utc_offsets"] = localize(tz, rows["stamps"])[1]

    stamps = last[:, None]
    if header["grid"]:
        stamps = np.where(stamps == NEVER, NEVER, _on_grid_until(stamps, *header["grid"][0]))
    n_newest = np.ones(len(last), np.int64) if header["grid"] else old["n_newest"].clip(1)
    widths = _n_inputs(columns), len(columns["targets"])
    new = clocks_after(
        stamps, offsets, n_newest, old["shares_stamps"] * (not header["grid"]), *widths
    )
    heard_offsets = localize(tz, old["heard"])[1] if tz and header["grid"] else offsets
    new["clocks.heard"] = np.where(old["heard"] == NEVER, NEVER, old["heard"] - heard_offsets)
    new |= {f"clocks.{field}": old[field] for field in _COUNTS}
    for name, rows in kept.items():
        new |= prefixed(f"{name}.", rows)
    return header, prefixed("fleet.", under("fleet.", arrays)) | new


def to_format_4(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    return header, arrays | {"clocks.doubt": np.zeros_like(arrays["clocks.ties"])}


def clocks_after(
    stamps: Any, offsets: Any, n_newest: Any, has_ties: Any, n_inputs: int, n_targets: int
) -> Arrays:
    """Format 3's arrays for ids that have learned these stamps, which are by id and time."""
    n_ids, last = len(stamps), stamps[:, -1]
    instants = np.full((n_ids, _WINDOW), NEVER, stamps.dtype)
    instants[:, -stamps.shape[1] :] = np.where(stamps == NEVER, NEVER, stamps - offsets[:, None])
    instants[has_ties > 0, -2] = instants[has_ties > 0, -1]
    ids = np.arange(n_ids).repeat(n_newest * (last != NEVER))

    def rows(name: str, ids: Any) -> Arrays:
        fields = {"ids": ids, "stamps": last[ids], "utc_offsets": offsets[ids]}
        fields["inputs"] = np.full((len(ids), n_inputs), np.nan)
        return prefixed(f"{name}.", fields | {"targets": np.full((len(ids), n_targets), -np.inf)})

    clocks = {field: np.zeros(n_ids, np.int64) for field in _COUNTS + _NEW_COUNTS}
    clocks |= {field: np.full(n_ids, NEVER, stamps.dtype) for field in ("changed", "origin")}
    clocks |= {"heard": instants[:, -1], "closed": np.full(n_ids, 2**40), "ties": 3 * has_ties}
    clocks["is_started"] += 1
    history = {
        "instants": instants,
        "utc_offsets": offsets[:, None] * (instants != NEVER),
        "targets": np.full((n_ids, _WINDOW, n_targets), np.nan),
    }
    kept = rows("latest", ids) | rows("open", ids[:0]) | rows("aside", ids[:0])
    return prefixed("clocks.", clocks) | prefixed("history.", history) | kept


def _n_inputs(columns: Header) -> int:
    rooms = [own["room"] - 1 for own in (columns["categories"] or {}).values()]
    return len(columns["inputs"]) + int(sum(rooms))


def _on_grid_until(last: Any, count: Any, unit: str, day: str | None) -> Any:
    back = np.arange(1 - _N_STAMPS, 1) * count
    if unit not in ("weekday", "month"):
        return last + back
    days = (last // DAY).astype("datetime64[D]")
    if unit == "weekday":
        earlier = np.busday_offset(days, back, roll="backward")
    else:
        month, is_last = days.astype("datetime64[M]"), str(day).startswith("last")
        months = month + (back + is_last).astype("timedelta64[M]")
        earlier = months.astype("datetime64[D]") - np.timedelta64(int(is_last), "D")
        if str(day).endswith("weekday"):
            earlier = np.busday_offset(earlier, 0, roll="backward" if is_last else "forward")
        elif not is_last:
            earlier += days - month.astype("datetime64[D]")
    return np.where(back == 0, last, earlier.astype(np.int64) * DAY + last % DAY)


FROM_FORMAT: dict[int, Migration] = {2: to_format_3, 3: to_format_4}
