"""What a controller pays on one core: rollouts, a frozen network, and a sample in a compiled loop.

Every peer's answers are checked before it is timed, and no time includes compiling.
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

import fastrnn as fr
from bench import report
from bench.models.comparison import TOLERANCE, installed
from bench.peers import XLA_FLAGS
from bench.timing import pin_to_one_core, seconds
from fastrnn import jit
from fastrnn.torch import to_torch

N_CANDIDATES, N_STEPS, N_INPUTS, N_HIDDEN = 64, 10, 2, 16
N_ROWS = N_CANDIDATES * N_STEPS
AUDIO_NETWORK = fr.LSTM(1, 32)
AUDIO_MICROSECONDS = 1e6 / 48_000
CELLS = {"elman": fr.Elman, "lstm": fr.LSTM}
PARTS = ["rollouts", "recording", "samples"]

Calls = dict[str, Callable[[], Any]]


def check_answers(calls: Calls, expected: np.ndarray, dtype: str) -> float:
    """Make each call once, which also compiles it. Gives the largest difference."""
    differences = {name: float(np.abs(call() - expected).max()) for name, call in calls.items()}
    for name, difference in differences.items():
        if not difference <= TOLERANCE[dtype]:
            raise SystemExit(f"{name} differs from fastrnn's run by {difference:.1e}")
    return max(differences.values())


def least_microseconds(calls: Calls, repeats: int) -> dict[str, float]:
    laps = [[seconds(call) for call in calls.values()] for _ in range(repeats)]
    return dict(zip(calls, 1e6 * np.min(laps, axis=0), strict=True))


def from_python(function: Callable[[np.ndarray], Any], X: np.ndarray, n_calls: int) -> Any:
    for _ in range(n_calls):
        out = function(X)
    return out


@numba.njit
def from_compiled_code(state: Any, X: np.ndarray, n_calls: int) -> np.ndarray:
    out = np.empty(X.shape[:2])
    for _ in range(n_calls):
        jit.simulate(state, X, out)
    return out


def rollouts(cell: str, libraries: list[str], n_calls: int, repeats: int) -> report.Table:
    """The learner is `WOGD`, which must replay its window to find the state to start from."""
    rng = np.random.default_rng(0)
    learner = fr.WOGD(CELLS[cell](N_INPUTS, N_HIDDEN))
    past = rng.normal(size=(300, N_INPUTS))
    learner.run(past, np.tanh(past.sum(axis=1)))
    X = rng.normal(size=(N_CANDIDATES, N_STEPS, N_INPUTS))

    calls: Calls = {}
    for name, model in {"Frozen": learner.frozen(), "WOGD": learner}.items():
        calls[f"{name}, model.simulate"] = partial(from_python, model.simulate, X, n_calls)
        calls[f"{name}, jit.simulate"] = partial(from_compiled_code, jit.state(model), X, n_calls)
    if "jax" in libraries:
        from bench.peers.jax_rollouts import simulator

        for name, unroll in {"JAX vmap": 1, "JAX vmap, unrolled": N_STEPS}.items():
            calls[name] = partial(from_python, simulator(learner, unroll), X, n_calls)
    expected = np.array([learner.frozen().run(candidate) for candidate in X])
    difference = check_answers(calls, expected, learner.dtype)

    # One long run, so that the yardstick has none of the cost of a call in it.
    yardstick = f"{N_ROWS} frozen rows"
    calls[yardstick] = partial(learner.frozen().run, np.tile(np.vstack(X), (n_calls, 1)))
    times = least_microseconds(calls, repeats)
    print(f"The rollouts of {cell} agree with run to {difference:.0e}")
    return [
        {
            "network": cell,
            "by": name,
            "microseconds": cost / n_calls,
            f"/ {yardstick}": cost / times[yardstick],
            "/ Frozen, model.simulate": cost / times["Frozen, model.simulate"],
        }
        for name, cost in times.items()
    ]


def frozen_lstm() -> fr.Frozen:
    return fr.Frozen(AUDIO_NETWORK, fr.TBPTT(AUDIO_NETWORK).weights, dtype="float32")


def recording(X: np.ndarray, libraries: list[str], repeats: int) -> report.Table:
    model = frozen_lstm()

    def ours() -> Any:
        model.reset_state()
        return model.run(X)

    calls: Calls = {"fastrnn": ours}
    if "torch" in libraries:
        import torch

        torch.set_num_threads(1)
        (rnn, linear), tensor = to_torch(model), torch.tensor(X[:, None], dtype=torch.float32)

        @torch.inference_mode()
        def theirs(block: int) -> Any:
            state, outputs = None, []
            for rows in tensor.split(block):
                hidden, state = rnn(rows, state)
                outputs.append(linear(hidden))
            return torch.cat(outputs).numpy().ravel()

        # In blocks, its intermediate results stay in the processor's cache.
        calls |= {"PyTorch": partial(theirs, len(X)), "PyTorch, in blocks": partial(theirs, 2048)}
    print(f"The recordings agree to {check_answers(calls, ours(), model.dtype):.0e}")
    times = least_microseconds(calls, repeats)
    return [
        {"library": name, "microseconds a row": cost / len(X), "/ fastrnn": cost / times["fastrnn"]}
        for name, cost in times.items()
    ]


@numba.njit
def stamp_samples(state: Any, X: np.ndarray, y: np.ndarray, clock: Any, kind: int) -> np.ndarray:
    """The seconds and nanoseconds of a POSIX clock before the first sample, and after each."""
    stamps, out = np.full((len(X) + 1, 2), -1), np.empty(1)  # filled, so that no page is new
    clock(kind, stamps[0].ctypes.data)
    for row in range(len(X)):
        jit.step(state, X[row], y[row], out)
        clock(kind, stamps[row + 1].ctypes.data)
    return stamps


def samples(name: str, model: Any, X: np.ndarray) -> dict[str, Any]:
    """By the wall clock, whose own cost is included, as is every interruption."""
    clock = ctypes.CDLL(None).clock_gettime
    clock.argtypes, clock.restype = (ctypes.c_int, ctypes.c_size_t), ctypes.c_int
    stamps = stamp_samples(jit.state(model), X, np.tanh(X[:, 0]), clock, time.CLOCK_MONOTONIC)
    times = np.diff(stamps, axis=0) @ [1e6, 1e-3]
    return {
        "model": name,
        "median": np.median(times),
        "99.9th percentile": np.percentile(times, 99.9),
        "longest": times.max(),
        "% late": 100 * np.mean(times > AUDIO_MICROSECONDS),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cell", nargs="+", choices=CELLS, default=list(CELLS), help="to roll out")
    parser.add_argument("--calls", type=int, default=100, help="of simulate, in one timing")
    parser.add_argument("--rows", type=int, default=240_000, help="in the recording")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    pin_to_one_core({"XLA_FLAGS": " ".join(XLA_FLAGS)})
    report.print_machine()
    libraries = installed(["jax", "torch"])
    X = np.random.default_rng(0).normal(size=(options.rows, 1))

    results = {}
    if "rollouts" in options.part:
        results[f"{N_CANDIDATES} rollouts of {N_STEPS} steps, {N_HIDDEN} units"] = [
            row
            for cell in options.cell
            for row in rollouts(cell, libraries, options.calls, options.repeats)
        ]
    if "recording" in options.part:
        title = f"A frozen LSTM of {AUDIO_NETWORK.n_hidden} units in float32"
        results[title] = recording(X, libraries, options.repeats)
    if "samples" in options.part and not hasattr(time, "CLOCK_MONOTONIC"):
        print("Skipping the single samples, which need a POSIX clock")
    elif "samples" in options.part:
        models = {"the frozen LSTM": frozen_lstm(), "EKF, Elman of 8": fr.EKF(fr.Elman(1, 8))}
        title = f"Microseconds a sample in a compiled loop; 48 kHz allows {AUDIO_MICROSECONDS:.1f}"
        results[title] = [samples(name, model, X) for name, model in models.items()]
    report.print_tables(results)
    report.save("control", results)


if __name__ == "__main__":
    main()
