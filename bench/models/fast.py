"""`WOGD.fast` beside the paper's step, and what a row costs when nothing is learned.

It runs the paper's elevators experiment on one core: 16 units, 19 inputs with the bias, and a
window of 100. The time of each stride is set beside the cost law, a + b / stride.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.kernels import cost_law
from bench.models.comparison import compare, installed
from bench.peers import XLA_FLAGS
from bench.report import Table
from bench.timing import Contender, Rows, in_blocks, pin_to_one_core, race

BLOCK = 2000
PAPER = "the paper's step"


@dataclasses.dataclass
class Unlearning:
    """A model that is given its rows in a way that teaches nothing."""

    model: Any
    has_targets: bool

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.model.run(X, y, learn=False) if self.has_targets else self.model.run(X)


def times(models: dict[Any, Any], rows: Rows, repeats: int) -> dict[Any, float]:
    blocks = in_blocks(rows, min(BLOCK, len(rows[1]) // 2))
    contenders = {name: Contender(model, blocks, budget=1.0) for name, model in models.items()}
    race(contenders.values(), repeats)
    return {name: contender.microseconds() for name, contender in contenders.items()}


def side_by_side(network: fr.Elman, rows: Rows, options: argparse.Namespace) -> Table:
    learners = {
        PAPER: lambda seed: workloads.paper_wogd(network, seed=seed),
        "WOGD.fast": lambda seed: fr.WOGD.fast(network, seed=seed),
    }
    trained = workloads.paper_wogd(network)
    trained.run(*rows)
    resting = {
        "learn=False": Unlearning(trained, has_targets=True),
        "no target": Unlearning(trained, has_targets=False),
        "frozen": trained.frozen(),
    }
    timed = times({n: make(0) for n, make in learners.items()} | resting, rows, options.repeats)
    table = {n: {"row": n, "µs": t, "times faster": timed[PAPER] / t} for n, t in timed.items()}
    for name, make in learners.items():
        errors = [np.mean((make(seed).run(*rows) - rows[1]) ** 2) for seed in range(options.seeds)]
        summaries = {"mean MSE": np.mean, "median": np.median, "worst": np.max}
        table[name] |= {title: f"{summary(errors):.4f}" for title, summary in summaries.items()}
    return list(table.values())


def by_stride(network: fr.Elman, rows: Rows, repeats: int) -> Table:
    models = {stride: fr.WOGD.fast(network, stride=stride) for stride in cost_law.STRIDES}
    timed = times(models, rows, repeats)
    law = cost_law.fit_stride(timed)
    return [
        {
            "stride": stride,
            "µs": timed[stride],
            "a + b / stride": law[stride],
            "MSE, one seed": float(np.mean((model.run(*rows) - rows[1]) ** 2)),
        }
        for stride, model in models.items()
    ]


def against_jax(network: fr.Elman, rows: Rows, repeats: int) -> Table:
    from bench.peers.jax_fast_wogd import JaxFastWOGD

    model = fr.WOGD.fast(network)
    result = compare(model, {"JAX": JaxFastWOGD(model)}, in_blocks(rows, 400), 1.0, repeats)
    ratio, difference = result["ratios"]["JAX"], result["differences"]["JAX"]
    return [result["microseconds"] | {"times faster": ratio, "largest difference": difference}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", type=Path, help="elevators (default: generated rows)")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    pin_to_one_core({"XLA_FLAGS": " ".join(XLA_FLAGS)})
    report.print_machine()
    X, y = rows = tuple(map(np.ascontiguousarray, workloads.elevators(options.csv, options.rows)))
    network = fr.Elman(X.shape[1], 16, y.shape[1])
    results = {
        "A row": side_by_side(network, rows, options),
        "WOGD.fast by stride": by_stride(network, rows, options.repeats),
    }
    if installed(["jax"]):
        results["WOGD.fast beside tuned JAX, in µs"] = against_jax(network, rows, options.repeats)
    report.print_tables(results)
    report.save("fast", results)


if __name__ == "__main__":
    main()
