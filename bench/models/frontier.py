"""Error against time a row, for our learners and the peers that a user would pick.

Our learners take raw rows with default settings, and are scored on the mean of some seeds. Peers
get standardised rows with the taps of `WOGD.fast`, and on each stream their best setting in
hindsight. The online error is that of the second half, and the frozen one that of the last fifth.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report
from bench.models.comparison import installed
from bench.models.streams import decibels, generated, read
from bench.peers.loops import PEERS, Peer
from bench.report import Table
from bench.timing import Rows, pin_to_one_core, seconds
from bench.workloads import z_scores

Result = dict[str, float]

LEARNERS: dict[str, Callable[..., Any]] = {
    "WOGD.fast": lambda i, o, seed: fr.WOGD.fast(fr.Elman(i, 16, o), seed=seed),
    "EKF.fast": lambda i, o, seed: fr.EKF.fast(fr.Elman(i, 8, o), seed=seed),
    "WOGD": lambda i, o, seed: fr.WOGD(fr.Elman(i, 16, o), seed=seed),
    "EKF": lambda i, o, seed: fr.EKF(fr.Elman(i, 8, o, skip=True), seed=seed),
    "TBPTT": lambda i, o, seed: fr.TBPTT(fr.Elman(i, 16, o), seed=seed),
    "RAGD": lambda i, o, seed: fr.RAGD(fr.OutputFeedback(i, 50, o), seed=seed),
}


def ours(make: Callable[..., Any], rows: Rows, n_seeds: int) -> Result:
    (X, y), half, last, found = rows, len(rows[1]) // 2, len(rows[1]) * 4 // 5, []
    for seed in range(n_seeds):
        model = make(X.shape[1], y.shape[1], seed)
        early, frozen = model.run(X[:last], y[:last]), model.frozen().run(X[last:])
        online = np.concatenate([early, model.run(X[last:], y[last:])])
        found.append([decibels(online[half:], y[half:]), decibels(frozen, y[last:])])
    cost = 1e6 * seconds(make(X.shape[1], y.shape[1], 0).run, X, y) / len(y)
    return {**dict(zip(["online", "frozen"], np.mean(found, axis=0), strict=True)), "µs": cost}


def theirs(settings: list[Peer], rows: Rows) -> Result:
    (X, y), half, errors, times = rows, len(rows[1]) // 2, [], []
    scaled, lags = z_scores(X), range(max(1, 16 // X.shape[1]))
    tapped = np.hstack([np.pad(scaled, [(lag, 0), (0, 0)])[: len(X)] for lag in lags])
    for peer in settings:
        begun = time.process_time()
        with np.errstate(all="ignore"):
            guesses = y.mean(axis=0) + y.std(axis=0) * peer(tapped, z_scores(y))
        times.append(time.process_time() - begun)
        errors.append(decibels(guesses[half:], y[half:]))
    return {"online": min(errors), "µs": 1e6 * min(times) / len(y)}


def summary(name: str, results: list[Result]) -> dict[str, Any]:
    row: dict[str, Any] = {"model": name, "µs a row": np.median([r["µs"] for r in results])}
    for kind in ("online", "frozen"):
        if errors := [result[kind] for result in results if kind in result]:
            summaries = {"mean": np.mean, "median": np.median, "worst": np.max}
            row |= {f"{kind} {title}": float(f(errors)) for title, f in summaries.items()}
    return row


def draw(rows: Table, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    for row in rows:
        name, cost = row["model"], row["µs a row"]
        colour, label = "C0" if name in LEARNERS else "C1", name.replace(" ", "\n")
        median, worst = row["online median"], row["online worst"]
        ax.semilogx([cost, cost], [median, worst], color=colour, alpha=0.3)
        ax.plot(cost, median, "o", cost, worst, "_", color=colour, markersize=8)
        below = {"xytext": (0, -7), "textcoords": "offset points", "ha": "center", "va": "top"}
        ax.annotate(label, (cost, median), **below)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="microseconds a row", ylabel="online error, dB")
    ax.set_title("The median stream (dot) and the worst (bar). Lower left is better.", loc="left")
    ax.margins(0.1)
    ax.grid(True, alpha=0.3)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="more streams, as .npz with X and y")
    parser.add_argument("--rows", type=int, default=30_000, help="in each generated stream")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--model", nargs="+", choices=[*LEARNERS, *PEERS], default=[*LEARNERS, *PEERS]
    )
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    streams = {path.stem: read(path) for path in options.files} | generated(options.rows)
    found = {}
    for name in options.model:
        if name in LEARNERS:
            found[name] = [ours(LEARNERS[name], rows, options.seeds) for rows in streams.values()]
        elif installed([PEERS[name][0]]):
            found[name] = [theirs(PEERS[name][1], rows) for rows in streams.values()]
    rows = [summary(name, results) for name, results in found.items()]
    by_stream = [
        {"stream": stream, **{name: float(results[k]["online"]) for name, results in found.items()}}
        for k, stream in enumerate(streams)
    ]
    tables = {"Error in dB, over all streams": rows, "Online error by stream": by_stream}
    report.print_tables(tables)
    report.save("frontier", tables)
    if options.plot:
        draw(rows, options.plot)


if __name__ == "__main__":
    main()
