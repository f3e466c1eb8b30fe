"""The accuracy protocol: which rows of a file count, and how predictions of them are scored."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

N_ROWS = 10_000
Stream = tuple[np.ndarray, np.ndarray]  # X, and a 1-D y


def read(path: Path, n_rows: int | None = N_ROWS) -> Stream:
    """The first rows of a CSV's numeric columns. The last one is the target."""
    found = pd.read_csv(path, engine="pyarrow")[:n_rows].select_dtypes("number")
    table = np.ascontiguousarray(found, float)
    return table[:, :-1], table[:, -1]


def read_all(paths: Iterable[Path]) -> dict[str, Stream]:
    """By name. A CSV is one stream, and an .npz file has a series or a table in each array."""
    streams = {}
    for path in paths:
        if path.suffix != ".npz":
            streams[path.stem] = read(path)
            continue
        with np.load(path) as archive:
            series = {name: archive[name][:N_ROWS].astype(float) for name in archive}
        for name, rows in series.items():
            table = rows.reshape(len(rows), -1)
            streams[name if len(series) > 1 else path.stem] = table[:, :-1], table[:, -1]
    return streams


def warm_up(y: np.ndarray) -> int:
    """The rows that are not scored."""
    return len(y) // 10


def nmse(predictions: np.ndarray, y: np.ndarray) -> float:
    """The mean squared error over the target's variance; infinite for a model that diverged."""
    scored = slice(warm_up(y), None)
    error = np.mean((np.ravel(predictions) - y)[scored] ** 2) / y[scored].var()
    return float(error) if np.isfinite(error) else np.inf


def standardised(stream: Stream) -> Stream:
    """Z-scored by the rows that are not scored, with the previous target as the last input."""
    table = np.column_stack(stream)
    start = table[: warm_up(table)]
    spread = np.where(np.ptp(start, axis=0) > 0, start.std(axis=0), 1.0)
    table = (table - start.mean(axis=0)) / spread
    y = table[:, -1]
    return np.column_stack([table[:, :-1], np.r_[0.0, y[:-1]]]), y


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))
