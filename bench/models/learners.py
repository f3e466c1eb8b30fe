"""The other models against their multiply-add floors; RAGD against JAX and its weight count."""

import argparse
import shutil
from functools import partial
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report, workloads
from bench.models.comparison import compare, installed, tables
from bench.models.floors import against_floor, n_weights
from bench.peers import XLA_FLAGS
from bench.peers.exported import Exported
from bench.peers.ragd import NumpyRAGD, jax_ragd
from bench.report import Table
from bench.timing import Contender, Rows, in_blocks, pin_to_one_core, race

FEEDBACK, ELMAN, LSTM = fr.OutputFeedback(1, 50), fr.Elman(18, 16), fr.LSTM(18, 16)
MODELS = {
    "ragd-feedback50": partial(fr.RAGD, FEEDBACK),
    "rtrl-feedback50": partial(fr.RTRL, FEEDBACK, lr=0.01),
    "rtrl-elman16": partial(fr.RTRL, ELMAN, lr=0.004),
    "rtrl-lstm16": partial(fr.RTRL, LSTM, lr=0.004),
    "tbptt-feedback50": partial(fr.TBPTT, FEEDBACK, depth=3, optimizer="sgd", lr=0.01),
    "tbptt-elman16": partial(fr.TBPTT, ELMAN, depth=29, lr=0.002),
    "tbptt-lstm16": partial(fr.TBPTT, LSTM, depth=29, lr=0.002),
    "ekf-elman8": partial(fr.EKF, fr.Elman(4, 8), decoupled=False),
    "ekf-elman16": partial(fr.EKF, ELMAN, decoupled=False),
    "ekf-elman16-decoupled": partial(fr.EKF, ELMAN, decoupled=True),
    "forecaster": fr.Forecaster,
    "forecaster-small": partial(fr.Forecaster, size="small"),
    "forecaster-inputs18": partial(fr.Forecaster, 18),
}
# (outputs, units): the pattern task is (100, 50), and the others lie along each axis through it.
PATTERN_SIZES = [(o, 50) for o in (25, 50, 100, 200, 400)] + [(100, m) for m in (25, 100, 200)]
BLOCK, RAGD_BLOCK, RAGD_ROWS = 1000, 10_000, 200_000


def time_models(models: list[Any], streams: list[Rows], options: argparse.Namespace) -> Table:
    contenders = [
        Contender(model, in_blocks(rows, BLOCK), options.seconds)
        for model, rows in zip(models, streams, strict=True)
    ]
    race(contenders, options.repeats)
    times = [contender.microseconds() for contender in contenders]
    return [
        {"µs a row": time, **against_floor(model, time)}
        for model, time in zip(models, times, strict=True)
    ]


def floors(names: list[str], options: argparse.Namespace) -> dict[str, Table]:
    models = [MODELS[name]() for name in names]
    streams = [workloads.delayed(model._handle.n_inputs, options.rows) for model in models]
    timed = zip(names, time_models(models, streams, options), strict=True)
    return {"Each against its floor": [{"case": name, **row} for name, row in timed]}


def ragd_beside_peers(options: argparse.Namespace) -> dict[str, Table]:
    model = fr.RAGD(FEEDBACK)
    peers = {"JAX": jax_ragd(model)} if installed(["jax"]) else {}
    peers["NumPy"] = NumpyRAGD(model)
    if shutil.which("cc"):
        peers["its export"] = Exported(model, RAGD_BLOCK)
    blocks = in_blocks(workloads.plant(RAGD_ROWS), RAGD_BLOCK)
    result = compare(model, peers, blocks, 1.0, options.repeats)
    if {"JAX", "its export"} <= (ratios := result["ratios"]).keys():
        ratios["the export over JAX"] = ratios["JAX"] / ratios["its export"]
    return tables({"RAGD, 50 units": result})


def pattern_task(options: argparse.Namespace) -> dict[str, Table]:
    models = [fr.RAGD(fr.OutputFeedback(0, m, o, output_taps=(1,))) for o, m in PATTERN_SIZES]
    streams = [workloads.patterns(outputs, options.rows) for outputs, _ in PATTERN_SIZES]
    weights, timed = list(map(n_weights, models)), time_models(models, streams, options)
    rows = [
        {"outputs": o, "units": m, "weights": n, **row, "ns a weight": 1000 * row["µs a row"] / n}
        for (o, m), n, row in zip(PATTERN_SIZES, weights, timed, strict=True)
    ]
    exponent = np.polyfit(np.log(weights), np.log([row["µs a row"] for row in rows]), 1)[0]
    return {
        "RAGD storing patterns": rows,
        "Its time as a power of its weights": [{"exponent": exponent}],
    }


def main() -> None:
    cases = [*MODELS, "ragd-peers", "pattern"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs="+", choices=cases, default=cases)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--seconds", type=float, default=0.3, help="that a lap may take")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--stock-xla", action="store_true", help="leave XLA's flags as shipped")
    options = parser.parse_args()
    pin_to_one_core({"XLA_FLAGS": "" if options.stock_xla else " ".join(XLA_FLAGS)})
    report.print_machine()

    results = {}
    if names := [name for name in options.case if name in MODELS]:
        results |= floors(names, options)
    if "ragd-peers" in options.case:
        results |= ragd_beside_peers(options)
    if "pattern" in options.case:
        results |= pattern_task(options)
    report.print_tables(results)
    report.save("learners" + "-stock-xla" * options.stock_xla, results)


if __name__ == "__main__":
    main()
