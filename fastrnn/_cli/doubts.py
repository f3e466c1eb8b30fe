"""Warnings for a table that can be read, but perhaps not as it was meant."""

import contextlib

import numpy as np
import pyarrow as pa

from .columns import Roles
from .messages import BadRow, listed, quoted, warn
from .options import Options
from .reading.cells import Column
from .reading.dates import Dates
from .reading.layout import Layout


def voice_doubts(layout: Layout, roles: Roles, options: Options) -> None:
    first = layout.sample[0]
    if len(layout.names) == 1 and not options.separator and all(" " in cell for cell in first):
        warn(
            f"the space in {quoted(first[0])} is taken to separate thousands. "
            "If it separates cells, give --separator ' '"
        )
    columns = [layout.sample[layout.names.index(name)] for name in roles.labels]
    stamps = [" ".join(cells) for cells in zip(*columns, strict=True)]
    if stamps and not roles.time and _fall(stamps):  # with --time, each row is checked
        warn(
            f"by {listed(roles.labels)} the newest rows come first. Rows are learned in their "
            "order, so sort them from old to new"
        )


def _fall(stamps: list[str]) -> bool:
    with contextlib.suppress(BadRow):
        column = Column("", pa.array(stamps, pa.string()), np.arange(len(stamps)))
        intervals = np.diff(Dates(None, None).read(column))
        return bool(np.sum(intervals < 0) > 2 + 2 * np.sum(intervals > 0))
    return False
