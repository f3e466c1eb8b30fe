"""How even the echo example's callbacks are, and what its late weights cost.

A block is 16 rows. Its time includes the taking of weights, which a worker on another thread offers
once in so many blocks. Each figure of time is the median over the repeats.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench import report

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
BLOCK = 16
CONTROL = -1  # the same work each time, so that only the system can make a block slow
PERIODS = {
    0: "learns",
    **{period: f"takes weights every {period * BLOCK} rows" for period in (1, 4, 16, 64)},
    CONTROL: "a loop of fixed length",
}


def play(program: Path, period: int, call: Path) -> tuple[np.ndarray, np.ndarray]:
    """The cleaned samples, and each block's microseconds. Files wake no reader, as a pipe would."""
    with call.open("rb") as source, call.with_suffix(".out").open("wb") as sink:
        subprocess.run([program, str(period)], stdin=source, stdout=sink, check=True)
    records = np.fromfile(sink.name, np.float32).reshape(-1, BLOCK + 1).astype(float)
    return records[:, :BLOCK].ravel(), records[:, BLOCK] / 1000


def timing(repeats: np.ndarray) -> dict[str, float]:
    """A block's least time over the repeats is its own work, without the system's interruptions."""
    median, slowest = np.percentile(repeats, [50, 99.9], axis=1)
    own = repeats.min(axis=0)
    return {
        "median µs": float(np.median(median)),
        "99.9% µs": float(np.median(slowest)),
        "99.9% over median": float(np.median(slowest / median)),
        "the same, of least times": float(np.percentile(own, 99.9) / np.median(own)),
        "% over twice the median": float(100 * np.mean(repeats > 2 * median[:, None])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    sys.path.insert(0, str(EXAMPLES))
    echo = importlib.import_module("echo")
    played, heard = echo.call(BLOCK * options.blocks)

    report.print_machine()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        program = echo.build(echo.canceller(), folder, Path(__file__).with_suffix(".c"))
        np.column_stack([played, heard]).astype(np.float32).tofile(call := folder / "call")
        laps = [[play(program, p, call) for p in PERIODS] for _ in range(options.repeats)]

    rows: list[dict[str, Any]] = []
    at_once = echo.decibels_removed(heard, laps[0][0][0])
    for period, plays in zip(PERIODS, zip(*laps, strict=True), strict=True):
        row = {"callback": PERIODS[period], **timing(np.array([times for _, times in plays]))}
        if period != CONTROL:
            left = plays[0][0]
            lost = at_once - echo.decibels_removed(heard, left)
            row["dB removed"] = float(10 * np.log10(np.sum(heard**2) / np.sum(left**2)))
            row |= {"dB lost, median eighth": float(np.median(lost)), "worst": float(lost.max())}
        rows.append(row)
    report.print_tables(tables := {"A block of 16 rows": rows})
    report.save("deadline", tables)


if __name__ == "__main__":
    main()
