"""Forecasts of up to 24 steps: their errors beside the peers', and their intervals."""

from typing import Any

import numpy as np

import fastrnn as fr
from bench.forecasting.streams import Stream, standardised, warm_up

HORIZON, LEVEL = 24, 0.9
STEPS = np.arange(HORIZON)


def origins(y: np.ndarray, stride: int = 1) -> np.ndarray:
    """The rows at which scored forecasts begin."""
    return np.arange(warm_up(y), len(y) - HORIZON + 1, stride)


def forecasts(stream: Stream, starts: np.ndarray) -> np.ndarray:
    """The means, lower and upper bounds, each with a row for each start."""
    X, y = stream
    model, made = fr.Forecaster(X.shape[1], horizon=HORIZON, level=LEVEL), []
    for start in starts:
        model.run(X[model.n_rows : start], y[model.n_rows : start])
        forecast = model.forecast(X=X[start : start + HORIZON])
        made.append((forecast.mean, forecast.lower, forecast.upper))
    return np.array(made).swapaxes(0, 1)


def last_value_widths(y: np.ndarray) -> np.ndarray:
    """For each start and step, a half width around the last value, calibrated as Forecaster's is.

    That is a recent error size times a factor which grows on a miss and shrinks on a hit.
    """
    widths, size, factor = np.zeros((len(y), HORIZON)), np.zeros(HORIZON), np.full(HORIZON, 2.0)
    recent = lasting = 1e-9 * y.std()
    volatilities = np.ones((len(y), HORIZON))
    for t in range(1, len(y)):
        volatilities[t] = lasting + (recent - lasting) / (2 + STEPS)
        widths[t] = factor * size * volatilities[t]
        if t > 2 * HORIZON:
            errors = np.abs(y[t] - y[t - STEPS - 1])
            ratios = np.minimum(errors / volatilities[t - STEPS, STEPS], 10 * size + 10)
            size += (ratios - size) / min(t - 2 * HORIZON, 100)
            factor *= np.exp(0.03 * (LEVEL - (errors <= widths[t - STEPS, STEPS])))
        change = abs(y[t] - y[t - 1])
        recent += (change - recent) / min(t + 1, 8)
        lasting += (change - lasting) / min(t + 1, 100)
    return widths


def interval_scores(lower: np.ndarray, upper: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Winkler's score for each step: the width, plus a penalty for how far a miss lies outside."""
    outside = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return np.mean(upper - lower + 2 / (1 - LEVEL) * outside, axis=0)


def intervals(stream: Stream, stride: int = 1) -> dict[str, float]:
    """The worst cases over the steps."""
    y = stream[1]
    starts = origins(y, stride)
    truth, (_, lower, upper) = y[starts[:, None] + STEPS], forecasts(stream, starts)
    coverage = 100 * np.mean((lower <= truth) & (truth <= upper), axis=0)
    last, widths = y[starts - 1, None], last_value_widths(y)[starts]
    naive = interval_scores(last - widths, last + widths, truth)
    return {
        "least coverage, %": coverage.min(),
        "most coverage, %": coverage.max(),
        "score over the last value's, worst step": (
            interval_scores(lower, upper, truth) / naive
        ).max(),
    }


def _river_forecasts(model: Any, y: np.ndarray, starts: np.ndarray) -> np.ndarray:
    made = []
    for seen in np.split(y, starts)[:-1]:
        for value in seen.tolist():
            model.learn_one(value)
        made.append(model.forecast(HORIZON)[-1])
    return np.array(made)


def last_step_errors(series: np.ndarray, period: int, with_peers: bool) -> dict[str, float]:
    """The NMSE 24 steps ahead, from every 11th row. Each peer has its best setting."""
    no_inputs = np.empty((len(series), 0))
    _, y = standardised((no_inputs, series))
    starts = origins(y, stride=11)
    ends = starts + HORIZON - 1
    seasons = [season * -(-HORIZON // season) for season in (period, 7 * period)]
    rivals = {
        "Forecaster": [forecasts((no_inputs, y), starts)[0, :, -1]],
        "seasonal naive": [y[ends - season] for season in seasons],
    }
    if with_peers:
        from bench.peers.online import seasonal_peers

        for name, models in seasonal_peers(period).items():
            rivals[name] = [_river_forecasts(model, y, starts) for model in models]
    with np.errstate(over="ignore"):
        return {
            name: np.nanmin(np.mean((np.array(tries) - y[ends]) ** 2, axis=1)) / y[ends].var()
            for name, tries in rivals.items()
        }
