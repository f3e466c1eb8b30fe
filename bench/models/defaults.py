"""Scans the plain learners' settings on CSV files, one setting at a time around its default.

Each figure is the geometric mean, over the files, of the NMSE over the last value's.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report
from bench.forecasting.streams import Stream, geometric_mean, nmse, read

FACTORS = (0.1, 0.3, 1, 3, 10)
SCANS = {
    (fr.WOGD, 16): ["lr_recurrent", "lr_input"],
    (fr.TBPTT, 16): ["lr", "depth"],
    (fr.RTRL, 8): ["lr"],
    (fr.EKF, 8): ["prior_variance", "process_noise", "measurement_noise"],
}


def unit_sized(stream: Stream) -> Stream:
    """Z-scores of the inputs and of the previous target, and of the target."""
    table = np.column_stack(stream)
    table = (table - table.mean(axis=0)) / np.where(np.ptp(table, axis=0), table.std(axis=0), 1.0)
    return np.column_stack([table[:, :-1], np.r_[0.0, table[:-1, -1]]]), table[:, -1]


def score(kind: Any, n_hidden: int, settings: dict[str, float], stream: Stream) -> float:
    X, y = stream
    try:
        predictions = kind(fr.Elman(X.shape[1], n_hidden), **settings).run(X, y)
    except fr.DivergenceError:
        return np.inf
    return nmse(predictions, y) / nmse(X[:, -1], y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="+", type=Path, help="target last")
    streams = [unit_sized(read(path)) for path in parser.parse_args().csv]
    rows = []
    for (kind, n_hidden), names in SCANS.items():
        for name in names:
            default = getattr(kind(fr.Elman(1)), name)
            row = {"learner": kind.__name__, "setting": name, "default": f"{default:g}"}
            for factor in FACTORS:
                settings = {name: type(default)(factor * default)}
                row[f"× {factor}"] = geometric_mean(
                    score(kind, n_hidden, settings, s) for s in streams
                )
            rows.append(row)
    report.print_tables({"NMSE over the last value's": rows})
    report.save("defaults", {"rows": rows})


if __name__ == "__main__":
    main()
