"""A clock with no date that begins again. Sorting by it would mix rows of different runs."""

import numpy as np

from .rows import Integers, Rows, Stamps, is_first, run_edges
from .strays import JUMP

_FEWEST_BEHIND = 3  # rows in a run that lie behind the stamp before it


def first_restart(rows: Rows, is_cyclic: bool, allowed: float = 0) -> int | None:
    """The number of the first row that begins a run behind the last one, among stamps that rise.

    A clock that `is_cyclic`, as a time of day is, may begin again anywhere. One that counts falls
    at least half way to zero. A fall of up to `allowed` is only lateness.
    """
    rows = rows.by_id()
    if not len(_restarts(rows, is_cyclic, allowed)):
        return None
    # Exports that overlap step back too, but with the same rows.
    cells = np.column_stack([rows.ids, rows.instants, rows.targets]).astype(np.float64)
    firsts = np.unique(cells.view(f"V{8 * cells.shape[1]}").ravel(), return_index=True)[1]
    rows = rows[np.sort(firsts)]
    found, times = _restarts(rows, is_cyclic, allowed), rows.instants
    found = found[is_first(rows.ids[found])]
    for at in found[np.argsort(rows.numbers[found])].tolist():
        start, end = np.searchsorted(rows.ids, [rows.ids[at], rows.ids[at] + 1])
        if not _are_pieces_of_one_run(times[start:end]):
            return int(rows.numbers[at])
    return None


def _are_pieces_of_one_run(times: Stamps) -> bool:
    """Whether the runs, once sorted, join end to end with neither an overlap nor a gap."""
    moves, order = np.diff(times, prepend=times[0]), np.argsort(times, kind="stable")
    runs = np.cumsum(moves < 0)
    joints = np.diff(times[order])[np.diff(runs[order]) != 0]
    are_tight = (joints > 0) & (joints <= JUMP * np.median(moves[moves > 0]))
    return bool(len(joints) <= 2 * runs[-1] and are_tight.all())


def _restarts(rows: Rows, is_cyclic: bool, allowed: float) -> Integers:
    times, begins = rows.instants, is_first(rows.ids)
    moves: Stamps = np.where(begins, 0, np.diff(times, prepend=times[:1]))
    at = np.flatnonzero(moves < -allowed)
    if not len(at):
        return at
    owners = np.cumsum(begins) - 1
    n_falls, n_rises = (np.bincount(owners, flags) for flags in (moves < 0, moves > 0))
    runs = np.cumsum(begins | (moves < 0))
    at = at[at + _FEWEST_BEHIND <= len(rows)]
    last = at + _FEWEST_BEHIND - 1
    is_restart = (runs[last] == runs[at]) & (times[last] <= times[at - 1])
    is_restart &= (2 * n_falls <= n_rises)[owners[at]]  # or the rows are shuffled
    if not is_cyclic:
        origins = np.minimum.reduceat(times, run_edges(rows.ids)[0]).clip(max=0)[owners[at]]
        is_restart &= -moves[at] >= times[at] - origins
    return np.asarray(at[is_restart])
