"""Pictures of predictions, errors, forecasts and WOGD's guarantees. They need the extra `plot`.

Each function draws on the matplotlib axes `ax`, or on a new figure, and returns the axes. A curve
of more than 5,000 rows is thinned to its local extremes, which keeps every spike; to see the
detail, plot a slice. A pandas index of numbers or times becomes the horizontal axis.
"""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

import fastrnn

from . import theory
from ._adapters import drawing
from ._models.networks import Elman, has_cell_of
from ._runtime import checks
from ._runtime.frames import is_pandas
from ._runtime.rows import Matrix, as_floats, as_matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._forecasting.results import Forecast
    from ._models.learners.wogd import WOGD

__all__ = ["forecast", "learning_curves", "predictions", "regret", "smoothness"]

_MOST_STREAMS = 12


def _columns(name: str, data: Any, like: Matrix | None = None) -> Matrix:
    """`data` with one column for each output, and with the shape of `like` if that is given."""
    values = as_floats(name, data)
    matrix = as_matrix(name, values, values.shape[1] if values.ndim > 1 else 1)[0]
    if not matrix.size:
        raise ValueError(f"{name} is empty")
    if like is not None and matrix.shape != like.shape:
        raise ValueError(
            f"{name} must have {len(like)} rows of {like.shape[1]} value(s), "
            f"not the shape {values.shape}"
        )
    return matrix


def _output_names(data: Any, n_outputs: int) -> list[str]:
    if is_pandas(data):
        names = data.columns if data.ndim == 2 else ["" if data.name is None else data.name]
        return [drawing.literal(name) for name in names]
    return [""] if n_outputs == 1 else [f"output {j}" for j in range(n_outputs)]


def _compare(
    ax: "Axes | None",
    names: list[str],
    x_label: str,
    actual: tuple[str, drawing.Positions, Matrix] | None,
    predicted: tuple[str, drawing.Positions, list[Matrix]],
) -> "Axes":
    """Draw each output's actual values, and its predicted mean with any bounds."""
    ax, alone = drawing.axes(ax), len(names) == 1
    for j, name in enumerate(names):
        prefix = "" if alone else f"{name}: "
        role, at, (mean, *bounds) = predicted
        colour = drawing.curve(ax, at, mean[:, j], label=prefix + role, linewidth=1.2, zorder=3)
        if bounds:
            lower, upper = (bound[:, j] for bound in bounds)
            drawing.band(ax, at, lower, upper, color=colour, label="interval" if alone else None)
        if actual:
            role, at, values = actual
            style = {"color": "0.35"} if alone else {"color": colour, "linestyle": ":"}
            drawing.curve(ax, at, values[:, j], label=prefix + role, linewidth=1, **style)
    return drawing.finish(ax, x_label, names[0] if alone else "")


def _is_forecast(result: Any) -> "TypeGuard[Forecast]":
    """Plain arrays are told apart without loading the forecasting code."""
    return dataclasses.is_dataclass(result) and isinstance(result, fastrnn.Forecast)


def _mean_and_bounds(name: str, result: "Forecast", like: Matrix | None = None) -> list[Matrix]:
    mean = _columns(f"{name}.mean", result.mean, like)
    bounds = (_columns(f"{name}.{end}", getattr(result, end), mean) for end in ("lower", "upper"))
    return [mean, *bounds]


def predictions(
    y: ArrayLike, predicted: "ArrayLike | Forecast", *, ax: "Axes | None" = None
) -> "Axes":
    """The targets `y` and what `run` predicted for them, with the intervals of a `Forecast`.

    Parameters
    ----------
    y
        The targets.
    predicted
        What `run` returned for them.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Returns
    -------
    The axes.
    """
    targets = _columns("y", y)
    if _is_forecast(predicted):
        parts = _mean_and_bounds("predicted", predicted, targets)
    else:
        parts = [_columns("predicted", predicted, targets)]
    at, x_label = drawing.timeline(y, len(targets))
    names = _output_names(y, targets.shape[1])
    return _compare(ax, names, x_label, ("target", at, targets), ("prediction", at, parts))


def _side_by_side(result: "Forecast") -> "tuple[Forecast, list[str]]":
    """A fleet's forecast with a column for each target of each id, and those columns' names."""
    from ._forecasting.results import stream_ids

    ids = stream_ids(result)
    if ids is None:
        return result, []
    if not 0 < len(ids) <= _MOST_STREAMS:
        raise ValueError(
            f"the forecast is for {len(ids):,} ids, and a plot takes 1 to {_MOST_STREAMS}: "
            "ask the fleet for the few that you want to see"
        )
    parts = [
        np.hstack([*np.atleast_3d(part)]) for part in (result.mean, result.lower, result.upper)
    ]
    outputs = _output_names(None, parts[0].shape[1] // len(ids))
    names = [f"{drawing.literal(name)} {output}".rstrip() for name in ids for output in outputs]
    return fastrnn.Forecast(*parts), names


def forecast(
    forecast: "Forecast", history: ArrayLike | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """A `Forecast` and its intervals, after the history that led up to it.

    Parameters
    ----------
    forecast
        One model's forecast, or a fleet's for at most 12 ids. Each id and target has a colour.
    history
        The targets so far. For a fleet's forecast it has a column for each id, in the same order,
        or for each target of each id.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Returns
    -------
    The axes.
    """
    if not _is_forecast(forecast):
        raise ValueError(f"forecast must be a Forecast, not a {type(forecast).__name__}")
    forecast, own_names = _side_by_side(forecast)
    parts = _mean_and_bounds("forecast", forecast)
    n_steps, n_outputs = parts[0].shape
    steps = np.arange(1, n_steps + 1)
    if history is None:
        names = own_names or _output_names(forecast.mean, n_outputs)
        return _compare(ax, names, "steps ahead", None, ("forecast", steps, parts))

    past = as_matrix("history", _columns("history", history), n_outputs)[0]
    at, x_label = drawing.timeline(history, len(past))
    gaps = np.sort(np.diff(np.unique(at)))
    if len(gaps):
        ahead = at[-1] + steps * gaps[len(gaps) // 2]
    else:
        at, x_label, ahead = np.arange(len(past)), "row", len(past) - 1 + steps
    names = own_names or _output_names(history, n_outputs)
    return _compare(ax, names, x_label, ("history", at, past), ("forecast", ahead, parts))


def _trailing_sums(values: Matrix, window: int) -> Matrix:
    """The sum of each `window` rows, with no subtraction: a huge error leaves no trace after it."""
    blocks = np.append(values, np.zeros(-len(values) % window)).reshape(-1, window)
    sums = blocks.cumsum(axis=1)
    sums[1:, :-1] += blocks[:-1, :0:-1].cumsum(axis=1)[:, ::-1]
    return sums.ravel()[: len(values)]


def _learning_curve(name: str, predicted: Any, targets: Matrix, window: int) -> Matrix:
    values = as_floats(name, predicted.mean if _is_forecast(predicted) else predicted)
    is_stack = values.ndim == 3 or (values.ndim == 2 and targets.shape[1] == 1 < values.shape[1])
    runs = np.array([_columns(name, run, targets) for run in (values if is_stack else [values])])
    with np.errstate(over="ignore", invalid="ignore"):
        squares = (runs - targets) ** 2
        totals, counts = np.nansum(squares, axis=(0, 2)), np.sum(~np.isnan(squares), axis=(0, 2))
        return _trailing_sums(totals, window) / _trailing_sums(counts, window)


def learning_curves(
    y: ArrayLike,
    predicted: "Mapping[Any, ArrayLike | Forecast]",
    *,
    window: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The mean squared error of several models over the last `window` rows, on a log scale.

    Parameters
    ----------
    y
        The targets. A row whose target or prediction is NaN is left out.
    predicted
        Each model's name, and its predictions of `y`. A list of predictions from several seeds has
        its errors averaged.
    window
        The number of rows in each mean. The default is a twentieth of them all.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Returns
    -------
    The axes.
    """
    targets = _columns("y", y)
    if not isinstance(predicted, Mapping) or not predicted:
        raise ValueError('predicted must map names to predictions, such as {"WOGD": predictions}')
    window = max(len(targets) // 20, 1) if window is None else checks.integer("window", window, 1)
    window = min(window, len(targets))
    curves = {
        name: _learning_curve(f"predicted[{name!r}]", runs, targets, window)
        for name, runs in predicted.items()
    }
    ax = drawing.axes(ax)
    at, x_label = drawing.timeline(y, len(targets))
    for name, errors in curves.items():
        drawing.curve(ax, at, errors, label=drawing.literal(name), linewidth=1.2)
    _use_log_scale(ax)
    y_label = f"MSE of the last {window:,} rows" if window > 1 else "squared error"
    return drawing.finish(ax, x_label, y_label)


def _use_log_scale(ax: "Axes") -> None:
    if ax.dataLim.ymax > 0:
        ax.set_yscale("log", nonpositive="mask")


def _wogd_trace(learner: Any) -> dict[str, Matrix]:
    trace = getattr(learner, "trace", {})
    if "regret" not in trace:
        raise ValueError(f"learner must be a WOGD built with trace=N, not {learner!r}")
    if not len(trace["row"]):
        raise ValueError("the learner's trace is empty: run it on some rows first")
    return trace


def _has_guarantee(learner: "WOGD") -> bool:
    network, is_the_papers = learner.network, (learner.stride, learner.readout) == (1, "gradient")
    return is_the_papers and has_cell_of(Elman, network) and not (network.skip or network.long_taps)


def regret(learner: "WOGD", *, ax: "Axes | None" = None) -> "Axes":
    """The local regret per row, R(t)/t, of a WOGD built with `trace=N`.

    For an Elman network it adds `theory.regret_bound`, which binds only a `WOGD.certified` run.

    Parameters
    ----------
    learner
        The traced WOGD, after its run.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Returns
    -------
    The axes.
    """
    trace, ax = _wogd_trace(learner), drawing.axes(ax)
    per_row = trace["cumulative_regret"] / (trace["row"] + 1)
    colour = drawing.curve(ax, trace["row"], per_row, label="regret", linewidth=1.2)
    if _has_guarantee(learner) and (bound := theory.regret_bound(learner, 1)) < np.inf:
        ax.axhline(bound, color=colour, linestyle="--", linewidth=1, label="bound")
    _use_log_scale(ax)
    return drawing.finish(ax, "row", "local regret per row")


def smoothness(learner: "WOGD", *, ax: "Axes | None" = None) -> "Axes":
    """The empirical smoothness of the windowed loss in W and U, of a WOGD built with `trace=N`.

    For an Elman network with `max_norm` below 1 it adds the bounds of `theory.constants`.

    Parameters
    ----------
    learner
        The traced WOGD, after its run.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Returns
    -------
    The axes.
    """
    trace, ax = _wogd_trace(learner), drawing.axes(ax)
    for name in "WU":
        key = f"smoothness_{name}"
        colour = drawing.curve(ax, trace["row"], trace[key], label=name, linewidth=0.6, alpha=0.8)
        if _has_guarantee(learner) and learner.max_norm < 1:
            bound = getattr(theory.constants(learner.network, learner.max_norm), key)
            ax.axhline(bound, color=colour, linestyle="--", linewidth=1, label=f"bound for {name}")
    _use_log_scale(ax)
    return drawing.finish(ax, "row", "empirical smoothness")
