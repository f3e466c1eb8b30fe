"""Holds WOGD's step to its paper's cost law, in the window, the units and the inputs.

Runs the pytest-benchmark cases of complexity_cases.py on one core, and saves
results/complexity.json and results/complexity.png. Exits with an error if time grows along an
axis with an exponent that is more than 0.5 above the law's, or 0.2 above an earlier run's.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import pytest
from matplotlib.figure import Figure

from bench import report
from bench.kernels.cost_law import REGIMES, SIZES, SWEEPS, Times, judge
from bench.timing import pin_to_one_core

CASES = Path(__file__).with_name("complexity_cases.py")
OPTIONS = ["-q", "--benchmark-quiet", "--benchmark-timer=time.process_time"]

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


def best_cases(n_passes: int) -> Cases:
    """Of several passes, since a noisy spell slows all the rounds of the cases that it meets."""
    passes = [run_cases() for _ in range(n_passes)]
    return {
        name: min((cases[name] for cases in passes), key=lambda case: case["microseconds"])
        for name in passes[0]
    }


def wogd_times(cases: Cases, regime: str) -> Times:
    return {size: cases[f"wogd[{size}-{regime}]"]["microseconds"] for size in SIZES}


def draw(cases: Cases, earlier: Cases, path: Path) -> None:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    for ax, sweep in zip(figure.subplots(2, 3).flat, SWEEPS, strict=True):
        for colour, regime in zip(["C0", "C1"], REGIMES, strict=True):
            times, last = wogd_times(cases, regime), sweep.sizes[-1]
            law = {size: times[last] * size.stated / last.stated for size in sweep.sizes}
            curves = {"measured": ("o-", times), "stated law": (":", law)}
            if earlier:
                curves["earlier"] = "x", wogd_times(earlier, regime)
            for name, (style, curve) in curves.items():
                costs = [curve[size] for size in sweep.sizes]
                ax.loglog(sweep.values, costs, style, color=colour, label=f"{regime}, {name}")
        ax.set(title=str(sweep), xlabel=sweep.axis, ylabel="µs a step")
    figure.axes[0].legend()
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
    parser.add_argument("--passes", type=int, default=4, help="of which each case keeps its best")
    options = parser.parse_args()
    pin_to_one_core()
    earlier = json.loads(options.compare.read_text())["cases"] if options.compare else {}
    report.print_machine()

    cases = best_cases(options.passes)
    exponents = [
        judge(sweep, regime, wogd_times(cases, regime), earlier and wogd_times(earlier, regime))
        for sweep in SWEEPS
        for regime in REGIMES
    ]
    report.print_tables({"Every case": listing(cases, earlier), "Exponents": exponents})
    report.save("complexity", {"cases": cases, "exponents": exponents})
    draw(cases, earlier, report.RESULTS / "complexity.png")
    if steep := [f"{row['sweep']} ({row['constraint']})" for row in exponents if not row["passes"]]:
        raise SystemExit(f"Time grows too fast along {'; '.join(steep)}")


if __name__ == "__main__":
    main()
