"""Forecaster's errors on CSV files, beside those of padasip, river and reservoirpy.

The last column of a file is the target, and the others are inputs. An .npz file holds such tables,
or single series. Forecaster takes the raw rows, with its defaults. The peers take standardised
rows, and each has its best setting in hindsight. docs/benchmarks.md says where the public files
come from.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastrnn as fr
from bench import report
from bench.forecasting import ahead
from bench.forecasting.streams import Stream, geometric_mean, nmse, read, read_all, standardised
from bench.workloads import SILVERBOX_TESTS, SILVERBOX_TRAINING

LONG = 8_000  # rows, for a stream's coverage to mean something
SUMMARIES = {
    "geometric mean": geometric_mean,
    "median": np.median,
    "worst": max,
}


def our_errors(stream: Stream) -> dict[str, float]:
    X, y = stream
    models = {
        "Forecaster": fr.Forecaster(X.shape[1]),
        "small": fr.Forecaster(X.shape[1], size="small"),
        **{name: fr.Forecaster(X.shape[1], learner=name) for name in ("wogd", "ragd")},
    }
    errors = {name: nmse(model.run(X, y), y) for name, model in models.items()}
    return errors | {"last value": nmse(np.r_[0.0, y[:-1]], y)}


def peer_errors(stream: Stream) -> dict[str, float]:
    from bench.peers.online import Filter, one_step_peers

    X, y = standardised(stream)
    with np.errstate(all="ignore"):
        peers = one_step_peers() | {"long RLS": [Filter("RLS", n, 1.0) for n in (2, 32)]}
        errors = {
            name: min(nmse(peer.run(X, y), y) for peer in each) for name, each in peers.items()
        }
        squares = (Filter("RLS", n, 1.0).run(np.c_[X, X * X], y) for n in (1, 32 // X.shape[1] + 1))
        return errors | {"RLS on squares": min(nmse(predictions, y) for predictions in squares)}


def one_step_tables(streams: dict[str, Stream], options: argparse.Namespace) -> dict[str, Any]:
    known = options.known.read_text().splitlines() if options.known else []
    earlier = {row["stream"]: {"known": float(row["best_nmse"])} for row in csv.DictReader(known)}
    errors, ratios = [], {}
    for name, stream in streams.items():
        ours = our_errors(stream)
        theirs = (peer_errors(stream) if options.peers else {}) | earlier.get(name, {})
        errors.append({"stream": name, **ours, **theirs})
        if theirs:
            ratios[name] = {
                model: error / min(ours["last value"], *theirs.values())
                for model, error in ours.items()
            }
    if ratios:
        rows = list(ratios.values())
        columns = {model: [row[model] for row in rows] for model in rows[0]}
        for name, summarise in SUMMARIES.items():
            ratios[name] = {model: summarise(column) for model, column in columns.items()}
    return {
        "NMSE, one step ahead": errors,
        "NMSE over the best peer's": [{"stream": name, **row} for name, row in ratios.items()],
    }


def classification(path: Path) -> dict[str, Any]:
    X, y = read(path, n_rows=None)
    probabilities = fr.Forecaster(X.shape[1], loss="cross_entropy").run(X, y)
    return {
        "stream": path.stem,
        "Forecaster, %": 100 * np.mean((probabilities > 0.5) == y),
        "last label, %": 100 * np.mean(y[1:] == y[:-1]),
    }


def silverbox(path: Path, seeds: range = range(5)) -> report.Table:
    """The RMSE of a free run, in mV, after one pass over the training rows of the whole record."""
    u, y = pd.read_csv(path)[["V1", "V2"]].to_numpy().T
    errors: dict[str, list[float]] = {"multisine": [], "arrow": []}
    for seed in seeds:
        model = fr.Forecaster(1, seed=seed)
        model.run(u[SILVERBOX_TRAINING], y[SILVERBOX_TRAINING])
        for name, rows in SILVERBOX_TESTS.items():
            start, stop = rows.start, rows.stop
            model.reset_state()
            model.run(u[start : start + 50], y[start : start + 50], learn=False)
            misses = model.forecast(X=u[start + 50 : stop]).mean - y[start + 50 : stop]
            errors[name].append(1000 * np.sqrt(np.mean(misses**2)))
    return [{"test": name, "median": np.median(e), "worst": max(e)} for name, e in errors.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", nargs="*", type=Path)
    add("--known", type=Path, help="a CSV of more peers' results: stream, best_nmse")
    add("--seasonal", nargs=2, action="append", default=[], metavar=("CSV", "PERIOD"))
    add("--classify", nargs="+", type=Path, default=[], metavar="CSV", help="with 0-or-1 targets")
    add("--silverbox", type=Path, metavar="CSV", help="the whole record, for a free run")
    add("--intervals", action="store_true", help="also score those of steps 1 to 24")
    add("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    streams = read_all(options.csv)
    long = {
        name: stream
        for name, stream in streams.items()
        if options.intervals and len(stream[1]) >= LONG
    }
    tables = one_step_tables(streams, options) | {
        "90% intervals, 1 to 24 steps ahead": [
            {"stream": name, **ahead.intervals(stream)} for name, stream in long.items()
        ],
        "NMSE 24 steps ahead, of the target alone": [
            {"stream": Path(path).stem}
            | ahead.last_step_errors(read(Path(path))[1], int(period), options.peers)
            for path, period in options.seasonal
        ],
        "Silverbox, mV": silverbox(options.silverbox) if options.silverbox else [],
        "Accuracy, over all rows": [classification(path) for path in options.classify],
    }
    tables = {title: rows for title, rows in tables.items() if rows}
    report.print_tables(tables)
    report.save("accuracy", tables)


if __name__ == "__main__":
    main()
