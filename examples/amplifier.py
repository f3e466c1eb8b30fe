"""Identify a nonlinear amplifier online, freeze the model, and score it on new input.

    python examples/amplifier.py

The amplifier compresses its peaks, sags as it warms, and rings a little. Its input is in volts and
its output in the counts of a converter, and the learners take both as they are.
"""

import numpy as np
from _common import Array, make_output_folder, new_figure, new_parser, print_table, save

import fastrnn as fr

TAPS = 8


def record(n_rows: int, seed: int) -> tuple[Array, Array]:
    """Volts in, and counts out."""
    rng = np.random.default_rng(seed)
    volts = 0.01 * np.convolve(rng.normal(size=n_rows), [0.5, 0.7, 0.5], "same")
    drive = 80 * volts
    warmth = np.convolve(drive**2, 0.2 * 0.8 ** np.arange(40))[:n_rows]
    rung = np.convolve(np.tanh(drive) / (1 + 0.3 * warmth), [1.0, 0.4, -0.25, 0.1])[:n_rows]
    return volts, 2048 + 900 * rung + rng.normal(0, 3, n_rows)


def decibels(guesses: Array, counts: Array) -> float:
    return float(10 * np.log10(np.mean((guesses - counts) ** 2) / counts.var()))


def best_linear_filter(training: tuple[Array, Array], volts: Array) -> Array:
    """Fitted by least squares to the whole training record, with twice the taps."""

    def features(x: Array) -> Array:
        lags = [np.pad(x, (lag, 0))[: len(x)] for lag in range(2 * TAPS)]
        return np.column_stack([*lags, np.ones(len(x))])

    return np.asarray(features(volts) @ np.linalg.lstsq(features(training[0]), training[1])[0])


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, seeds=3, rows=50_000)
    options = parser.parse_args(arguments)
    make_output_folder(parser, options.output)
    training, (volts, counts) = record(options.rows, seed=0), record(5000, seed=1)

    shown = {"linear filter": best_linear_filter(training, volts)}
    table = {"linear filter": {"frozen": decibels(shown["linear filter"], counts)}}
    for name, preset, n_hidden in (("WOGD.fast", fr.WOGD.fast, 16), ("EKF.fast", fr.EKF.fast, 8)):
        online, frozen, half = [], [], options.rows // 2
        for seed in range(options.seeds):
            learner = preset(fr.Elman(1, n_hidden), taps=TAPS, seed=seed)
            online.append(decibels(learner.run(*training)[half:], training[1][half:]))
            model = learner.frozen()
            model.reset_state()  # the new input does not follow on from the old
            shown[name] = model.run(volts)
            frozen.append(decibels(shown[name], counts))
        table[name] = {
            "frozen": float(np.median(frozen)),
            "frozen, worst": max(frozen),
            "online": float(np.median(online)),
        }
    print_table(f"Error in dB: the median of {options.seeds} seeds, and the worst", table)

    figure, (panel,) = new_figure(["What each frozen model misses, in counts"], n_columns=1)
    for name, guesses in shown.items():
        panel.plot((guesses - counts)[-200:], linewidth=1, label=name)
    panel.legend()
    save(figure, options.output / "amplifier.png")


if __name__ == "__main__":
    main()
