"""RAGD against N-RTRL on a nonlinear time series: section 4.1 of Wu, Yang and Song (2008).

    python examples/ragd_time_series.py

Prints the chapter's tables 1 and 2 and draws its figures 5 to 9. The steady error is the MSE of the
second half of a run; a run fails if that is above the variance of the target. The frozen error is
the MSE on a second sequence, with learning switched off.
"""

import functools
from pathlib import Path

import numpy as np
from _common import Array, make_output_folder, new_figure, new_parser, print_table, save
from _ragd import STARTS, Builder, draw_errors, draw_trace, median_error, squared_errors, train

import fastrnn as fr

LEARNERS: dict[str, Builder] = {
    "RAGD": fr.RAGD,
    "N-RTRL, C=0.2": functools.partial(fr.RTRL, normalizer=0.2),
    "N-RTRL, C=0": functools.partial(fr.RTRL, normalizer=0.0),
}
DEFAULT = fr.OutputFeedback(n_inputs=1, n_hidden=50, slope=4)

Sequences = tuple[Array, Array, Array, Array]  # X and y for training, then for evaluation


def sequences(n_rows: int, seed: int) -> Sequences:
    training, evaluation = (fr.datasets.nonlinear_plant(n_rows, seed=2 * seed + i) for i in (0, 1))
    return *training, *evaluation


def score(
    build: Builder, network: fr.OutputFeedback, start: str, data: list[Sequences]
) -> dict[str, float]:
    runs, n_failed = [], 0
    for seed, (X, y, X_new, y_new) in enumerate(data):
        learner, predicted = train(build, network, start, seed, X, y)
        squares, frozen = squared_errors(predicted, y), np.inf
        if np.isfinite(predicted[-1]).all():
            learner.reset_state()
            frozen = squared_errors(learner.run(X_new, learn=False), y_new).mean()
        late = squares[len(y) // 2 :]
        runs.append((late.mean(), late.std(), squares[:100].mean(), frozen))
        n_failed += int(late.mean() > y.var())
    steady, spread, first, frozen = (1e3 * median_error(column) for column in np.transpose(runs))
    return {
        "steady": steady,
        "sd": spread,
        "failed": n_failed,
        "first 100": first,
        "frozen": frozen,
    }


def print_tables(data: list[Sequences]) -> None:
    studies = {
        "Initial weights": {start: (DEFAULT, start) for start in STARTS},
        "Table 1: slope, from wide weights": {
            f"slope {slope}": (fr.OutputFeedback(1, 50, slope=slope), "wide")
            for slope in (1, 4, 8, 12)
        },
        "Table 2: hidden units, from wide weights": {
            f"{n_hidden} units": (fr.OutputFeedback(1, n_hidden, slope=4), "wide")
            for n_hidden in (10, 20, 50, 80)
        },
    }
    scores = functools.cache(functools.partial(score, data=data))
    for title, cases in studies.items():
        table = {
            (label, name): scores(build, *case)
            for label, case in cases.items()
            for name, build in LEARNERS.items()
        }
        print_table(f"{title} (squared error x 1000, median of {len(data)} runs)", table)


def print_norms(data: list[Sequences]) -> None:
    traces = [train(fr.RAGD, DEFAULT, "wide", i, *run[:2])[0].trace for i, run in enumerate(data)]
    n_rows = len(traces[0]["row"])
    table = {
        layer: {
            f"row {row:,}": np.median([trace[f"norm_{layer}"][row - 1] for trace in traces])
            for row in (1, n_rows // 10, n_rows // 2, n_rows)
        }
        for layer in "VW"
    }
    print_table(f"RAGD's weight norms, from wide weights (median of {len(data)} runs)", table)


def draw(data: Sequences, folder: Path) -> None:
    X, y, X_new, y_new = data
    runs = {name: train(build, DEFAULT, "wide", 0, X, y) for name, build in LEARNERS.items()}
    predicted, ragd = {name: run[1] for name, run in runs.items()}, runs["RAGD"][0]
    titles = [
        "Figure 5: RAGD's last 100 rows of training",
        "Figure 5: the evaluation sequence, RAGD frozen",
        "Figure 6: the first 100 rows",
        "Figure 7: the whole run",
        "Figure 8: RAGD's normalisers",
        "Figure 9: RAGD's weights",
    ]
    figure, (training, evaluation, first, whole, normalisers, norms) = new_figure(titles, 2)
    fr.plot.predictions(y[-100:], predicted["RAGD"][-100:], ax=training)
    draw_errors(y[:100], {name: values[:100] for name, values in predicted.items()}, 5, first)
    draw_errors(y, predicted, len(y) // 50, whole)
    draw_trace(ragd, "rho", "ρ", normalisers)
    draw_trace(ragd, "norm", "Frobenius norm", norms)
    ragd.reset_state()
    fr.plot.predictions(y_new[:100], ragd.run(X_new[:100], learn=False), ax=evaluation)
    save(figure, folder / "ragd_time_series.png")


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, seeds=50, rows=10_000)
    options = parser.parse_args(arguments)
    make_output_folder(parser, options.output)
    data = [sequences(options.rows, seed) for seed in range(options.seeds)]
    print_tables(data)
    print_norms(data)
    draw(data[0], options.output)


if __name__ == "__main__":
    main()
