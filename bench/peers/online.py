"""Online regressors from padasip, river and reservoirpy, on standardised rows.

Each has a `run(X, y)` that predicts every row before it learns from it.
"""

from typing import Any

import numpy as np
import padasip
from reservoirpy.nodes import RLS, Reservoir
from river import linear_model, optim, time_series


class Filter:
    """An adaptive filter from padasip, on a constant and the last `lags` rows of inputs."""

    def __init__(self, kind: str, lags: int, mu: float) -> None:
        self.kind, self.lags, self.mu = kind, lags, mu

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        lagged = [np.pad(X, [(lag, 0), (0, 0)])[: len(X)] for lag in range(self.lags)]
        regressors = np.column_stack([np.ones(len(X)), *lagged])
        kind = getattr(padasip.filters, f"Filter{self.kind}")
        return kind(regressors.shape[1], mu=self.mu, w="zeros").run(y, regressors)[0]


class River:
    """A regressor or, when it has `forecast`, a time series model from river."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        model, predictions = self.model, np.empty(len(y))
        for t, (row, target) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
            x = dict(enumerate(row))
            if hasattr(model, "forecast"):
                predictions[t] = model.forecast(1, [x])[0]
                model.learn_one(target, x)
            else:
                predictions[t] = model.predict_one(x)
                model.learn_one(x, target)
        return predictions


class EchoState:
    """reservoirpy's reservoir of 100 units, with an RLS readout."""

    def __init__(self, leak: float = 1.0, input_scaling: float = 1.0, alpha: float = 1e-3) -> None:
        self.reservoir = Reservoir(100, lr=leak, sr=0.9, input_scaling=input_scaling, seed=0)
        self.readout = RLS(alpha=alpha)

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        # The states do not depend on the readout, so they may take the fast way, all at once.
        states, targets = self.reservoir.run(X), y.reshape(-1, 1)
        if not self.readout.initialized:
            self.readout.initialize(states, targets)
        predictions = np.empty_like(targets)
        for t in range(len(y)):
            # What partial_fit returns has already seen the target.
            predictions[t] = self.readout.step(states[t])
            self.readout.partial_fit(states[t : t + 1], targets[t : t + 1])
        return predictions


def one_step_peers() -> dict[str, list[Any]]:
    """Fresh models in a range of settings, by library."""
    filters = [("NLMS", 0.05), ("NLMS", 0.5), ("RLS", 1.0), ("RLS", 0.999)]
    rates = (0.001, 0.01)
    reservoirs = [(1.0, 1.0, 1e-3), (1.0, 0.1, 1e-3), (0.5, 0.3, 1e-3), (1.0, 0.3, 1.0)]
    return {
        "padasip": [Filter(kind, lags, mu) for kind, mu in filters for lags in (1, 8)],
        "river": [
            *(River(linear_model.LinearRegression(optim.SGD(rate))) for rate in rates),
            *(River(time_series.SNARIMAX(p=8, d=0, q=q)) for q in (0, 2)),
        ],
        "reservoirpy": [EchoState(*settings) for settings in reservoirs],
    }


def seasonal_peers(period: int) -> dict[str, list[Any]]:
    """Fresh forecasters from river, which are told the period."""
    smoothings = [(0.1, 0.001, 0.3), (0.01, 0.001, 0.3), (0.5, 0.001, 0.6)]
    return {
        "SNARIMAX": [
            time_series.SNARIMAX(p=8, d=0, q=0, m=period, sp=7),
            time_series.SNARIMAX(p=2, d=0, q=1, m=period, sp=2, sq=1),
            time_series.SNARIMAX(p=24, d=0, q=0),
        ],
        "Holt-Winters": [
            time_series.HoltWinters(*smoothing, seasonality=season)
            for smoothing in smoothings
            for season in (period, 7 * period)
        ],
    }
