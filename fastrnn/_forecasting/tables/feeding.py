"""Gives a fleet its rows, with a missing one at each tick that has none."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._fleet.fleet import Fleet
from ..._fleet.ids import Ids
from ..._runtime.rows import Matrix
from .rows import NEVER, Flags, Integers, Rows, any_so_far, is_first, is_last
from .timeline import Timeline

LONG_GAP = 4096  # after so many missing rows a forecaster has nothing more to forget
_LONGEST_CYCLE = 2**16
_MOST_FILLED = 2**20  # missing rows in one call, which bounds their memory


def advance(fleet: Fleet, timeline: Timeline, rows: Rows) -> Matrix:
    """Learn rows that are in the order of id and tick, and note that in their ids' clocks.

    Returns the prediction, lower and upper, each by row and target.
    """
    clocks = timeline.clocks
    is_fed = _are_worth_feeding(rows, clocks["is_started"] > 0)
    fed = rows[is_fed]
    gaps = _gaps_before(fed, timeline.ticks_of("learned"))
    values = _feed(fleet, timeline.names, fed, gaps)
    last = fed[is_last(fed.ids)]
    clocks["learned"][last.ids], clocks["is_started"][last.ids] = last.stamps, True
    np.add.at(clocks["absent"], fed.ids[gaps > 0], gaps[gaps > 0])
    if len(fed) == len(rows):
        return values
    padded = np.full((3, *rows.targets.shape), np.nan)
    padded[:, is_fed] = values
    return padded


def _are_worth_feeding(rows: Rows, is_started: Flags) -> Flags:
    """An id's stream starts at its first value, since an empty row is the same as an absent one."""
    has_value = rows.has_target
    if has_value.all():
        return has_value
    has_value |= np.isfinite(rows.inputs).any(axis=1) | is_started[rows.ids]
    return any_so_far(has_value, rows.ids)


def _gaps_before(rows: Rows, last_ticks: Integers) -> Integers:
    """How many ticks each row leaves out. `last_ticks` is by id, with NEVER for a new one."""
    gaps = np.diff(rows.ticks, prepend=0) - 1
    firsts = np.flatnonzero(is_first(rows.ids))
    before = last_ticks[rows.ids[firsts]]
    gaps[firsts] = np.where(before == NEVER, 0, rows.ticks[firsts] - before - 1)
    return gaps.clip(0)


def _feed(fleet: Fleet, names: NDArray[Any], rows: Rows, gaps: Integers) -> Matrix:
    predicted = np.empty((3, *rows.targets.shape))
    for span in _pieces(gaps):
        piece, n_missing = rows[span], gaps[span].copy()
        if n_missing[0] > LONG_GAP:
            n_missing[0] = _shortened(int(n_missing[0]), fleet, names[piece.ids[:1]])
        ids, inputs, targets = piece.ids, piece.inputs, piece.targets
        given: Integers | slice = slice(None)
        if n_missing.any():
            given, ids = np.cumsum(n_missing + 1) - 1, ids.repeat(n_missing + 1)
            inputs, targets = (np.full((len(ids), m.shape[1]), np.nan) for m in (inputs, targets))
            inputs[given], targets[given] = piece.inputs, piece.targets
        result: Any = fleet.run(_as_ids(names, ids), inputs, targets, intervals=True)
        for whole, part in zip(predicted, (result.mean, result.lower, result.upper), strict=True):
            whole[span] = part[given]
    return predicted


def _as_ids(names: NDArray[Any], positions: Integers) -> Ids:
    begins = is_first(positions)
    return Ids(names[positions[begins]].tolist(), np.cumsum(begins) - 1)


def _pieces(gaps: Integers) -> Iterator[slice]:
    """A long gap begins a piece, since its length depends on what the stream has learned."""
    rows = np.flatnonzero(gaps)
    n_filled = np.cumsum(gaps[rows].clip(max=LONG_GAP))
    begins = (np.diff(n_filled // _MOST_FILLED, prepend=0) > 0) | (gaps[rows] > LONG_GAP)
    edges = np.unique([0, *rows[begins], len(gaps)]).tolist()
    return map(slice, edges, edges[1:])


def _shortened(gap: int, fleet: Fleet, name: NDArray[Any]) -> int:
    """A shorter gap that leaves the stream at the same point of its seasons and of their week."""
    periods = periods_of(fleet, name)[0]
    cycle = math.lcm(7 * periods[0], *periods) if periods else 1
    return LONG_GAP + (gap - LONG_GAP) % (cycle if cycle <= _LONGEST_CYCLE else periods[-1])


def periods_of(fleet: Fleet, names: NDArray[Any]) -> list[list[int]]:
    """The lengths of each stream's seasons, for any target, from the shortest."""
    found = fleet.report(names).periods
    return [sorted({int(p) for own in periods for p in np.ravel(own)}) for periods in found]
