"""How one target's predictions did beside a naive rival's, for each id and over all of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._runtime.rows import Matrix
from .backtest import Backtest


class Scores(NamedTuple):
    """By id: the mean squared errors, the share inside the intervals, and the rows behind them."""

    ours: Matrix
    rival: Matrix
    coverage: Matrix
    n_rows: Matrix

    @classmethod
    def of_report(cls, report: Mapping[str, NDArray[Any]], target: int, ahead: bool) -> "Scores":
        """One step ahead against the last value, or else `ahead` against the seasonal naive."""
        fields = ("mse_ahead", "seasonal_mse_ahead") if ahead else ("mse", "last_value_mse")
        columns = (report[field] for field in (*fields, "coverage"))
        ours, rival, coverage = (own if own.ndim == 1 else own[:, target] for own in columns)
        n_targets = 1 if report["mse"].ndim == 1 else report["mse"].shape[1]
        n_rows = np.maximum(report["rows"] - 1 - report["missing_targets"] / n_targets, 1)
        return cls(ours, rival, coverage * np.nan if ahead else coverage, n_rows)

    @classmethod
    def of_backtest(cls, backtest: Backtest, target: int) -> "Scores":
        (rows, values), n_ids = backtest.predicted, len(backtest.panel.timeline.names)
        true, naive = rows.targets[:, target], backtest.baseline[:, target]
        mean, lower, upper = values[:3, :, target]
        is_known = np.isfinite(true + naive)
        n_rows = np.bincount(rows.ids, is_known, n_ids).astype(np.float64)

        def by_id(by_row: NDArray[Any]) -> Matrix:
            totals = np.bincount(rows.ids[is_known], by_row[is_known], n_ids)
            return np.asarray(totals / n_rows.clip(1))

        is_held = (lower <= true) & (true <= upper)
        return cls(by_id((mean - true) ** 2), by_id((naive - true) ** 2), by_id(is_held), n_rows)

    @property
    def ratios(self) -> Matrix:
        """Each id's root mean squared error over its rival's, or 0 if that is not known."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.sqrt(self.ours / self.rival))

    def pooled(self) -> list[float]:
        """Both root mean squared errors and the coverage, over all ids. NaN if not known."""
        means = []
        for values in self.ours, self.rival, self.coverage:
            weights = np.where(np.isfinite(values), self.n_rows, 0)
            means.append(float(np.nan_to_num(values) @ weights / (weights.sum() or np.nan)))
        return [means[0] ** 0.5, means[1] ** 0.5, means[2]]
