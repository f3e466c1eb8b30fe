"""Checks of a table that can be read, but perhaps not as it was meant."""

import re

import numpy as np
import pyarrow as pa
from click import ClickException

from .._forecasting.files.faults import listed, quoted
from .._forecasting.files.hints import Roles
from .._forecasting.files.layout import FileLayout
from .._forecasting.tables.date_forms import form_of_digits
from .._forecasting.tables.dates import BadStamp, Dates
from .options import Options


def check_doubts(layout: FileLayout, roles: Roles, options: Options) -> None:
    first = layout.sample[0]
    has_spaces = all(" " in cell for cell in [*first, layout.names[0]])
    if len(layout.names) == 1 and has_spaces and not options.separator:
        raise ClickException(
            f"the space in {quoted(first[0])} may separate cells or thousands. "
            "Give --separator ' ' for cells, or --separator ';' for thousands"
        )
    if roles.time or options.every == "none":
        return
    # A date and a time of day, either of two dates, or a first column such as 20240131.
    sample, unused = dict(zip(layout.names, layout.sample, strict=True)), layout.names[:1]
    unused = [name for name in unused if name not in roles.used and form_of_digits(first)]
    for names in filter(None, [roles.labels, roles.labels[:1], unused]):
        rows = zip(*(sample[name] for name in names), strict=True)
        stamps = [" ".join(cells) for cells in rows if all(re.search(r"\d", c) for c in cells)]
        if (falls := _fall(stamps, form_of_digits(stamps))) is False:
            return
        if falls:
            raise ClickException(
                f"by {listed(names)} the newest rows come first. Give --time, which sorts "
                "them, or --every none to learn them in this order"
            )


def _fall(stamps: list[str], pattern: str | None) -> bool | None:
    """In every way that they can be read. None if there is no such way."""
    if not stamps:
        return None
    try:
        intervals = np.diff(Dates(pattern, None).read(pa.array(stamps, pa.string()))[0])
    except BadStamp as error:
        return all(_fall(stamps, own) for own in error.patterns) if error.patterns else None
    return bool(np.sum(intervals < 0) > 2 + 2 * np.sum(intervals > 0))
