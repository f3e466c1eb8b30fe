"""Brings the learners of earlier formats up to the present one, a format at a time.

Migrations are pure functions of headers and arrays. They spell out the old names, shapes and
constants, and use none of today's models, so that those can change without them. Each array has a
first axis over streams, so that one migration serves a model and a fleet.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.arrays import Arrays
from .files import Header

FORMAT_VERSION = 3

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
        "needs_whole_targets": 1,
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


FROM_FORMAT: dict[int, Migration] = {1: to_format_2, 2: to_format_3}
