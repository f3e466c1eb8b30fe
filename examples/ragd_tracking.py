"""RAGD against truncated BPTT on a time-varying plant: section 4.2 of Wu, Yang and Song (2008).

    python examples/ragd_tracking.py

Prints a table and draws the chapter's figures 10 to 13. A run has converged at the first row where
the MSE of the last 50 is below 0.01. The steady error is the MSE after the first fifth of the run;
a run fails if that is above the variance of the target.
"""

from functools import partial
from pathlib import Path

import numpy as np
from _common import Array, make_output_folder, new_figure, new_parser, print_table, save
from _ragd import STARTS, Builder, draw_errors, draw_trace, median_error, squared_errors, train
from numpy.lib.stride_tricks import sliding_window_view

import fastrnn as fr

# The chapter gives the rate of 0.05 but no depth.
LEARNERS: dict[str, Builder] = {
    "RAGD": fr.RAGD,
    "BPTT, lr 0.05, depth 3": partial(fr.TBPTT, optimizer="sgd", lr=0.05, depth=3),
    "BPTT, lr 0.05, depth 0": partial(fr.TBPTT, optimizer="sgd", lr=0.05, depth=0),
    "BPTT, lr 0.01, depth 3": partial(fr.TBPTT, optimizer="sgd", lr=0.01, depth=3),
}
NETWORK = fr.OutputFeedback(n_inputs=1)
WINDOW, THRESHOLD = 50, 0.01


def rows_to_converge(squares: Array) -> float:
    below = sliding_window_view(squares, WINDOW).mean(axis=1) < THRESHOLD
    return float(below.argmax() + WINDOW) if below.any() else np.inf


def score(build: Builder, start: str, data: list[tuple[Array, Array]]) -> dict[str, float]:
    rows, steady = [], []
    for seed, (X, y) in enumerate(data):
        squares = squared_errors(train(build, NETWORK, start, seed, X, y)[1], y)
        rows.append(rows_to_converge(squares))
        steady.append(squares[len(y) // 5 :].mean())
    return {
        "rows to converge": float(np.median(rows)),
        "steady MSE x 1000": 1e3 * median_error(steady),
        "failed": sum(int(error > y.var()) for error, (_, y) in zip(steady, data, strict=True)),
    }


def draw(X: Array, y: Array, folder: Path) -> None:
    titles = [
        "Figure 10: the plant's input and output",
        "Figure 13: RAGD's normalisers, wide weights",
        *(
            f"Figure {number}: {phase}, {start} weights"
            for start in STARTS
            for number, phase in [(11, "transient"), (12, "steady state")]
        ),
    ]
    figure, (signals, normalisers, *panels) = new_figure(titles, n_columns=2)
    early = len(y) // 5
    signals.plot(np.column_stack([X, y])[:early], linewidth=1, label=["input", "output"])
    signals.set_xlabel("row")
    signals.grid(alpha=0.3)
    signals.legend(loc="best", fontsize="small")
    for start, transient, steady in zip(STARTS, panels[::2], panels[1::2], strict=True):
        runs = {name: train(build, NETWORK, start, 0, X, y) for name, build in LEARNERS.items()}
        if start == "wide":
            draw_trace(runs["RAGD"][0], "rho", "ρ", normalisers)
        predicted = {name: run[1] for name, run in runs.items()}
        draw_errors(y[:early], {n: run[:early] for n, run in predicted.items()}, WINDOW, transient)
        draw_errors(y, predicted, 4 * WINDOW, steady, first_row=early)
    save(figure, folder / "ragd_tracking.png")


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, seeds=20, rows=5_000)
    options = parser.parse_args(arguments)
    make_output_folder(parser, options.output)
    data = [fr.datasets.time_varying_plant(options.rows, seed=i) for i in range(options.seeds)]
    table = {
        (start, name): score(build, start, data)
        for start in STARTS
        for name, build in LEARNERS.items()
    }
    print_table(f"Tracking a time-varying plant (median of {len(data)} runs)", table)
    draw(*data[0], options.output)


if __name__ == "__main__":
    main()
