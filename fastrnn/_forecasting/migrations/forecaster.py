"""The Forecasters of formats 1 to 3.

From format 1, the scales, lags, least squares, network, rankings, widths, waiting rows and counts
carry over. On the first call, the periods and the experts of later steps start from the lags. From
later formats, every array carries over. Arrays that a format lacks take their initial values.
"""

import re
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._runtime.arrays import Arrays, prefixed, under
from ..._saving import migrations as learners
from ..._saving.files import Header

Array = NDArray[Any]

_NORMAL = np.sqrt(np.pi / 2)
_LONGEST_PERIOD = {344: 680, 1360: 2032, 8: 8}
_LAGS_BEYOND_LONGEST, _SLACK = 40, 32
_SIZE, _FACTOR, _COUNT = 4, 5, 6  # of format 1's terms for a step; the weights come before
_SCALER = (
    *("anchor", "unit", "count", "centre", "spread", "pace", "tempo", "reading", "stillness"),
    *("streak", "evidence", "new_count", "new_mean", "new_pace"),
)


def to_format_2(header: Header, streams: Arrays) -> tuple[Header, Arrays]:
    """Each array has a first axis over the streams."""
    settings, recipe, old = header["settings"], header["recipe"], under("model.", streams)
    predictor = under("predictor.", old)
    if settings["learner"] == "auto":
        recipe = recipe | {"longest_period": _LONGEST_PERIOD[recipe["longest_period"]]}
        networks = under("networks.", predictor)
    else:
        recipe, networks = learners.to_format_2(recipe, under("networks.", predictor), "0.rule.")
    longest = recipe.get("longest_period", 8)
    reach = settings["delay"] + settings["horizon"]

    new = prefixed("predictor.networks.", networks) | _timeline(old, settings)
    new |= prefixed("predictor.signals.", _signals(under("signals.", predictor)))
    for name, array in under("committees.", predictor).items():
        if ".features." not in name and not name.endswith(".last"):
            new[f"predictor.committees.{name}"] = array
    for k in range(settings["n_outputs"]):
        target = _target(predictor, k, settings["n_inputs"] + k, streams["n_rows"])
        target |= _lags_and_season(predictor, k, longest, min(reach - 1, longest))
        new |= prefixed(f"predictor.signals.targets.{k}.", target)
        new |= _next_interval(old, k, settings["level"], settings["delay"])
        if reach > 1:
            new |= prefixed(f"backtests.0.outlooks.{k}.", _outlook(old, k, settings["level"]))
    kept = {name: streams[name] for name in ("n_rows", "has_diverged")}
    return header | {"recipe": recipe, "is_partial": True}, kept | prefixed("model.", new)


def _signals(old: Arrays) -> Arrays:
    return {
        **{f"scaler.{name}": old[f"scaler.{name}"] for name in _SCALER},
        **{f"counts.{name}": old[f"scaler.n_{name}"] for name in ("outliers", "shifts", "stuck")},
        **{
            f"inputs.{name}": old[name] for name in ("complete_share", "n_learned", "depth", "idle")
        },
        "inputs.past": old["inputs"],
        "scaler.n_regimes": old["scaler.upsets"],
        "pause": old["pause"],
    }


def _target(predictor: Arrays, k: int, column: int, n_rows: Array) -> Arrays:
    old = under("signals.", predictor)
    scaler = {
        name: array[:, column] for name, array in under("scaler.", old).items() if array.ndim > 1
    }
    anchor, unit, extremes = scaler["anchor"], scaler["unit"], old["extremes"][:, k]
    # One outlier was not believed. From the second in a row, it was repeated.
    is_held = scaler["streak"] == 1
    last = np.where(is_held, anchor + unit * old["targets"][:, k, 0], scaler["reading"])
    ends = np.where(
        scaler["count"][:, None] > 0, anchor[:, None] + unit[:, None] * extremes, np.nan
    )
    count = np.minimum(n_rows, 1000.0)
    return {
        "cleaner.gate.usual": unit * scaler["pace"],
        "cleaner.gate.median": unit * scaler["pace"],
        "cleaner.gate.recent": unit * scaler["pace"] * scaler["tempo"],
        "cleaner.gate.n_changes": np.maximum(scaler["count"] - 1, 0),
        "cleaner.gate.n_believed": np.where(scaler["count"] > 0, np.minimum(count, 200), 0),
        "cleaner.last": last,
        "guard.losses": np.sqrt(20)
        * unit[:, None]
        * np.stack([_NORMAL * predictor["lasting_error"][:, k], scaler["pace"]], -1),
        "guard.range.ends": ends,
        "guard.range.count": count,
        "range.ends": extremes,
        "range.count": count,
        "stride": old["stride"][:, k],
        "gap": old["gap"][:, k],
        "is_begun": old["is_begun"][:, k].astype(np.int64),
    }


def _lags_and_season(predictor: Arrays, k: int, longest: int, extra_lags: int) -> Arrays:
    values = predictor["signals.targets"][:, k]
    # Before the first reading, the past was filled with it.
    differs = values != values[:, -1:]
    depth = np.where(differs.any(axis=1), values.shape[1] + 1 - differs[:, ::-1].argmax(axis=1), 1)
    depth *= predictor["signals.is_begun"][:, k] > 0
    length = longest + _LAGS_BEYOND_LONGEST + extra_lags + _SLACK
    new = {
        "lags.buffer": np.pad(values, [(0, 0), (0, length - values.shape[1])], mode="edge"),
        "lags.marks": (np.arange(length) < depth[:, None]).astype(np.uint8),
        "lags.depth": depth.astype(np.int64),
        "lags.time": depth.astype(np.int64),
    }
    if old := under(f"committees.{k}.features.season.", predictor):
        covariance = np.clip(old["covariance"], -1e30, 1e30).astype(np.float32)
        new |= {
            "season.covariance": np.pad(covariance, [(0, 0), (0, longest - covariance.shape[1])]),
            "season.echoes": old["lags"],
            "season.weights": old["weights"],
            "season.count": old["count"].astype(float),
            "season.variogram": _variogram(values, depth, longest),
            "season.n_compared": np.maximum(depth - 1.0, 0),
        }
    return new


def _variogram(values: Array, depth: Array, n_lags: int) -> Array:
    """The mean squared difference at each lag, over the newest `depth` values."""
    size = 2 * max(n_lags, values.shape[1])
    stored = np.arange(values.shape[1]) < depth[:, None]
    x = np.clip(values - values[:, :1], -1e15, 1e15) * stored
    ones, plain, squares = (np.fft.rfft(each, size) for each in (stored, x, x * x))
    sums = np.fft.irfft(2 * (ones * squares.conj()).real - 2 * np.abs(plain) ** 2)[:, :n_lags]
    pairs = depth[:, None] - np.arange(n_lags)
    return np.where(pairs > 0, np.maximum(sums, 0) / np.maximum(pairs, 1), 0).astype(np.float32)


def _gaussian_knots(level: float) -> Array:
    edge = NormalDist().inv_cdf(0.5 + level / 2)
    knots: Array = _NORMAL * np.array(
        [-edge - 0.8, -edge, -edge / 2, 0, edge / 2, edge, edge + 0.8]
    )
    return knots


def _next_interval(old: Arrays, k: int, level: float, delay: int) -> Arrays:
    counts = np.minimum(old["scores.n_calibrated"][:, [k, k]], 300)
    return {
        f"volatilities.{k}.recent": old["predictor.recent_error"][:, k],
        f"volatilities.{k}.lasting": old["predictor.lasting_error"][:, k],
        f"volatilities.{k}.count": old["predictor.count"][:, k],
        f"uncertainties.{k}.knots": old["scores.factor"][:, k, None, None] * _gaussian_knots(level),
        f"uncertainties.{k}.n_trials": old["scores.n_calibrated"][:, k, None],
        f"uncertainties.{k}.sizes": np.stack(
            [np.full_like(counts, np.sqrt(delay + 1)), counts], -1
        ),
    }


def _outlook(old: Arrays, k: int, level: float) -> Arrays:
    """The widths of later steps, and the weight that the rollout had among its rivals."""
    terms = old["audit.terms"][:, 1, :, k]
    n_streams, reach, _ = terms.shape
    recent, lasting, motion = (
        old[f"predictor.{name}"][:, k, None] for name in ("recent_error", "lasting_error", "motion")
    )
    steps = np.arange(reach)
    share = 0.75 * steps / (steps + 4)
    old_scale = (lasting + (recent - lasting) / (2 + steps)) ** (1 - share) * motion**share
    new_scale = lasting + (recent - lasting) / (2 + np.sqrt(reach // 2))
    sizes = (
        terms[..., _FACTOR] * terms[..., _SIZE] * old_scale / np.where(new_scale > 0, new_scale, 1)
    )

    nodes = 2 ** np.arange(reach.bit_length() + 1)
    nearest = np.minimum(nodes, reach) - 1
    counts = np.where(sizes[:, nearest] > 0, np.minimum(terms[:, nearest, _COUNT] / 4, 100), 0)
    at_nodes = np.where(counts > 0, sizes[:, nearest], nodes ** (1 / 3))
    n_bands = (reach - 1).bit_length() + 1
    middles = np.minimum(3 * 2 ** np.arange(n_bands) // 4, reach - 1)
    rollout = terms[:, middles, :1]
    return {
        "uncertainty.sizes": np.stack([at_nodes, counts], axis=-1),
        "uncertainty.by_step": np.stack(
            [np.ones_like(sizes), (sizes > 0) * (terms[..., _COUNT] >= 8)], -1
        ),
        "uncertainty.knots": np.tile(_gaussian_knots(level), (n_streams, n_bands, 1)),
        "uncertainty.n_trials": terms[:, middles, _COUNT],
        "blend.weights": np.concatenate([rollout, (1 - rollout) * [0.3, 0.7]], axis=-1),
    }


def _timeline(old: Arrays, settings: Header) -> Arrays:
    n_inputs, n_outputs, delay = settings["n_inputs"], settings["n_outputs"], settings["delay"]
    ring, newest, totals = old["queue.ring"], old["queue.newest"], old["scores.totals"]
    slots = (newest[:, None] - np.arange(delay, -1, -1)) % ring.shape[1]
    rows = np.take_along_axis(ring, slots[..., None], axis=1)
    mean, width, last = (rows[..., n_inputs + n_outputs + i :: 3] for i in range(3))
    scale = width / (old["scores.factor"][:, None] * _gaussian_knots(settings["level"])[-2])
    answers = np.stack([mean, mean - width, mean + width, scale, last, last], axis=-1)
    flat = answers.reshape(len(ring), delay + 1, 6 * n_outputs)
    return {
        "queue.ring": np.concatenate([rows[..., :n_inputs], flat], axis=-1),
        "queue.newest": np.full_like(newest, delay),
        "waiting": old["waiting"],
        "last": old["scores.last"],
        "is_behind": old["predictor.signals.is_begun"].max(axis=1).astype(np.int64),
        "scores.missing": old["missing"],
        "scores.covered": totals[..., 1],
        "scores.next_row": totals[..., [0, 2, 3]],
    }


def to_format_3(header: Header, streams: Arrays) -> tuple[Header, Arrays]:
    renamed = {
        name.replace(".outlooks.", ".multi_steps.").replace(".promises.", ".issued."): array
        for name, array in streams.items()
    }
    if header["settings"]["learner"] == "auto":
        header = header | {"recipe": header["recipe"] | {"dead_times": {"n_windows": 0}}}
    return header | {"is_partial": True}, renamed


def to_format_4(header: Header, streams: Arrays) -> tuple[Header, Arrays]:
    if header["settings"]["learner"] == "auto":
        return header, streams
    recipe = header["recipe"]
    # A backtest keeps copies of the whole predictor, and each has the learner's rule in it.
    for rule in {found[0] for name in streams if (found := re.match(r".*\.rule\.", name))}:
        recipe, streams = learners.rule_to_format_4(header["recipe"], streams, rule)
    return header | {"recipe": recipe}, streams


FROM_FORMAT: dict[int, learners.Migration] = {1: to_format_2, 2: to_format_3, 3: to_format_4}
