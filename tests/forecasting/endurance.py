"""Holds Forecaster to its invariants on dirty streams, for as many rows as are asked for.

First come many short streams, each with a new model. Then one model takes stream after stream
with no reset, so that every joint is a shift of level and scale as well.
"""

import argparse
import copy
import time

import numpy as np
import pandas as pd

import fastrnn as fr
from tests.forecasting import dirty_streams

FIRST_SEED = 2000  # the earlier ones were used to develop the model
ROWS_PER_STREAM = 200_000
SETTLING = 2000  # rows after a joint


def short_streams(n_streams, size):
    one_step, ahead = fr.Forecaster(size=size), fr.Forecaster(size=size, horizon=12)
    found = {kind: [] for kind in dirty_streams.SIGNALS}
    for seed in range(FIRST_SEED, FIRST_SEED + n_streams):
        stream = dirty_streams.generate(seed)
        predictions = copy.copy(one_step).run(y=stream.readings)
        forecasts = dirty_streams.forecasts(stream, copy.copy(ahead), stride=23)
        excesses = (dirty_streams.excess(stream, each).max() for each in (predictions, forecasts))
        found[stream.kind].append([*excesses, dirty_streams.error_ratio(stream, predictions)])
    found["all"] = [row for rows in found.values() for row in rows]
    return [{"signal": kind, **_summary(np.array(rows))} for kind, rows in found.items() if rows]


def _summary(rows):
    return {
        "streams": len(rows),
        "with a prediction out of range": int(np.sum(rows[:, 0] > 1)),
        "with a forecast out of range": int(np.sum(rows[:, 1] > 1)),
        "RMSE over 1.25 last values'": int(np.sum(rows[:, 2] > 1.25)),
        "median ratio": np.median(rows[:, 2]),
        "worst ratio": rows[:, 2].max(),
    }


def one_long_stream(n_rows, size):
    model, ratios, n_outside, start = fr.Forecaster(size=size), [], 0, time.process_time()
    low, high = np.inf, -np.inf
    for seed in range(FIRST_SEED, FIRST_SEED + max(n_rows // ROWS_PER_STREAM, 1)):
        stream = dirty_streams.generate(seed, min(n_rows, ROWS_PER_STREAM), rows_per_fault=1000)
        predictions = model.run(y=stream.readings)
        low, high = min(low, np.nanmin(stream.truth)), max(high, np.nanmax(stream.truth))
        n_outside += int(np.sum(~(np.abs(predictions - (low + high) / 2) <= 1.5 * (high - low))))
        stream.is_scored[: min(SETTLING, n_rows // 2)] = False
        ratios.append(dirty_streams.error_ratio(stream, predictions))
    return [
        {
            "rows": model.n_rows,
            "predictions out of range": n_outside,
            "stretches": len(ratios),
            "RMSE over 1.25 last values'": int(np.sum(np.array(ratios) > 1.25)),
            "median ratio": np.median(ratios),
            "the same, last tenth": np.median(ratios[-max(len(ratios) // 10, 1) :]),
            "worst ratio": np.max(ratios),
            "restarts": model.report().restarts,
            "CPU seconds": time.process_time() - start,
        }
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=2000, help="short ones, of 4,000 rows")
    parser.add_argument("--rows", type=float, default=1e9, help="for the long one")
    parser.add_argument("--size", default="small")
    options = parser.parse_args()
    short = pd.DataFrame(short_streams(options.streams, options.size))
    print(short.to_string(index=False), end="\n\n", flush=True)
    print(pd.DataFrame(one_long_stream(int(options.rows), options.size)).T.to_string(header=False))


if __name__ == "__main__":
    main()
