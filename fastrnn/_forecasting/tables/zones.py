"""Between real instants and the wall clock, both in microseconds since 1970."""

import datetime
import re
import zoneinfo
from collections import Counter
from collections.abc import Callable

import numpy as np

from .rows import Flags, Integers, Rows, factorize, run_edges
from .spans import DAY, HOUR, MINUTE, SECOND, YEAR

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
_FINER = {DAY: HOUR, HOUR: MINUTE, MINUTE: SECOND}
_LIMITS = -1968 * YEAR, 8029 * YEAR  # the years that `datetime` has


def find_zone(name: str) -> datetime.tzinfo:
    """From a name such as Europe/Oslo, or a fixed offset such as +02:00."""
    if fixed := re.fullmatch(r"(?:UTC)?([-+]\d\d:\d\d)", name):
        return datetime.datetime.strptime(fixed[1], "%z").tzinfo or datetime.UTC
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"the time zone {name!r} is unknown: name one like Europe/Oslo") from None


def offsets_at(zone: str, instants: Integers, unit: int = DAY) -> Integers:
    """How far the wall clock is ahead of UTC. The zone is asked about days, not about rows."""
    rules = find_zone(zone)

    def ask(moments: Integers) -> Integers:
        local = ((_EPOCH + t * _MICROSECOND).astimezone(rules) for t in moments.tolist())
        return np.array([t.utcoffset() // _MICROSECOND for t in local], np.int64)

    periods, which = factorize(instants.clip(*_LIMITS) // unit)
    at_start, at_end = ask(periods * unit), ask((periods + 1) * unit - 1)
    offsets = at_start[which]
    if np.any(at_start != at_end) and unit in _FINER:
        is_near_a_change = (at_start != at_end)[which]
        offsets[is_near_a_change] = offsets_at(zone, instants[is_near_a_change], _FINER[unit])
    return offsets


def localize(zone: str, wall: Integers) -> tuple[Integers, Integers]:
    """The wall times, with any that the clock skips moved on, and their offsets from UTC.

    A time that comes twice is taken at its first coming.
    """
    before, after = (offsets_at(zone, wall + shift) for shift in (-DAY, DAY))
    is_after = (offsets_at(zone, wall - before) != before) & (
        offsets_at(zone, wall - after) == after
    )
    instants = wall - np.where(is_after, after, before)
    offsets = offsets_at(zone, instants)
    return instants + offsets, offsets


def on_the_wall_clock(zone: str, rows: Rows, known_of: Callable[[int], Rows]) -> Rows:
    """Stamps that name no zone, with their offsets in this one.

    `known_of` gives an id's last rows from earlier tables. Stamps in the hour that is skipped
    keep their order, in the last second before it.
    """
    walls = rows.stamps
    moved, offsets = localize(zone, walls)
    into_hour, is_skipped = walls % HOUR, moved != walls
    squeezed = (moved - offsets - into_hour) - SECOND + into_hour // 3600
    offsets[is_skipped] = (walls - squeezed)[is_skipped]
    later = offsets_at(zone, walls + DAY)
    is_twice = later < offsets
    is_twice[is_twice] = offsets_at(zone, (walls - later)[is_twice]) == later[is_twice]
    for day in np.unique(walls[is_twice] // DAY).tolist():
        at = np.flatnonzero(np.abs(walls - (day + 0.5) * DAY) < DAY)
        at = at[np.argsort(rows.ids[at], kind="stable")]
        for own in map(at.__getitem__, map(slice, *run_edges(rows.ids[at]))):
            if len(twice := own[is_twice[own]]):
                near = rows[own].replace(utc_offsets=offsets[own])
                shift = offsets[twice[0]] - later[twice[0]]
                is_second = _carrying_on(near, is_twice[own], shift, known_of(near.ids[0]))
                if is_second is None:
                    is_second = _second_comings(near, is_twice[own])
                offsets[twice[is_second]] -= shift
    return rows.replace(utc_offsets=offsets)


def _second_comings(rows: Rows, is_twice: Flags) -> Flags:
    """Of an id's rows in the hour that comes twice: those whose stamp has come before.

    An equal row is only a repeat if the rows around that hour come as often.
    """
    n_copies = max(Counter(rows.stamps[~is_twice].tolist()).values(), default=len(rows))
    way = -1 if 2 * np.sum(np.diff(rows.stamps) < 0) > len(rows) else 1  # the newest may be first
    rows, seen = rows[is_twice][::way], Counter[int]()
    firsts: dict[int, bytes] = {}
    is_second = np.zeros(len(rows), np.bool_)
    for row, wall in enumerate(rows.stamps.tolist()):
        values = rows.targets[row].tobytes() + rows.inputs[row].tobytes()
        seen[wall] += 1
        is_second[row] = firsts.setdefault(wall, values) != values or seen[wall] > n_copies
    return is_second[::way]


def _carrying_on(rows: Rows, is_twice: Flags, shift: int, known: Rows) -> Flags | None:
    """The same, if the table begins in that hour and only goes on from the `known` rows.

    Each stamp is at the coming that lies nearest to one step after the row before.
    """
    rows, is_after = rows[is_twice], rows.stamps >= rows.stamps[is_twice].min()
    if len(known) < 2 or not is_after.all():
        return None
    is_same = (rows.stamps[:, None] == known.stamps) & np.any(
        rows.targets[:, None] == known.targets, axis=2
    )
    instants, step = [known.instants[-1]], np.median(np.diff(known.instants))
    for first in rows.instants.tolist():
        instants.append(first + shift * (instants[-1] + step > first + shift / 2))
    is_new = np.all(np.diff(instants) > 0) and not is_same.any()
    return np.asarray(instants[1:] > rows.instants) if is_new and step <= shift else None
