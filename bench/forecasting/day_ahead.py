"""Forecasts of the next 24 hours, made at each midnight after the first eight weeks.

Each file is a CSV of hourly rows. It has either a `time` column and a column for each series, or
three columns: a series' name, `time` and the value. Stamps are read as the wall clock shows them,
and only the last calendar year counts. docs/benchmarks.md says where the public files come from.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastrnn as fr
from bench import report
from bench.forecasting.streams import geometric_mean

DAY, WEEK, WARM_UP = 24, 168, 8 * 168


def read(path: Path) -> pd.DataFrame:
    """A column for each series, from a midnight on, with NaN for an absent hour."""
    table = pd.read_csv(path)
    table["time"] = pd.to_datetime(table["time"].str[:19])
    if table.columns[0] != "time":
        table = table.pivot_table(index="time", columns=table.columns[0], values=table.columns[2])
    else:
        table = table.groupby("time").mean()
    table = table[table.index.year == table.index.year.max()]
    return table.reindex(pd.date_range(table.index[0].normalize(), table.index[-1], freq="h"))


def scores(y: np.ndarray, **settings: Any) -> tuple[float, float, float]:
    """The RMSE over that of the same hour last week, the coverage, and the worst hour's."""
    model, made = fr.Forecaster(horizon=DAY, **settings), []
    starts = np.arange(WARM_UP, len(y) - DAY + 1, DAY)
    for start in starts:
        model.run(y=y[model.n_rows : start])
        found = model.forecast()
        made.append((found.mean, found.lower, found.upper))
    mean, lower, upper = np.array(made).swapaxes(0, 1)
    rows = starts[:, None] + np.arange(DAY)
    truth, naive = y[rows], y[rows - WEEK]
    known = ~np.isnan(truth - naive)
    ratio = np.sqrt(np.sum((mean - truth)[known] ** 2) / np.sum((naive - truth)[known] ** 2))
    covered = np.sum((lower <= truth) & (truth <= upper), axis=0) / np.sum(truth == truth, axis=0)
    return ratio, covered.mean(), covered.min()


def summary(table: pd.DataFrame, **settings: Any) -> dict[str, float]:
    """Constants were chosen on the odd-numbered series, so the even ones are held out."""
    ratio, covered, worst = np.array(
        [scores(table[s].to_numpy(float), **settings) for s in table]
    ).T
    return {
        "RMSE over last week's": geometric_mean(ratio),
        "odd half": geometric_mean(ratio[::2]),
        "even half": geometric_mean(ratio[1::2]) if len(ratio) > 1 else None,
        "median": np.median(ratio),
        "worst": ratio.max(),
        "coverage": covered.mean(),
        "worst hour's": worst.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="+", type=Path)
    parser.add_argument("--size", default="medium")
    options = parser.parse_args()
    rows = [
        {"set": path.name.partition(".")[0], **summary(read(path), size=options.size)}
        for path in options.csv
    ]
    tables = {"A day ahead": rows}
    report.print_tables(tables)
    report.save("day-ahead", tables)


if __name__ == "__main__":
    main()
