"""Rows of one id at one instant: events that all count, restatements, or the same row again."""

from collections import Counter
from typing import Any

import numpy as np

from .rows import LEARNED_BEFORE, Flags, Integers, Rows, Stamps, is_first, is_last, rank_in_run
from .spans import MINUTE, SECOND

SURE_TIES = 3  # after so many, a series is one of events for good
ROWS_FOR_A_TIE = 100  # at most, where the stamps are too coarse
_LAST_DIGITS = 1, SECOND // 1000, SECOND, MINUTE
ANY_VALUE = -np.inf  # the targets of a learned row whose values were not kept


def value_codes(rows: Rows, slots: Integers) -> Integers:
    """Numbers that are equal for equal rows. Rows that tie share a slot, and are together."""
    begins = is_first(slots)
    since = rows.instants - rows.instants[begins][np.cumsum(begins) - 1]
    values = np.column_stack([slots, since, rows.inputs, rows.targets]) + 0.0  # -0.0 is 0.0
    values[~np.isfinite(values)] = np.nan
    codes = np.unique(values.view(f"V{8 * values.shape[1]}").ravel(), return_inverse=True)[1]
    is_unknown = (rows.numbers == LEARNED_BEFORE) & (rows.targets[:, 0] == ANY_VALUE)
    unknown = np.flatnonzero(is_unknown)
    twins = unknown + np.bincount(slots, is_unknown).astype(np.int64)[slots[unknown]]
    has_twin = slots.take(twins, mode="clip") == slots[unknown]
    codes[unknown[has_twin]] = codes.take(twins[has_twin], mode="clip")
    return codes


def are_events(instants: Stamps, n_ties: int, n_lately: int, is_dated: bool) -> bool:
    """Whether so many ties among these stamps come by nature, rather than by restatement.

    `n_lately` more were taken for restatements in the last few tables.
    """
    intervals = np.diff(np.unique(instants))
    if not len(intervals):
        return True
    usual = np.median(intervals)
    regularity = np.mean(np.abs(intervals / usual - 1) < 0.25)
    if regularity >= 0.5:
        # Stamps that go up by their own last digit may well be too coarse for the readings.
        is_coarse = is_dated and usual in _LAST_DIGITS and n_ties + n_lately >= SURE_TIES
        share = 1 / ROWS_FOR_A_TIE if is_coarse else 0.4 * regularity**2
        n_ties += n_lately * is_coarse
        return bool(n_ties >= share * (n_ties + len(intervals) + 1))
    # Stamps at random tie by chance, unless they are fine enough to make that most unlikely.
    resolution = np.gcd.reduce(intervals) if intervals.dtype.kind == "i" else intervals.min()
    return bool(len(intervals) * resolution >= 0.01 * usual)


def is_given_again(known: list[Any], new: list[Any]) -> bool:
    """Whether `new` rows at an instant repeat `known` ones, rather than match one by chance."""
    ours, theirs = Counter(known), Counter(new)
    overlaps = (known[start:] == new[: len(known) - start] for start in range(len(known)))
    return ours <= theirs or theirs <= ours or (new[0] in ours and any(overlaps))


def repeats(codes: Integers, runs: Integers) -> Flags:
    """The events that have come before. Equal ones all count if they were given in one run."""
    order = np.lexsort((runs, codes))
    ranks = np.empty_like(order)
    ranks[order] = rank_in_run(np.cumsum(is_first(codes[order]) | is_first(runs[order])))
    is_repeat = np.ones(len(codes), np.bool_)
    is_repeat[np.unique(codes * len(codes) + ranks, return_index=True)[1]] = False
    return is_repeat


def winners(rows: Rows, slots: Integers, codes: Integers, distances: Stamps) -> Integers:
    """For each row, the position of the one that stands in its slot.

    A learned row stays. Otherwise one with a target wins, then the nearest to the step, and then
    the last given. Of equal rows it is the first.
    """
    merits = rows.numbers, -distances, rows.has_target, rows.numbers == LEARNED_BEFORE, slots
    best = np.lexsort(merits)[is_last(slots)]
    firsts = np.full(codes.max() + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return np.asarray(firsts[codes[best]][np.cumsum(is_first(slots)) - 1])
