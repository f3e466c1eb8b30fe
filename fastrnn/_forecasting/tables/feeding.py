"""Gives a fleet its rows, with a missing one at each tick that has none."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._fleet.fleet import Fleet
from ..._fleet.ids import Ids
from ..._runtime.rows import Matrix
from .rows import Integers, Rows, is_first, previous, run_edges
from .spans import DAY
from .timeline import Timeline

LONG_GAP = 4096  # after so many missing rows a forecaster has nothing more to forget
_LONGEST_CYCLE = 2**16
_MOST_FILLED = 2**20  # missing rows in one call, which bounds their memory


def gaps_before(timeline: Timeline, rows: Rows) -> Integers:
    """How many ticks each row leaves out. It is negative where the wall clock is put back."""
    earlier, begins = previous(rows.ticks), is_first(rows.ids)
    earlier[begins] = timeline.clocks["tick"][rows.ids[begins]]
    return np.asarray(rows.ticks - earlier - 1)


def advance(fleet: Fleet, timeline: Timeline, rows: Rows) -> Matrix:
    """Learn rows that are `paced`, and note that in their ids' clocks.

    Returns the prediction, lower and upper, each by row and target.
    """
    clocks, names, gaps = timeline.clocks, timeline.names, gaps_before(timeline, rows)
    np.add.at(clocks["absent"], rows.ids[gaps > 0], gaps[gaps > 0])
    predicted = np.empty((3, *rows.targets.shape))
    for at in pieces(rows, gaps):
        piece, n_missing = rows[at], gaps[at].copy()
        if len(odd := np.flatnonzero(_is_odd(n_missing))):
            n_missing[odd] = _in_season(fleet, timeline, piece.ids[odd], n_missing[odd])
        ids, inputs, targets = piece.ids, piece.inputs, piece.targets
        given: Integers | slice = slice(None)
        if n_missing.any():
            given, ids = np.cumsum(n_missing + 1) - 1, ids.repeat(n_missing + 1)
            inputs, targets = (np.full((len(ids), m.shape[1]), np.nan) for m in (inputs, targets))
            inputs[given], targets[given] = piece.inputs, piece.targets
        result: Any = fleet.run(_as_ids(names, ids), inputs, targets, intervals=True)
        for whole, part in zip(predicted, (result.mean, result.lower, result.upper), strict=True):
            whole[at] = part[given]
    lasts = run_edges(rows.ids)[1] - 1
    clocks["tick"][rows.ids[lasts]] = rows.ticks[lasts]
    clocks["is_started"][rows.ids[lasts]] = True
    return predicted


def _as_ids(names: NDArray[Any], positions: Integers) -> Ids:
    begins = is_first(positions)
    return Ids(names[positions[begins]].tolist(), np.cumsum(begins) - 1)


def _is_odd(gaps: Integers) -> NDArray[Any]:
    return (gaps < 0) | (gaps > LONG_GAP)


def pieces(rows: Rows, gaps: Integers) -> Iterator[Integers | slice]:
    """The rows of each call. An odd gap waits for the next, as it depends on what was learned."""
    rounds: list[Any] = [slice(None)]
    if (is_odd := _is_odd(gaps)).any():
        (starts, ends), counts = run_edges(rows.ids), np.cumsum(is_odd)
        counts -= (counts - is_odd)[starts].repeat(ends - starts)
        order = np.argsort(counts, kind="stable")
        rounds = np.split(order, run_edges(counts[order])[0][1:])
    for at in rounds if len(rows) else ():
        n_filled = np.where(gaps[at] < 0, LONG_GAP, gaps[at].clip(max=LONG_GAP))
        if n_filled.sum() <= _MOST_FILLED:
            yield at
        else:
            starts = run_edges(np.cumsum(n_filled) // _MOST_FILLED)[0]
            yield from np.split(np.arange(len(rows))[at], starts[1:])


def _in_season(fleet: Fleet, timeline: Timeline, ids: Integers, gaps: Integers) -> list[int]:
    """Gaps of a moderate length that leave each stream at the same point of its seasons.

    Seasons of whole days cannot be put back with the clock, so they are run on by a week instead.
    """
    found, lengths = [], timeline.steps(timeline.history[ids]).lengths
    for i, periods in enumerate(periods_of(fleet, timeline.names[ids])):
        cycle = math.lcm(7 * periods[0], *periods) if periods else 1
        cycle = cycle if cycle <= _LONGEST_CYCLE else periods[-1]
        if gaps[i] > 0:
            found.append(LONG_GAP + int(gaps[i] - LONG_GAP) % cycle)
        elif any(period * lengths[i] % DAY == 0 for period in periods):
            week = math.lcm(*periods, round(7 * DAY / lengths[i]))
            found.append(int(gaps[i]) % min(week, cycle))
            timeline.clocks["padding"][ids[i]] += found[-1]
        else:
            found.append(0)
    return found


def periods_of(fleet: Fleet, names: NDArray[Any]) -> list[list[int]]:
    """The lengths of each stream's seasons, for any target, from the shortest."""
    found = fleet.report(names).periods
    return [sorted({int(p) for own in periods for p in np.hstack([own])}) for periods in found]
