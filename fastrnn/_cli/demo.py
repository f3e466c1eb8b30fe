"""`fastrnn demo`: three models learn a generated stream."""

import time

import numpy as np
from click import echo

from .. import datasets, plot
from .._adapters import drawing
from .._forecasting.model import Forecaster
from .._models.learners.wogd import WOGD
from .._models.networks import Elman
from .._runtime.rows import Matrix
from .messages import say
from .pictures import add_heading, check_picture, picture

N_ROWS = 50_000
_ROWS_SHOWN = 80
_NAIVE = "repeating the last value"


def _error(predicted: Matrix, y: Matrix) -> float:
    return float(np.sqrt(np.mean((predicted - y)[len(y) // 2 :] ** 2)))


def demo(path: str | None) -> None:
    if path:
        check_picture(path)
    X, y = datasets.nonlinear_plant(N_ROWS)
    models = {
        "WOGD, 16 units": WOGD(Elman(n_inputs=1)),
        "WOGD.fast, 16 units": WOGD.fast(Elman(n_inputs=1)),
        "Forecaster": Forecaster(n_inputs=1),
    }
    for name, model in models.items():
        say(f"Compiling {name}. That takes a while the first time; the result is cached.")
        model.compile()

    echo(f"\nEach of {N_ROWS:,} rows from a nonlinear plant is predicted, and then learned.")
    echo("The error is the root mean square over the second half.\n")
    echo(f"{'':26}{'error':>8}{'rows per second':>18}")
    predictions = {_NAIVE: np.append(0.0, y[:-1])}
    echo(f"{_NAIVE:26}{_error(predictions[_NAIVE], y):8.4f}")
    for name, model in models.items():
        start = time.perf_counter()
        predictions[name] = model.run(X, y)
        speed = N_ROWS / (time.perf_counter() - start)
        echo(f"{name:26}{_error(predictions[name], y):8.4f}{speed:18,.0f}")
    if path:
        echo()
        _draw(path, y, predictions)


def _draw(path: str, y: Matrix, predictions: dict[str, Matrix]) -> None:
    last = np.arange(N_ROWS - _ROWS_SHOWN, N_ROWS)
    with picture(path, 2) as (rows, errors):
        rows.plot(last, y[last], "o", color="0.15", markersize=3.5, label="target", zorder=3)
        for colour, (name, predicted) in enumerate(predictions.items()):
            if name != _NAIVE:
                rows.plot(last, predicted[last], f"C{colour}", linewidth=1.2, label=name)
        drawing.finish(rows, "row", "the plant's output")
        plot.learning_curves(y, predictions, window=1000, ax=errors)
        add_heading(rows, "The last predictions")
        add_heading(errors, "The error")
