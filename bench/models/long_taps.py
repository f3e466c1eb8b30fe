"""What long taps cost, and where they help and harm."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.models.fast import side_by_side
from bench.models.streams import decibels, generated, read
from bench.report import Table
from bench.timing import Rows, pin_to_one_core
from fastrnn._models.model import handle_of

SHARED_TAPS = 2048  # among the inputs
PRESETS = {"WOGD.fast": (fr.WOGD.fast, 16), "EKF.fast": (fr.EKF.fast, 8)}


def costs(lengths: list[int], dtype: str, rows: Rows, repeats: int) -> Table:
    """Of `WOGD.fast` with 16 units on one input."""
    models = {k: fr.WOGD.fast(fr.Elman(1, long_taps=k), dtype=dtype) for k in [0, *lengths]}
    timed = side_by_side({str(k): model for k, model in models.items()}, rows, repeats)
    frozen = side_by_side({str(k): model.frozen() for k, model in models.items()}, rows, repeats)
    return [
        {
            "long taps": model.network.long_taps,
            "µs": learning["µs"],
            "times the row without": 1 / learning["times faster"],
            "µs frozen": still["µs"],
            "KB of state": len(handle_of(model).memory.state) / 1000,
        }
        for model, learning, still in zip(models.values(), timed, frozen, strict=True)
    ]


def long_streams(n_rows: int) -> dict[str, Rows]:
    """A sensor that saturates behind 300 rows of pipe, and a mode that rings for 300 rows."""
    rng, age = np.random.default_rng(2), np.arange(3000)
    u = np.convolve(rng.normal(size=n_rows), 0.7**age)[:n_rows]
    piped = np.convolve(u, np.r_[np.zeros(300), 0.1 * 0.9**age])[:n_rows]
    ringing = np.convolve(u, np.exp(-age / 300) * np.sin(0.2 * age))[:n_rows]
    targets = {"dead time": np.tanh(piped + 0.3), "resonance": ringing / ringing.std()}
    noise = 0.02 * rng.normal(size=n_rows)
    return {name: (u[:, None], (y + noise)[:, None]) for name, y in targets.items()}


def scores(model: Any, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Online over the second half, and frozen for the last fifth."""
    half, stop = len(y) // 2, len(y) * 4 // 5
    early = model.run(X[:stop], y[:stop])
    frozen = model.frozen().run(X[stop:])
    online = np.concatenate([early, model.run(X[stop:], y[stop:])])
    return decibels(online[half:], y[half:]), decibels(frozen, y[stop:])


def errors(name: str, X: np.ndarray, y: np.ndarray, n_seeds: int) -> dict[str, str]:
    row = {"stream": name}
    for title, (preset, n_hidden) in PRESETS.items():
        for suffix, length in (("", 0), (" with long taps", SHARED_TAPS // X.shape[1])):
            network = fr.Elman(X.shape[1], n_hidden, y.shape[1], long_taps=length)
            found = [scores(preset(network, seed=seed), X, y) for seed in range(n_seeds)]
            row[title + suffix] = "{:.1f} / {:.1f}".format(*np.median(found, axis=0))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="more streams, as .npz with X and y")
    parser.add_argument("--long-taps", type=int, nargs="+", default=[256, 2048, 20_000])
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--rows", type=int, default=40_000)
    parser.add_argument("--seeds", type=int, default=3, help="0 to measure only the cost")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    plant = workloads.plant(options.rows)
    results = {"Cost": costs(options.long_taps, options.dtype, plant, options.repeats)}
    if options.seeds:
        streams = long_streams(options.rows) | generated(options.rows)
        streams |= {path.stem: read(path) for path in options.files}
        table = [errors(name, *rows, options.seeds) for name, rows in streams.items()]
        results["Median dB, online / frozen"] = table
    report.print_tables(results)
    report.save("long_taps", results)


if __name__ == "__main__":
    main()
