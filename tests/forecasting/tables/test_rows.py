"""Each row is learned exactly once, or it comes back with the reason."""

import contextlib
import itertools
import pickle
import signal
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import fastrnn as fr
from fastrnn._forecasting.tables import panel
from tests import TESTS
from tests.agreement import exhaustive
from tests.forecasting.tables.support import HOUR, PARTS, START, given, ids_of, meters, new, taken

TAKEN = ["learned", "open"]
OSLO = "Europe/Oslo"


def n_learned(model):
    report = model.report()
    return int(np.subtract(report["rows"], report["missing_targets"]).sum())


def series(times, name="a"):
    return pd.DataFrame({"id": name, "time": times, "load": np.sin(np.arange(len(times)) / 5)})


def drawn_seconds(rng, kind):
    n, step = rng.integers(40, 120), rng.choice([60, 900, 3600, 7200])
    steps = np.full(n, step)
    if kind == "mixed":
        steps[rng.integers(n) :] = rng.choice([step // 4, step * 3])
    if kind == "gaps":
        steps *= rng.choice([1, 2, 5, 300], n, p=[0.85, 0.1, 0.04, 0.01])
    seconds = steps.cumsum() + (kind == "jitter") * rng.uniform(-step / 8, step / 8, n)
    seconds = rng.exponential(step, n).cumsum() if kind == "irregular" else seconds
    return np.arange(n) // 6 * step if kind == "ties" else seconds.round(3)


def drawn_table(rng):
    """In the order of time, across a change of the clock. No two rows have the same target."""
    change = pd.Timestamp(str(rng.choice(["2024-03-31 01:00", "2024-10-27 01:00"])), tz="UTC")
    kinds = rng.choice(["regular", "mixed", "gaps", "jitter", "irregular", "ties"], 3)
    parts = []
    for number, kind in enumerate(kinds):
        seconds = drawn_seconds(rng, kind)
        times = change + pd.to_timedelta(seconds - seconds[len(seconds) // 2], "s")
        parts.append(series(times.as_unit("us"), f"{kind} {number}"))
    table = pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)
    times = table.time.dt.tz_convert(rng.choice([OSLO, "UTC", None]))
    return table.assign(time=times, load=table.load + rng.normal(0, 0.1, len(table)))


def cut(rng, table):
    edges = np.unique([0, *rng.integers(len(table), size=rng.integers(12)), len(table)])
    return [table.iloc[start:end] for start, end in itertools.pairwise(edges)]


@contextlib.contextmanager
def interrupted_after(n_lines):
    """Ctrl-C, once so many lines of the tables' code have run."""
    counter = itertools.count()

    def trace(frame, event, argument):
        if "_forecasting" not in frame.f_code.co_filename or frame.f_code.co_name == "<genexpr>":
            return None
        if next(counter) == n_lines:
            signal.raise_signal(signal.SIGINT)
        return trace

    handler, tracer = signal.signal(signal.SIGINT, signal.default_int_handler), sys.gettrace()
    sys.settrace(trace)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        sys.settrace(tracer)
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("seed", [*range(8), *map(exhaustive, range(8, 40))])
def test_every_row_is_accounted_for_whatever_is_late_replayed_or_interrupted(seed):
    rng = np.random.default_rng(seed)
    table, settings = drawn_table(rng), {"lateness": rng.choice(["0s", "0s", "2h"])}
    delays = (rng.random(len(table)) < 0.05) * rng.uniform(0, 30, len(table))
    updates = cut(rng, table.iloc[np.argsort(table.index + delays, kind="stable")])
    for place in rng.integers(len(updates), size=3):
        updates.insert(rng.integers(place, len(updates)) + 1, updates[place])

    model, calm, results, n_told = new(**settings), new(**settings), [], 0
    for rows in updates:
        back, said = given(calm, rows)
        assert sorted(back.index) == sorted(rows.index)
        assert back.prediction[back.status.isin(TAKEN)].notna().all()
        results.append(back)
        before = n_learned(model)
        with interrupted_after(rng.integers(1500)):
            given(model, rows)
        assert n_learned(model) in (before, n_learned(calm))
        if pickle.dumps(model) != pickle.dumps(calm) and n_learned(model) == before:
            given(model, rows)
        model = pickle.loads(pickle.dumps(model)) if rng.random() < 0.3 else model
        n_told += sum(int(words.split()[-1]) for words in said.split(" row(s) are not")[:-1])

    back = pd.concat(results)
    assert back[back.status == "learned"].index.is_unique
    # A row that was set aside is learned once its id's stamps reach it.
    n_taken_later = n_learned(calm) - (len(back) - n_told)
    assert 0 <= n_taken_later <= n_told - back.status.isin(["late", "repeated", "replaced"]).sum()
    counts = calm.report()[["skipped", "repeated", "set_aside"]].to_numpy().sum()
    assert n_learned(calm) + counts == len(back)
    assert n_learned(calm) <= len(table)
    assert_frame_equal(model.forecast(), calm.forecast())


@pytest.mark.parametrize("seed", range(25))
def test_rows_in_order_are_all_learned_and_no_prediction_depends_on_a_later_one(seed):
    rng = np.random.default_rng(seed)
    table, model = drawn_table(rng), new()
    whole = given(new(), table)[0]
    pieces = pd.concat(given(model, rows)[0] for rows in cut(rng, table))
    assert n_learned(model) + model.report().set_aside.sum() == len(table)
    assert_frame_equal(pieces[PARTS], whole[PARTS])
    newest_first = table.sort_values("time", ascending=False, kind="stable")
    assert_frame_equal(given(new(), newest_first)[0].sort_index()[PARTS], whole[PARTS])


def test_a_brief_update_of_many_ids_puts_ctrl_c_off_instead_of_copying_them(monkeypatch):
    table, model, run = meters(3, ids=range(300)), new(), fr.Fleet.run
    model.update(table[:600])
    monkeypatch.setattr(panel, "copy_streams", None)

    def interrupted(*arguments, **options):
        signal.raise_signal(signal.SIGINT)
        return run(*arguments, **options)

    monkeypatch.setattr(fr.Fleet, "run", interrupted)
    with interrupted_after(-1):
        model.update(table[600:])
        pytest.fail("the signal was lost")
    monkeypatch.undo()
    assert taken(model, table).empty
    assert model.n_rows == 900


@pytest.mark.parametrize("hertz", [30, 60, 144, 300])
def test_rounded_stamps_leave_no_gap_and_lose_no_row(hertz):
    model = new()
    model.update(series((START + pd.to_timedelta(np.arange(900) / hertz, "s")).round("ms")))
    assert model.n_rows == n_learned(model) == 900


def test_each_id_has_its_own_step_and_revises_it():
    model, quarters = new(), pd.date_range(START + 60 * HOUR, periods=20, freq="15min")
    model.update(meters())
    model.update(series(quarters))
    assert model.report().every.tolist() == ["15 minutes", "1 hour"]
    assert model.forecast(1).time.tolist() == [quarters[-1] + HOUR / 4, START + 60 * HOUR]
    assert model.n_rows == 140


def test_a_sunday_row_costs_neither_monday_nor_the_weekdays():
    days, model = pd.date_range(START, periods=50, freq="B"), new()
    for times in days[:40], [days[40] - 24 * HOUR]:
        model.update(series(times))
        assert model.forecast(1).time[0] == days[40]
    model.update(series(days[40:]))
    assert (model.n_rows, model.every) == (51, "1 weekday")


@pytest.mark.parametrize("hours", [5, 72, 500])
def test_a_lone_stamp_ahead_neither_shuts_rows_out_nor_expires_an_id(hours):
    table, model = meters(), new(expire="4h")
    model.update(table[:80])
    given(model, series([START + (40 + hours) * HOUR + HOUR / 2]))
    assert ids_of(model) == ["a", "b"]
    for start in range(80, 120, 2):
        assert len(taken(model, table[start : start + 2])) == 2
    assert model.forecast(1).time.tolist() == [START + 60 * HOUR] * 2


def test_the_first_row_of_each_trading_day_is_predicted_when_it_comes():
    times = pd.date_range(START, periods=9 * 48, freq="30min")
    table, model = series(times[(times.hour // 3 == 3) & (times.day_of_week < 5)]), new()
    back = pd.concat(model.update(table[n : n + 1]) for n in range(len(table)))
    assert_frame_equal(back[PARTS], new().update(table)[PARTS])


@pytest.mark.parametrize(("mean", "unit"), [(2, "s"), (0.3, "s"), (1, "100ms"), (5, "100ms")])
def test_trades_that_share_stamps_are_all_learned_once(mean, unit):
    waits, model = np.random.default_rng(0).exponential(mean, 600), new()
    table = series((START + pd.to_timedelta(waits.cumsum(), "s")).round(unit))
    table["load"] = table.load.round(1)
    for rows in table[:300], table, table[450:]:
        given(model, rows)
    assert n_learned(model) == 600


@pytest.mark.parametrize("batch", [1, 3, 10, 30])
def test_ties_that_come_a_few_rows_at_a_time_cost_two_rows_at_most(batch):
    table, model = series(START + pd.to_timedelta(np.arange(300) * 4 // 5, "s")), new()
    for start in range(0, 300, batch):
        given(model, table[start : start + batch])
        model = pickle.loads(pickle.dumps(model)) if start < 20 else model
    assert n_learned(model) >= 298


@pytest.mark.parametrize(("step", "apart", "lateness"), [("s", 150, 0), ("h", 10, 0), ("s", 10, 5)])
def test_restatements_that_are_rare_or_expected_never_add_up_to_ties(step, apart, lateness):
    table = series(pd.date_range(START, periods=6 * apart, freq=step))
    model = new(lateness=lateness)
    for start in range(0, len(table), apart):
        rows = table[start : start + apart]
        back, _ = given(model, pd.concat([rows[5:6].assign(load=9.0), rows]))
        assert back.status.tolist().count("replaced") == 1


def test_numbers_that_begin_again_or_spell_dates_draw_a_warning():
    assert "begin again at row 40" in given(new(), series(np.arange(60) % 40 * 7 + 0.5))[1]
    weeks, model = series([*range(202440, 202453), *range(202501, 202509)]), new()
    assert given(model, weeks[:13])[1] == ""
    assert "look like dates" in given(model, weeks[13:])[1]
    assert given(new(every=None), weeks)[1] == ""


@pytest.mark.parametrize("steps", [None, 8])
def test_trading_hours_are_forecast_at_the_stamps_of_their_future(steps):
    hours = pd.date_range(START, periods=36 * 24, freq="h")
    table = series(hours[(hours.hour >= 9) & (hours.hour < 17) & (hours.day_of_week < 5)])
    table["x"] = np.random.default_rng(0).normal(size=len(table))
    table["load"] = 10 + 3 * table.x
    model, monday = new(inputs=["x"]), table[-8:]
    model.update(table[:-8])
    with warnings.catch_warnings(action="error"):
        ahead = model.forecast(steps, future=monday)
    assert ahead.time.tolist() == monday.time.tolist()
    with pytest.warns(UserWarning, match="no future inputs"):
        every_hour = model.forecast(72, future=monday)
    assert_array_equal(ahead[PARTS], every_hour[PARTS][-8:])
    assert np.abs(ahead.prediction - monday.load.to_numpy()).max() < 1


@pytest.mark.parametrize("kind", ["dateutil", "objects"])
def test_days_stay_at_midnight_in_a_zone_of_any_library(kind):
    days, model = pd.date_range("2024-03-01", periods=33, tz=OSLO), new()
    times = days.tz_convert(f"dateutil/{OSLO}") if kind == "dateutil" else days.astype(object)
    model.update(series(days[:29]).assign(time=pd.Series(times[:29], dtype=times.dtype)))
    assert model.forecast(4).time.tolist() == days[29:].tolist()


def test_among_distinct_stamps_a_second_row_restates_the_first():
    table, model = meters(ids=["a"]), new()
    back, said = given(model, pd.concat([table[20:21].assign(load=-1.0), table, table[30:31]]))
    assert back.status[20].tolist() == ["replaced", "learned"]
    assert back.status[30].tolist() == ["learned", "repeated"]
    assert said.startswith("2 row(s)")
    assert given(model, table[-1:].assign(load=0.0))[0].status.tolist() == ["late"]
    assert n_learned(model) == 60


def test_a_row_that_was_missed_is_late_among_those_that_are_repeated():
    table, model = meters(ids=["a"]), new()
    model.update(table.drop(55))
    assert given(model, table[40:])[0].status.value_counts().to_dict() == {
        "repeated": 19,
        "late": 1,
    }


def test_offsets_that_come_and_go_are_only_spellings():
    hours = pd.date_range(START, periods=99, freq="h", tz="UTC")
    texts = [(t if n % 3 else t.tz_convert(OSLO)).isoformat() for n, t in enumerate(hours)]
    assert_array_equal(*(new().update(series(times))[PARTS] for times in (texts, hours)))


def test_one_id_as_a_number_and_as_text_in_one_table():
    model = new()
    model.update(meters(ids=["a"]).assign(id=pd.Series([1] * 30 + ["1"] * 30, dtype=object)))
    assert (ids_of(model), model.n_rows) == (["1"], 60)


def test_a_forecast_runs_on_past_the_end_of_nanoseconds():
    model = new()
    model.update(series(pd.date_range("2200", periods=60, freq="YS", unit="ns")))
    assert model.forecast(9).time.dt.year.tolist() == list(range(2260, 2269))


@pytest.mark.parametrize("fault", ["absent", "missing", "unknown category"])
def test_intervals_allow_for_future_inputs_that_are_not_known(fault):
    table, rng = meters(900, ids=["a"]), np.random.default_rng(0)
    codes = rng.integers(5, size=900)
    table = table.assign(sky=np.array(list("abcde"))[codes], load=10 * codes + 10 * table.temp)
    model, truth = new(inputs=["temp", "sky"]), table[800:]
    model.update(table[:800])
    futures = {"absent": truth[:1], "missing": truth.assign(temp=np.nan)}
    with warnings.catch_warnings(record=True, action="always") as said:
        ahead = model.forecast(100, future=futures.get(fault, truth.assign(sky="f")))
    assert ["widened" in str(warning.message) for warning in said] == [True] * (fault != "missing")
    assert np.mean(truth.load.between(ahead.lower.to_numpy(), ahead.upper.to_numpy())) > 0.8
    assert np.mean(ahead.upper - ahead.lower) < 6 * table.load.std()


def test_a_table_of_release_2_keeps_its_open_rows_and_learns_none_again():
    model = fr.load(TESTS / "saved" / "v2" / "table.npz")
    table = meters(150).round({"temp": 3, "load": 3}).drop([40, 41, 77])[:-48]
    table["sky"] = np.where(table.temp > 0, "clear", "cloudy")
    before = model.report()
    assert (before.open.tolist(), before.every.tolist()) == ([3, 3], ["1 hour"] * 2)
    assert set(given(model, table)[0].status) == {"repeated"}
    assert model.report().rows.equals(before.rows)
