"""Timing on one core, with interleaved repeats, so that a noisy moment favours nobody."""

import copy
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

Rows = tuple[np.ndarray, np.ndarray]  # X and y, both 2-D

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def pin_to_one_core(environment: Mapping[str, str] | None = None) -> None:
    """Restart this command on one core if need be: libraries read their settings on import."""
    wanted = ONE_THREAD | dict(environment or {})
    pinned = not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) == 1
    if pinned and wanted.items() <= os.environ.items():
        return
    if not pinned:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | wanted)


def seconds(function: Callable[..., object], *args: Any) -> float:
    """The processor time of one call, which leaves out what other processes took meanwhile."""
    begun = time.process_time()
    function(*args)
    return time.process_time() - begun


class Contender:
    """Takes anything with `run(X, y)` through a stream, and keeps its best time for each block.

    The first block compiles and fills the window. It is not timed, and gives `answers`. The first
    lap stops when `budget` seconds are spent, so a slow contender gets fewer rows; later laps
    repeat those rows from the same state.
    """

    def __init__(self, learner: Any, blocks: list[Rows], budget: float) -> None:
        self.warmed, self.blocks, self.budget = copy.deepcopy(learner), blocks[1:], budget
        self.answers: np.ndarray = self.warmed.run(*blocks[0])
        self.best: list[float] = []

    def lap(self) -> None:
        learner, times = copy.deepcopy(self.warmed), []
        for block in self.blocks[: len(self.best) or None]:
            times.append(seconds(learner.run, *block))
            if not self.best and sum(times) > self.budget:
                break
        self.best = list(map(min, self.best or times, times))

    def rows(self, n_blocks: int | None = None) -> int:
        return sum(len(y) for _, y in self.blocks[: n_blocks or len(self.best)])

    def microseconds(self, n_blocks: int | None = None) -> float:
        """Per row, over the first `n_blocks` timed blocks or all of them."""
        return 1e6 * sum(self.best[:n_blocks]) / self.rows(n_blocks)

    def times_slower_than(self, other: "Contender") -> float:
        """On the rows that both ran."""
        n_blocks = min(len(self.best), len(other.best))
        return self.microseconds(n_blocks) / other.microseconds(n_blocks)


def in_blocks(rows: Rows, size: int, dtype: str = "float64") -> list[Rows]:
    """Whole blocks only, so that a compiler sees one shape."""
    X, y = (array.astype(dtype) for array in rows)
    if len(y) < 2 * size:
        raise SystemExit(f"{len(y)} rows are too few to time; this case needs {2 * size}")
    return [(X[at : at + size], y[at : at + size]) for at in range(0, len(y) - size + 1, size)]


def race(contenders: Iterable[Contender], repeats: int) -> None:
    """One whose single block overran its budget twice over is long enough to time once."""
    for contender in list(contenders) * repeats:
        if len(contender.best) != 1 or contender.best[0] < 2 * contender.budget:
            contender.lap()
