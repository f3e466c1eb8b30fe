"""Stamps that lie ahead of the rest with nothing after them, and so may be slips."""

import numpy as np

from ..._runtime.rows import Matrix
from .rows import NEVER, Flags, Rows, Stamps, run_edges
from .spans import DAY, SECOND, YEAR

JUMP = 3  # usual intervals
MOST_STRAYS = 9  # of one id: more stamps than this bear each other out
_FAR = 100  # usual intervals
_LONG_WEEKEND = 4.5 * DAY


def far_lengths(usual: Matrix, is_dated: bool) -> Matrix:
    """How far ahead a stamp must be for even forecasts to wait until another agrees."""
    if not is_dated:
        return _FAR * usual
    lengths = np.maximum(_FAR * usual, _LONG_WEEKEND * (usual >= SECOND))
    return np.asarray(lengths.clip(max=5 * YEAR).clip(JUMP * usual))


def find_strays(
    rows: Rows, intervals: Matrix, usual: Matrix, far: Matrix, present: Stamps
) -> tuple[Flags, Flags]:
    """The rows that jump ahead, and those of them that are far ahead of all ids.

    The rows are in the order of id and time. `intervals` are the last ones of each id, and
    `present` is the time that the earlier tables have reached.
    """
    is_stray, is_far = np.zeros((2, len(rows)), np.bool_)
    (starts, ends), instants = run_edges(rows.ids), rows.instants
    is_new = np.arange(-MOST_STRAYS, 0) >= (starts - ends)[:, None]
    intervals = np.where(is_new, intervals[:, -MOST_STRAYS:], 0)
    has_far = np.any(intervals > far[:, None], axis=1)
    is_alone = np.isnan(intervals[:, -1])  # a new id's first stamp is judged by the others'
    present = max(present, instants[ends - 1][~has_far & ~is_alone].max(initial=NEVER))
    if present != NEVER:
        intervals[is_alone, -1] = (instants[ends - 1] - present)[is_alone]
    lasts = intervals.shape[1] - 1 - np.argmax(intervals[:, ::-1] > 0, axis=1)
    has_jump = intervals[np.arange(len(usual)), lasts] > JUMP * usual

    for i in np.flatnonzero(has_jump | has_far).tolist():
        end, given = ends[i], rows.numbers[starts[i] : ends[i]]
        # A table that begins or ends with several far stamps means them.
        edges = {given.max(), given[given >= 0].min(initial=given.max())} - {-1}
        for back in np.flatnonzero(intervals[i, ::-1] > 0).tolist():
            start, interval = ends[i] - 1 - back, intervals[i, -1 - back]
            is_lone = instants[start] == instants[end - 1]
            if interval > far[i] and instants[start] - present > far[i]:
                if not is_lone and edges.intersection(rows.numbers[start:end].tolist()):
                    break
                is_stray[start:end] = is_far[start:end] = True
                end = start
            elif is_lone and interval > JUMP * usual[i]:
                is_stray[start:end] = True
    return is_stray, is_far
