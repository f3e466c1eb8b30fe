"""Times WOGD steps over windows, units and inputs, and holds them to the paper's cost law.

Runs the pytest-benchmark cases of complexity_cases.py on one core, fits them, and saves
results/complexity.json and results/complexity.png.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pytest
from matplotlib.figure import Figure

from bench import report
from bench.kernels.cost_law import LAWS, REGIMES, SIZES, SWEEPS, Times, fit, growth, tenfold_window
from bench.timing import pin_to_one_core

CASES = Path(__file__).with_name("complexity_cases.py")
OPTIONS = ["-q", "--benchmark-quiet", "--benchmark-timer=time.process_time"]
MISFIT = 2  # a law fails at a size where it is out by more than this factor
PASSES = 4

Cases = dict[str, dict[str, Any]]


def run_cases() -> Cases:
    """For each case, its best time in microseconds a step and what it recorded about itself."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "cases.json")
        if pytest.main([str(CASES), *OPTIONS, f"--benchmark-json={output}"]):
            raise SystemExit("Some cases failed")
        cases = json.loads(output.read_text())["benchmarks"]
    return {
        case["name"].removeprefix("test_"): {
            "microseconds": 1e6 * case["stats"]["min"] / case["extra_info"]["steps"],
            **case["extra_info"],
        }
        for case in cases
    }


def best_cases() -> Cases:
    """Of several passes, since a noisy spell slows all the rounds of the cases that it meets."""
    passes = [run_cases() for _ in range(PASSES)]
    return {
        name: min((cases[name] for cases in passes), key=lambda case: case["microseconds"])
        for name in passes[0]
    }


def wogd_times(cases: Cases, regime: str) -> Times:
    return {size: cases[f"wogd[{size}-{regime}]"]["microseconds"] for size in SIZES}


def judge(law: str, times: Times) -> dict[str, float]:
    weights, predicted = fit(law, times)
    factors = [max(times[size] / predicted[size], predicted[size] / times[size]) for size in times]
    return {
        "fixed µs": weights[0],
        **{name: 1000 * w for name, w in zip(["ns · law", "ns · n_h³"], weights[1:], strict=False)},
        "median factor": float(np.median(factors)),
        "worst factor": max(factors),
    }


def misfits(times: dict[str, Times]) -> report.Table:
    fits = {(regime, law): fit(law, times[regime])[1] for regime in REGIMES for law in LAWS}
    rows = []
    for size in SIZES:
        ratios = {
            ", ".join(key): times[key[0]][size] / fitted[size] for key, fitted in fits.items()
        }
        if not all(1 / MISFIT <= ratio <= MISFIT for ratio in ratios.values()):
            rows.append({"size": str(size), **ratios})
    return rows


def analyse(times: dict[str, Times]) -> dict[str, report.Table]:
    """Tables by title."""
    return {
        "Exponents along each axis": [
            {"constraint": regime, "sweep": str(sweep), **growth(sweep, times[regime])}
            for regime in REGIMES
            for sweep in SWEEPS
        ],
        "Fits over all sizes": [
            {"constraint": regime, "law": law, **judge(law, times[regime])}
            for regime in REGIMES
            for law in reversed(LAWS)
        ],
        f"Measured / fitted, where a law is out by more than {MISFIT} times": misfits(times),
        "Ten times the window": [
            {"constraint": regime, "largest factor in time": tenfold_window(times[regime])}
            for regime in REGIMES
        ],
    }


def draw(times: dict[str, Times], path: Path) -> None:
    figure = Figure(figsize=(15, 7.5), layout="constrained")
    panels = figure.subplots(2, 4)
    for ax, law in zip(panels[:, 0], LAWS, strict=True):
        for regime in REGIMES:
            predicted = fit(law, times[regime])[1]
            ax.loglog(predicted.values(), times[regime].values(), "o", label=f"constraint {regime}")
        ax.axline((1, 1), (10, 10), color="grey", linewidth=1)
        ax.set(title=law, xlabel="fitted µs a step", ylabel="measured µs a step")
    for ax, sweep in zip(panels[:, 1:].flat, SWEEPS, strict=True):
        for colour, regime in zip(["C0", "C1"], REGIMES, strict=True):
            curves = {"measured": times[regime]} | {law: fit(law, times[regime])[1] for law in LAWS}
            for style, (name, curve) in zip(["o", ":", "-"], curves.items(), strict=True):
                costs = [curve[size] for size in sweep.sizes]
                ax.loglog(sweep.values, costs, style, color=colour, label=f"{regime}, {name}")
        ax.set(title=str(sweep), xlabel=sweep.axis, ylabel="µs a step")
    panels[0, 0].legend()
    panels[0, 1].legend()
    figure.savefig(path, dpi=110)
    print(f"Saved {path}")


def listing(cases: Cases, earlier: Cases) -> report.Table:
    rows = [{"case": name, **case} for name, case in cases.items()]
    for row in rows:
        if row["case"] in earlier:
            row["earlier"] = earlier[row["case"]]["microseconds"]
            row["now / earlier"] = row["microseconds"] / row["earlier"]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", type=Path, metavar="JSON", help="saved by an earlier run")
    options = parser.parse_args()
    pin_to_one_core()
    earlier = json.loads(options.compare.read_text())["cases"] if options.compare else {}
    report.print_machine()

    cases = best_cases()
    times = {regime: wogd_times(cases, regime) for regime in REGIMES}
    rows, tables = listing(cases, earlier), analyse(times)
    report.print_tables({"Every case": rows, **tables})
    if changes := {row["case"]: row["now / earlier"] for row in rows if "earlier" in row}:
        typical, worst = geometric_mean(changes.values()), max(changes, key=changes.get)
        print(f"\nNow / earlier: geometric mean {typical:.2f}, {worst} {changes[worst]:.2f}")
    report.save("complexity", {"cases": cases, "analysis": tables})
    draw(times, report.RESULTS / "complexity.png")


if __name__ == "__main__":
    main()
