"""Every learner's error against its time a row, with default settings, on CSV files.

Rows are z-scored, and the previous target is an input. An error is the NMSE over default WOGD's on
the same file, and each file's is the geometric mean of some seeds.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report
from bench.forecasting.streams import Stream, geometric_mean, nmse, read
from bench.models.defaults import unit_sized
from bench.report import Table
from bench.timing import pin_to_one_core, seconds

LEARNERS: dict[str, Callable[[int, int], Any]] = {
    "WOGD": lambda n, seed: fr.WOGD(fr.Elman(n), seed=seed),
    "WOGD.fast": lambda n, seed: fr.WOGD.fast(fr.Elman(n), seed=seed),
    "its readout alone": lambda n, seed: fr.WOGD.fast(fr.Elman(n), stride=10**7, seed=seed),
    "TBPTT": lambda n, seed: fr.TBPTT(fr.Elman(n), seed=seed),
    "RTRL": lambda n, seed: fr.RTRL(fr.Elman(n, 8), seed=seed),
    "EKF": lambda n, seed: fr.EKF(fr.Elman(n, 8), seed=seed),
    "RAGD": lambda n, seed: fr.RAGD(fr.OutputFeedback(n), seed=seed),
}


def measure(make: Callable[[int, int], Any], stream: Stream, n_seeds: int) -> tuple[float, float]:
    """The NMSE, and the least time a row in microseconds."""
    (X, y), models = stream, [make(stream[0].shape[1], seed) for seed in range(n_seeds)]
    error = geometric_mean(nmse(model.run(X, y), y) for model in models)
    fresh = (make(X.shape[1], seed) for seed in range(n_seeds))
    return error, 1e6 * min(seconds(model.run, X, y) for model in fresh) / len(y)


def summary(errors: dict[str, float], held_out: list[str]) -> dict[str, float]:
    return {
        "error": geometric_mean(errors.values()),
        "median": float(np.median(list(errors.values()))),
        "worst": max(errors.values()),
        **({"held out": geometric_mean(map(errors.__getitem__, held_out))} if held_out else {}),
    }


def draw(rows: Table, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    ax = figure.subplots()
    for row in rows:
        point = row["µs a row"], row["error"]
        ax.loglog(*point, "o", color="C1" if row["learner"] == "WOGD.fast" else "C0")
        ax.annotate(row["learner"], point, (6, 4), textcoords="offset points")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "235" else "")
    ax.set(xlabel="microseconds a row", ylabel="squared error, over default WOGD's")
    ax.margins(0.15)
    ax.grid(True, "both", alpha=0.3)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="+", type=Path, help="target last")
    parser.add_argument("--held-out", nargs="*", type=Path, default=[], help="more, scored apart")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    streams = {path.stem: unit_sized(read(path)) for path in options.csv + options.held_out}
    found = {
        learner: {name: measure(make, stream, options.seeds) for name, stream in streams.items()}
        for learner, make in LEARNERS.items()
    }
    rows, details = [], []
    for learner, results in found.items():
        errors = {name: error / found["WOGD"][name][0] for name, (error, _) in results.items()}
        time = geometric_mean(microseconds for _, microseconds in results.values())
        held_out = [path.stem for path in options.held_out]
        rows.append({"learner": learner, "µs a row": time, **summary(errors, held_out)})
        details.append({"learner": learner, **errors})
    tables = {"Over all files": rows, "Error by file": details}
    report.print_tables(tables)
    report.save("frontier", tables)
    if options.plot:
        draw(rows, options.plot)


if __name__ == "__main__":
    main()
