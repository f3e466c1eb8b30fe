"""The answers, and saved files, are the same on processors with narrower vectors.

Numba fixes its target on import, so each target runs this module in a process of its own.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding
from numba.core.registry import cpu_target

import fastrnn as fr
from fastrnn._kernels.machine import processor
from tests import oracles
from tests.agreement import assert_close, exhaustive, stream

FEATURES = {"haswell": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+sse4.2", "generic": ""}
WOGD = {"window": 7, "burn_in": 2, "lr_recurrent": 0.05, "lr_input": 0.05, "max_norm": 0.4}
NOISES = {"prior_variance": 0.1, "process_noise": 1e-4, "measurement_noise": 0.5}
CASES = {
    "wogd-elman": (fr.WOGD, fr.Elman(18, 13, 2), "float64", WOGD),
    "ragd": (fr.RAGD, fr.OutputFeedback(2, 21, 3), "float64", {}),
    "wogd-small": (fr.WOGD, fr.Elman(2, 3), "float64", WOGD),
    "wogd-large": (fr.WOGD, fr.Elman(5, 67), "float64", WOGD),
    "wogd-single": (fr.WOGD, fr.Elman(18, 16), "float32", WOGD),
    "wogd-lstm": (fr.WOGD, fr.LSTM(3, 19, 2), "float64", WOGD),
    "tbptt-gru": (fr.TBPTT, fr.GRU(3, 5), "float64", {"depth": 4, "lr": 0.005}),
    "tbptt-feedback": (fr.TBPTT, fr.OutputFeedback(1, 11), "float64", {"depth": 4, "lr": 0.005}),
    "rtrl-lstm": (fr.RTRL, fr.LSTM(2, 5, 2), "float64", {"lr": 0.05}),
    "ekf-elman": (fr.EKF, fr.Elman(2, 5, 2), "float64", NOISES),
}
QUICK = ["wogd-elman", "ragd"]
LEG = 30  # rows that each processor runs


def start(name):
    learner, network, dtype, settings = CASES[name]
    return learner(network, dtype=dtype, **settings)


def rows(name, n_legs):
    return stream(CASES[name][1], n_legs * LEG)


def run_a_leg(folder, name, n_legs):
    """Continues the saved model for some rows, and saves it again."""
    path = folder / f"{name}.model"
    model = fr.load(path) if path.exists() else start(name)
    (X, y), first = rows(name, n_legs), model.n_rows
    np.save(folder / f"{name}.{first // LEG}.npy", model.run(X[first:][:LEG], y[first:][:LEG]))
    model.save(path)


@pytest.mark.parametrize(
    "names", [QUICK, exhaustive([name for name in CASES if name not in QUICK])], ids=["few", "rest"]
)
def test_a_stream_handed_from_processor_to_processor_matches_the_oracle(tmp_path, names):
    has_avx2 = binding.get_host_cpu_features().get("avx2", False)
    targets = ["haswell", "generic", "host", "haswell"] if has_avx2 else ["generic", "host"]
    for target in targets:
        if target == "host":
            for name in names:
                run_a_leg(tmp_path, name, len(targets))
            continue
        environment = os.environ | {
            "NUMBA_CPU_NAME": target,
            "NUMBA_CPU_FEATURES": FEATURES[target],
        }
        command = [sys.executable, "-m", __name__, tmp_path, str(len(targets)), *names]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.stdout.strip() == target, done.stderr

    for name in names:
        learner, network, dtype, settings = CASES[name]
        oracle = getattr(oracles, learner.__name__)(network, start(name).weights, **settings)
        legs = [np.load(tmp_path / f"{name}.{leg}.npy") for leg in range(len(targets))]
        assert_close(np.concatenate(legs), oracle.run(*rows(name, len(targets))), dtype, name)


@pytest.mark.parametrize(
    ("triple", "features", "width", "count"),
    [
        ("x86_64-unknown-linux-gnu", "-avx", 16, 16),
        ("x86_64-pc-windows-msvc", "+avx,-avx512f", 32, 16),
        ("x86_64-unknown-linux-gnu", "+avx,+avx512f", 64, 32),
        ("aarch64-unknown-linux-gnu", "+neon", 16, 32),
        ("arm64-apple-darwin", "", 16, 32),
    ],
)
def test_the_registers_of_a_processor(triple, features, width, count):
    described = processor.Processor(triple, "generic", features)
    assert (described.vector_bytes, described.register_count) == (width, count)


if __name__ == "__main__":
    for case in sys.argv[3:]:
        run_a_leg(Path(sys.argv[1]), case, int(sys.argv[2]))
    _, cpu_name, _ = cpu_target.target_context.codegen().magic_tuple()
    print(cpu_name)
