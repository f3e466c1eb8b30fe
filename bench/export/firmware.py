"""What an export takes of a microcontroller: flash, state, stack, and instructions a row.

QEMU counts the instructions, so the figures do not depend on this machine or on its load. Each row
of NARMA-10 is a call of its own. Flash is what the model adds to a linked program, with the
routines that it brings in. This needs the tools of `make test-platforms ARGS="--on exports"`.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report
from tests.export.emulators import COMPILERS, EMULATORS, c_rows
from tests.export.support import printed_by

SOURCE = Path(__file__).with_suffix(".c")
TARGETS = "cortex-m7", "cortex-m4f"
KNOWN_INSTRUCTIONS = 1_000_000
CLOCK = ["-icount", "shift=8"]  # several of the timer's ticks to each instruction


def fast(dtype: str) -> fr.Learner:
    return fr.WOGD.fast(fr.Elman(1, 16), dtype=dtype)


MODELS: dict[str, Callable[[str], Any]] = {
    "frozen": lambda dtype: fast(dtype).frozen(),
    "RAGD": lambda dtype: fr.RAGD(fr.OutputFeedback(1, 16), dtype=dtype),
    "RAGD, unscaled": lambda dtype: fr.RAGD(fr.OutputFeedback(1, 16), dtype=dtype, scale=False),
    "TBPTT": lambda dtype: fr.TBPTT(fr.Elman(1, 16), dtype=dtype),
    "WOGD.fast": fast,
}


def flash(target: str, folder: Path) -> int:
    sizes = []
    for program in ["-DSIZE_ONLY=1", "net.o"], ["-DSIZE_ONLY=0"]:
        link = [*COMPILERS[target], "-O2", "--specs=nosys.specs", "-Wl,--gc-sections", "-I."]
        printed_by(*link, SOURCE, *program, "-lm", "-o", "least", cwd=folder)
        text, data = printed_by("arm-none-eabi-size", "least", cwd=folder).split()[6:8]
        sizes.append(int(text) + int(data))
    return sizes[0] - sizes[1]


def run(target: str, folder: Path, learns: bool) -> dict[str, int]:
    link, (emulator, *board) = EMULATORS[target]
    defines = f"-DKNOWN_INSTRUCTIONS={KNOWN_INSTRUCTIONS}", f"-DLEARNS={learns:d}"
    printed_by(*link, "-O2", "-I.", *defines, SOURCE, "net.o", "-lm", "-o", "rows", cwd=folder)
    printed = printed_by(emulator, *CLOCK, *board, "rows", cwd=folder)
    state, stack, known, *ticks = map(int, printed.split())
    instructions = np.array(ticks) * KNOWN_INSTRUCTIONS / known
    mean, worst = round(instructions.mean()), round(instructions.max())
    return {"state": state, "stack": stack, "mean": mean, "worst": worst}


def measure(name: str, target: str, dtype: str, n_rows: int) -> list[dict[str, Any]]:
    """A learner is also measured without targets, as a state with a deadline runs."""
    model, (X, y) = MODELS[name](dtype), fr.datasets.narma(n_rows)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        fr.export.to_c(model, folder, name="net", target=target)
        (folder / "rows.h").write_text(c_rows(X=X, Y=y))
        row = {"model": name, "target": target, "flash": flash(target, folder)}
        rows = [row | run(target, folder, learns=True)]
        if isinstance(model, fr.Learner):
            rows.append(row | {"model": f"{name}, no targets"} | run(target, folder, learns=False))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--rows", type=int, default=4000)
    options = parser.parse_args()
    rows = [
        row
        for target in TARGETS
        for name in options.models
        for row in measure(name, target, options.dtype, options.rows)
    ]
    report.print_tables(tables := {f"Bytes, and instructions a row, in {options.dtype}": rows})
    report.save("firmware", tables)


if __name__ == "__main__":
    main()
