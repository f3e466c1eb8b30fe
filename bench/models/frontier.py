"""Error against time a row, for our learners and the peers that a user would pick.

Our learners take raw rows with default settings, and are scored on the mean of some seeds. Peers
get standardised rows with the taps of `WOGD.fast`, and on each stream their best setting in
hindsight. The whole error and the worst prediction leave out only a stream's first twentieth. The
online error is that of the second half, and the frozen one that of the last fifth.
"""

import argparse
import itertools
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report
from bench.models.comparison import installed
from bench.models.streams import decibels, generated, read, tapped, worst_prediction
from bench.peers.loops import PEERS, Peer
from bench.report import Table
from bench.timing import Rows, pin_to_one_core, seconds
from bench.workloads import PRESETS, z_scores

Result = dict[str, float]

LEARNERS: dict[str, Callable[..., Any]] = {
    **PRESETS,
    "WOGD": lambda i, o, seed: fr.WOGD(fr.Elman(i, 16, o), seed=seed),
    "EKF": lambda i, o, seed: fr.EKF(fr.Elman(i, 8, o, skip=True), seed=seed),
    "TBPTT": lambda i, o, seed: fr.TBPTT(fr.Elman(i, 16, o), seed=seed),
    "RAGD": lambda i, o, seed: fr.RAGD(fr.OutputFeedback(i, 50, o), seed=seed),
}
TIMED_PEER_ROWS = 4000  # a peer's rows all cost the same, and some peers are slow


def scores(guesses: np.ndarray, y: np.ndarray) -> Result:
    start, half = len(y) // 20, len(y) // 2
    return {
        "whole": decibels(guesses[start:], y[start:]),
        "online": decibels(guesses[half:], y[half:]),
        "worst prediction": worst_prediction(guesses[start:], y[start:]),
    }


def ours(make: Callable[..., Any], rows: Rows, n_seeds: int) -> Result:
    """The mean errors of the seeds, and the worst prediction of any."""
    (X, y), last, runs = rows, len(rows[1]) * 4 // 5, []
    for seed in range(n_seeds):
        model = make(X.shape[1], y.shape[1], seed)
        early, frozen = model.run(X[:last], y[:last]), model.frozen().run(X[last:])
        online = np.concatenate([early, model.run(X[last:], y[last:])])
        runs.append(scores(online, y) | {"frozen": decibels(frozen, y[last:])})
    means = {kind: float(np.mean([run[kind] for run in runs])) for kind in runs[0]}
    return means | {"worst prediction": max(run["worst prediction"] for run in runs)}


def for_peers(rows: Rows) -> Rows:
    X, y = rows
    return tapped(z_scores(X), max(1, 16 // X.shape[1])), z_scores(y)


def theirs(settings: list[Peer], rows: Rows) -> Result:
    """Each error has its own best setting. The worst prediction goes with the whole error's."""
    y, given = rows[1], for_peers(rows)
    with np.errstate(all="ignore"):
        runs = [scores(y.mean(axis=0) + y.std(axis=0) * peer(*given), y) for peer in settings]
    return min(runs, key=lambda run: run["whole"]) | {"online": min(r["online"] for r in runs)}


def microseconds(names: list[str], rows: Rows, repeats: int) -> dict[str, float]:
    """The least time a row of each model, taking turns. Learners run the whole stream."""
    X, y = rows
    given = [array[:TIMED_PEER_ROWS] for array in for_peers(rows)]

    def lap(name: str) -> float:
        if name in LEARNERS:
            return seconds(LEARNERS[name](X.shape[1], y.shape[1], 0).run, X, y) / len(y)
        return seconds(PEERS[name][1][-1], *given) / len(given[1])

    times = np.min([[lap(name) for name in names] for _ in range(repeats)], axis=0)
    return dict(zip(names, (1e6 * times).tolist(), strict=True))


def summary(name: str, results: list[Result]) -> dict[str, Any]:
    row: dict[str, Any] = {"model": name, "µs a row": np.median([r["µs"] for r in results])}
    for kind in ("whole", "online", "frozen"):
        if errors := [result[kind] for result in results if kind in result]:
            summaries = {"mean": np.mean, "median": np.median, "worst": np.max}
            row |= {f"{kind} {title}": float(f(errors)) for title, f in summaries.items()}
    misses = [result["worst prediction"] for result in results]
    return row | {"worst prediction: median": np.median(misses), "of all": max(misses)}


def by_stream(found: dict[str, dict[str, Result]], kind: str) -> Table:
    streams = next(iter(found.values()))
    return [{"stream": s, **{name: found[name][s][kind] for name in found}} for s in streams]


def wins(found: dict[str, dict[str, Result]]) -> Table:
    """For each preset, the streams on which some peer has a lower error."""
    table = []
    for name, kind in itertools.product(PRESETS, ("whole", "online")):
        if name in found and (peers := found.keys() & PEERS.keys()):
            rows = by_stream(found, kind)
            lost = [row["stream"] for row in rows if min(row[p] for p in peers) < row[name]]
            counts = {"wins": len(rows) - len(lost), "loses on": ", ".join(lost)}
            table.append({"model": name, "error": kind, **counts})
    return table


def earlier_peers(path: Path, checksums: dict[str, int]) -> dict[str, dict[str, Result]]:
    earlier = json.loads(path.read_text())
    if earlier["streams"] != checksums:
        raise SystemExit(f"{path} holds the errors of other streams than these")
    return {name: results for name, results in earlier["results"].items() if name in PEERS}


def draw(rows: Table, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    for row in rows:
        name, cost = row["model"], row["µs a row"]
        colour, label = "C0" if name in LEARNERS else "C1", name.replace(" ", "\n")
        median, worst = row["whole median"], row["whole worst"]
        ax.semilogx([cost, cost], [median, worst], color=colour, alpha=0.3)
        ax.plot(cost, median, "o", cost, worst, "_", color=colour, markersize=8)
        # Ours above and the peers' below, so that close neighbours stay legible.
        rise, side = (7, "bottom") if name in LEARNERS else (-7, "top")
        place = {"xytext": (0, rise), "textcoords": "offset points", "ha": "center", "va": side}
        ax.annotate(label, (cost, median), **place)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="microseconds a row", ylabel="error after the first twentieth, dB")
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
    parser.add_argument("--repeats", type=int, default=3, help="of each timing")
    parser.add_argument(
        "--peers-from", type=Path, metavar="JSON", help="an earlier run, whose peers are only timed"
    )
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    streams = {path.stem: read(path) for path in options.files} | generated(options.rows)
    checksums = {stream: zlib.crc32(np.hstack(rows)) for stream, rows in streams.items()}
    earlier = earlier_peers(options.peers_from, checksums) if options.peers_from else {}
    found = {}
    for name in options.model:
        if name in LEARNERS:
            found[name] = {s: ours(LEARNERS[name], streams[s], options.seeds) for s in streams}
        elif installed([PEERS[name][0]]):
            settings = PEERS[name][1]
            found[name] = earlier.get(name) or {s: theirs(settings, streams[s]) for s in streams}
    for stream in streams:
        for name, cost in microseconds(list(found), streams[stream], options.repeats).items():
            found[name][stream]["µs"] = cost

    rows = [summary(name, list(results.values())) for name, results in found.items()]
    tables = {
        "Errors in dB and worst predictions in ranges, over all streams": rows,
        "Whole error by stream": by_stream(found, "whole"),
        "Online error by stream": by_stream(found, "online"),
        "Worst prediction by stream": by_stream(found, "worst prediction"),
    }
    if against_peers := wins(found):
        tables["Against the best peer"] = against_peers
    report.print_tables(tables)
    report.save("frontier", tables | {"streams": checksums, "results": found})
    if options.plot:
        draw(rows, options.plot)


if __name__ == "__main__":
    main()
