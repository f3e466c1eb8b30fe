"""Fleets that get one row for each stream in every call: against one long stream, on two threads,
against JAX's `vmap` of the same rule, and from 10,000 to 100,000 streams.
"""

import argparse
import copy
import os
import time
import timeit
import tracemalloc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.models.comparison import TOLERANCE, installed
from fastrnn._models.model import handle_of

Step = Callable[[np.ndarray, np.ndarray], np.ndarray]  # takes a row for each stream

N_INPUTS, WINDOW = 4, 32
WARM_UP = 45  # calls that fill WOGD's window and burn-in


def wogd(n_hidden: int = 16) -> fr.WOGD:
    return fr.WOGD(fr.Elman(N_INPUTS, n_hidden), window=WINDOW)


def describe(template: Any) -> str:
    network = getattr(template, "network", None)
    return type(template).__name__ + (f", {network.n_hidden} units" if network else "")


def trained(template: Any, n_inputs: int) -> Any:
    """A young model's steps cost more or less than usual, so fleets start from a settled one."""
    X, y = workloads.regression(N_INPUTS, 5000)
    template.run(X[:, :n_inputs], y)
    return template


def calls(n_streams: int, n_calls: int, n_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """X and y by call and stream. Each stream is one long one, begun at a different row."""
    X, y = workloads.regression(N_INPUTS, n_streams + n_calls)
    rows = np.add.outer(np.arange(n_calls), np.arange(n_streams))
    return X[:, :n_inputs][rows], y[rows]


def as_fleet(template: Any, n_streams: int, threads: int) -> Step:
    fleet, ids = fr.Fleet(template, threads=threads), np.arange(n_streams)
    return lambda X, y: fleet.run(ids, X, y)


def race(steps: Mapping[str, Step], X: np.ndarray, y: np.ndarray, warm_up: int) -> dict[str, float]:
    """Median microseconds a row by the wall clock, taking turns. Fleets must agree."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for rows in zip(X, y, strict=True):
        answers = {}
        for name, step in steps.items():
            begun = time.perf_counter()
            answers[name] = step(*rows)
            times[name].append(time.perf_counter() - begun)
        answers.pop("one long stream", None)
        if not np.ptp(list(answers.values()), axis=0).max() <= TOLERANCE["float64"]:
            raise SystemExit(f"the answers of {', '.join(answers)} differ")
    return {name: 1e6 * np.median(each[warm_up:]) / y.shape[1] for name, each in times.items()}


def against_one_stream(template: Any, n_streams: int, n_calls: int) -> dict[str, Any]:
    steps = {
        # From the same weights each time: one that grew on would have more to project.
        "one long stream": lambda X, y: copy.deepcopy(template).run(X, y),
        "one thread": as_fleet(template, n_streams, 1),
        "two threads": as_fleet(template, n_streams, 2),
    }
    n_inputs = handle_of(template).n_inputs
    times = race(steps, *calls(n_streams, WARM_UP + n_calls, n_inputs), WARM_UP)
    return {
        "fleet": f"{n_streams:,} {describe(template)}",
        **times,
        "fleet / long": times["one thread"] / times["one long stream"],
        "gain of two": times["one thread"] / times["two threads"],
    }


def scaling(template: Any, n_streams: int, n_inputs: int) -> dict[str, Any]:
    X, y = calls(n_streams, WARM_UP + 5, n_inputs)
    tracemalloc.start()
    step = as_fleet(template, n_streams, 1)
    step(X[0], y[0])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {
        "fleet": f"{n_streams:,} {type(template).__name__}",
        "state bytes a stream": len(handle_of(template).memory.state),
        "all bytes a stream": held // n_streams,
        **race({"µs a row": step}, X, y, WARM_UP),
    }


def copies_and_reports(template: fr.Forecaster, n_streams: int) -> dict[str, float]:
    fleet, ids, large = fr.Fleet(template, threads=1), np.arange(n_streams), fr.Forecaster(18)
    jobs = {
        "a row each": lambda: fleet.run(ids, y=np.sin(ids)),
        "report of all": fleet.report,
        "fleet[id]": lambda: fleet[0],
        "fleet[id].report()": lambda: fleet[0].report(),
        "copy of a Forecaster(18)": lambda: copy.deepcopy(large),
    }
    return {
        name: 1e6 * np.median(timeit.repeat(job, number=1, repeat=15)) for name, job in jobs.items()
    }


def against_jax(n_streams: int) -> dict[str, Any]:
    if hasattr(os, "sched_setaffinity"):  # before JAX starts its threads, which inherit this
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    from bench.peers.jax_wogd import JaxFleet

    steps = {
        "fastrnn": as_fleet(wogd(), n_streams, 1),
        "JAX tuned": JaxFleet(wogd(), n_streams).step,
        "JAX usual": JaxFleet(wogd(), n_streams, tuned=False).step,
    }
    times = race(steps, *calls(n_streams, WARM_UP + 10, N_INPUTS), WARM_UP)
    return times | {f"{name} / fastrnn": times[name] / times["fastrnn"] for name in list(steps)[1:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=5000, help="the others are 2 and 20 times")
    parser.add_argument("--calls", type=int, default=100, help="that are timed")
    options = parser.parse_args()
    report.print_machine()
    n = options.streams
    plain, small = trained(wogd(), N_INPUTS), trained(fr.Forecaster(size="small"), 0)
    results = {
        "Microseconds a row": [
            against_one_stream(plain, n, options.calls),
            against_one_stream(trained(wogd(8), N_INPUTS), n, options.calls),
            against_one_stream(trained(fr.RAGD(fr.OutputFeedback(1)), 1), n, options.calls),
            against_one_stream(small, 2 * n, options.calls),
        ],
        "Copies and reports, in microseconds": [copies_and_reports(small, 2 * n)],
        "Scaling": [
            *(scaling(plain, times * n, N_INPUTS) for times in (2, 20)),
            scaling(small, 2 * n, 0),
        ],
    }
    if installed(["jax"]):
        results["Microseconds a row on one core"] = [against_jax(n)]
    report.print_tables(results)
    report.save("fleet", results)


if __name__ == "__main__":
    main()
