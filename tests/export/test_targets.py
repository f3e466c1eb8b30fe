"""Each target's object is linked into a C program, and run natively or in an emulator."""

import copy
import platform
import subprocess

import numpy as np
import pytest

import fastrnn as fr
from bench.export import firmware
from fastrnn._export import header
from fastrnn._export.targets import TARGETS
from tests.agreement import assert_close
from tests.registry import CASES, frozen

from .emulators import COMPILERS, EMULATORS, HERE, arm_compiler, c_rows, riscv_compiler
from .support import STRICT, assert_has_taken, needs, on_linux, printed_by

MODELS = {name: case for name, case in CASES.items() if not case.raw}
MODELS["frozen-lstm"] = frozen(fr.LSTM(1, 9), dtype="float32")
MODELS["frozen-gru"] = frozen(fr.GRU(2, 16, 2, taps=2, recurrent_bias=True), dtype="float32")
EMULATED = [
    "wogd-lstm",
    "wogd-fast",
    "ragd",
    "ekf-elman",
    "wogd-taps-delay",
    "ragd-delay",
    "wogd-long-taps",
    "frozen-lstm",
    "frozen-gru",
]


def assert_agrees(case, target, link, launch, folder):
    """A model that has begun to learn goes on in C as it does in Python, and then comes back."""
    model = case.make()
    model.run(*case.rows(45, seed=1))
    X, y = (rows.astype(model.dtype) for rows in case.rows(180))
    weights = np.resize([1, 0.5, 0, 2], len(y))
    fr.export.to_c(model, folder, name="net", target=target)
    (folder / "rows.h").write_text(c_rows(X=X, Y=y, WEIGHTS=weights))
    sources = HERE / "driver.c", "net.o"
    printed_by(*link, "-std=c99", *STRICT, "-I.", *sources, "-lm", "-o", "driver", cwd=folder)
    answers, counts, *states = printed_by(*launch, "./driver", cwd=folder).splitlines()

    # Long taps learn in single precision, whatever the model's is.
    precision = "float32" if case.learns and "F" in model.weights else model.dtype
    twin = copy.deepcopy(model)
    before = twin.run(X[:90], y[:90])
    twin.reset_state()
    expected = np.concatenate([before, twin.run(X[90:], y[90:], weight=weights[90:])])
    assert_close(np.array(answers.split(), float).reshape(expected.shape), expected, precision)
    assert counts == f"{twin.n_rows} {twin.n_ignored}"

    learned, taker = (fr.export.from_c(folder, bytes.fromhex(s), name="net") for s in states)
    assert_has_taken(taker, learned)
    assert taker.n_rows == model.n_rows
    learned.save(folder / "saved")
    later = case.rows(40, seed=2)
    assert_close(fr.load(folder / "saved").run(*later), twin.run(*later), precision)


@needs("cc")
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", MODELS)
def test_every_model_on_this_processor(name, tmp_path):
    assert_agrees(MODELS[name], "native", ["cc"], [], tmp_path)


@needs("cc")
@on_linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_portable_x86(tmp_path):
    assert_agrees(MODELS["ekf-elman"], "x86-64", ["cc"], [], tmp_path)


@pytest.mark.emulated
@pytest.mark.parametrize("name", EMULATED)
@pytest.mark.parametrize("target", EMULATORS)
def test_under_emulation(target, name, tmp_path):
    """These fail without their tools, since they run only when they are asked for."""
    assert_agrees(MODELS[name], target, *EMULATORS[target], tmp_path)


@pytest.mark.emulated
def test_the_firmware_benchmark_counts_the_work_of_each_row():
    learning, predicting = firmware.measure("RAGD", "cortex-m7", "float32", n_rows=100)
    n_weights = sum(w.size for w in firmware.MODELS["RAGD"]("float32").weights.values())
    assert n_weights < predicting["mean"] < learning["mean"] <= learning["worst"]
    assert predicting["worst"] == pytest.approx(predicting["mean"], rel=0.02)
    assert min(learning["flash"], learning["state"]) > 4 * n_weights
    assert 0 < learning["stack"] < 4096


def test_every_target_has_an_emulator():
    assert {"native", *EMULATORS} == set(TARGETS)


def compile_header(target, compiler, folder, source=""):
    """What the compiler objects to, if anything."""
    (folder / "net.h").write_text(header.text(MODELS["ragd"].make(), "net", target, 64))
    (folder / "main.c").write_text(f'#include "net.h"\n{source}\n')
    command = [*compiler, *STRICT, "-Wundef", "-fsyntax-only", "main.c"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


@needs("cc")
@pytest.mark.parametrize("target", ["cortex-m7", "cortex-m4f", "cortex-m33", "riscv32", "wasm32"])
def test_a_header_for_another_processor_says_what_it_needs(target, tmp_path):
    assert f"net.o needs {TARGETS[target].needs}" in compile_header(target, ["cc"], tmp_path)


# Beside each target's own compiler, which fits only that target unless it is listed here.
OTHER_COMPILERS = [
    (COMPILERS["cortex-m7"], {"cortex-m7", "cortex-m4f"}),
    (arm_compiler("cortex-m7", "hard", "fpv5-sp-d16"), {"cortex-m4f"}),
    (arm_compiler("cortex-m33", "hard", "fpv5-sp-d16"), {"cortex-m4f"}),
    (arm_compiler("cortex-m33+nodsp", "softfp", "fpv5-sp-d16"), set()),
    (arm_compiler("cortex-m33", "soft", "auto"), set()),
    (arm_compiler("cortex-m4", "softfp", "fpv4-sp-d16"), set()),
    (arm_compiler("cortex-m0plus", "soft", "auto"), set()),
    (arm_compiler("cortex-a7", "hard", "vfpv4"), set()),
    (["clang", "--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4"], {"cortex-m4f"}),
    (riscv_compiler("rv32imac", "ilp32"), {"riscv32"}),
    (riscv_compiler("rv32imafc", "ilp32f"), set()),
    (riscv_compiler("rv32i", "ilp32"), set()),
    (riscv_compiler("rv32emac", "ilp32e"), set()),
    (riscv_compiler("rv64imac", "lp64"), set()),
    (["cc", "-m32"], set()),
]


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("compiler", "fitting"),
    [*((c, {t}) for t, c in COMPILERS.items() if t != "cortex-m7"), *OTHER_COMPILERS],
)
def test_a_header_compiles_only_where_its_object_fits(compiler, fitting, tmp_path):
    objections = {target: compile_header(target, compiler, tmp_path) for target in COMPILERS}
    assert {target for target in COMPILERS if not objections[target]} == fitting
    assert all("net.o needs" in objections[target] for target in COMPILERS.keys() - fitting)


@pytest.mark.emulated
@pytest.mark.parametrize("target", COMPILERS)
def test_a_state_is_aligned_for_doubles_and_may_come_from_malloc(target, tmp_path):
    bounds = "8 <= _Alignof(net_state) && _Alignof(net_state) <= _Alignof(max_align_t)"
    source = f'_Static_assert({bounds}, "");'
    assert not compile_header(target, [*COMPILERS[target], "-std=c11"], tmp_path, source)
