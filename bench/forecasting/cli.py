"""`fastrnn run` on a long file, on one core: its memory, and its time beside the model's own.

The model's time is that of `run` on the same numbers in memory. All else that the command takes,
bar starting up, counts as reading and writing. Memory is shown for a tenth of the rows too.
"""

import argparse
import dataclasses
import gzip
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import fastrnn as fr
from bench import report
from bench.timing import pin_to_one_core, seconds

BLOCK = 100_000
FEW_ROWS = 100  # to time the start

# A child's peak memory starts from its parent's, so the parent has to be small.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@dataclasses.dataclass(frozen=True)
class Case:
    n_inputs: int = 0
    n_ids: int = 0
    has_time: bool = True
    is_european: bool = False  # semicolons and decimal commas
    is_zipped: bool = False

    def arguments(self) -> list[str]:
        return ["--all-inputs", *["--time=time"] * self.has_time, *["--id=id"] * bool(self.n_ids)]


CASES = {
    "series": Case(has_time=False),
    "time": Case(),
    "inputs": Case(n_inputs=4),
    "european-gzip": Case(n_inputs=4, is_european=True, is_zipped=True),
    "ids": Case(n_ids=100),
}


def blocks(case: Case, n_rows: int) -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    for start in range(0, n_rows, BLOCK):
        minutes, ids = np.divmod(np.arange(start, min(start + BLOCK, n_rows)), case.n_ids or 1)
        X = rng.normal(size=(case.n_inputs, len(ids))).round(4)
        y = 20 + 5 * np.sin(minutes / 10 + ids) + np.tanh(X.sum(0)) + rng.normal(0, 0.1, len(ids))
        columns = {"id": ids} if case.n_ids else {}
        if case.has_time:
            columns["time"] = np.datetime64("2000-01-01T00:00:00") + 60 * minutes
        yield columns | {f"x{j}": x for j, x in enumerate(X)} | {"y": y.round(4)}


def write_file(case: Case, n_rows: int, path: Path) -> None:
    with gzip.open(path, "wb", 1) if case.is_zipped else path.open("wb") as file:
        for number, columns in enumerate(blocks(case, n_rows)):
            text = pa.BufferOutputStream()
            options = pyarrow.csv.WriteOptions(include_header=number == 0)
            pyarrow.csv.write_csv(pa.table(columns), text, options)
            data = text.getvalue().to_pybytes()
            file.write(data.translate(bytes.maketrans(b",.", b";,")) if case.is_european else data)


def command_cost(case: Case, n_rows: int, folder: Path) -> tuple[float, float]:
    """Seconds of processor time, and the peak of memory in bytes."""
    path = folder / "rows.csv"
    write_file(case, n_rows, path)
    command = [sys.executable, "-m", "fastrnn", "run", str(path), *case.arguments()]
    command += ["--output", str(folder / "out.csv")]
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *command], capture_output=True, text=True
    )
    if f"Learned {n_rows:,} rows" not in done.stderr:
        raise RuntimeError(done.stderr)
    time, memory = map(float, done.stdout.split())
    return time, memory


def model_seconds(case: Case, n_rows: int) -> float:
    model: Any = fr.Forecaster(case.n_inputs, size="small" if case.n_ids else "medium")
    model = fr.Fleet(model) if case.n_ids else model
    total = 0.0
    for columns in blocks(case, n_rows):
        X = np.column_stack([columns[f"x{j}"] for j in range(case.n_inputs)] or [columns["y"]])
        ids = [columns["id"]] if case.n_ids else []
        total += seconds(model.run, *ids, X if case.n_inputs else None, columns["y"])
    return total


def measure(name: str, n_rows: int, folder: Path) -> dict[str, Any]:
    case = CASES[name]
    model_seconds(case, FEW_ROWS)  # compiles
    start = min(command_cost(case, FEW_ROWS, folder)[0] for _ in range(2))
    early_memory = command_cost(case, n_rows // 10, folder)[1]
    command, memory = command_cost(case, n_rows, folder)
    model = model_seconds(case, n_rows)
    return {
        "case": name,
        "start, s": start,
        "model, µs a row": 1e6 * model / n_rows,
        "reading and writing, µs a row": 1e6 * (command - start - model) / n_rows,
        "over the model": (command - start - model) / model,
        "MB at a tenth": early_memory / 1e6,
        "MB": memory / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    with tempfile.TemporaryDirectory() as folder:
        table = [measure(name, arguments.rows, Path(folder)) for name in arguments.cases]
    report.print_tables({f"fastrnn run on {arguments.rows:,} rows": table})
    report.save("cli", {"rows": arguments.rows, "cases": table})


if __name__ == "__main__":
    main()
