"""What a call of a few rows costs: a frozen network on blocks against one long run, a fleet's
single row against a model's own step, and a fleet's streams in a compiled loop against `Fleet.run`.
"""

import argparse
import copy
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.timing import pin_to_one_core, seconds
from fastrnn import jit

Job = Callable[[], object]

BLOCK = 64
N_STREAMS = 100
MODELS = {
    "WOGD, 16 units": lambda: fr.WOGD(fr.Elman(4, 16), window=32),
    "WOGD.fast, 16 units": lambda: fr.WOGD.fast(fr.Elman(4, 16)),
    "RAGD, 50 units": lambda: fr.RAGD(fr.OutputFeedback(4)),
}


def race(jobs: dict[str, Job], n_rows: int, repeats: int) -> dict[str, float]:
    """The least microseconds a row of each job, taking turns."""
    times = np.min([[seconds(job) for job in jobs.values()] for _ in range(repeats + 1)], axis=0)
    return dict(zip(jobs, (1e6 * times / n_rows).tolist(), strict=True))


def frozen_blocks(dtype: str, n_rows: int, repeats: int) -> dict[str, Any]:
    network = fr.GRU(1, 16)
    model = fr.Frozen(network, fr.TBPTT(network).weights, dtype=dtype)
    x = workloads.plant(n_rows - n_rows % BLOCK)[0][:, 0].astype(dtype)
    blocks, out = list(x.reshape(-1, BLOCK)), np.empty(BLOCK, dtype)

    def in_blocks() -> None:
        for block in blocks:
            model.run(block, out=out)

    times = race({"one long run": lambda: model.run(x), "blocks": in_blocks}, len(x), repeats)
    return {"dtype": dtype, **times, "blocks / long": times["blocks"] / times["one long run"]}


def settled(name: str, n_rows: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """A model past its first rows, which cost more or less than usual, and its next rows."""
    model, (X, y) = MODELS[name](), workloads.regression(4, 2 * n_rows)
    model.run(X[:n_rows], y[:n_rows])
    return model, X[n_rows:], y[n_rows:, 0]


def single_rows(name: str, n_rows: int, repeats: int) -> dict[str, Any]:
    model, X, y = settled(name, n_rows)
    fleet, ids = fr.Fleet(model), [[f"meter {row % N_STREAMS}"] for row in range(n_rows)]
    pairs = list(zip(X, y.tolist(), strict=True))
    calls = {
        "arrays": list(zip(ids, X[:, None], y[:, None], strict=True)),
        "lists": list(zip(ids, X[:, None].tolist(), y[:, None].tolist(), strict=True)),
    }

    def solo() -> None:
        twin = copy.deepcopy(model)
        for x, target in pairs:
            twin.step(x, target)

    def through_the_fleet(form: str) -> Job:
        return lambda: [fleet.run(*call) for call in calls[form]]

    times = race(
        {"step": solo} | {form: through_the_fleet(form) for form in calls}, n_rows, repeats
    )
    ratios = {f"{form} / step": times[form] / times["step"] for form in calls}
    return {"model": name, **times, **ratios}


@numba.njit
def step_each(states: Any, X: np.ndarray, y: np.ndarray) -> None:
    out = np.empty(1)
    for row in range(len(y)):
        jit.step(states[row % len(states)], X[row], y[row], out)


def compiled_ticks(name: str, n_rows: int, repeats: int) -> dict[str, Any]:
    model, X, y = settled(name, n_rows - n_rows % N_STREAMS)
    ids, fleet = np.arange(N_STREAMS), fr.Fleet(model, threads=1)
    ticks = list(zip(X.reshape(-1, N_STREAMS, 4), y.reshape(-1, N_STREAMS), strict=True))
    states = jit.states(fr.Fleet(model), ids)
    jobs = {
        "Fleet.run": lambda: [fleet.run(ids, *tick) for tick in ticks],
        "jit.states": lambda: step_each(states, X, y),
    }
    return {"model": name, **race(jobs, len(y), repeats)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    n_rows, repeats = options.rows, options.repeats
    results = {
        f"A frozen GRU of 16 on blocks of {BLOCK} with out=, µs a row": [
            frozen_blocks(dtype, 10 * n_rows, repeats) for dtype in ("float32", "float64")
        ],
        "Fleet.run on one row, µs": [single_rows(name, n_rows, repeats) for name in options.model],
        f"Ticks of {N_STREAMS} streams, µs a row": [
            compiled_ticks(name, n_rows, repeats) for name in options.model
        ],
    }
    report.print_tables(results)
    report.save("small_calls", results)


if __name__ == "__main__":
    main()
