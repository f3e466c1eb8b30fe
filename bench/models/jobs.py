"""The presets on four short jobs with real records, beside ridge regression tuned in hindsight.

The presets take raw rows, and are told only the job's taps and delay. The rivals are recursive, get
the same taps and delay with columns standardised on the first rows, and have their best settings
on each record. Nothing is timed.
"""

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench import report
from bench.models.streams import read, tapped
from bench.peers.filters import rls
from bench.workloads import PRESETS

RIDGES = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0, 10_000.0)
# By rival, the forgetting factors that it chooses from.
RIVALS = {"ridge": (1.0,), "forgetting ridge": (0.9, 0.97, 0.99, 0.997, 0.999, 1.0)}
FIRST_ROWS = 300  # from which the rivals take their scaling


@dataclasses.dataclass
class Record:
    """Row t of `y` is the truth for row t of `X`. Where `is_told`, it arrives `delay` rows late."""

    X: np.ndarray
    y: np.ndarray
    is_told: np.ndarray
    taps: int
    delay: int
    first_scored: int

    @property
    def told(self) -> np.ndarray:
        return np.where(self.is_told[:, None], self.y, np.nan)

    def rmse(self, guesses: np.ndarray) -> float:
        errors = guesses.reshape(self.y.shape) - self.y
        return float(np.sqrt(np.mean(errors[self.first_scored :] ** 2)))


def breathing(positions: np.ndarray) -> Record:
    """Where markers that are read at 10 Hz will be in a second, scored after a minute."""
    X, y = positions[:-10], positions[10:]
    return Record(X, y, np.full(len(y), True), taps=5, delay=10, first_scored=600)


def soft_sensor(X: np.ndarray, y: np.ndarray, every: int) -> Record:
    """A laboratory's value for one row in `every`, which comes 8 rows late."""
    is_told = np.arange(len(y)) % every == 0
    return Record(X, y, is_told, taps=20, delay=8, first_scored=len(y) // 2)


def decoder(X: np.ndarray, y: np.ndarray) -> Record:
    """Many channels and few rows. Nothing is learned from the last 30%, which are scored."""
    n_told = len(y) * 7 // 10
    return Record(X, y, np.arange(len(y)) < n_told, taps=1, delay=0, first_scored=n_told)


def ours(make: Callable[..., Any], record: Record, seed: int) -> float:
    X, y, delay = record.X, record.told, record.delay
    late = np.pad(y, [(delay, 0), (0, 0)], constant_values=np.nan)[: len(y)]
    model = make(X.shape[1], y.shape[1], seed, taps=record.taps, delay=delay)
    return record.rmse(model.run(X, late))


def theirs(forgettings: tuple[float, ...], record: Record) -> float:
    first = record.X[: max(FIRST_ROWS, 2 * record.X.shape[1])]
    spreads = first.std(axis=0)
    spreads += 0.1 * spreads.mean()  # or a channel that begins quietly would be blown up
    X = tapped((record.X - first.mean(axis=0)) / spreads, record.taps)
    level = np.nanmean(record.told[:FIRST_ROWS], axis=0)
    errors = [
        record.rmse(level + rls(ridge, forgetting, X, record.told - level, record.delay))
        for ridge in RIDGES
        for forgetting in forgettings
    ]
    return float(np.nanmin(errors))


def scores(job: str, records: list[Record], n_seeds: int) -> report.Table:
    """Errors are geometric means over the records, and medians over the seeds."""
    errors = {  # by seed and record
        name: np.array(
            [[ours(make, record, seed) for record in records] for seed in range(n_seeds)]
        )
        for name, make in PRESETS.items()
    }
    errors |= {
        name: np.array([[theirs(forgettings, record) for record in records]])
        for name, forgettings in RIVALS.items()
    }
    table = []
    for name, found in errors.items():
        row = {"job": job, "model": name, "RMSE": np.median(np.exp(np.log(found).mean(axis=1)))}
        for rival in RIVALS if name in PRESETS else ():
            behind = 20 * np.log10(found / errors[rival])
            row[f"dB over {rival}"] = np.median(behind.mean(axis=1))
            row[f"at worst, over {rival}"] = behind.max()
        table.append(row)
    return table


def read_jobs(options: argparse.Namespace) -> dict[str, list[Record]]:
    jobs = {}
    if options.breathing:
        with np.load(options.breathing) as archive:
            jobs["breathing"] = [breathing(array.astype(float)) for array in archive.values()]
    if options.debutanizer:
        rows = read(options.debutanizer)
        jobs["soft sensor"] = [soft_sensor(*rows, every=1)]
        jobs["sparse soft sensor"] = [soft_sensor(*rows, every=20)]
    if options.cortex:
        jobs["decoder"] = [decoder(*read(options.cortex))]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--breathing", type=Path, help="an .npz with an array for each record")
    parser.add_argument("--debutanizer", type=Path, help="an .npz with X and y")
    parser.add_argument("--cortex", type=Path, help="an .npz with X and y")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    if not (jobs := read_jobs(options)):
        parser.error("give at least one of --breathing, --debutanizer and --cortex")
    table = [row for job, records in jobs.items() for row in scores(job, records, options.seeds)]
    results = {"Errors, where below 0 dB is a win": table}
    report.print_tables(results)
    report.save("jobs", results)


if __name__ == "__main__":
    main()
