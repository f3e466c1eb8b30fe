"""Seeded streams of many kinds, with faults that overlap at random, and what must hold on them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

CLEAN_START = 50  # rows; a spike among the very first cannot be known for one
GRACE = 3  # rows of a shift that are not scored


def _seasonal(rng, t):
    period = rng.choice([7, 24, 96, 250])
    return rng.uniform(2, 20) * np.sin(2 * np.pi * t / period) + rng.normal(size=len(t))


def _sparse(rng, t):
    return (1.0 + rng.poisson(8, len(t))) * (rng.random(len(t)) < rng.choice([0.02, 0.1, 0.3]))


def _bursts(rng, t):
    return rng.normal(size=len(t)) * np.exp(np.sin(t / rng.uniform(30, 300)))


SIGNALS = {
    "noise": lambda rng, t: rng.normal(size=len(t)),
    "walk": lambda rng, t: rng.normal(size=len(t)).cumsum(),
    "resonance": lambda rng, t: lfilter([1], [1, -1.5, 0.7], rng.normal(size=len(t))),
    "seasonal": _seasonal,
    "noise-free": lambda rng, t: np.sin(t / rng.uniform(3, 60)) + 0.3 * np.sin(t / 7.3),
    "decaying": lambda rng, t: np.exp(-(t % rng.integers(200, 3000)) / rng.uniform(10, 100)),
    "sparse": _sparse,
    "counts": lambda rng, t: 1.0 * rng.poisson(rng.uniform(1, 9) * (1.1 + np.sin(t * np.pi / 12))),
    "trending": lambda rng, t: rng.uniform(-1, 1) * t + rng.normal(size=len(t)),
    "bursts": _bursts,
}


class DirtyStream(NamedTuple):
    kind: str
    readings: np.ndarray  # what the model sees
    truth: np.ndarray  # NaN where the reading is missing or a spike
    is_scored: np.ndarray  # not the first rows of a shift
    slope: float  # of a steady trend, or zero


def generate(seed, n_rows=4000, rows_per_fault=150):
    """Half of the faults begin within a few rows of another."""
    rng, t = np.random.default_rng(seed), np.arange(n_rows)
    kind = list(SIGNALS)[seed % len(SIGNALS)]
    signal = SIGNALS[kind](rng, t)
    size = np.ptp(signal[: 4 * CLEAN_START]) or 10.0
    starts = rng.integers(CLEAN_START, n_rows, n_rows // rows_per_fault // 2)
    starts = np.sort(np.r_[starts, starts + rng.integers(1, 12, len(starts))])
    kinds = rng.choice(
        ["shift", "outage", "stuck", "gap", "spike"], len(starts), p=[0.15, 0.1, 0.1, 0.25, 0.4]
    )
    spans = [slice(start, start + rng.choice([1, 3, 20, 300]) + GRACE) for start in starts]
    faults = [fault for fault in zip(kinds, starts, spans, strict=True) if fault[1] < n_rows]

    steps, jumps = np.zeros(n_rows), []
    for _, start, _ in (fault for fault in faults if fault[0] == "shift"):
        steps[start] += rng.choice([-1, 1]) * size * 10 ** rng.uniform(0, 4)
        jumps.append(start)
    scale = 10.0 ** rng.integers(-3, 7)
    slope = scale * abs(signal[-1] - signal[0]) / n_rows * (kind == "trending")
    truth = scale * (signal + steps.cumsum() + rng.choice([0, 10 * size]))
    unit = np.ptp(truth[:CLEAN_START]) or np.ptp(truth)
    for name, start, span in faults:
        if name in ("outage", "stuck"):
            truth[span] = 0.0 if name == "outage" else truth[start - 1]
            jumps += [start, span.stop]
    readings = truth.copy()
    for name, start, span in faults:
        if name == "gap":
            readings[start : span.stop - GRACE] = rng.choice([np.nan, np.inf])
            jumps.append(span.stop - GRACE)
        elif name == "spike":
            height = rng.choice([-1, 1]) * unit * 10 ** rng.uniform(1, rng.choice([6, 290]))
            readings[start] = rng.choice([truth[start] + height, 9.9e37], p=[0.8, 0.2])
    truth[readings != truth] = np.nan

    # A jump can be seen only in true readings, so those are the rows of grace.
    known, is_scored = np.flatnonzero(~np.isnan(truth)), ~np.isnan(truth) & (t >= CLEAN_START)
    for first in np.searchsorted(known, jumps):
        is_scored[known[first : first + GRACE]] = False
    return DirtyStream(kind, readings, truth, is_scored, slope)


def _before(values):
    return np.r_[np.nan, values[:-1]]


def _last_true_row(stream):
    return np.maximum.accumulate(np.where(np.isnan(stream.truth), 0, np.arange(len(stream.truth))))


def excess(stream, predictions):
    """How far each prediction, or each row of forecasts, lies outside the range of the true values
    before it, in widths of that range. A steady trend may add to it. It must not pass 1."""
    low, high = (_before(end.accumulate(stream.truth))[CLEAN_START:] for end in (np.fmin, np.fmax))
    made = predictions.reshape(len(predictions), -1)[CLEAN_START:]
    outside = np.fmax(low - np.fmin.reduce(made, axis=1), np.fmax.reduce(made, axis=1) - high)
    rows = np.arange(len(predictions))
    unseen = rows - _before(_last_true_row(stream)) + made.shape[1]
    outside -= stream.slope * unseen[CLEAN_START:]
    rounding = 1e-9 * np.maximum(np.abs(low), np.abs(high))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(outside > rounding, outside / (high - low), 0.0)


def error_ratio(stream, predictions):
    """The RMSE over that of repeating the last true value. It must not pass 1.25."""
    truth = stream.truth
    last = _before(truth[_last_true_row(stream)])
    ours, naive = (np.linalg.norm((each - truth)[stream.is_scored]) for each in (predictions, last))
    return ours / naive


def forecasts(stream, model, stride):
    """For each row, the means of the forecast that begins there, or NaN where none is made."""
    made = np.full((len(stream.readings), model.horizon), np.nan)
    for start in range(CLEAN_START, len(made), stride):
        model.run(y=stream.readings[model.n_rows : start])
        made[start] = model.forecast().mean
    return made
