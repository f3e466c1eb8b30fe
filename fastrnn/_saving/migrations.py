"""Brings the learners of earlier formats up to the present one, a format at a time.

Migrations are pure functions of headers and arrays. They spell out the old names, shapes and
constants, and use none of today's models, so that those can change without them. Each array has a
first axis over streams, so that one migration serves a model and a fleet.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.arrays import Arrays, prefixed, under
from .files import Header

FORMAT_VERSION = 4

Migration = Callable[[Header, Arrays], tuple[Header, Arrays]]

_WOGD_SETTINGS = {"stride": 1, "readout": "gradient", "forgetting": 0.999}


def to_format_2(header: Header, streams: Arrays, rule: str = "model.") -> tuple[Header, Arrays]:
    """`header` has the learner's type and settings, and its arrays' names begin with `rule`."""
    if header["type"] == "WOGD":
        header = header | {"settings": _WOGD_SETTINGS | header["settings"]}
    engine = f"{rule}engine."
    if f"{engine}anchor" not in streams:
        return header, streams
    # Format 1 replayed its window for every prediction, and gave all rows the same weight.
    anchor, inputs = streams[f"{engine}anchor"], streams[f"{engine}inputs"]
    return header, streams | {
        f"{engine}before": np.zeros_like(anchor),
        f"{engine}is_stale": np.ones(len(anchor), np.int64),
        f"{engine}row_weights": np.ones(inputs.shape[:2], inputs.dtype),
    }


def to_format_3(header: Header, streams: Arrays) -> tuple[Header, Arrays]:
    """The rule moves inside a stage, which is set to pass every row on as it is."""
    settings, n_streams = header["settings"], len(streams["n_rows"])
    n_inputs, n_outputs = settings["network"]["n_inputs"], settings["network"]["n_outputs"]
    if header["type"] != "Frozen":
        header = header | {"settings": settings | {"scale": False}}
    unmoved = {"centre": 0.0, "gain": 1.0, "low": -np.inf, "high": np.inf, "usual": 0.0}
    added: dict[str, Any] = {
        "is_fixed": 0,
        "n_ignored": 0,
        "inputs.frame.scale": np.ones(n_inputs),
        "rule.target_scale": np.ones(n_outputs),
    }
    for side, n in (("inputs", n_inputs), ("targets", n_outputs)):
        added |= {f"{side}.frame.{name}": np.full(n, value) for name, value in unmoved.items()}
        added[f"{side}.survey.n_rows"] = 0
    if settings.get("readout") == "rls":
        added["rule.readout.presence"] = np.ones(n_outputs)
    arrays = {re.sub(r"^model\.", "model.rule.", name): array for name, array in streams.items()}
    for name, value in added.items():
        arrays[f"model.{name}"] = np.broadcast_to(value, (n_streams, *np.shape(value)))
    return header, arrays


def to_format_4(header: Header, streams: Arrays) -> tuple[Header, Arrays]:
    """The stage gets a new survey and open limits, and its rule a little more memory."""
    added = _stage_of_format_4(header["settings"], under("model.", streams))
    kept = {n: a for n, a in streams.items() if not re.search(r"\.survey\.|needs_whole", n)}
    return rule_to_format_4(header, kept | prefixed("model.", _for_each(streams, added)))


def rule_to_format_4(
    header: Header, streams: Arrays, rule: str = "model.rule."
) -> tuple[Header, Arrays]:
    """`header` has the learner's type and settings, and its rule's arrays begin with `rule`."""
    settings = header["settings"]
    if settings.get("precondition") and settings["max_norm"] == 3:  # a default that did harm
        header = header | {"settings": settings | {"max_norm": math.inf}}
    added = _rule_of_format_4(header, under(rule, streams))
    kept = {name: array for name, array in streams.items() if name != f"{rule}past_precision"}
    return header, kept | prefixed(rule, _for_each(streams, added))


def _for_each(streams: Arrays, added: dict[str, Any]) -> Arrays:
    """Give each of the streams its own copy of the scalars."""
    n_streams = len(streams["n_rows"])
    return {name: v if np.ndim(v) else np.full(n_streams, v) for name, v in added.items()}


def _stage_of_format_4(settings: Header, old: Arrays) -> dict[str, Any]:
    n_taught = np.maximum(old["inputs.survey.n_rows"], old["targets.survey.n_rows"])
    added: dict[str, Any] = {}
    for side in "inputs", "targets":
        added[f"{side}.doubt.any_row"] = -8.0
        survey = under(f"{side}.survey.", old)
        if "centre" in survey and survey["centre"].shape[1]:
            is_auto = (settings["scale"] == "auto") & (old["is_fixed"] == 0)
            added |= prefixed(f"{side}.", _side_of_format_4(survey, is_auto))
            # A fleet's template had its count of rows cleared, but is not young.
            is_template = (n_taught == 0) & np.any(survey["length"] >= 16, axis=1)
            n_taught = np.where(is_template, 256, n_taught)
    if "targets.survey.mean" in added:
        survey = under("targets.survey.", old)
        centre, reach = survey["centre"], 3 * survey["scale"]
        added["limits.lowest"] = np.minimum(centre - reach, survey["lowest"])
        added["limits.highest"] = np.maximum(centre + reach, survey["highest"])
        added["limits.surprise"] = np.zeros_like(centre)
    is_moved = np.hstack([old["inputs.frame.gain"], old["targets.frame.gain"]]) != 1
    is_moved = is_moved.any(axis=1)
    is_unjudged = (n_taught == 0) | (settings.get("loss") == "cross_entropy")
    return added | {
        "error": is_unjudged.astype(np.float64),
        "has_scaled": (is_moved | (settings.get("scale") is True)).astype(np.int64),
        "age": n_taught,
        "n_taught": n_taught,
        "next_review": np.int64(0),
        "has_met_wild": (old["n_ignored"] > 0).astype(np.int64),
    }


def _side_of_format_4(survey: Arrays, is_auto: Any) -> Arrays:
    """The old centre and scale become the moments. A column that had not settled begins again."""
    centre, scale, zeros = survey["centre"], survey["scale"], np.zeros_like(survey["centre"])
    is_settled = survey["length"] >= 16
    is_unit = is_auto[:, None] & (survey["is_tight"] == 0) & (centre == 0) & (scale == 1)
    # For a column that was left as it is, only its latest epoch tells where it lies.
    is_measured, n = is_unit & (survey["n_values"] >= 16), np.maximum(survey["n_values"], 1)
    mean = np.where(is_measured, survey["total"] / n, centre)
    variance = np.where(is_measured, np.maximum(survey["squares"] / n - mean**2, 0), scale**2)
    count = is_settled * np.clip(survey["n_rows"], 128.0, 8192.0)[:, None]
    reach = np.where(is_settled, np.where(is_unit, 200.0, 12 * scale), -1e100)
    return {
        "survey.count": count,
        "survey.mean": mean,
        "survey.variance": variance,
        "survey.last": survey["last"],
        "survey.floor": centre - reach,
        "survey.ceiling": centre + reach,
        "survey.first": np.zeros((*centre.shape, 16)),
        "survey.n_first": 16 * is_settled.astype(np.int64),
        "survey.levels": np.full((*centre.shape, 2), np.inf),
        "survey.lively": np.stack([count, mean, variance], axis=-1),
        "survey.patience": zeros + 256,
        **{f"doubt.{name}": zeros for name in ("latest", "earlier", "jump", "n_far", "n_wild")},
        "youth": zeros.astype(np.int64),
        "doubt.row": zeros - 8,
        "unit_size.is_presumed": is_unit.astype(np.int64),
        "unit_size.power": is_unit * (mean**2 + variance),
        "unit_size.last": survey["last"],
        "unit_size.squared_steps": zeros,
    }


def _rule_of_format_4(header: Header, rule: Arrays) -> dict[str, Any]:
    settings = header["settings"]
    stride = settings.get("stride", 1)
    change = {f"change.{name}": 0.0 for name in ("errors", "moves", "products", "usual")}
    relative_weights = {"relative_weights.count": 0.0, "relative_weights.mean": 0.0}
    added: dict[str, Any] = {}
    if header["type"] == "EKF" and stride > 1:
        added |= change | relative_weights | {"trend": np.zeros_like(rule["engine.theta"])}
        n_held = rule["n_learned"] % stride
        added |= {"n_held": n_held, "news": n_held.astype(np.float64), "evidence": 0.0}
        if "engine.before" in rule:
            added["tether.usual"] = rule["engine.before"]
    if header["type"] == "WOGD":
        added["n_waiting"] = rule["n_learned"] % stride
    for name, P in under("readout.covariances.", rule).items():
        lazy = {"u": np.zeros(P.shape[:2]), "inflation": 1.0, "n_unchecked": np.int64(0)}
        added |= {f"readout.covariances.{name.removesuffix('P')}{n}": v for n, v in lazy.items()}
    if settings.get("precondition"):
        added |= relative_weights | {"n_steps": rule["n_learned"] // stride}
    if settings.get("precondition") and settings["loss"] == "squared":
        n_streams, n_features, _ = rule["readout.covariances.0.P"].shape
        trend = np.zeros((n_streams, settings["network"]["n_outputs"], n_features))
        added |= {f"readout.{name}": value for name, value in (change | {"trend": trend}).items()}
    return added


FROM_FORMAT: dict[int, Migration] = {1: to_format_2, 2: to_format_3, 3: to_format_4}
