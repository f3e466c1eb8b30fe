"""Figures 2 and 3 of the WOGD paper (Vural, Yilmaz, Ilhan and Kozat), and checks of its claims.

    python examples/wogd_paper.py --elevators shuffled.csv --pumadyn puma8nh.csv \\
        --elevators-in-order elevators.csv --elec2 elec.csv

Give any of the four, each a CSV file of numbers with the target last. They are published at:

    elevators   https://www.openml.org/d/216 (in time order)
                https://github.com/selimfirat/windowed-online-gradient-descent (the paper's order)
    pumadyn     https://www.openml.org/d/225 (puma8NH)
    elec2       https://github.com/scikit-multiflow/streaming-datasets (elec.csv)
"""

import argparse
import dataclasses
from functools import partial
from pathlib import Path
from typing import Any

import _wogd
import numpy as np
from _common import Array, make_output_folder, new_figure, new_parser, print_table, save
from _tables import csv_file, within_one
from _wogd import Experiment

import fastrnn as fr

WINDOWS = (10, 30, 50, 100, 300, 500)


def compare_with_baselines(experiment: Experiment, ax: Any, **others: Array) -> None:
    predicted = experiment.compare()
    as_printed = experiment.predictions(partial(experiment.wogd, **_wogd.AS_PRINTED))
    experiment.print_errors("errors", {**predicted, "WOGD as printed": as_printed, **others})
    experiment.draw_errors(predicted, ax)


def sweep_windows(experiment: Experiment, ax: Any) -> None:
    predicted = {
        f"window {window}": experiment.predictions(partial(experiment.wogd, window=window))
        for window in WINDOWS
    }
    experiment.print_errors("WOGD's windows", predicted)
    experiment.draw_errors(predicted, ax)


def traced_runs(experiment: Experiment, build: Any) -> tuple[fr.WOGD, dict[str, Array]]:
    """The first seed's learner, and every seed's trace with one row for each seed."""
    learners = [build(seed=seed, trace=len(experiment.y)) for seed in range(experiment.n_seeds)]
    experiment.predictions(lambda seed: learners[seed])
    traces = [learner.trace for learner in learners]
    return learners[0], {key: np.array([trace[key] for trace in traces]) for key in traces[0]}


def check_smoothness(experiment: Experiment, learner: fr.WOGD, trace: dict[str, Array]) -> None:
    bounds, table = fr.theory.constants(learner.network, learner.max_norm), {}
    for name, rate in [("W", learner.lr_recurrent), ("U", learner.lr_input)]:
        bound, measured = getattr(bounds, f"smoothness_{name}"), trace[f"smoothness_{name}"]
        measured = measured[~np.isnan(measured)]
        table[name] = {
            "median": np.median(measured),
            "largest": measured.max(),
            "bound": bound,
            "bound/median": bound / np.median(measured),
            "bound/largest": bound / measured.max(),
            "% of rows where 2 rate beta <= 1": 100 * np.mean(2 * measured * rate <= 1),
        }
    print_table(experiment.title("empirical smoothness beta"), table)


def check_regret(experiment: Experiment, learner: fr.WOGD, trace: dict[str, Array]) -> None:
    regret = trace["regret"].mean(axis=0)
    average = trace["cumulative_regret"].mean(axis=0) / np.arange(1, len(regret) + 1)
    bound, tenth = fr.theory.regret_bound(learner, 1), len(regret) // 10
    table = {
        f"row {end:,}": {
            "R(t)/t": average[end - 1],
            "in the tenth before": regret[end - tenth : end].mean(),
            "bound": bound,
            "bound / (R(t)/t)": bound / average[end - 1],
        }
        for end in (tenth, 5 * tenth, len(regret))
    }
    print_table(experiment.title("local regret per row"), table)


def check_theory(experiment: Experiment, smoothness_ax: Any, regret_ax: Any) -> None:
    learner, trace = traced_runs(experiment, experiment.wogd)
    check_smoothness(experiment, learner, trace)
    check_regret(experiment, learner, trace)
    fr.plot.smoothness(learner, ax=smoothness_ax)
    fr.plot.regret(learner, ax=regret_ax)


def check_certified(experiment: Experiment) -> None:
    """How far a run under the theorem's own conditions stays below each bound."""
    experiment = dataclasses.replace(
        experiment, X=within_one(experiment.X), y=within_one(experiment.y)
    )
    n_rows = len(experiment.y)
    certified = partial(fr.WOGD.certified, experiment.network, n_rows)
    learner, trace = traced_runs(experiment, certified)
    bounds = fr.theory.constants(learner.network, learner.max_norm)
    pairs = {
        "gradient of W": (trace["gradient_norm_W"], bounds.gradient_W),
        "gradient of U": (trace["gradient_norm_U"], bounds.gradient_U),
        "smoothness in W": (trace["smoothness_W"], bounds.smoothness_W),
        "smoothness in U": (trace["smoothness_U"], bounds.smoothness_U),
        "regret": (trace["cumulative_regret"], fr.theory.regret_bound(learner, n_rows)),
    }
    table = {
        name: {"largest": np.nanmax(seen), "bound": bound, "ratio": bound / np.nanmax(seen)}
        for name, (seen, bound) in pairs.items()
    }
    print_table(experiment.title("certified run, all columns in [-1, 1]"), table)

    builders = {
        f"certified rates ({learner.lr_recurrent:.1e})": certified,
        "W and U frozen": partial(experiment.wogd, **_wogd.AS_PRINTED, lr_recurrent=0, lr_input=0),
        "the paper's rates": partial(experiment.wogd, **_wogd.AS_PRINTED),
    }
    predicted = {name: experiment.predictions(build) for name, build in builders.items()}
    experiment.print_errors("errors of that run", predicted)


def figure_2(experiment: Experiment, folder: Path) -> None:
    titles = ["(a) Elevators: optimisers", "(b) WOGD's window", "(c) Smoothness", "(d) Regret"]
    figure, (optimisers, windows, smoothness, regret) = new_figure(titles, n_columns=2)
    compare_with_baselines(experiment, optimisers)
    sweep_windows(experiment, windows)
    check_theory(experiment, smoothness, regret)
    check_certified(experiment)
    save(figure, folder / "wogd_figure_2.png")


def figure_3(experiment: Experiment, folder: Path) -> None:
    titles = ["(a) Pumadyn: optimisers", "(b) Smoothness", "(c) Regret"]
    figure, (optimisers, smoothness, regret) = new_figure(titles, n_columns=3)
    compare_with_baselines(experiment, optimisers)
    check_theory(experiment, smoothness, regret)
    save(figure, folder / "wogd_figure_3.png")


def last_values(y: Array) -> Array:
    return np.append(0, y[:-1])[None]


def in_time_order(experiment: Experiment, folder: Path) -> None:
    experiment = dataclasses.replace(experiment, name="Elevators in time order")
    figure, (ax,) = new_figure([experiment.name], n_columns=1)
    compare_with_baselines(experiment, ax, **{"last value": last_values(experiment.y)})
    save(figure, folder / "wogd_time_order.png")


def classify(experiment: Experiment, rescaled: Experiment) -> None:
    predicted = {
        "WOGD": experiment.predictions(experiment.wogd),
        "WOGD, scaled over the whole file": rescaled.predictions(rescaled.wogd),
        "last label": last_values(experiment.y),
    }
    table = {}
    for name, runs in predicted.items():
        accuracy = 100 * np.mean((runs > 0.5) == experiment.y, axis=1)
        table[name] = {"accuracy %": accuracy.mean(), "worst seed": accuracy.min()}
    print_table(experiment.title("classification by cross-entropy"), table)


def labelled_csv_file(path: str) -> Array:
    table = csv_file(path)
    if not np.isin(table[:, -1], (0, 1)).all():
        raise argparse.ArgumentTypeError(f"cannot use {path}: its last column must hold 0 or 1")
    return table


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, seeds=10, rows=None)
    add = partial(parser.add_argument, metavar="CSV", type=csv_file)
    add("--elevators", help="figure 2, and a certified run")
    add("--pumadyn", help="figure 3")
    add("--elevators-in-order", help="figure 2(a) on the rows in time order")
    add("--elec2", type=labelled_csv_file, help="classification with cross-entropy")
    options = parser.parse_args(arguments)
    tables = options.elevators, options.pumadyn, options.elevators_in_order, options.elec2
    if all(table is None for table in tables):
        parser.error("give at least one CSV file; --help says where they are published")
    make_output_folder(parser, options.output)

    size = options.rows, options.seeds
    if options.elevators is not None:
        figure_2(_wogd.elevators(options.elevators, *size), options.output)
    if options.pumadyn is not None:
        figure_3(_wogd.pumadyn(options.pumadyn, *size), options.output)
    if options.elevators_in_order is not None:
        in_time_order(_wogd.elevators(options.elevators_in_order, *size), options.output)
    if options.elec2 is not None:
        elec2 = partial(_wogd.elec2, options.elec2, *size)
        classify(elec2(), elec2(whole_file=True))


if __name__ == "__main__":
    main()
