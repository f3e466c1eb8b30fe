"""The nightly job on Melbourne's pedestrian counts: judge it on the past, and then run it.

FILE is a CSV file with the columns sensor, time and count, and a row for each hour. The counts are
the City of Melbourne's, as the R package tsibble has them.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from _common import at_least, make_output_folder, new_figure, print_table, save

import fastrnn as fr

ZONE = "Australia/Melbourne"
COLUMNS = {"id": "sensor", "time": "time", "target": "count"}


def new_model() -> fr.TableForecaster:
    return fr.TableForecaster(**COLUMNS, lateness="2 days", horizon=24, bounds=(0, None))


def read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, usecols=list(COLUMNS.values()))
    return table.assign(time=pd.to_datetime(table["time"], utc=True).dt.tz_convert(ZONE))


def judge(table: pd.DataFrame) -> None:
    """A forecast at each midnight of the second half, against the seasonal naive one."""
    start = table["time"].median().normalize() - pd.Timedelta(hours=1)
    scores = {}
    for sensor, rows in new_model().backtest(table, start=start).groupby("sensor"):
        ours, naive = (
            ((rows[name] - rows["count"]) ** 2).mean() ** 0.5 for name in ("prediction", "baseline")
        )
        held = rows["count"].between(rows["lower"], rows["upper"]).mean()
        scores[sensor] = {
            "RMSE": ours,
            "seasonal naive": naive,
            "ratio": ours / naive,
            "held": held,
        }
    print_table("A day ahead", scores)


def night(state: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """The whole job. The rows may overlap those of earlier nights."""
    model = fr.load(state) if state.exists() else new_model()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".* not learned: \d+ repeated$")
        model.update(rows)
    model.save(state)
    return model.forecast()


def draw(table: pd.DataFrame, forecasts: pd.DataFrame, path: Path) -> None:
    sensors = forecasts["sensor"].unique()[:6]
    figure, panels = new_figure(sensors, 1)
    for ax, sensor in zip(panels, sensors, strict=True):
        ahead = forecasts[forecasts["sensor"] == sensor]
        true = table[(table["sensor"] == sensor) & (table["time"] >= ahead["time"].min())]
        ax.plot(true["time"], true["count"], color="0.1", linewidth=1, label="count")
        ax.plot(ahead["time"], ahead["prediction"], label="forecast of the night before")
        ax.fill_between(
            ahead["time"], ahead["lower"], ahead["upper"], alpha=0.25, label="90% interval"
        )
        ax.tick_params("x", labelrotation=30)
        ax.legend(fontsize="small")
    save(figure, path)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--nights", type=at_least(1), default=7, help="how many to play through")
    parser.add_argument("--output", type=Path, default="results", help="folder for the results")
    options = parser.parse_args(arguments)
    make_output_folder(parser, options.output)
    try:
        table = read(options.file)
    except (OSError, ValueError) as error:
        parser.error(f"cannot use {options.file}: {error}")
    judge(table)

    state = options.output / "nightly.state"
    state.unlink(missing_ok=True)
    midnights = pd.date_range(end=table["time"].max().normalize(), periods=options.nights)
    forecasts = [night(state, table[table["time"] < midnight]) for midnight in midnights]
    first_hours = forecasts[-1].groupby("sensor").head(3)
    print(f"\nThe last night's forecast\n{first_hours.to_string(float_format='%.1f')}")
    draw(table, pd.concat(forecasts), options.output / "nightly.png")


if __name__ == "__main__":
    main()
