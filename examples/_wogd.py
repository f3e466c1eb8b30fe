"""The experiments of Vural, Yilmaz, Ilhan and Kozat, with the paper's settings."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from _common import Array, print_table, zoom
from _tables import within_one, z_scored

import fastrnn as fr

N_HIDDEN = 16
BASELINE_ROWS = 30

# The readout of the paper's equations. The library's defaults follow the authors' code instead.
AS_PRINTED = {"max_readout_norm": 1.0, "window_readout": "historic", "cap_readout_step": False}


@dataclasses.dataclass(frozen=True)
class Experiment:
    name: str
    X: Array
    y: Array
    n_seeds: int
    wogd_settings: Mapping[str, Any]
    baseline_rates: Mapping[str, float]

    @property
    def network(self) -> fr.Elman:
        return fr.Elman(self.X.shape[1], N_HIDDEN)

    def wogd(self, **changes: Any) -> fr.WOGD:
        return fr.WOGD(self.network, max_norm=0.9, **{**self.wogd_settings, **changes})

    def predictions(self, build: Callable[..., Any]) -> Array:
        """One row of predictions for each seed."""
        try:
            return np.array([build(seed=seed).run(self.X, self.y) for seed in range(self.n_seeds)])
        except fr.DivergenceError as error:
            raise SystemExit(f"{self.name}: {error}") from None

    def compare(self) -> dict[str, Array]:
        """The predictions of WOGD and of the three baselines."""
        builders: dict[str, Callable[..., Any]] = {"WOGD": self.wogd}
        for name, lr in self.baseline_rates.items():
            builders[name] = partial(
                fr.TBPTT, self.network, depth=BASELINE_ROWS - 1, optimizer=name.lower(), lr=lr
            )
        return {name: self.predictions(build) for name, build in builders.items()}

    def title(self, subject: str) -> str:
        n_rows, n_inputs = self.X.shape
        return f"{self.name}: {subject} ({n_rows:,} rows, {n_inputs} inputs, {self.n_seeds} seeds)"

    def print_errors(self, subject: str, predicted: Mapping[str, Array]) -> None:
        tenth, table = len(self.y) // 10, {}
        for name, runs in predicted.items():
            squares = (runs - self.y) ** 2
            table[name] = {
                "MSE": squares.mean(),
                "sd of seeds": squares.mean(axis=1).std(ddof=1) if len(runs) > 1 else np.nan,
                "first tenth": squares[:, :tenth].mean(),
                "last tenth": squares[:, -tenth:].mean(),
            }
        print_table(self.title(subject), table)

    def draw_errors(self, predicted: Mapping[str, Array], ax: Any) -> None:
        window = len(self.y) // 10
        fr.plot.learning_curves(self.y, predicted, window=window, ax=ax)
        ax.set_yscale("linear")
        zoom(ax, ax.lines, window // 2, headroom=1.05)


def elevators(table: Array, n_rows: int | None, n_seeds: int) -> Experiment:
    scaled = z_scored(table)[: n_rows or 10_000]
    wogd = {"window": 100, "lr_recurrent": 0.006, "lr_input": 0.0075}
    baselines = {"Adam": 0.002, "RMSProp": 0.004, "SGD": 0.004}
    return Experiment("Elevators", scaled[:, :-1], scaled[:, -1], n_seeds, wogd, baselines)


def pumadyn(table: Array, n_rows: int | None, n_seeds: int) -> Experiment:
    rows = slice(n_rows or 8_000)
    wogd = {"window": 90, "lr_recurrent": 0.04, "lr_input": 0.08}
    baselines = {"Adam": 0.004, "RMSProp": 0.008, "SGD": 0.01}
    X, y = table[rows, :-1], within_one(table[:, -1])[rows]
    return Experiment("Pumadyn", X, y, n_seeds, wogd, baselines)


def elec2(table: Array, n_rows: int | None, n_seeds: int, whole_file: bool = False) -> Experiment:
    """Not in the paper, whose appendix C gives cross-entropy no experiment.

    The inputs are z-scored over the rows used, or over the `whole_file`.
    """
    used = table[: n_rows or 20_000]
    inputs, labels = z_scored(table if whole_file else used)[: len(used), :-1], used[:, -1]
    X = np.column_stack([inputs, np.append(0, 2 * labels[:-1] - 1)])
    wogd = {"window": 100, "lr_recurrent": 0.04, "lr_input": 0.08, "loss": "cross_entropy"}
    return Experiment("Elec2", X, labels, n_seeds, wogd, {})
