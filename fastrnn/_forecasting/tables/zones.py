"""Between real instants and the wall clock, both in microseconds since 1970."""

import datetime
import re
import zoneinfo

import numpy as np

from .rows import Integers, Rows, factorize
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


def on_the_wall_clock(zone: str, rows: Rows) -> Rows:
    """Stamps that name no zone, with their offsets in this one.

    In the hour that comes twice, an id's second row with a stamp is its second coming. Stamps in
    the hour that is skipped keep their order, in the last second before it.
    """
    walls = rows.stamps
    moved, offsets = localize(zone, walls)
    into_hour, is_skipped = walls % HOUR, moved != walls
    squeezed = (moved - offsets - into_hour) - SECOND + into_hour // 3600
    offsets[is_skipped] = (walls - squeezed)[is_skipped]
    later = offsets_at(zone, walls + DAY)
    twice = np.flatnonzero(later < offsets)
    twice = twice[offsets_at(zone, (walls - later)[twice]) == later[twice]]
    firsts: dict[tuple[int, int], bytes] = {}
    for row in twice.tolist():
        values = rows.targets[row].tobytes() + rows.inputs[row].tobytes()
        if firsts.setdefault((rows.ids[row], walls[row]), values) != values:
            offsets[row] = later[row]
    return rows.replace(utc_offsets=offsets)
