"""`TableForecaster.update` beside a bare `Fleet` that is given the same rows as clean arrays.

Each case runs in a process of its own, on one core, so that its peak of memory is its own.
"""

import argparse
import multiprocessing
import resource
import sys
from typing import Any

import numpy as np
import pandas as pd

import fastrnn as fr
from bench import report
from bench.timing import pin_to_one_core, seconds

STEPS = 200
CASES = {
    "pandas": {},
    "polars": {"library": "polars"},
    "Arrow": {"library": "pyarrow"},
    "zoned, 1% absent, 1% late": {"is_messy": True},
    "lateness of 3 steps": {"lateness": 3},
}


def rows(n_ids: int, n_steps: int, is_messy: bool) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Hourly rows in the order of time with text as ids, and the ids and targets as arrays."""
    rng = np.random.default_rng(0)
    hours, ids = np.divmod(np.arange(n_ids * n_steps), n_ids)
    y = 20 + 5 * np.sin(hours * np.pi / 12 + ids) + rng.normal(0, 0.5, len(ids))
    names = pd.Series([f"meter {n}" for n in range(n_ids)]).array.take(ids)
    times = pd.date_range("2024-01-01", periods=n_steps, freq="h", tz="CET" if is_messy else None)
    table = pd.DataFrame({"id": names, "time": times[hours], "y": y})
    if is_messy:
        chance = rng.random(len(ids))
        order = np.argsort(hours + 2.5 * (chance > 0.99), kind="stable")
        table, y = table.iloc[order[chance[order] > 0.01]], np.where(chance > 0.01, y, np.nan)
    return table, ids, y


def converted(table: pd.DataFrame, library: str) -> Any:
    if library == "pandas":
        return table
    module = __import__(library)
    return module.from_pandas(table) if library == "polars" else module.table(table)


def measure(
    n_ids: int,
    n_steps: int,
    repeats: int,
    library: str = "pandas",
    is_messy: bool = False,
    lateness: int = 0,
) -> dict[str, Any]:
    def new() -> Any:
        return fr.TableForecaster(time="time", target="y", id="id", size="small", lateness=lateness)

    def bare() -> None:
        fr.Fleet(fr.Forecaster(size="small")).run(ids, y=y, intervals=True)

    new().update(converted(rows(2, 50, is_messy)[0], library))  # compiles, and imports
    table, ids, y = rows(n_ids, n_steps, is_messy)
    table, before = converted(table, library), peak_bytes()
    times = [(seconds(lambda: new().update(table)), seconds(bare)) for _ in range(repeats)]
    ours, fleet = np.min(times, axis=0) * 1e6 / len(y)
    memory = (peak_bytes() - before) / 1e6
    return {"µs a row": ours, "bare fleet": fleet, "ratio": ours / fleet, "MB": memory}


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def gap_seconds() -> float:
    table = pd.DataFrame({"t": np.r_[:500, 10**9 : 10**9 + 500], "y": np.arange(1000) % 7})
    runs = (fr.TableForecaster(time="t", target="y", size="small") for _ in range(2))
    return min(seconds(model.update, table) for model in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--scale", action="store_true", help="ten times the ids, and the rows")
    arguments = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    n = arguments.ids
    jobs = [(name, n, STEPS, case) for name, case in CASES.items()]
    if arguments.scale:
        jobs = [("pandas", *shape, {}) for shape in ((n, STEPS), (10 * n, STEPS), (n, 10 * STEPS))]
    table = []
    for name, n_ids, n_steps, case in jobs:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            result = pool.apply(measure, (n_ids, n_steps, arguments.repeats), case)
        table.append({"table": name, "ids": n_ids, "rows each": n_steps, **result})
    report.print_tables({"TableForecaster.update, with small Forecasters": table})
    gap = gap_seconds()
    print(f"\n1,000 rows with a gap of a billion steps among them: {1e3 * gap:.0f} ms")
    report.save("tables", {"cases": table, "gap seconds": gap})


if __name__ == "__main__":
    main()
