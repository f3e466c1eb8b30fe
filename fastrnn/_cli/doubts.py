"""Warnings for a table that can be read, but perhaps not as it was meant."""

import contextlib
import re

import numpy as np
import pyarrow as pa

from .._forecasting.files.faults import listed, quoted
from .._forecasting.files.layout import Layout
from .._forecasting.tables.dates import BadStamp, Dates
from .columns import Roles
from .messages import warn
from .options import Options

_MONTH, _DAY = r"(19|20)\d\d(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DATES_IN_DIGITS = {"%Y%m": _MONTH, "%Y%m%d": _MONTH + _DAY}


def voice_doubts(layout: Layout, roles: Roles, options: Options, has_dates: bool) -> None:
    first = layout.sample[0]
    if len(layout.names) == 1 and not options.separator and all(" " in cell for cell in first):
        warn(
            f"the space in {quoted(first[0])} is taken to separate thousands. "
            "If it separates cells, give --separator ' '"
        )
    columns = [layout.sample[layout.names.index(name)] for name in roles.labels]
    stamps = [" ".join(cells) for cells in zip(*columns, strict=True)]
    for pattern, form in _DATES_IN_DIGITS.items() if roles.time and not has_dates else ():
        if all(re.fullmatch(form, stamp) for stamp in stamps):
            warn(
                f"time stamps such as {quoted(stamps[0])} are read as plain numbers. "
                f"If they are dates, give --time-format {pattern}"
            )
    if stamps and not roles.time and _fall(stamps):  # with --time they are sorted
        warn(
            f"by {listed(roles.labels)} the newest rows come first. Rows are learned in their "
            "order, so give --time, which sorts them"
        )


def _fall(stamps: list[str]) -> bool:
    with contextlib.suppress(BadStamp):
        intervals = np.diff(Dates(None, None).read(pa.array(stamps, pa.string()))[0])
        return bool(np.sum(intervals < 0) > 2 + 2 * np.sum(intervals > 0))
    return False
