"""The two presets beside the rules that they come from, and what scaling and a delay cost.

WOGD runs the paper's elevators experiment on one core: 16 units, 19 inputs with the bias, and a
window of 100. The filters have 8 units and 8 taps of one input.

With --fixed-sizes it times one long run instead, by the general code and by code for fixed sizes.
"""

import argparse
import contextlib
import copy
import dataclasses
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.models.control import samples
from bench.models.floors import against_floor
from bench.peers.release import other_release
from bench.report import Table
from bench.timing import Contender, Rows, in_blocks, pin_to_one_core, race, seconds

BLOCK, DELAY = 1920, 5000  # a block holds whole strides


@dataclasses.dataclass
class Unlearning:
    """A model that is given its rows in a way that teaches nothing."""

    model: Any

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.model.run(X, y, learn=False)


def side_by_side(models: dict[str, Any], rows: Rows, repeats: int) -> Table:
    """The first model is the yardstick."""
    blocks = in_blocks(rows, min(BLOCK, len(rows[1]) // 2))
    contenders = {name: Contender(model, blocks, budget=1.0) for name, model in models.items()}
    race(contenders.values(), repeats)
    first = next(iter(contenders.values())).microseconds()
    times = {name: contender.microseconds() for name, contender in contenders.items()}
    return [{"model": name, "µs": t, "times faster": first / t} for name, t in times.items()]


def learners(makers: dict[str, Any], rows: Rows, options: argparse.Namespace) -> Table:
    table = side_by_side({name: make(0) for name, make in makers.items()}, rows, options.repeats)
    for row, make in zip(table, makers.values(), strict=True):
        errors = [np.mean((make(seed).run(*rows) - rows[1]) ** 2) for seed in range(options.seeds)]
        summaries = {"mean MSE": np.mean, "median": np.median, "worst": np.max}
        row |= {title: f"{summary(errors):.4f}" for title, summary in summaries.items()}
        row["% of peak"] = against_floor(make(0), row["µs"])["% of peak"]
        single = samples("", make(0), rows[0])
        row |= {"median row": single["median"], "99.9th percentile": single["99.9th percentile"]}
    return table


def stage_costs(name: str, make: Any, rows: Rows, repeats: int) -> dict[str, Any]:
    models = {"bare": make(scale=False), "scaled": make(), "delayed": make(delay=DELAY)}
    for model in models.values():  # so that no row is still waiting for its first target
        model.run(*(np.resize(array, (DELAY, array.shape[1])) for array in rows))
    bare, scaled, delayed = (row["µs"] for row in side_by_side(models, rows, repeats))
    ratios = {"% for scaling": 100 * (scaled / bare - 1), "with the delay, times": delayed / scaled}
    return {"model": name, "µs with scale=False": bare, **ratios}


def long_run(source: str, rows: Rows, options: argparse.Namespace) -> dict[str, Any]:
    """The model is given as source, so that another release builds it with its own defaults."""

    def lap(model: fr.Model) -> float:
        return seconds(copy.deepcopy(model).run, *rows)

    laps = {}
    for title, fixed_sizes in ("general", False), ("fixed_sizes", True):
        model = eval(source, {"fr": fr})
        model.compile(fixed_sizes=fixed_sizes)
        laps[title] = partial(lap, model)
    with contextlib.ExitStack() as stack:
        if options.baseline:
            other = other_release(options.baseline, source, X=rows[0], y=rows[1])
            laps["baseline"] = stack.enter_context(other)
        times = [[lap() for lap in laps.values()] for _ in range(options.repeats)]
    return dict(zip(laps, 1e6 * np.min(times, axis=0) / len(rows[1]), strict=True))


def with_fixed_sizes(rows: Rows, options: argparse.Namespace) -> dict[str, Table]:
    (X, y), plant = rows, workloads.plant(options.rows)
    cases = {
        f"fr.WOGD.fast(fr.Elman({X.shape[1]}, 16, {y.shape[1]}))": rows,
        "fr.WOGD.fast(fr.Elman(1, 16))": plant,
        "fr.EKF.fast(fr.Elman(1, 8))": plant,
        "fr.RAGD(fr.OutputFeedback(1, 50))": plant,
    }
    times = {source: long_run(source, own, options) for source, own in cases.items()}
    yardstick = "baseline" if options.baseline else "general"
    return {
        "Microseconds a row, in one long run": [{"model": m} | row for m, row in times.items()],
        f"Times faster than the {yardstick} code": [
            {"model": m} | {name: row[yardstick] / row[name] for name in row if name != yardstick}
            for m, row in times.items()
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", type=Path, help="elevators (default: generated rows)")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument(
        "--fixed-sizes", action="store_true", help="time long runs, with and without"
    )
    parser.add_argument("--baseline", type=Path, help="another release's checkout, for those runs")
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    X, y = rows = tuple(map(np.ascontiguousarray, workloads.elevators(options.csv, options.rows)))
    if options.fixed_sizes or options.baseline:
        report.print_tables(results := with_fixed_sizes(rows, options))
        report.save("fixed_sizes", results)
        return
    wide, tapped = fr.Elman(X.shape[1], 16, y.shape[1]), fr.Elman(1, 8, skip=True, taps=8)
    plant, trained = workloads.plant(len(y)), workloads.paper_wogd(wide)
    trained.run(*rows)
    wogd = {
        "the paper's step": lambda seed: workloads.paper_wogd(wide, seed=seed),
        "WOGD.fast": lambda seed: fr.WOGD.fast(wide, seed=seed),
    }
    ekf = {
        "EKF": lambda seed: fr.EKF(tapped, seed=seed),
        "EKF.fast": lambda seed: fr.EKF.fast(tapped, seed=seed),
    }
    resting = {"learning": trained, "learn=False": Unlearning(trained), "frozen": trained.frozen()}
    staged = [
        ("WOGD", lambda **settings: fr.WOGD(wide, **settings), rows),
        ("WOGD.fast", lambda **settings: fr.WOGD.fast(wide, **settings), rows),
        ("EKF.fast", lambda **settings: fr.EKF.fast(tapped, **settings), plant),
        ("RAGD", lambda **settings: fr.RAGD(fr.OutputFeedback(1), **settings), plant),
    ]
    results = {
        "WOGD": learners(wogd, rows, options),
        "EKF": learners(ekf, plant, options),
        "Rows that teach nothing": side_by_side(resting, rows, options.repeats),
        "Scaling, and a delay": [stage_costs(*case, options.repeats) for case in staged],
    }
    report.print_tables(results)
    report.save("fast", results)


if __name__ == "__main__":
    main()
