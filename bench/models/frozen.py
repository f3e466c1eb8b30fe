"""Small frozen networks in float32 on one core: the export, `Frozen` and ONNX Runtime.

The export gets blocks of 50 rows from a loop in C. The answers are checked before they are timed.
"""

import argparse
import contextlib
from functools import partial
from pathlib import Path

import numpy as np

import fastrnn as fr
from bench import report
from bench.models.comparison import installed
from bench.peers.exported import Exported
from bench.peers.release import other_release
from bench.timing import pin_to_one_core, seconds

CELLS = {"lstm": fr.LSTM, "gru": fr.GRU}
CASES = [f"{cell}-{n}" for n in (8, 16, 32) for cell in CELLS]
BLOCK, TOLERANCE = 50, 1e-4


def nanoseconds(case: str, has_onnx: bool, options: argparse.Namespace) -> dict[str, float]:
    cell, n_hidden = case.split("-")
    network = CELLS[cell](1, int(n_hidden))
    model = fr.Frozen(network, fr.TBPTT(network).weights, dtype="float32")
    X = np.random.default_rng(0).normal(size=(options.rows, 1)).astype(np.float32)
    runs = {
        "export": partial(Exported(model, BLOCK).run, X),
        "Frozen": partial(model.run, X.astype(float)),
    }
    if has_onnx:
        from bench.peers.onnx_frozen import OnnxFrozen

        runs["ONNX Runtime"] = partial(OnnxFrozen(model).run, X, len(X))
        runs["ONNX Runtime, in blocks"] = partial(OnnxFrozen(model).run, X, BLOCK)
    answers = {name: run().ravel() for name, run in runs.items()}
    for name in runs:
        if not (difference := np.abs(answers[name] - answers["Frozen"]).max()) <= TOLERANCE:
            raise SystemExit(f"{name} differs from Frozen by {difference:.1e}")

    laps = {name: partial(seconds, run) for name, run in runs.items()}
    with contextlib.ExitStack() as stack:
        if options.baseline:
            source = f"fr.Frozen(fr.{cell.upper()}(1, {n_hidden}), weights, dtype='float32')"
            other = other_release(options.baseline, source, X=X.astype(float), **model.weights)
            laps["baseline"] = stack.enter_context(other)
        times = [[lap() for lap in laps.values()] for _ in range(options.repeats)]
    return dict(zip(laps, 1e9 * np.min(times, axis=0) / len(X), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--baseline", type=Path, help="another release's checkout, for its Frozen")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=50)
    options = parser.parse_args()
    pin_to_one_core()
    report.print_machine()
    has_onnx = len(installed(["onnx", "onnxruntime"])) == 2
    times = {case: nanoseconds(case, has_onnx, options) for case in options.case}
    results = {
        "Nanoseconds a row": [{"case": case} | row for case, row in times.items()],
        "Times as long as the export": [
            {"case": case} | {name: row[name] / row["export"] for name in row if name != "export"}
            for case, row in times.items()
        ],
    }
    report.print_tables(results)
    report.save("frozen", results)


if __name__ == "__main__":
    main()
