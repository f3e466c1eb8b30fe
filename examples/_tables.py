"""Reading a CSV file of numbers, and scaling its columns."""

import argparse
import csv

import numpy as np
import pandas as pd
from _common import Array

_FEWEST_ROWS = 100


def csv_file(path: str) -> Array:
    """An argparse type: the numbers of a CSV file, with or without a header, the target last."""
    try:
        return _read(path)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, csv.Error) as error:
        raise argparse.ArgumentTypeError(f"cannot use {path}: {error}") from None


def _read(path: str) -> Array:
    cells = pd.read_csv(
        path, sep=None, engine="python", header=None, dtype=str, encoding="utf-8-sig"
    )
    cells = cells.dropna(how="all").dropna(how="all", axis="columns")
    if len(cells) < _FEWEST_ROWS:
        raise ValueError(f"it has {len(cells)} lines, and needs at least {_FEWEST_ROWS}")
    numbers = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    first_row = int(np.isnan(numbers[0]).all())
    # pandas and R write a row counter first, under an empty name.
    first_column = int(first_row and pd.isna(cells.iat[0, 0]))
    numbers = numbers[first_row:, first_column:]
    for row, column in np.argwhere(~np.isfinite(numbers))[:1]:
        cell = cells.iat[first_row + row, first_column + column]
        cause = "is missing" if pd.isna(cell) else f"holds {cell!r}, not a number such as 1.5"
        raise ValueError(f"data row {row + 1}, column {first_column + column + 1} {cause}")
    if numbers.shape[1] < 2:
        raise ValueError("it needs at least one input column before the target")
    if np.ptp(numbers[:, -1]) == 0:
        raise ValueError("its target, the last column, is constant")
    return np.asarray(numbers)


def z_scored(columns: Array) -> Array:
    spread = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    return np.asarray((columns - columns.mean(axis=0)) / spread)


def within_one(columns: Array) -> Array:
    """Each column mapped to [-1, 1]."""
    span = np.ptp(columns, axis=0)
    return np.asarray(2 * (columns - columns.min(axis=0)) / np.where(span > 0, span, 1) - 1)
