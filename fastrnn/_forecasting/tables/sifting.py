"""Which rows repeat a tick, lie far ahead of the rest, or are out of order."""

from collections.abc import Iterable

import numpy as np

from .rows import NEVER, UNNUMBERED, Flags, Rows, Stamps, any_so_far, is_first, is_last
from .schema import Coded

_SURE = 10  # so many stamps agree even if rows with ordinary stamps come after them
_SPARSE = 5  # so many intervals show that stamps are always far apart


def without_repeats(rows: Rows, distances: Stamps) -> Rows:
    """One row for each id and tick, from rows in that order and their distances from the grid.

    A row with a target comes before one without, a nearer one before a farther one, the first
    coming of a repeated hour before the second, and a later row before an earlier one. A row that
    only repeats a waiting one loses its number, unless a change before it alters its prediction.
    """
    begins = is_first(rows.ids) | is_first(rows.ticks)
    slots = np.cumsum(begins)
    rivals = np.flatnonzero(~(begins & np.roll(begins, -1)))
    merits = rows.utc_offsets[rivals], -distances[rivals], rows[rivals].has_target, slots[rivals]
    winners = rivals[np.lexsort(merits)][is_last(slots[rivals])]
    earliest = rows[rivals[begins[rivals]]]

    chosen = np.flatnonzero(begins)
    contested = slots[winners] - 1
    chosen[contested] = winners
    kept = rows[chosen]
    is_news = kept.numbers != UNNUMBERED
    is_news[contested] &= (earliest.numbers != UNNUMBERED) | ~earliest.has_values_of(rows[winners])
    return kept.replace(numbers=np.where(any_so_far(is_news, kept.ids), kept.numbers, UNNUMBERED))


def far_ahead(rows: Rows, present: int, reach: float) -> Flags:
    """The rows that lie over `reach` ticks after the `present` and all others, and lack support.

    Rows with at least two stamps support each other, if some id's last given row is among them.
    """
    ticks = np.sort(rows.ticks[rows.ticks > present])
    ticks = np.append(np.array([present] * (present != NEVER), np.int64), ticks[is_first(ticks)])
    intervals = np.diff(ticks)
    if len(intervals) >= _SPARSE:
        reach *= intervals.min()
    end = len(ticks)
    if len(jumps := np.flatnonzero(intervals > reach) + 1):
        last_given = rows.by_id_and(rows.numbers).ticks[is_last(rows.ids)]
        n_ending = np.cumsum(np.isin(ticks, last_given))
        for start in jumps[::-1].tolist():
            has_support = n_ending[end - 1] > n_ending[start - 1]
            if end - start >= (2 if has_support else _SURE):
                break
            end = start
    return rows.ticks >= ticks[end] if end < len(ticks) else np.zeros(len(rows), np.bool_)


def are_in_order(pieces: Iterable[tuple[Coded, Stamps]]) -> bool:
    """Whether no id ever steps back in time, in a table that comes as pieces of ids and stamps."""
    latest: dict[object, float] = {}
    for (names, codes), stamps in pieces:
        order = np.argsort(codes, kind="stable")
        ids, times = codes[order], stamps[order].astype(np.float64)
        before = np.roll(times, 1)
        before[is_first(ids)] = [latest.get(name, -np.inf) for name in names]
        if np.any(times < before):
            return False
        latest.update(zip(names, times[is_last(ids)].tolist(), strict=True))
    return True
