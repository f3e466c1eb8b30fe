"""The arguments and results of forecasts and reports, for one stream or for a fleet."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.machine import Buffer
from .._runtime import checks
from .._runtime.handle import Handle
from .._runtime.rows import Batch, Matrix, as_floats, match_columns
from .kernels.counts import BASELINE_ERROR, N_SCORED, SQUARED_ERROR
from .kernels.stream import FORECAST_WIDTH
from .kernels.uncertainty import LOWER_KNOT, UPPER_KNOT, knot_scores
from .results import Forecast, Report

Array = NDArray[Any]

MAX_STEPS = 100_000


def probabilities(quantiles: Any) -> list[float]:
    """The checked `quantiles` argument of a forecast."""
    if isinstance(quantiles, str) or not isinstance(quantiles, Iterable):
        raise ValueError(f"quantiles must be a sequence such as (0.1, 0.9), not {quantiles!r}")
    return [checks.number("each of the quantiles", p, "(0, 1)") for p in quantiles]


def future_inputs(
    handle: Handle, horizon: int, steps: int | None, X: Any
) -> tuple[Matrix, Batch | None]:
    """The checked inputs of a forecast, as (K, steps, n_inputs), and their batch unless X had K."""
    if X is None and handle.n_inputs:
        raise ValueError(
            f"a model with inputs needs their future values: give X, with {handle.n_inputs} "
            "column(s) and a row for each step, and NaN where a value is unknown"
        )
    if steps is None and X is None:
        steps = horizon
    lengths = {} if steps is None else {"steps": checks.integer("steps", steps, 0, MAX_STEPS)}
    given = np.empty(0) if X is None else as_floats("X", X)
    rows = np.zeros(given.shape[1:]) if given.ndim == 3 else X
    batch = Batch(rows, None, lengths, handle.n_inputs, handle.n_outputs)
    checks.integer("the number of rows in X", batch.n_rows, 0, MAX_STEPS)
    match_columns(handle.columns, rows, None, one_row=False)
    return (np.ascontiguousarray(given), None) if given.ndim == 3 else (batch.inputs[None], batch)


def with_intervals(handle: Handle, batch: Batch, out: Matrix) -> Forecast:
    """From rows of means, lower bounds and upper bounds."""
    names = handle.columns.get("targets")
    return Forecast(*(batch.like_targets(part.copy(), names) for part in np.hsplit(out, 3)))


def read_forecast(
    handle: Handle, out: Array, wanted: Sequence[float], batch: Batch | None = None
) -> Forecast:
    """From rows of means and knots, with any leading axes. A batch lends its index and names."""
    pipeline, n_outputs = handle.root.model, handle.n_outputs
    guard = pipeline.predictor.signals.targets[0].guard
    mean, *knots = np.moveaxis(out.reshape(*out.shape[:-1], FORECAST_WIDTH, n_outputs), -2, 0)
    found = np.array([_quantile(knots, pipeline.level, p) for p in wanted])
    found = found.clip(guard.floor, guard.ceiling)

    def shaped(part: Array) -> Any:
        if batch is not None and part is not found:
            return batch.like_targets(part.copy(), handle.columns.get("targets"))
        return (part[..., 0] if n_outputs == 1 else part).copy()

    lower, upper = shaped(knots[LOWER_KNOT]), shaped(knots[UPPER_KNOT])
    return Forecast(shaped(mean), lower, upper, shaped(found) if wanted else None)


def _quantile(knots: Sequence[Array], level: float, probability: float) -> Array:
    """Between two knots, and beyond the last two, a quantile is linear in the z-score."""
    scores, score = knot_scores(level), NormalDist().inv_cdf(probability)
    nearest = int(np.argmin(np.abs(np.subtract(scores, score))))
    if abs(scores[nearest] - score) < 1e-9:
        return knots[nearest]
    below = min(max(int(np.searchsorted(scores, score)) - 1, 0), len(scores) - 2)
    share = (score - scores[below]) / (scores[below + 1] - scores[below])
    low, high = knots[below], knots[below + 1]
    with np.errstate(invalid="ignore", over="ignore"):
        between = low + share * (high - low)
    found: Array = np.where(np.isinf(low) | np.isinf(high), np.copysign(np.inf, score), between)
    return found


def reported_buffers(root: Any) -> list[Buffer]:
    signals = root.model.predictor.signals
    parts = root.model.scores, signals.counts, *(t.season.periods for t in signals.targets.parts)
    members = (member for part in parts for member in vars(part).values())
    return [root.n_rows, *(member for member in members if isinstance(member, Buffer))]


def read_report(root: Any, read: Callable[[Buffer], Array]) -> Report:
    """A report with a first axis over streams. `read` gives a buffer's values in each of them."""
    scores, signals = root.model.scores, root.model.predictor.signals
    counts, missing = signals.counts, read(scores.missing)
    next_row, ahead = read(scores.next_row), read(scores.ahead)

    def mean(total: Array, totals: Array) -> Array:
        means: Array = total / np.where(totals[..., N_SCORED] > 0, totals[..., N_SCORED], np.nan)
        return means[:, 0] if means.shape[1] == 1 else means

    seasons = [target.season.periods for target in signals.targets.parts]
    pairs = np.array([[read(each.shortest), read(each.second)] for each in seasons])
    return Report(
        rows=read(root.n_rows),
        missing_inputs=missing[:, 0],
        missing_targets=missing[:, 1],
        outliers=read(counts.outliers),
        shifts=read(counts.shifts),
        stuck=read(counts.stuck),
        mse=mean(next_row[..., SQUARED_ERROR], next_row),
        last_value_mse=mean(next_row[..., BASELINE_ERROR], next_row),
        coverage=mean(read(scores.covered), next_row),
        periods=_as_tuples(np.moveaxis(pairs, 2, 0), seasons[0].given.initial.tolist()),
        restarts=read(counts.restarts),
        mse_ahead=mean(ahead[..., SQUARED_ERROR], ahead),
        seasonal_mse_ahead=mean(ahead[..., BASELINE_ERROR], ahead),
    )


def _as_tuples(pairs: Array, given: list[int]) -> Array:
    """For each stream, its targets' periods. Those that the user gave are shown as given."""

    def shown(stream: list[list[int]]) -> tuple[Any, ...]:
        each = tuple(tuple(p for p in given or pair if p > 1) for pair in stream)
        return each[0] if len(each) == 1 else each

    keys, known = np.ascontiguousarray(pairs).reshape(len(pairs), 2 * pairs.shape[1]), {}
    found = np.empty(len(pairs), object)
    for i, key in enumerate(keys.view(f"V{keys.shape[1] * keys.itemsize}").ravel().tolist()):
        if key not in known:
            known[key] = shown(pairs[i].tolist())
        found[i] = known[key]
    return found


def only(report: Report) -> Report:
    """The report of the one stream in it, in Python's own numbers."""
    firsts = (getattr(report, field.name)[0] for field in dataclasses.fields(report))
    return Report(*(first.item() if isinstance(first, np.generic) else first for first in firsts))
