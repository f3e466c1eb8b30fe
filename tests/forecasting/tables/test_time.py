"""Grids, calendars and clock changes."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._forecasting.tables import zones
from fastrnn._forecasting.tables.spans import parse_span, spell

pytestmark = pytest.mark.filterwarnings("error")
STEPS = {
    "250ms": "250 milliseconds",
    "15min": "15 minutes",
    "h": "1 hour",
    "D": "1 day",
    "B": "1 weekday",
    "W-WED": "1 week",
    "4W": "4 weeks",
    "30D": "30 days",
    **dict.fromkeys(["MS", "ME", "BMS", "BME"], "1 month"),
    **dict.fromkeys(["QS", "QE", "QE-JAN", "BQE"], "1 quarter"),
    **dict.fromkeys(["YS", "YE", "YE-JUN", "BYE"], "1 year"),
    "6MS": "2 quarters",
}


def daily(times):
    return 10 * np.sin(np.asarray(times.hour + times.minute / 60) * np.pi / 12)


def learned(stamps, values=None, **settings):
    model = fr.TableForecaster(time="t", target="y", size="small", horizon=3, **settings)
    model.update(
        pd.DataFrame({"t": stamps, "y": np.arange(len(stamps)) % 5 if values is None else values})
    )
    return model


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("hour", [0, 16])
@pytest.mark.parametrize("freq", STEPS)
def test_each_calendar_is_found_and_goes_on_as_pandas_has_it(freq, hour, is_named):
    stamps = pd.date_range(f"1991-03-06 {hour}:00", periods=45, freq=freq)
    model = learned(stamps[:40].delete([3, 17, 18]), every=freq if is_named else "auto")
    assert model.every == STEPS[freq]
    assert model.forecast(5).t.tolist() == stamps[40:].tolist()
    assert model.report().absent[0] == 3


@pytest.mark.parametrize("freq", ["B", "BME", "QE", "h"])
def test_a_row_at_a_time_comes_to_the_same_grid_and_forecast(freq):
    stamps = pd.date_range("2022-01-03", periods=22, freq=freq).delete([1, 2])
    model = learned(stamps[:1])
    for n in range(1, len(stamps)):
        model.update(pd.DataFrame({"t": stamps[n : n + 1], "y": n % 5}))
    assert model.forecast().equals(learned(stamps).forecast())


def test_the_middle_of_each_month():
    stamps = pd.date_range("2020-01-01", periods=22, freq="MS") + pd.Timedelta(days=14)
    assert learned(stamps[:20]).forecast(2).t.tolist() == stamps[20:].tolist()


@pytest.mark.parametrize(
    ("stamps", "upcoming"),
    [
        (np.arange(30) / 10, [3.0, 3.1]),
        (np.arange(30) * 5 - 200, [-50, -45]),
        (
            1_700_000_000 * 10**9 + 7 + 10**9 * np.arange(30),
            [1700000030000000007, 1700000031000000007],
        ),
        (1.7e9 + np.arange(30) / 100, [1700000000.3, 1700000000.31]),
        (np.arange(30) * 60 + np.random.default_rng(0).normal(0, 1, 30), [1800, 1860]),
    ],
    ids=range(5),
)
def test_numbers_as_stamps(stamps, upcoming):
    model = learned(stamps)
    assert model.forecast(2).t.tolist() == pytest.approx(upcoming, rel=0, abs=1e-6)
    assert model.report().absent[0] == 0


def test_a_loggers_events_sway_neither_the_step_nor_the_readings():
    stamps = pd.date_range("2024-05-01", periods=20, freq="30min")
    events = pd.to_datetime(["2024-04-30 23:52:10", "2024-05-01 04:01:00", "2024-05-01 09:31:00"])
    model = learned(stamps.append(events), [*np.arange(20) % 5, *[np.nan] * 3])
    assert model.forecast().equals(learned(stamps).forecast())


def test_stamps_at_random_fit_no_grid():
    with pytest.warns(UserWarning, match="fit no grid"):
        model = learned(np.random.default_rng(0).exponential(size=200).cumsum())
    assert (model.every, model.n_rows) == (None, 200)


@pytest.mark.parametrize("form", ["zoned", "utc", "text"])
def test_the_hour_that_the_clock_skips_is_an_absent_row(form):
    local = pd.date_range(end="2024-03-31 20:00", periods=100, freq="h", tz="Europe/Oslo")
    values = np.sin(local.hour.to_numpy() / 4) + np.arange(100) / 100
    given, tz = {
        "zoned": (local, None),
        "utc": (local.tz_convert("UTC"), "Europe/Oslo"),
        "text": (local.astype(str), None),
    }[form]
    ahead = learned(given, values, tz=tz).forecast()
    wall = pd.Series(values, local.tz_localize(None))
    twin = fr.Forecaster(size="small", horizon=3)
    twin.run(y=wall.asfreq("h").to_numpy())
    assert_array_equal(ahead.prediction, twin.forecast().mean)
    assert ahead.t.tolist() == pd.date_range(local[-1], periods=4, freq="h")[1:].tolist()


@pytest.mark.parametrize("every", ["auto", "30min"])
@pytest.mark.parametrize("is_naive", [False, True])
def test_both_comings_of_an_hour_are_learned_and_seasons_keep_to_the_wall_clock(is_naive, every):
    local = pd.date_range("2024-10-01", "2024-10-28 23:30", freq="30min", tz="Europe/Oslo")
    values = daily(local) + np.random.default_rng(0).normal(0, 0.1, len(local))
    stamps = local.tz_localize(None) if is_naive else local
    model = learned(stamps, values, tz="Europe/Oslo", every=every)
    counts = model.report().loc[0, ["rows", "missing_targets", "absent"]]
    assert counts.tolist() == [len(local), 0, 0]
    ahead = model.forecast(48)
    assert np.abs(ahead.prediction - daily(ahead.t.dt)).max() < 1  # an hour off gives 2.6


def test_stamps_that_ignore_their_zones_summer_time_are_all_learned():
    stamps = pd.date_range("2024-03-29", periods=400, freq="15min")
    assert learned(stamps, tz="Europe/Oslo").forecast().equals(learned(stamps).forecast())


@pytest.mark.parametrize("is_naive", [False, True])
@pytest.mark.parametrize(
    ("day", "hours"), [("2024-03-31", [1, 3, 4, 5]), ("2024-10-27", [1, 2, 2, 3])]
)
def test_a_forecast_over_a_clock_change_has_real_instants(day, hours, is_naive):
    local = pd.date_range(end=day, periods=30, freq="h", tz="Europe/Oslo")
    ahead = learned(local.tz_localize(None) if is_naive else local, tz="Europe/Oslo").forecast(4)
    assert ahead.t.dt.hour.tolist() == hours
    assert ahead.t.dt.tz == (None if is_naive else local.tz)


def test_a_day_whose_midnight_is_skipped_is_still_forecast():
    days = pd.date_range(end="2018-11-03", periods=20, tz="America/Sao_Paulo")
    assert learned(days).forecast(2).t.dt.strftime("%d %H").tolist() == ["04 01", "05 00"]


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "America/St_Johns", "Pacific/Apia"])
def test_offsets_are_those_of_pandas(zone):
    instants = pd.date_range("2011-01-01", "2012-01-05", freq="7min", tz="UTC", unit="us")
    expected = instants.tz_convert(zone).tz_localize(None) - instants.tz_localize(None)
    assert_array_equal(zones.offsets_at(zone, instants.asi8), expected.asi8)


@pytest.mark.parametrize(
    ("spellings", "words"),
    [
        (["90m", "90min", "1.5h", "90 minutes", datetime.timedelta(minutes=90)], "90 minutes"),
        (["1mo", "M", "month", "monthly", pd.offsets.MonthEnd()], "1 month"),
        (["5ms", np.timedelta64(5, "ms"), pd.Timedelta("5ms")], "5 milliseconds"),
        (["B", "business day", "weekdays", "1bd"], "1 weekday"),
        (["1h30min", "1 hour 30 minutes"], "90 minutes"),
        ([0.25, "0.25", np.float32(0.25)], "0.25"),
    ],
)
def test_spellings_of_a_span(spellings, words):
    assert {spell(parse_span("every", spelling)) for spelling in [*spellings, words]} == {words}


AUTUMN = pd.date_range("2024-10-26 20:00", periods=48, freq="15min", tz="Europe/Oslo")


@pytest.mark.usefixtures("recwarn")
@pytest.mark.parametrize("n_times", [1, 2])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 13])
@pytest.mark.parametrize("stride", [1, 4])
def test_the_hour_that_comes_twice_may_be_cut_into_tables_and_given_again(stride, size, n_times):
    local = AUTUMN[::stride]
    frame = pd.DataFrame({"t": local.tz_localize(None), "y": np.arange(len(local)) % 5})
    model = learned(frame.t[:0], tz="Europe/Oslo")
    for start in np.arange(0, len(frame), size).repeat(n_times):
        model.update(frame[start : start + size])
    assert model.forecast().prediction.equals(learned(local).forecast().prediction)


@pytest.mark.usefixtures("recwarn")
@pytest.mark.parametrize("values", [np.zeros(48), np.arange(48.0)], ids=["equal", "rising"])
@pytest.mark.parametrize("order", [np.r_[:48], np.r_[47:-1:-1], np.r_[:48, :48]], ids=range(3))
def test_the_hour_that_comes_twice_with_equal_rows_or_the_newest_first(order, values):
    model = learned(AUTUMN.tz_localize(None)[order], values[order], tz="Europe/Oslo")
    assert model.report().loc[0, ["rows", "absent"]].tolist() == [48, 0]
    assert model.forecast().prediction.equals(learned(AUTUMN, values).forecast().prediction)


@pytest.mark.usefixtures("recwarn")
@pytest.mark.parametrize(("step", "unit"), [("45s", "min"), ("980ms", "s"), ("667us", "ms")])
def test_readings_a_little_quicker_than_their_stamps_are_all_learned(step, unit):
    model = learned(pd.date_range("2024-01-01", periods=300, freq=step).floor(unit))
    assert model.report().loc[0, ["rows", "repeated"]].tolist() == [300, 0]


def test_an_origin_in_a_gap_precedes_its_forecast_though_the_step_grows_later():
    stamps = np.r_[:40, 45:60, 100:5000:100]
    model = fr.TableForecaster(time="t", target="y", size="small", horizon=3)
    past = model.backtest(pd.DataFrame({"t": stamps, "y": stamps % 7}), start=30)
    assert (past.origin < past.t).all()
