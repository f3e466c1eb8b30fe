"""Brings the learners of earlier formats up to the present one, a format at a time.

Migrations are pure functions of headers and arrays. They spell out the old names, shapes and
constants, and use none of today's models, so that those can change without them. Each array has a
first axis over streams, so that one migration serves a model and a fleet.
"""

from collections.abc import Callable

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


FROM_FORMAT: dict[int, Migration] = {1: to_format_2}
