"""An echo canceller in C, which goes on learning there.

    python examples/echo.py

This exports an untrained `WOGD.fast`, and builds echo.c with it. It then plays a generated call
through that program, whose callback predicts while a worker thread learns. The room rings for 400
samples, and changes halfway. Beside it stand Python, which learns at once, and NLMS filters.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

import numpy as np
from _common import Array, at_least, make_output_folder, print_table

import fastrnn as fr

SOURCE = Path(__file__).with_suffix(".c")
PARTS = 8
ROOM, TAPS = 400, 512


def call(n_samples: int) -> tuple[Array, Array]:
    """What the loudspeaker plays, and what the microphone hears."""
    rng = np.random.default_rng(0)
    played = np.convolve(rng.normal(size=n_samples), 0.7 ** np.arange(20))[:n_samples]
    rooms = 0.1 * rng.normal(size=(2, ROOM)) * np.exp(-4 * np.arange(ROOM) / ROOM)
    rooms[:, :30] = 0  # while the sound is on its way
    before, after = (np.convolve(played, room)[:n_samples] for room in rooms)
    echo = np.where(np.arange(n_samples) < n_samples // 2, before, after)
    return played, echo + 0.01 * rng.normal(size=n_samples)


def canceller() -> fr.Learner:
    return fr.WOGD.fast(fr.Elman(1, 16, long_taps=TAPS))


def nlms(played: Array, heard: Array, rate: float) -> Array:
    """The echo that normalised least mean squares predicts."""
    taps, echo, padded = np.zeros(TAPS), np.empty(len(heard)), np.r_[np.zeros(TAPS - 1), played]
    for t, recent in enumerate(np.lib.stride_tricks.sliding_window_view(padded, TAPS)):
        echo[t] = taps @ recent
        taps += rate * (heard[t] - echo[t]) / (recent @ recent + 1e-4 * TAPS) * recent
    return echo


def build(model: fr.Model, folder: Path, source: Path = SOURCE) -> Path:
    fr.export.to_c(model, folder, name="canceller")
    program, options = folder / source.stem, ["-O2", "-pthread", "-I", folder, "-I", SOURCE.parent]
    subprocess.run(
        ["cc", *options, source, folder / "canceller.o", "-lm", "-o", program], check=True
    )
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

    model = canceller()
    program = build(model, options.output.resolve())
    pairs = np.column_stack(call(options.rows)).astype(np.float32)
    done = subprocess.run([program], input=pairs.tobytes(), stdout=subprocess.PIPE, check=True)

    played, heard = pairs.T.astype(float)
    left = {"C": np.frombuffer(done.stdout, np.float32), "Python": heard - model.run(played, heard)}
    left |= {f"NLMS, rate {rate}": heard - nlms(played, heard, rate) for rate in (0.2, 0.5, 1)}
    removed = {name: dict(enumerate(decibels_removed(heard, left[name]), 1)) for name in left}
    print_table("Decibels of echo removed, in each eighth of the call", removed)
    print(f"\nBuilt {program}")


if __name__ == "__main__":
    main()
