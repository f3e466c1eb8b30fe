"""What each of Forecaster's mechanisms earns: the same scores, with one of them turned off.

FOLDER is as for bench.forecasting.competitions. Lower is better throughout.
"""

import argparse
import contextlib
import copy
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fastrnn as fr
from bench import report
from bench.forecasting import competitions
from bench.forecasting.endurance import FIRST_SEED, ROWS_PER_STREAM, one_long_stream
from fastrnn._forecasting.stages.blend import BlendSpec
from fastrnn._forecasting.stages.cleaner import CleanerSpec
from fastrnn._forecasting.stages.gate import GateSpec
from fastrnn._forecasting.stages.guard import GuardSpec
from fastrnn._forecasting.stages.outlook import OutlookSpec
from fastrnn._forecasting.stages.scaler import ScalerSpec
from tests import dirty_streams

RARE = 1e-9
N_STRETCHES = 100  # of the long dirty stream
ABLATIONS: dict[str, tuple[Any, dict[str, Any]]] = {
    "nothing": (GuardSpec, {}),
    "the cleaner": (CleanerSpec, {"gate": GateSpec(math.inf)}),
    "its wariness among spikes": (CleanerSpec, {"tall": math.inf}),
    "the median in its gate": (CleanerSpec, {"gate": GateSpec(most_usual=1e99, most_largest=1e99)}),
    "its patience with large jumps": (CleanerSpec, {"patience": 2}),
    "its haste with modest ones": (CleanerSpec, {"modest": 0.0}),
    "the scaler's test for new regimes": (ScalerSpec, {"proof": math.inf, "youth": math.inf}),
    "its renewal of the frame": (ScalerSpec, {"adrift": math.inf}),
    "the guard's last value": (GuardSpec, {"tolerance": 1e9}),
    "the guard's range": (GuardSpec, {"margin": 1e9}),
    "the rollout": (OutlookSpec, {"blend": BlendSpec((RARE, 0.15, 0.65))}),
    "the direct experts": (OutlookSpec, {"blend": BlendSpec((0.2, RARE, 0.65))}),
    "smoothing": (OutlookSpec, {"blend": BlendSpec((0.2, 0.15, RARE))}),
}


@contextlib.contextmanager
def defaults(spec: Any, changes: dict[str, Any]) -> Iterator[None]:
    """Models that are built inside this get these thresholds."""
    before = spec.__new__.__defaults__
    spec.__new__.__defaults__ = tuple((spec._field_defaults | changes).values())
    try:
        yield
    finally:
        spec.__new__.__defaults__ = before


def on_dirty_streams(streams: list[dirty_streams.DirtyStream]) -> dict[str, float]:
    new = fr.Forecaster(size="small")
    runs = [(stream, copy.copy(new).run(y=stream.readings)) for stream in streams]
    (long,) = one_long_stream(N_STRETCHES * ROWS_PER_STREAM, "small")
    return {
        "streams out of range": sum(int(dirty_streams.excess(*run).max() > 1) for run in runs),
        "streams over 1.25": sum(int(dirty_streams.error_ratio(*run) > 1.25) for run in runs),
        "stretches over 1.25": long["RMSE over 1.25 last values'"],
        "their median": long["median ratio"],
        "their worst": long["worst ratio"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    streams = [dirty_streams.generate(FIRST_SEED + seed) for seed in range(200)]
    sets = {
        name: competitions.m4(folder, name, lag)[1::2]
        for name, lag in (("Hourly", 24), ("Weekly", 1))
    }
    rows = []
    for name, ablation in ABLATIONS.items():
        with defaults(*ablation), np.errstate(over="ignore"):
            mase = {
                f"M4 {kind}": competitions.scores(each)[:, 0].mean() for kind, each in sets.items()
            }
            rows.append({"without": name, **on_dirty_streams(streams), **mase})
    report.print_tables({"Ablations": rows})
    report.save("ablation", {"Ablations": rows})


if __name__ == "__main__":
    main()
