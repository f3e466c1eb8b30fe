"""Each target's object is linked into a C program, and run natively or under QEMU."""

import copy
import platform
from pathlib import Path

import numpy as np
import pytest

import fastrnn as fr
from tests.agreement import assert_close
from tests.registry import CASES, frozen

from .support import STRICT, needs, on_linux, printed_by

HERE = Path(__file__).parent
SEMIHOSTED = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", HERE / "cortex_m7.c"]
BOARD = ["-machine", "mps2-an500", "-display", "none", "-semihosting", "-kernel"]
# The command that links a program, and the one that runs it.
EMULATORS = {
    "x86-64": (["cc"], ["qemu-x86_64", "-cpu", "Opteron_G1"]),  # nothing newer than SSE2
    "aarch64": (["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64", "-cpu", "cortex-a53"]),
    "cortex-m7": (
        ["arm-none-eabi-gcc", "-mcpu=cortex-m7", "-mfloat-abi=hard", "-mfpu=fpv5-d16", *SEMIHOSTED],
        ["qemu-system-arm", *BOARD],
    ),
}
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
    "frozen-lstm",
    "frozen-gru",
]


def c_array(name, values):
    cells = ", ".join("NAN" if np.isnan(v) else float(v).hex() for v in values.ravel())
    return f"static const net_real {name}[] = {{{cells or 0}}};\n"


def assert_agrees(case, target, link, launch, folder):
    """A model that has begun to learn goes on in C as it does in Python."""
    model = case.make()
    model.run(*case.rows(45, seed=1))
    X, y = (rows.astype(model.dtype) for rows in case.rows(180))
    fr.export.to_c(model, folder, name="net", target=target)
    rows = f"#include <math.h>\n#define N_ROWS {len(y)}\n{c_array('X', X)}{c_array('Y', y)}"
    (folder / "rows.h").write_text(rows)
    sources = HERE / "driver.c", "net.o"
    printed_by(*link, "-std=c11", *STRICT, "-I.", *sources, "-lm", "-o", "driver", cwd=folder)
    answers = np.array(printed_by(*launch, "./driver", cwd=folder).split(), float)

    twin = copy.deepcopy(model)
    before = twin.run(X[:90], y[:90])
    twin.reset_state()
    expected = np.concatenate([before, twin.run(X[90:], y[90:])])
    assert_close(answers.reshape(expected.shape), expected, model.dtype)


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
