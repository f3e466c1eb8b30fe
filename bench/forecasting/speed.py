"""Forecaster's time per row beside reservoirpy's, and its time and memory as the inputs widen."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.forecasting.streams import Stream, geometric_mean, read, standardised
from bench.timing import Contender, in_blocks, pin_to_one_core, race

BLOCK = 250
WIDTHS = (20, 50, 100, 200)
HORIZONS = (1, 2, 24, 168, 1000)
VARIANTS: dict[str, dict[str, Any]] = {
    "horizon 1": {},
    "horizon 24": {"horizon": 24},
    "small": {"size": "small"},
    "small, horizon 24": {"size": "small", "horizon": 24},
}


def against_reservoir(stream: Stream, options: argparse.Namespace) -> dict[str, float]:
    n_inputs, blocks = stream[0].shape[1], in_blocks(stream, BLOCK)
    ours = {
        name: Contender(fr.Forecaster(n_inputs, **settings), blocks, options.seconds)
        for name, settings in VARIANTS.items()
    }
    peers = {}
    if options.peers:
        from bench.peers.online import EchoState

        scaled = in_blocks(standardised(stream), BLOCK)
        peers["reservoirpy"] = Contender(EchoState(), scaled, options.seconds)
    race((ours | peers).values(), options.repeats)
    row = {f"{name}, µs": each.microseconds() for name, each in (ours | peers).items()}
    for peer in peers.values():
        row |= {f"{name}, times faster": peer.times_slower_than(ours[name]) for name in ours}
    return row


def memory(model: fr.Forecaster) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        model.save(path)
        return {
            "state, KB": model._handle.memory.state.nbytes / 1e3,
            "saved, KB": path.stat().st_size / 1e3,
        }


def widening(options: argparse.Namespace) -> report.Table:
    contenders = {
        n: Contender(
            fr.Forecaster(n), in_blocks(workloads.regression(n, 2000), BLOCK), options.seconds
        )
        for n in WIDTHS
    }
    race(contenders.values(), options.repeats)
    rows = [
        {"inputs": n, "µs": c.microseconds(), **memory(c.warmed)} for n, c in contenders.items()
    ]
    fits = {
        name: np.polyfit(np.log(WIDTHS), np.log([row[name] for row in rows]), 1)[0]
        for name in list(rows[0])[1:]
    }
    return [*rows, {"inputs": "fitted exponent", **fits}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="*", type=Path, help="target last (default: generated rows)")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seconds", type=float, default=1.0, help="that a lap may take")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()

    streams = {path.stem: read(path) for path in options.csv} or {"NARMA": fr.datasets.narma()}
    times = {name: against_reservoir(stream, options) for name, stream in streams.items()}
    rows = list(times.values())
    times["geometric mean"] = {name: geometric_mean(row[name] for row in rows) for name in rows[0]}
    tables = {
        "Time per row": [{"stream": name, **row} for name, row in times.items()],
        "From 20 to 200 inputs": widening(options),
        "A single series": [
            {"size": size, "horizon": horizon, **memory(fr.Forecaster(size=size, horizon=horizon))}
            for size in ("small", "medium")
            for horizon in HORIZONS
        ],
    }
    report.print_tables(tables)
    report.save("forecaster-speed", tables)


if __name__ == "__main__":
    main()
