"""A backtest gives the forecasts that nightly runs would have given."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from tests.forecasting.tables.support import HOUR, PARTS, START, meters, new, taken

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("stride", [None, 1, 7])
@pytest.mark.parametrize(("every", "first_gap"), [("1h", 2), ("auto", 4)])  # a step must show first
def test_each_origin_gives_the_forecast_of_the_rows_up_to_it(stride, every, first_gap):
    clean = meters(40)
    clean.loc[np.random.default_rng(0).choice(range(first_gap, 80), 16), ["temp", "load"]] = np.nan
    expected, model = [], new(inputs="temp", every=every)
    result = model.backtest(clean.dropna(), start=START + 20 * HOUR, stride=stride)
    for origin in pd.date_range(START + 20 * HOUR, periods=19, freq="h")[:: stride or 3]:
        taken(model, clean[clean.time <= origin])
        ahead = model.forecast(3, future=meters(50).assign(temp=clean.temp))
        expected.append(ahead.assign(origin=origin, step=[1, 2, 3] * 2).merge(clean.dropna()))
    expected = pd.concat(expected).sort_values(["id", "origin", "step"], ignore_index=True)
    assert list(result.columns) == ["id", "time", *PARTS, "origin", "step", "baseline", "load"]
    assert_frame_equal(result.drop(columns="baseline"), expected.drop(columns="temp"))


def test_it_changes_nothing_and_leaks_nothing():
    table, model = meters(), new(lateness=2)
    start = "2024-01-02 12:00"
    expected = model.backtest(table, start=start)
    assert not len(model.report())
    model.update(table[:40])
    before = model.forecast()
    assert_frame_equal(
        model.backtest(table[40:], start=start).drop(columns="baseline"),
        expected.drop(columns="baseline"),
    )
    assert_frame_equal(model.forecast(), before)
    taken(model, table)
    assert_frame_equal(model.backtest(table, start=start), expected)


@pytest.mark.parametrize("period", [24, 168, 1])
def test_the_baseline_repeats_the_season_that_each_id_has(period):
    table, rng = meters(700, ids=["a"]), np.random.default_rng(0)
    table["load"] = np.resize(rng.normal(size=period), 700) + rng.normal(0, 0.01, 700).cumsum()
    result = new().backtest(table)
    rows = ((result.time - START) // HOUR).to_numpy()
    assert_array_equal(result.baseline, table.load[rows - (period if period > 1 else result.step)])


def test_the_baseline_goes_back_another_season_for_an_absent_row():
    table = meters(200, ids=["a"])
    result = new().backtest(table.drop(150)).set_index("time")
    assert result.baseline[table.time[174]] == table.load[126]


def test_without_a_grid_origins_count_rows():
    table = meters(ids=["a"])
    start = table.time[30]
    ours, expected = (new(every=every).backtest(table, start=start) for every in (None, "1h"))
    assert_frame_equal(ours.drop(columns="baseline"), expected.drop(columns="baseline"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"start": "2030-01-01"}, "nothing to backtest"),
        ({"start": 5}, "start must be a time stamp"),
        ({"stride": 0}, "stride"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ValueError, match=words):
        new().backtest(meters(), **arguments)
