"""What a call from Python costs, and how long a new process takes to its first prediction."""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.timing import Rows, in_blocks, pin_to_one_core, seconds

Pairs = list[tuple[np.ndarray, float]]

BLOCK = 1000  # rows in one timing: enough to hide the cost of calling `run`
BASELINE = "import Numba, compile an empty function"
PROGRAMS = {
    BASELINE: "import numba; numba.njit(lambda: None)()",
    "WOGD": "import fastrnn as fr; fr.WOGD(fr.Elman(18, 16)).step([0.5] * 18, 1.0)",
    "RAGD": "import fastrnn as fr; fr.RAGD(fr.OutputFeedback(1)).step([0.5], 1.0)",
    "Forecaster": "import fastrnn as fr; fr.Forecaster().step(y=1.0)",
}


def as_pairs(rows: Rows) -> Pairs:
    X, y = rows
    return list(zip(X, y[:, 0].tolist(), strict=True))


def steps(model: Any, pairs: Pairs) -> None:
    for x, y in pairs:
        model.step(x, y)


def predicts_and_steps(model: Any, pairs: Pairs) -> None:
    for x, y in pairs:
        model.predict(x)
        model.step(x, y)


def two_dots(pairs: Pairs) -> None:
    v = np.ones(16)
    for _ in pairs:
        np.dot(v, v)
        np.dot(v, v)


def lap(model: Any, blocks: list[Rows]) -> list[list[float]]:
    """Seconds by block and way of calling. Each way takes its own model through the same rows."""
    running, stepping, predicting = (copy.deepcopy(model) for _ in range(3))
    return [
        [
            seconds(running.run, *block),
            seconds(steps, stepping, pairs),
            seconds(predicts_and_steps, predicting, pairs),
            seconds(two_dots, pairs),
        ]
        for block, pairs in zip(blocks, map(as_pairs, blocks), strict=True)
    ]


def latencies(model: Any, blocks: list[Rows]) -> list[float]:
    """Of each step in microseconds by the wall clock, whose own cost is included."""
    model, clock, times = copy.deepcopy(model), time.perf_counter_ns, []
    for block in blocks:
        for x, y in as_pairs(block):
            begun = clock()
            model.step(x, y)
            times.append((clock() - begun) / 1000)
    return times


def call_costs(model: Any, rows: Rows, repeats: int) -> dict[str, float]:
    first, *blocks = in_blocks(rows, BLOCK)
    model.run(*first)
    best = np.min([lap(model, blocks) for _ in range(repeats)], axis=0)
    row, step, both, dots = 1e6 * best.mean(axis=0) / BLOCK
    times = [latencies(model, blocks) for _ in range(repeats)]
    return {
        "row of run": row,
        "step": step,
        "step - row": step - row,
        "two dots": dots,
        "(predict + step) / step": both / step,
        "median step": np.median(times),
        "99.9th percentile": np.percentile(times, 99.9),
    }


def launch(program: str, cache: Path) -> float:
    """Seconds by the wall clock."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    begun = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    return time.perf_counter() - begun


def start_up(names: list[str], repeats: int) -> report.Table:
    """Seconds from starting Python, first with an empty cache and then with a full one."""
    names, times = [BASELINE, *names], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as caches:
            runs = [(PROGRAMS[name], Path(caches, str(i))) for i, name in enumerate(names)]
            times.append([[launch(*run) for run in runs] for _ in range(3)])
    best = np.min(times, axis=0)
    baseline = best[:, 0].min()
    return [
        {
            "program": name,
            "cold": cold,
            "warm": warm,
            "cold / baseline": cold / baseline,
            "warm / baseline": warm / baseline,
        }
        for name, cold, warm in zip(names, best[0], best[1:].min(axis=0), strict=True)
    ]


def workload(name: str, options: argparse.Namespace) -> tuple[Any, Rows]:
    if name == "WOGD":
        X, y = workloads.elevators(options.csv, options.rows)
        return workloads.paper_wogd(fr.Elman(X.shape[1], 16)), (X, y)
    model = fr.RAGD(fr.OutputFeedback(1)) if name == "RAGD" else fr.Forecaster(1)
    return model, workloads.plant(options.rows)


def main() -> None:
    models = [name for name in PROGRAMS if name != BASELINE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", type=Path, help="elevators (default: generated rows)")
    parser.add_argument("--model", nargs="+", choices=models, default=models)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--launches", type=int, default=2, help="with an empty cache; may be 0")
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()

    results = {
        "Microseconds a row": [
            {"model": name, **call_costs(*workload(name, options), options.repeats)}
            for name in options.model
        ]
    }
    if options.launches:
        results["Seconds to the first prediction"] = start_up(options.model, options.launches)
    report.print_tables(results)
    report.save("latency", results)


if __name__ == "__main__":
    main()
