"""The clocks that the command line of release 1 kept under the header's key `cli`.

Such a state is a Forecaster or a Fleet, and still loads as one. `fastrnn run` makes a
TableForecaster of it when it resumes.
"""

from typing import NamedTuple

from ..._saving.files import Header

_FAR_STEPS = 100


class Clock(NamedTuple):
    """Stamps are numbers, or microseconds since 1970 in UTC.

    `stamps` end with the newest and show the usual step. `n_newest` rows had the newest.
    """

    stamps: list[int | float]
    n_newest: int
    shares_stamps: bool


def clocks_of_format_1(saved: Header) -> dict[str, Clock]:
    """By id, which is "" without one."""
    clocks = {}
    for name, fields in saved.get("clocks", {}).items():
        greatest, last, n_since, interval, step, was_shared, _ = fields
        newest, before = greatest, last - max(interval, 0)
        if step and greatest - last > _FAR_STEPS * step:  # a slip, which must not shut rows out
            newest, n_since = last, 1
        if step and interval > _FAR_STEPS * step and last == newest:
            newest = before
        stamps = sorted(
            {before - step, before, newest} if interval > 1.5 * step else {newest - step, newest}
        )
        if saved["is_dated"]:
            stamps = [round(stamp * 1e6) for stamp in stamps]
        is_shared = was_shared or (n_since > 1 and not step)
        clocks[name] = Clock(stamps, n_since, is_shared)
    return clocks
