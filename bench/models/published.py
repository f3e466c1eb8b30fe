"""The presets, frozen, on two benchmarks of system identification that have published scores."""

import argparse
from pathlib import Path

import numpy as np

import fastrnn as fr
from bench import report
from bench.workloads import SILVERBOX_TESTS, SILVERBOX_TRAINING


def free_run(learner: fr.Learner, X: np.ndarray) -> np.ndarray:
    model = learner.frozen()
    model.reset_state()
    return model.run(X)


def amplifier(path: Path, seed: int) -> dict[str, float]:
    with np.load(path) as archive:
        X, y, X_test, y_test = (archive[name] for name in ("X", "y", "X_test", "y_test"))
    model = fr.WOGD.fast(fr.Elman(2, 24, 2), taps=24, seed=seed)
    for _ in range(8):
        model.reset_state()
        model.run(X, y)
    errors = free_run(model, X_test) - y_test
    return {"amplifier, dB": 10 * np.log10(np.sum(errors[100:] ** 2) / np.sum(y_test[100:] ** 2))}


def silverbox(path: Path, seed: int) -> dict[str, float]:
    u, y = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1)).T
    model, found = fr.EKF.fast(fr.Elman(1, 8), seed=seed), {}
    model.run(u[SILVERBOX_TRAINING], y[SILVERBOX_TRAINING])
    for name, rows in SILVERBOX_TESTS.items():
        errors = 1000 * (free_run(model, u[rows]) - y[rows])
        for warm_up in 50, 100:
            found[f"{name} after {warm_up} rows, mV"] = np.sqrt(np.mean(errors[warm_up:] ** 2))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--amplifier", type=Path, help="an .npz with X, y, X_test and y_test")
    parser.add_argument("--silverbox", type=Path, help="the whole record, SNLS80mV.csv")
    parser.add_argument("--seeds", type=int, default=5)
    options, table = parser.parse_args(), []
    for score, path in (amplifier, options.amplifier), (silverbox, options.silverbox):
        runs = [score(path, seed) for seed in range(options.seeds)] if path else [{}]
        for name in runs[0]:
            errors = [float(run[name]) for run in runs]
            table.append({"record": name, "median": np.median(errors), "worst": max(errors)})
    if not table:
        parser.error("give --amplifier, --silverbox or both")
    report.print_tables({"Frozen error": table})


if __name__ == "__main__":
    main()
