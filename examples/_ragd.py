"""What the three case studies of Wu, Yang and Song (2008) share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from _common import Array, zoom

import fastrnn as fr

Builder = Callable[..., Any]  # a learner's class with its settings, awaiting a network

# The chapter draws every weight from U(-1, 1). The library divides that by √(the layer's inputs).
STARTS = ("wide", "scaled")


def train(
    build: Builder, network: fr.OutputFeedback, start: str, seed: int, X: Array, y: Array
) -> tuple[Any, Array]:
    """A traced learner and its predictions, infinite from the row at which it diverges.

    With one seed, all learners start from the same weights.
    """
    rng, weights = np.random.default_rng([seed, 1]), {}
    for name, layer in fr.RAGD(network).weights.items():
        scale = 1 if start == "wide" else np.sqrt(layer.shape[1])
        weights[name] = rng.uniform(-1, 1, layer.shape) / scale
    learner = build(network, weights=weights, trace=len(y))
    try:
        return learner, learner.run(X, y)
    except fr.DivergenceError as error:
        return learner, np.concatenate([error.predictions, np.full_like(y[error.row :], np.inf)])


def squared_errors(predicted: Array, y: Array) -> Array:
    """One for each row, averaged over the outputs. The cap keeps sums of them from overflowing."""
    errors = np.minimum(np.abs(predicted - y), 1e50).reshape(len(y), -1)
    return np.asarray(np.mean(errors**2, axis=1))


def median_error(errors: Any) -> float:
    """The median over runs, or infinity if most of them blew up."""
    median = float(np.median(errors))
    return median if median < 1e6 else np.inf


def draw_trace(learner: fr.RAGD, quantity: str, label: str, ax: Any) -> None:
    """Draw `rho` or `norm` for both layers."""
    for layer, role in [("W", "hidden"), ("V", "output")]:
        values = learner.trace[f"{quantity}_{layer}"]
        ax.plot(values, linewidth=0.8, label=f"{layer} ({role} layer)")
    ax.set(xlabel="row", ylabel=label, yscale="log" if quantity == "rho" else "linear")
    ax.grid(alpha=0.3)
    ax.legend(loc="best", fontsize="small")


def draw_errors(
    y: Array, predicted: dict[str, Array], window: int, ax: Any, first_row: int = 0
) -> None:
    """Learning curves, on which a run that diverges leaves through the top."""
    ceiling = 1e3
    stable = [name for name, values in predicted.items() if np.abs(values).max() < ceiling]
    shown = {
        name if name in stable else f"{name}: diverges": values.clip(-ceiling, ceiling)
        for name, values in predicted.items()
    }
    fr.plot.learning_curves(y, shown, window=window, ax=ax)
    lines = [line for line in ax.lines if line.get_label() in stable]
    zoom(ax, lines or ax.lines, first_row, headroom=8)
