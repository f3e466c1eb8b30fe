"""pytest-benchmark cases for WOGD's step, RAGD's step and each kernel; complexity.py runs them.

A kernel is timed through a model whose settings leave little else to do, so that saved results
stay comparable when the kernels' interfaces change.
"""

import copy
from typing import Any

import numpy as np
import pytest

import fastrnn as fr
from bench import workloads
from bench.kernels.cost_law import REGIMES, SIZES, Size
from bench.timing import Rows

RADIUS = {"idle": 1000.0, "active": 0.5}
SETTLING, SAMPLED, ROUNDS = 50, 20, 7
UNITS = [8, 16, 64]

pytestmark = pytest.mark.filterwarnings("ignore:the given weights")  # start outside on purpose


def n_steps(multiply_adds: int) -> int:
    """For a round of some tens of milliseconds. It is not adaptive, so all runs time like rows."""
    return int(np.clip(3e8 / multiply_adds, SAMPLED, 2000))


def time_rows(benchmark: Any, model: Any, X: np.ndarray, y: np.ndarray | None = None) -> None:
    benchmark.extra_info["steps"] = len(X)
    benchmark.pedantic(
        lambda fresh: fresh.run(X, y),
        setup=lambda: ((copy.deepcopy(model),), {}),
        rounds=ROUNDS,
        warmup_rounds=1,
    )


def settled_wogd(size: Size, regime: str, burn_in: int = 10) -> tuple[fr.WOGD, Rows]:
    """A model with a full window, and its next rows. W and U start beyond the active radius."""
    network = fr.Elman(size.n_x, size.n_h, bias=False)
    weights = fr.WOGD(network, max_norm=np.inf).weights
    for name in "WU":
        weights[name] = weights[name] * 1.1 * RADIUS["active"] / np.linalg.norm(weights[name], 2)
    model = fr.WOGD(
        network,
        window=size.w,
        burn_in=burn_in,
        max_norm=RADIUS[regime],
        max_readout_norm=0.3,  # too small for the target, so learning keeps pushing W and U out
        weights=weights,
    )
    filled = size.w + burn_in
    settled = filled + SETTLING
    X, y = workloads.delayed(size.n_x, settled + n_steps(3 * size.stated + 10 * size.cubic))
    resting = model.replace(lr_recurrent=0, lr_input=0, stride=filled + 1)  # fills the window
    resting.run(X[:filled], y[:filled])
    model = resting.replace(lr_recurrent=model.lr_recurrent, lr_input=model.lr_input, stride=1)
    model.run(X[filled:settled], y[filled:settled])
    return model, (X[settled:], y[settled:])


def shares_on_the_constraint(model: fr.WOGD, rows: Rows) -> dict[str, float]:
    """Of some steps spread over the rows, those after which W and U were at the radius."""
    model, norms = copy.deepcopy(model), []
    for block in zip(*(np.array_split(array, SAMPLED) for array in rows), strict=True):
        model.run(*block)
        norms.append([np.linalg.norm(model.weights[name], 2) for name in "WU"])
    shares = np.mean(np.array(norms) > model.max_norm * (1 - 1e-12), axis=0)
    return dict(zip(["W clipped", "U clipped"], shares.tolist(), strict=True))


def time_wogd(benchmark: Any, size: Size, regime: str, burn_in: int = 10) -> None:
    model, rows = settled_wogd(size, regime, burn_in)
    shares = shares_on_the_constraint(model, rows)
    assert max(shares.values()) >= 0.5 if regime == "active" else not any(shares.values())
    benchmark.extra_info.update(shares)
    time_rows(benchmark, model, *rows)


@pytest.mark.parametrize("regime", REGIMES)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_wogd(benchmark: Any, size: Size, regime: str) -> None:
    time_wogd(benchmark, size, regime)


@pytest.mark.parametrize("n_h", [10, 50, 250])
def test_ragd(benchmark: Any, n_h: int) -> None:
    time_rows(benchmark, fr.RAGD(fr.OutputFeedback(1, n_h)), *workloads.plant(20_000))


@pytest.mark.parametrize("n_h", UNITS)
def test_forward(benchmark: Any, n_h: int) -> None:
    """One step of the network and its readout, with nothing kept for learning."""
    model = fr.WOGD(fr.Elman(16, n_h, bias=False)).frozen()
    time_rows(benchmark, model, workloads.delayed(16, 20_000)[0])


@pytest.mark.parametrize("n_h", UNITS)
def test_bptt(benchmark: Any, n_h: int) -> None:
    """A replay of 110 rows, backpropagation through them, and a plain step."""
    _, (X, y) = settled_wogd(Size(100, n_h, 16), "idle")
    model = fr.TBPTT(fr.Elman(16, n_h, bias=False), depth=109, optimizer="sgd")
    model.run(X[:110])
    time_rows(benchmark, model, X, y)


@pytest.mark.parametrize("n_h", UNITS)
def test_rtrl(benchmark: Any, n_h: int) -> None:
    """Without targets, RTRL only carries its Jacobians forward."""
    X, _ = workloads.delayed(16, n_steps(n_h**3 * (n_h + 16)))
    time_rows(benchmark, fr.RTRL(fr.Elman(16, n_h, bias=False)), X)


@pytest.mark.parametrize("regime", REGIMES)
@pytest.mark.parametrize("n_h", UNITS)
def test_projection(benchmark: Any, n_h: int, regime: str) -> None:
    """With four rows to replay; what the active case adds to the idle one is projection."""
    time_wogd(benchmark, Size(4, n_h, 16), regime, burn_in=0)
