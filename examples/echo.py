"""An echo canceller in C, which goes on learning there.

    python examples/echo.py

This exports an untrained `WOGD.fast`, and builds echo.c with it. It then plays a generated call
through that program. The loudspeaker is overdriven, and the room changes halfway.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

import numpy as np
from _common import Array, at_least, make_output_folder, print_table

import fastrnn as fr

PARTS = 8


def call(n_samples: int) -> tuple[Array, Array]:
    """What the loudspeaker plays, and what the microphone hears."""
    rng = np.random.default_rng(0)
    played = np.convolve(rng.normal(size=n_samples), 0.7 ** np.arange(20))[:n_samples]
    rooms = rng.normal(size=(2, 12)) * 0.8 ** np.arange(12)
    before, after = (np.convolve(np.tanh(0.6 * played), room)[:n_samples] for room in rooms)
    echo = np.where(np.arange(n_samples) < n_samples // 2, before, after)
    return played, echo + 0.01 * rng.normal(size=n_samples)


def build(model: fr.Model, folder: Path) -> Path:
    fr.export.to_c(model, folder, name="canceller")
    program, sources = folder / "echo", [Path(__file__).with_suffix(".c"), folder / "canceller.o"]
    subprocess.run(["cc", "-O2", "-I", folder, *sources, "-lm", "-o", program], check=True)
    return program


def decibels_removed(heard: Array, left: Array) -> Array:
    loud, quiet = (
        np.array([np.mean(part**2) for part in np.array_split(signal, PARTS)])
        for signal in (heard, left)
    )
    return np.asarray(10 * np.log10(loud / quiet))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rows", type=at_least(100), default=80_000, help="samples in the call (default: 80000)")
    add("--output", type=Path, default="results", help="folder for the program (default: results)")
    options = parser.parse_args(arguments)
    if not shutil.which("cc"):
        parser.error("this example needs a C compiler, under the name cc")
    make_output_folder(parser, options.output)

    model = fr.WOGD.fast(fr.Elman(1, 16))
    program = build(model, options.output.resolve())
    pairs = np.column_stack(call(options.rows)).astype(np.float32)
    done = subprocess.run([program], input=pairs.tobytes(), stdout=subprocess.PIPE, check=True)

    played, heard = pairs.T.astype(float)
    left = {"C": np.frombuffer(done.stdout, np.float32), "Python": heard - model.run(played, heard)}
    removed = {name: dict(enumerate(decibels_removed(heard, left[name]), 1)) for name in left}
    print_table("Decibels of echo removed, in each eighth of the call", removed)
    print(f"\nBuilt {program}")


if __name__ == "__main__":
    main()
