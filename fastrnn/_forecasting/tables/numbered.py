"""Time stamps that are plain numbers, but may not mean what they say."""

from collections.abc import Iterator

import numpy as np

from .panel import Outcome
from .restarts import first_restart
from .rows import NEVER, Stamps
from .timeline import Timeline

_SMALLEST_DATE = 190001
_SMALLEST_LEAP = 48  # from week 53 to the next year's first


def doubts_about(outcome: Outcome, before: Timeline) -> Iterator[str]:
    """Warnings for a table whose stamps are numbers."""
    rows = outcome.predicted.rows
    if np.any(np.diff(outcome.order) < 0):
        row = first_restart(rows, is_cyclic=False, allowed=before.lateness.length(None))
        if row is not None:
            yield (
                f"the time stamps begin again at row {row}, and the runs are sorted into one. "
                "Give each run an id, or stamps that go on rising"
            )
    if before.every == "auto" and len(rows) and _spell_dates(rows.stamps, before):
        yield (
            "the time stamps look like dates in digits, but count as numbers, with absent rows "
            "between them. Convert them to datetimes, or give every=None"
        )


def _spell_dates(stamps: Stamps, before: Timeline) -> bool:
    """Whether they leap as 202452 does to 202501, and are all of such a form."""
    if stamps.dtype.kind != "i" or stamps[0] < _SMALLEST_DATE:
        return False
    from .date_forms import form_of_digits

    if not form_of_digits([str(stamps[0])]):
        return False
    distinct = np.unique(np.append(stamps, before.newest()))
    distinct = distinct[distinct != NEVER]
    has_leap = np.diff(distinct).max(initial=0) >= _SMALLEST_LEAP
    return bool(has_leap and form_of_digits(list(map(str, distinct.tolist()))))
