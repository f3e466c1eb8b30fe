"""Checks of a table that can be read, but perhaps not as it was meant."""

import contextlib

import numpy as np
import pyarrow as pa
from click import ClickException

from .._forecasting.files.faults import listed, quoted
from .._forecasting.files.hints import Roles
from .._forecasting.files.layout import Layout
from .._forecasting.tables.dates import BadStamp, Dates
from .options import Options


def check_doubts(layout: Layout, roles: Roles, options: Options) -> None:
    first = layout.sample[0]
    has_spaces = all(" " in cell for cell in [*first, layout.names[0]])
    if len(layout.names) == 1 and has_spaces and not options.separator:
        raise ClickException(
            f"the space in {quoted(first[0])} may separate cells or thousands. "
            "Give --separator ' ' for cells, or --separator ';' for thousands"
        )
    columns = [layout.sample[layout.names.index(name)] for name in roles.labels]
    stamps = [" ".join(cells) for cells in zip(*columns, strict=True)]
    if stamps and not roles.time and options.every != "none" and _fall(stamps):
        raise ClickException(
            f"by {listed(roles.labels)} the newest rows come first. Give --time, which sorts "
            "them, or --every none to learn them in this order"
        )


def _fall(stamps: list[str]) -> bool:
    with contextlib.suppress(BadStamp):
        intervals = np.diff(Dates(None, None).read(pa.array(stamps, pa.string()))[0])
        return bool(np.sum(intervals < 0) > 2 + 2 * np.sum(intervals > 0))
    return False
