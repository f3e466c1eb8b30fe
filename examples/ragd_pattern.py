"""Storing and recalling a 10x10 pattern: section 4.3 of Wu, Yang and Song (2008).

    python examples/ragd_pattern.py

Prints a table and draws the chapter's figures 14 to 18. A pattern is stored from the row after
which the MSE per pixel stays below 0.001. It is recalled if, at frozen weights, every sign is right
after 10 iterations from a cue. The inverted cue is a control: an associative memory would not
recall from it.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from _common import Array, make_output_folder, new_figure, new_parser, print_table, save
from _ragd import STARTS, Builder, draw_errors, squared_errors, train
from matplotlib.figure import Figure

import fastrnn as fr

# The chapter gives the rate of 0.028 but no depth.
LEARNERS: dict[str, Builder] = {
    "RAGD": fr.RAGD,
    "BPTT, depth 3": partial(fr.TBPTT, optimizer="sgd", lr=0.028, depth=3),
    "RAGD, not recurrent": partial(fr.RAGD, recurrent=False),
    "BPTT, depth 0": partial(fr.TBPTT, optimizer="sgd", lr=0.028, depth=0),
}
NETWORK = fr.OutputFeedback(n_inputs=0, n_hidden=50, n_outputs=100, output_taps=(1,))
THRESHOLD, N_FLIPPED, N_ITERATIONS = 1e-3, 40, 10


def noisy(pattern: Array, seed: int) -> Array:
    flipped = np.random.default_rng([seed, 2]).permutation(len(pattern)) < N_FLIPPED
    return np.where(flipped, -pattern, pattern)


def recall(learner: Any, cue: Array) -> Array:
    """The network's outputs as it runs freely from the cue; NaN if its training diverged."""
    try:
        learner.reset_state(outputs=cue)
        return np.asarray(learner.run(steps=N_ITERATIONS))
    except fr.DivergenceError:
        return np.full((N_ITERATIONS, len(cue)), np.nan)


def rows_to_store(squares: Array) -> float:
    if squares[-1] >= THRESHOLD:
        return np.inf
    return float(np.flatnonzero(squares >= THRESHOLD).max(initial=-1) + 1)


def score(build: Builder, start: str, n_rows: int, n_seeds: int) -> dict[str, float]:
    rows, recalled = [], []
    for seed in range(n_seeds):
        X, y = fr.datasets.binary_pattern(n_rows, seed=seed)
        learner, predicted = train(build, NETWORK, start, seed, X, y)
        rows.append(rows_to_store(squared_errors(predicted, y)))
        cues = noisy(y[0], seed), -y[0]
        recalled.append([np.all(np.sign(recall(learner, cue)[-1]) == y[0]) for cue in cues])
    from_noisy, from_inverted = np.sum(recalled, axis=0)
    return {
        "stored": int(np.isfinite(rows).sum()),
        "median rows to store": float(np.median(rows)),
        f"recalled from {N_FLIPPED} flips": from_noisy,
        "from the inverse": from_inverted,
    }


def filmstrips(title: str, strips: dict[str, Array], labels: list[str], pattern: Array) -> Figure:
    """A row of images for each model, in black and white, with the wrong pixels in red."""
    figure = Figure(figsize=(1.4 + len(labels), 0.8 + len(strips)), layout="constrained")
    figure.suptitle(f"{title} (wrong pixels in red)", fontsize="medium")
    grid = figure.subplots(len(strips), len(labels), subplot_kw={"xticks": [], "yticks": []})
    colours = np.array([(1, 1, 1), (0.15, 0.15, 0.15), (0.9, 0.3, 0.25)])
    for panels, (name, frames) in zip(grid, strips.items(), strict=True):
        panels[0].set_ylabel(name, rotation=0, ha="right", va="center", fontsize="small")
        for panel, frame in zip(panels, frames, strict=True):
            kinds = np.where(np.sign(frame) == pattern, pattern > 0, 2)
            panel.imshow(colours[kinds.reshape(10, 10)])
    for panel, label in zip(grid[0], labels, strict=True):
        panel.set_title(label, fontsize="small")
    return figure


def draw(n_rows: int, folder: Path) -> None:
    X, y = fr.datasets.binary_pattern(n_rows, seed=0)
    pattern, cue = y[0], noisy(y[0], seed=0)
    rows = [row for row in (0, 1, 3, 10, 30, 100, 300) if row < n_rows - 1] + [n_rows - 1]
    iterations = np.array([1, 2, 3, 5, N_ITERATIONS])
    training, recalling = {}, {}
    figure, panels = new_figure([f"Figure 16: {start} weights" for start in STARTS], n_columns=2)
    for start, ax in zip(STARTS, panels, strict=True):
        runs = {name: train(build, NETWORK, start, 0, X, y) for name, build in LEARNERS.items()}
        draw_errors(y, {name: run[1] for name, run in runs.items()}, 1, ax)
        ax.set(xlim=(0, n_rows if start == "wide" else 40), ylim=(THRESHOLD**2, 1e3))
        for name, (learner, predicted) in list(runs.items())[:2]:
            label = f"{name}\n{start} weights"
            training[label] = np.vstack([pattern, predicted[rows]])
            recalling[label] = np.vstack([pattern, cue, recall(learner, cue)[iterations - 1]])
    save(figure, folder / "ragd_pattern_errors.png")

    labels = ["pattern", *(f"row {row}" for row in rows)]
    figure = filmstrips("Figures 14 and 15: training", training, labels, pattern)
    save(figure, folder / "ragd_pattern_training.png")
    labels = ["pattern", "cue", *(f"iteration {i}" for i in iterations)]
    figure = filmstrips("Figures 17 and 18: recall", recalling, labels, pattern)
    save(figure, folder / "ragd_pattern_recall.png")


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, seeds=20, rows=1_000)
    options = parser.parse_args(arguments)
    make_output_folder(parser, options.output)
    table = {
        (start, name): score(build, start, options.rows, options.seeds)
        for start in STARTS
        for name, build in LEARNERS.items()
    }
    print_table(f"Storing and recalling a pattern (counts out of {options.seeds} runs)", table)
    draw(options.rows, options.output)


if __name__ == "__main__":
    main()
