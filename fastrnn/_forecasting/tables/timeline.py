"""What becomes of each row, by its id and its instant, and the rows that wait."""

import copy
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._fleet.ids import Id
from ..._runtime.rows import Matrix
from . import ties
from .history import RecentRows
from .rows import (
    LEARNED_BEFORE,
    NEVER,
    UNNUMBERED,
    Flags,
    Integers,
    Rows,
    Stamps,
    Status,
    any_so_far,
    is_first,
    is_last,
    previous,
    rank_in_run,
    run_edges,
)
from .spans import DAY, Span
from .steps import WINDOW, Steps, in_weekdays, phase_shifts, usual_intervals
from .strays import JUMP, MOST_STRAYS, far_lengths, find_strays

MOST_OPEN_ROWS = 10_000  # of an id's trailing rows with no target
MOST_TIES_KEPT = 10_000
_REPLAYS, _GOES_ON = 1, 2

# What is kept for each id. The instants are NEVER until there is such a row.
INSTANTS = (
    "heard",  # of its last row with a target, bar a stray one
    "changed",  # of its first row, or the last whose offset from UTC was new
    "origin",  # with a given step, a point of its grid
)
COUNTS = (
    "is_started",  # whether it has a model
    "tick",  # of the last row that its model has learned
    "closed",  # rows that can no longer change
    "ties",  # rows that were learned beside another at their instant
    "doubt",  # how many more rows its last restatements are remembered for, in sum
    "course",  # whether the present table `_REPLAYS` an earlier one or `_GOES_ON`, once that shows
    "padding",  # blank rows that brought its seasons back to the wall clock
    "absent",  # steps that were learned with no row
    "skipped",  # rows that were not after the last one learned
    "repeated",  # other rows that gave way to one with their stamp
    "set_aside",  # rows far ahead that are no longer kept
)


def as_names(names: Sequence[Id]) -> NDArray[Any]:
    """Integers stay machine ones, for which a fleet has a fast path."""
    are_integers = len(names) and all(isinstance(n, int) and abs(n) < 2**63 for n in names)
    return np.array(names, np.int64 if are_integers else object)


class Admitted(NamedTuple):
    """Rows in the order of id and time. `n_ousted` open ones of earlier tables have given way."""

    closed: Rows
    open: Rows
    aside: Rows
    n_ousted: int


@dataclasses.dataclass
class Timeline:
    """`every` is a span, "auto" for each id's own step, or None for none.

    `clocks` has an array for each of `INSTANTS` and `COUNTS`, in the order of `names`. `latest`
    has each id's closed rows at their newest instant, `open` rows may yet be replaced, and rows
    `aside` wait until their id's stamps reach them.
    """

    history: RecentRows
    every: Span | str | None = "auto"
    lateness: Span = Span(0, "number")  # noqa: RUF009
    is_dated: bool = False
    names: NDArray[Any] = dataclasses.field(default_factory=lambda: np.empty(0, object))
    clocks: dict[str, NDArray[Any]] = dataclasses.field(
        default_factory=lambda: {field: np.empty(0, np.int64) for field in INSTANTS + COUNTS}
    )
    latest: Rows = dataclasses.field(default_factory=Rows.none)
    open: Rows = dataclasses.field(default_factory=Rows.none)
    aside: Rows = dataclasses.field(default_factory=Rows.none)

    def __post_init__(self) -> None:
        self.positions = {name: position for position, name in enumerate(self.names.tolist())}

    def copy(self) -> "Timeline":
        """Only the clocks are ever changed in place."""
        timeline = copy.copy(self)
        timeline.clocks = {field: values.copy() for field, values in self.clocks.items()}
        return timeline

    def register(self, names: Sequence[Id], rows: Rows) -> Rows:
        """Rows whose ids are positions in `names`, with positions in our own names instead."""
        if new := [name for name in dict.fromkeys(names) if name not in self.positions]:
            self.positions = self.positions | dict(zip(new, itertools.count(len(self.names))))
            self.names = np.append(self.names, as_names(new)) if len(self.names) else as_names(new)
            self.history += RecentRows.blank(len(new), self.history.targets.shape[2])
            for field, values in self.clocks.items():
                blank = np.full(len(new), NEVER if field in INSTANTS else 0)
                self.clocks[field] = np.append(values, blank)
        if rows.stamps.dtype.kind == "f":
            self.clocks |= {field: self.clocks[field].astype(np.float64) for field in INSTANTS}
        positions = np.array([self.positions[name] for name in names], np.int64)
        return rows.replace(ids=positions[rows.ids])

    def keep(self, is_kept: Flags) -> None:
        """Forget the other ids."""
        self.names, self.history = self.names[is_kept], self.history[is_kept]
        self.__post_init__()
        self.clocks = {field: values[is_kept] for field, values in self.clocks.items()}
        self.latest, self.open, self.aside = (
            rows.of(is_kept) for rows in (self.latest, self.open, self.aside)
        )

    def begin_table(self) -> None:
        """The rows from here on are one table, though they may come in several pieces."""
        self.clocks["course"][:] = 0

    def greatest(self, ids: Integers, values: Stamps) -> Stamps:
        """For each id that we have, or NEVER."""
        found = np.full(len(self.names), NEVER, np.result_type(values, self.clocks["heard"]))
        np.maximum.at(found, ids, values)
        return found

    def newest(self, *more: Rows) -> Stamps:
        """The instant of each id's last row, closed or open."""
        rows = sum(more, self.latest + self.open)
        return self.greatest(rows.ids, rows.instants)

    def with_open_rows(self) -> RecentRows:
        timeline = self.copy()
        timeline.paced(self.open.by_id())
        return timeline.history

    def steps(self, history: RecentRows) -> Steps:
        if isinstance(self.every, Span):
            steps = Steps.given(self.every, history.window)
        else:
            steps = Steps.found(history.window, self.is_dated)
        has_none = (history.instants[:, -1] == NEVER) | (self.every is None)
        return steps._replace(lengths=np.where(has_none, np.nan, steps.lengths))

    def usual(self, intervals: Matrix) -> Matrix:
        """The usual interval of each id. One that has none yet is taken to be like the others."""
        if isinstance(self.every, Span):
            return np.full(len(intervals), self.every.length(None))
        usual = usual_intervals(intervals)
        return np.where(np.isnan(usual), usual_intervals(usual[None])[0], usual)

    def length(self, span: Span, usual: Matrix) -> Matrix:
        """In the stamps' units. Among dates, a bare number counts steps."""
        counts_steps = span.unit == "number" and self.is_dated and span.count
        return span.count * usual if counts_steps else np.full(len(usual), span.length(None))

    def counts(self) -> dict[str, Integers]:
        """By id: how many rows were absent, skipped, repeated and set aside, and are open."""
        counts = {field: self.clocks[field].copy() for field in ("absent", "skipped", "repeated")}
        aside, still_open = (self._tally(rows.ids) for rows in (self.aside, self.open))
        return counts | {"set_aside": self.clocks["set_aside"] + aside, "open": still_open}

    def totals(self) -> dict[str, int]:
        return {name: int(counts.sum()) for name, counts in self.counts().items()}

    def admit(self, rows: Rows, status: NDArray[Any]) -> Admitted:
        """Take in rows that are `in_order`, and set the `status` of each by its number."""
        self._find_origins(rows)
        keys, closed = self._keys(rows), self.greatest(self.latest.ids, self._keys(self.latest))
        is_old, is_tied = keys < closed[rows.ids], keys == closed[rows.ids]
        old, tied = rows[is_old], rows[is_tied]
        self.clocks["course"][old.ids] = _REPLAYS

        reached = self.greatest(rows.ids, rows.instants)
        is_waiting = reached[self.open.ids] != NEVER
        is_reached = self.aside.instants <= reached[self.aside.ids]
        known = self.latest[self._tally(tied.ids)[self.latest.ids] > 0].renumbered(LEARNED_BEFORE)
        known += (self.open[is_waiting] + self.aside[is_reached]).renumbered()
        self.open, self.aside = self.open[~is_waiting], self.aside[~is_reached]
        rows = known.replace(ticks=known.ticks * 0) + rows[~is_old]
        rows, n_ousted = self._untied(rows.by_id_and_time() if len(known) else rows, status)

        tied = tied[status[tied.numbers] != Status.LEARNED]
        status[tied.numbers[status[tied.numbers] == Status.REPLACED]] = Status.LATE
        status[old.numbers] = self._judge_old(old, tied.ids[status[tied.numbers] != Status.LATE])
        self.clocks["skipped"] += self._tally(old.ids) + self._tally(tied.ids)
        self.clocks["repeated"] -= self._tally(tied.ids)
        self.clocks["course"][rows.ids[rows.numbers >= 0]] = _GOES_ON
        admitted = self._sorted_out(rows, n_ousted) if len(rows) else Admitted(rows, rows, rows, 0)
        for part, word in (admitted.open, Status.OPEN), (admitted.aside, Status.SET_ASIDE):
            status[part.numbers[part.numbers >= 0]] = word
        return admitted

    def _clock(self, instants: Stamps, offsets: Integers) -> tuple[Stamps, float]:
        """Times on the clock that the given step keeps, and its length there."""
        assert isinstance(self.every, Span)
        if self.every.unit == "weekday":
            return in_weekdays(instants + offsets), self.every.count * DAY
        length = self.every.length(None)
        is_on_wall = self.every.unit == "month" or length % DAY == 0
        return instants + offsets if is_on_wall else instants, length

    def _find_origins(self, rows: Rows) -> None:
        origins = self.clocks["origin"]
        if isinstance(self.every, Span) and len(new := rows[(origins == NEVER)[rows.ids]]):
            window, ids = self.history.window_after(new), new.ids[is_first(new.ids)]
            times, length = self._clock(*window)
            times = np.where(window.instants == NEVER, NEVER, times)
            shifts, is_kept = phase_shifts(times, np.full(len(ids), length))
            # Rows that come more often than the step gather round its round times.
            unit = min(length, DAY) if self.is_dated else length
            is_dense = (usual_intervals(window.intervals) < 0.75 * unit) & ~is_kept
            shifts = np.where(is_dense, -(window.walls[:, -1] % unit), shifts)
            origins[ids] = times[:, -1] + shifts.astype(origins.dtype)

    def _places(self, ids: Integers, instants: Stamps, offsets: Integers) -> Matrix:
        """In given steps from each id's origin."""
        times, length = self._clock(instants, offsets)
        origins = self.clocks["origin"][ids]
        places: Matrix = np.where(origins == NEVER, 0, times - origins) / length
        if np.any(np.abs(places) > 2**53):
            raise ValueError(f"the time stamps are too far apart for steps of {length:g}")
        return places

    def _keys(self, rows: Rows) -> Stamps:
        """What tells an id's rows apart: their instants, or their points on a given grid."""
        if not isinstance(self.every, Span):
            return rows.instants
        places = self._places(rows.ids, rows.instants, rows.utc_offsets)
        return np.floor(places + 0.5).astype(np.int64)

    def _judge_old(self, old: Rows, replayed_ids: Integers) -> Integers:
        """Old rows are taken to have come before if their id's newest has, and it may be so."""
        if not len(old):
            return old.numbers
        is_replay = (self._tally(replayed_ids) > 0) & (self._tally(old.ids) < self.clocks["closed"])
        recent, is_again = self.history.instants, is_replay[old.ids]
        earliest = recent[np.arange(len(recent)), np.argmax(recent != NEVER, axis=1)]
        earliest = np.where(self.clocks["closed"] < WINDOW, NEVER, earliest)
        near = np.flatnonzero(is_again & (old.instants >= earliest[old.ids]) & old.has_target)
        is_again[near] = np.any(recent[old.ids[near]] == old.instants[near, None], axis=1)
        return np.where(is_again, Status.REPEATED, Status.LATE)

    def _untied(self, rows: Rows, status: NDArray[Any]) -> tuple[Rows, int]:
        """Without the rows that repeat another, give way to one, or have been learned before."""
        keys = self._keys(rows)
        begins = is_first(rows.ids) | is_first(keys)
        if begins.all():
            return rows, 0
        at = np.flatnonzero(~(begins & np.roll(begins, -1)))
        tied, slots = rows[at], np.cumsum(begins[at]) - 1
        codes, distances = ties.value_codes(tied, slots), np.zeros(len(at))
        if isinstance(self.every, Span):
            distances = np.abs(self._places(tied.ids, tied.instants, tied.utc_offsets) - keys[at])
        best = ties.winners(tied, slots, codes, distances)
        is_out, is_again = best != np.arange(len(at)), codes == codes[best]
        if (is_event := self._are_events(rows, tied, slots, codes)[tied.ids]).any():
            is_repeat = ties.repeats(codes, self._runs(rows, tied, slots, codes))
            is_out[is_event], is_again[is_event] = (is_repeat & (tied.numbers >= 0))[is_event], True
            is_tie = is_event & ~is_out & ~begins[at] & (tied.numbers >= 0)
            self.clocks["ties"] += self._tally(tied.ids[is_tie])

        is_new = is_out & (tied.numbers >= 0)
        status[tied.numbers[is_new]] = np.where(is_again, Status.REPEATED, Status.REPLACED)[is_new]
        is_ousted = is_out & (tied.numbers == UNNUMBERED)
        self.clocks["repeated"] += self._tally(tied.ids[is_new | is_ousted])
        is_kept = rows.numbers != LEARNED_BEFORE
        is_kept[at[is_out]] = False
        return rows[is_kept], int(np.sum(is_ousted & tied.has_target))

    def _are_events(self, rows: Rows, tied: Rows, slots: Integers, codes: Integers) -> Flags:
        """By id: whether different rows at one instant all count."""
        if self.every != "auto":
            return np.full(len(self.names), self.every is None)
        are_events, doubts = self.clocks["ties"] >= ties.SURE_TIES, self.clocks["doubt"]
        distinct = np.unique(codes, return_index=True)[1]
        distinct = np.sort(distinct[tied.has_target[distinct]])
        n_ties = self._tally(tied.ids[distinct[~is_first(slots[distinct])]])
        instants, ids = rows.instants, np.flatnonzero((n_ties > 0) & ~are_events)
        spans = np.searchsorted(rows.ids, [ids, ids + 1]).tolist()
        for i, start, end in zip(ids.tolist(), *spans, strict=True):
            known = self.history.instants[i][self.history.instants[i] != NEVER]
            count = n_ties[i] + np.sum(np.diff(known) == 0)
            is_expected = self.lateness.count and count < ties.SURE_TIES  # as a restatement
            stamps = np.append(known, instants[start:end])
            n_lately = -(-doubts[i] // ties.ROWS_FOR_A_TIE)
            are_events[i] = not is_expected and ties.are_events(
                stamps, count, n_lately, self.is_dated
            )
        if not self.lateness.count:
            is_doubted = ~are_events & (self.clocks["course"] != _REPLAYS)
            doubts += ties.ROWS_FOR_A_TIE * n_ties * is_doubted
            doubts.clip(max=ties.ROWS_FOR_A_TIE * ties.SURE_TIES, out=doubts)
        return np.asarray(are_events)

    def _runs(self, rows: Rows, tied: Rows, slots: Integers, codes: Integers) -> Integers:
        """The rows' runs, where a table that carries on at the last instant joins the known run."""
        runs, new, (starts, ends) = tied.ticks.copy(), rows[rows.numbers >= 0], run_edges(slots)
        firsts = new[is_first(new.ids)]
        is_first_given = tied.instants == self.greatest(firsts.ids, firsts.instants)[tied.ids]
        courses = self.clocks["course"][tied.ids]
        may_join = (tied.numbers < 0) & is_first_given & (courses != _REPLAYS)
        for start, end in zip(starts[may_join[starts]], ends[may_join[starts]], strict=True):
            cut = start + np.sum(tied.numbers[start:end] < 0)
            is_again = ties.is_given_again(codes[start:cut].tolist(), codes[cut:end].tolist())
            if tied.targets[start, 0] == ties.ANY_VALUE:
                is_again = cut - start == end - cut
            if courses[start] == _GOES_ON or not is_again:
                runs[start:end][runs[start:end] == runs[cut]] = 0
        return runs

    def _sorted_out(self, rows: Rows, n_ousted: int) -> Admitted:
        """Close the rows that are far enough behind their id's last target, and keep the rest."""
        (starts, ends), instants, heard = run_edges(rows.ids), rows.instants, self.clocks["heard"]
        ids, sizes, has_target = rows.ids[starts], ends - starts, rows.has_target
        intervals = self.history.window_after(rows).intervals
        usual = self.usual(intervals)
        lateness = self.length(self.lateness, usual)
        far = far_lengths(usual, self.is_dated) + np.nan_to_num(lateness)
        far = np.fmax(far, 2 * np.fmax.reduce(self.history.window.take(ids).intervals, axis=1))
        is_stray, is_aside = find_strays(rows, intervals, usual, far, heard.max())

        # An earlier stray stays one until a row follows it. Rows well before it contradict it.
        if len(waiting := np.flatnonzero((rows.numbers < 0) & (instants > heard[rows.ids]))):
            waiting, is_new = waiting[has_target[waiting]], rows.numbers >= 0
            given = self.greatest(rows.ids[is_new], instants[is_new])[rows.ids[waiting]]
            room = (JUMP * usual + lateness)[np.searchsorted(ids, rows.ids[waiting])]
            is_stray[waiting] |= instants[waiting] >= given
            is_contradicted = (given != NEVER) & (instants[waiting] - given > room)
            n_ousted += int(np.sum(is_contradicted))
            is_aside[waiting] |= is_contradicted

        is_heard = has_target & ~is_stray
        np.maximum.at(heard, rows.ids[is_heard], instants[is_heard])
        # Months and weekdays are uneven, so a tenth of a step is allowed for.
        reach = (
            np.nan_to_num(lateness + usual / 10, nan=np.inf) if self.lateness.count else lateness
        )
        is_closed = heard[rows.ids] - instants >= reach.repeat(sizes)
        for i in np.flatnonzero(sizes > MOST_OPEN_ROWS).tolist():
            if instants[last := ends[i] - MOST_OPEN_ROWS - 1] > heard[ids[i]]:
                is_closed[starts[i] : last + 1] = True

        closed, still_open, aside = rows[is_closed], rows[~is_closed & ~is_aside], rows[is_aside]
        self.open += still_open
        self._note_closed(closed)
        if len(aside):
            kept = (aside + self.aside).by_id()
            is_kept = rank_in_run(kept.ids) < MOST_STRAYS
            self.clocks["set_aside"] += self._tally(kept.ids[~is_kept])
            self.aside = kept[is_kept]
        return Admitted(closed, still_open, aside, n_ousted)

    def _note_closed(self, rows: Rows) -> None:
        (starts, ends), instants = run_edges(rows.ids), rows.instants
        self.clocks["closed"][rows.ids[starts]] += ends - starts
        doubts = self.clocks["doubt"]
        doubts[rows.ids[starts]] = np.maximum(doubts[rows.ids[starts]] - (ends - starts), 0)
        newest = self.greatest(rows.ids[starts], instants[ends - 1])
        latest = self.latest[self.latest.instants >= newest[self.latest.ids]]
        latest += rows[instants == newest[rows.ids]]
        if len(latest) > MOST_TIES_KEPT + len(self.names):
            latest = latest.by_id()
            latest = latest[rank_in_run(latest.ids[::-1])[::-1] < MOST_TIES_KEPT]
        self.latest = latest

    def paced(self, rows: Rows) -> Rows:
        """The rows that a model is to take, with their ticks. They enter the history.

        A row with no value is the same as an absent one. So an id starts at its first value, and
        an empty row between two steps, such as a logger's note, is not a step of its own.
        """
        has_value = rows.has_target
        if not has_value.all():
            has_value |= np.isfinite(rows.inputs).any(axis=1)
            is_fed = any_so_far(has_value | (self.clocks["is_started"] > 0)[rows.ids], rows.ids)
            rows, empty = rows[is_fed], np.flatnonzero(~has_value[is_fed])
            if self.every == "auto" and len(empty):
                is_fed = np.ones(len(rows), np.bool_)
                is_fed[empty] = self.history.steps_to(rows, empty, self.is_dated)[1]
                rows = rows[is_fed]
        if not len(rows):
            return rows
        counts, (starts, ends) = self._steps_to(rows), run_edges(rows.ids)
        ticks = np.cumsum(counts)
        offsets = self.clocks["tick"][rows.ids[starts]] - ticks[starts] + counts[starts]
        self.history = self.history.after(rows)
        return rows.replace(ticks=ticks + offsets.repeat(ends - starts))

    def _steps_to(self, rows: Rows) -> Integers:
        """From the row before each. Where the wall clock is put back, that is 0 or less."""
        counts, history = np.ones(len(rows), np.int64), self.history
        if self.every is None:
            return counts
        earlier, offsets = history.before("instants", rows), history.before("utc_offsets", rows)
        changes = self._clock_changes(rows, earlier, offsets)
        if isinstance(self.every, Span):
            is_next = earlier != NEVER
            keys = np.floor(
                self._places(rows.ids[is_next], earlier[is_next], offsets[is_next]) + 0.5
            )
            counts[is_next] = (self._keys(rows)[is_next] - keys.astype(np.int64)).clip(1)
            steps = Steps.given(self.every, history.window.take(rows.ids[changes]))
        else:
            if len(at := np.flatnonzero(history.may_follow_gaps(rows))):
                counts[at] = history.steps_to(rows, at, self.is_dated)[0]
            if not len(changes):
                return counts
            steps = history.steps_to(rows, changes, self.is_dated)[2]
        counts[changes] += steps.clock_shifts((rows.utc_offsets - offsets)[changes])
        return counts

    def _clock_changes(self, rows: Rows, earlier: Stamps, offsets: Integers) -> Integers:
        """The rows at which the clock changes. Offsets that come and go are only spellings."""
        at = np.flatnonzero((rows.utc_offsets != offsets) | (earlier == NEVER))
        ids, instants, changed = rows.ids[at], rows.instants[at], self.clocks["changed"]
        since = instants - np.where(is_first(ids), changed[ids], previous(instants))
        changed[ids[is_last(ids)]] = instants[is_last(ids)]
        return np.asarray(at[(since >= DAY) & (earlier[at] != NEVER)])

    def _tally(self, ids: Integers) -> Integers:
        return np.bincount(ids, minlength=len(self.names))
