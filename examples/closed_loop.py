"""Identify an unknown plant while steering it, with no Python in the loop.

    python examples/closed_loop.py

At each tick the controller asks the model what each of a few inputs would do, applies the one that
comes closest to the reference, and lets the model learn from the plant's answer. Half way through,
the plant's gain drops.
"""

import time
from typing import Any

import numba
import numpy as np
from _common import Array, make_output_folder, new_figure, new_parser, print_table, save

import fastrnn as fr
from fastrnn import jit

CANDIDATES = np.linspace(-1.5, 1.5, 61)
DITHER = 0.02  # keeps the plant excited, or there would be nothing to learn from
SHOWN = 300  # ticks in each panel


@numba.njit
def steer(state: Any, reference: Array, dither: Array) -> Array:
    """The plant's output at each tick."""
    outputs, guess, y = np.empty(len(reference)), np.empty(1), 0.0
    for tick in range(len(reference)):
        u, least_miss = 0.0, np.inf
        for candidate in CANDIDATES:
            jit.predict(state, (candidate, y), guess)
            if abs(guess[0] - reference[tick]) < least_miss:
                u, least_miss = candidate, abs(guess[0] - reference[tick])
        u += dither[tick]
        gain = 1.0 if tick < len(reference) // 2 else 0.6
        outputs[tick] = 0.8 * y / (1 + y * y) + gain * (u + 0.3 * u**3)
        jit.step(state, (u, y), outputs[tick], guess)
        y = outputs[tick]
    return outputs


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, seeds=5, rows=20_000)
    options = parser.parse_args(arguments)
    make_output_folder(parser, options.output)
    reference = 0.8 * np.sin(np.arange(options.rows) / 15)
    table, half = {}, options.rows // 2
    for seed in range(options.seeds):
        model = fr.EKF(fr.Elman(n_inputs=2, n_hidden=8), measurement_noise=0.01, seed=seed)
        dither = np.random.default_rng(seed).normal(0, DITHER, options.rows)
        steer(jit.state(model), reference[:0], dither)  # compiles
        begun = time.perf_counter()
        outputs = steer(jit.state(model), reference, dither)
        seconds, misses = time.perf_counter() - begun, np.abs(outputs - reference)
        table[f"seed {seed}"] = {
            "miss, first 50 ticks": misses[:50].mean(),
            "miss, last 50": misses[-50:].mean(),
            "rows learned": model.n_rows,
            "microseconds a tick": 1e6 * seconds / options.rows,
        }
    print_table(f"Tracking, with {len(CANDIDATES)} predictions and one step a tick", table)

    figure, panels = new_figure(["Learning from nothing", "The plant's gain drops"], n_columns=2)
    for panel, start in zip(panels, (0, max(half - SHOWN // 3, 0)), strict=True):
        ticks = np.arange(start, min(start + SHOWN, options.rows))
        panel.plot(ticks, np.column_stack([reference, outputs])[ticks], label=["wanted", "plant"])
        panel.set_xlabel("tick")
        panel.legend(loc="lower right")
    save(figure, options.output / "closed_loop.png")


if __name__ == "__main__":
    main()
