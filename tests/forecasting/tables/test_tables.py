"""`TableForecaster` gives what a fleet gives on the clean, gapless table."""

import copy
import itertools
import pickle

import hypothesis
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import fastrnn as fr
from fastrnn._forecasting.tables import feeding, timeline
from tests.forecasting.tables.support import (
    HOUR,
    PARTS,
    START,
    assert_forecasts,
    given,
    ids_of,
    meters,
    new,
    plain,
    taken,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("order", ["time", "id"])
def test_a_clean_table_gives_what_a_fleet_gives_in_the_same_order(order):
    table, model = meters().sort_values(order, kind="stable"), new(inputs=["temp"])
    fleet = fr.Fleet(fr.Forecaster(1, size="small", horizon=3))
    expected = fleet.run(
        table.id.tolist(), table.temp.to_numpy(), table.load.to_numpy(), intervals=True
    )
    result = model.update(table)
    assert list(result.columns) == ["id", "time", *PARTS, "load", "status"]
    assert set(result.status) == {"learned"}
    assert_frame_equal(result[["id", "time", "load"]], table[["id", "time", "load"]])
    assert_array_equal(result[PARTS].T, [expected.mean, expected.lower, expected.upper])
    assert model.every == "1 hour"


@hypothesis.settings(derandomize=True, max_examples=60, deadline=None, database=None)
@hypothesis.given(
    st.integers(0, 2**32), st.sampled_from([0, 1, 5]), st.sampled_from(["auto", "1h"])
)
def test_any_dropping_shuffling_repeating_and_splitting_gives_the_clean_forecast(
    seed, lateness, every
):
    rng, clean = np.random.default_rng(seed), meters(40)
    is_dropped = (rng.random(len(clean)) < rng.uniform(0, 0.3)) & (clean.time < clean.time.max())
    if every == "auto":  # only earlier stamps can show the step
        is_dropped &= clean.index >= 24
    rows = clean[~is_dropped]
    arrival = (rows.time - START) / HOUR + rng.uniform(0, lateness, len(rows))
    again = rows.sample(frac=0.3, random_state=seed % 2**32)
    wrong = rows.sample(frac=0.2 * bool(lateness), random_state=1).assign(load=-1.0)
    arrivals = [arrival, arrival[again.index] + rng.uniform(0, 20, len(again))]
    arrivals.append((wrong.time - START) / HOUR - 1e-9)
    messy = pd.concat([rows, again, wrong]).iloc[
        np.argsort(np.concatenate(arrivals), kind="stable")
    ]

    model = new(lateness=f"{lateness}h", every=every)
    cuts = np.unique([0, *rng.integers(len(messy), size=rng.integers(8)), len(messy)])
    for start, end in itertools.pairwise(cuts):
        given(model, messy.iloc[start:end])
        model = pickle.loads(pickle.dumps(model)) if rng.random() < 0.3 else model
    assert_forecasts(model, clean.assign(load=clean.load.mask(is_dropped)))


def test_an_absent_row_is_a_row_with_a_missing_target():
    table = meters()
    is_absent = table.index.isin([0, 2, 31, 32, 33, 50, 52])
    one, other = new(), new()
    gappy = one.update(table[~is_absent])
    blank = other.update(table.assign(load=table.load.mask(is_absent)))
    assert_frame_equal(gappy, blank[~is_absent])
    assert blank.status[[0, 2, 31]].tolist() == ["empty", "empty", "learned"]
    assert_frame_equal(one.forecast(), other.forecast())
    assert one.report().absent.tolist() == [3, 2]


def test_a_table_from_new_to_old_is_sorted():
    table = meters(ids=["a"])
    assert_frame_equal(new().update(table[::-1]), new().update(table))


@pytest.mark.parametrize("lateness", [0, "5h"])
@pytest.mark.parametrize("n_steps", [1, 6, 60])
def test_giving_a_table_twice_changes_nothing(lateness, n_steps):
    table, model = meters(n_steps), new(lateness=lateness)
    model.update(table)
    before = model.forecast()
    back, said = given(model, table)
    assert set(back.status) == {"repeated"}
    assert said == f"{len(table)} row(s) are not learned: {len(table)} repeated"
    assert_frame_equal(model.forecast(), before)
    report = model.report()
    assert (report.skipped + report.repeated).tolist() == [n_steps] * 2


@pytest.mark.parametrize("lateness", ["3h", 3, pd.Timedelta(hours=3), np.timedelta64(180, "m")])
def test_a_row_takes_its_place_up_to_the_lateness_and_is_skipped_beyond(lateness):
    table, model = meters(ids=["a"]), new(lateness=lateness)
    model.update(table.drop([53, 56]))
    back, said = given(model, table.loc[[56, 53, 3]])
    assert back.status.to_dict() == {3: "late", 53: "late", 56: "open"}
    assert "2 late" in said
    assert model.report().loc[0, ["skipped", "open"]].tolist() == [2, 4]
    assert_forecasts(model, table.assign(load=table.load.mask(table.index == 53)))


def test_open_rows_are_predicted_as_closed_ones_are():
    assert_frame_equal(taken(new(lateness="9h"), meters()), taken(new(), meters()))


def test_last_rows_with_no_target_wait_for_it():
    table, model = meters(), new(inputs="temp")
    blank = table.assign(load=table.load.mask(table.index >= 100))
    ahead = model.update(blank).prediction[100:]
    assert np.isfinite(ahead).all()
    assert model.report().open.tolist() == [10, 10]
    assert_frame_equal(taken(model, table), taken(new(inputs="temp"), table)[100:])
    assert taken(model, blank).empty


def test_only_so_many_empty_rows_wait(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_OPEN_ROWS", 4)
    table, model = meters(ids=["a"]), new()
    model.update(table := table.assign(load=table.load.mask(table.index >= 40)))
    assert model.report().open.tolist() == [4]
    assert_forecasts(model, table)


def test_on_a_given_grid_a_stamp_near_a_point_belongs_to_it_and_the_nearest_wins():
    table, model = meters(), new(every="1h")
    seconds = np.random.default_rng(0).uniform(-200, 200, len(table)).round()
    extra = table[20:22].assign(time=table.time[20:22] + HOUR / 3, load=-1.0)
    jittered = table.assign(time=table.time + pd.to_timedelta(seconds, "s"))
    assert "2 replaced" in given(model, pd.concat([jittered, extra]))[1]
    assert_forecasts(model, table)
    (model := new()).update(jittered)
    assert model.every == "1 hour"
    assert_forecasts(model, table)


def test_each_id_keeps_its_own_phase():
    table, model = meters(), new()
    table.loc[table.id == "b", "time"] += HOUR / 2
    model.update(table)
    assert_forecasts(model, table)


@pytest.mark.parametrize("rows", [[7], [119], [118, 119], [7, 9]])
def test_a_stamp_far_ahead_does_not_shut_out_later_nights(rows):
    table, model = meters(80), new()
    first = table[:120].copy()
    first.loc[rows, "time"] += pd.DateOffset(years=18)
    back, said = given(model, first)
    assert back.index[back.status == "set aside"].sort_values().tolist() == rows
    assert f"{len(rows)} set aside" in said
    model = copy.deepcopy(model)
    assert len(model.update(table[120:])) == 40
    assert model.report().set_aside.sum() == len(rows)
    assert_forecasts(model, table.assign(load=table.load.mask(table.index.isin(rows))))


def test_a_stamp_far_ahead_is_learned_once_the_next_agrees():
    table, model = meters(400, ids=["a"]), new()
    model.update(table[:50])
    answer = given(model, table[398:399])[0]
    assert given(model, table[398:399])[0].status.tolist() == ["repeated"]
    assert answer.prediction[398] == new().update(table.drop(range(50, 398))).prediction[398]
    assert model.forecast().time[0] == table.time[50]
    model.update(table[399:])
    assert model.report().set_aside.tolist() == [0]
    assert_forecasts(model, table.assign(load=table.load.mask(table.index.isin(range(50, 398)))))


def test_an_id_that_returns_with_the_others_is_not_far_ahead():
    table = meters(200)
    kept = table[(table.id == "a") | (table.index < 20) | (table.index == 399)]
    assert len(taken(new(), kept)) == len(kept)


@pytest.mark.parametrize("gap", [10**9, 10**15])
def test_a_vast_gap_is_shortened_and_keeps_the_season(gap):
    ticks = np.r_[:300, gap : gap + 3]
    model = fr.TableForecaster(time="t", target="y", size="small", horizon=3)
    model.update(pd.DataFrame({"t": ticks, "y": 10.0 * (ticks % 7)}))
    assert model.n_rows < 2 * feeding.LONG_GAP
    assert model.report().absent.tolist() == [gap - 300]
    ahead = model.forecast()
    assert ahead.t.tolist() == [gap + 3, gap + 4, gap + 5]
    assert np.allclose(ahead.prediction, 10 * (ahead.t % 7), atol=3)


def test_gaps_are_filled_in_pieces_that_change_nothing(monkeypatch):
    table = meters().sample(frac=0.6, random_state=0)
    whole = new().update(table)
    monkeypatch.setattr(feeding, "_MOST_FILLED", 5)
    assert_frame_equal(new().update(table), whole)


def test_without_a_grid_each_row_is_the_next_step():
    table, model = meters(ids=["a"]).iloc[[5, 3, 3, 9, 40, 1]], new(every=None)
    twin = fr.Forecaster(size="small", horizon=3)
    assert_array_equal(
        model.update(table).prediction, twin.run(y=table.load.sort_index().to_numpy())
    )
    assert taken(model, table).empty
    assert_array_equal(model.forecast().prediction, twin.forecast().mean)
    assert model.forecast().time.isna().all()


@pytest.mark.parametrize("every", ["auto", "1h", None])
def test_the_state_does_not_grow_with_the_rows(every):
    model, sizes = new(every=every), []
    for hours in np.arange(3000).reshape(3, -1):
        model.update(pd.DataFrame({"id": "a", "time": START + hours * HOUR, "load": hours % 7}))
        sizes.append(len(pickle.dumps(model)))
    assert sizes[-1] - sizes[0] < 1000


@pytest.mark.parametrize("cut", [25, 48])
@pytest.mark.parametrize("is_replayed", [True, False])
def test_stamps_that_fit_no_grid_warn_and_each_row_is_learned_once(cut, is_replayed):
    table, model = meters(ids=["a"]), new()
    table["time"] = table.time.dt.floor("D")
    with pytest.warns(UserWarning, match="fit no grid"):
        first = model.update(table[:cut]).drop(columns="status")
    second = taken(model, table if is_replayed else table[cut:])
    assert_frame_equal(pd.concat([first, second]), taken(new(every=None), table))


def test_future_inputs_are_matched_by_id_stamp_and_name():
    table, model = meters(), new(inputs=["temp"])
    model.update(table[:110])
    future = table[100:].sample(frac=1, random_state=0)[["temp", "time", "id"]]
    ahead = model.forecast(future=future)
    for name, rows in table.groupby("id"):
        twin = fr.Forecaster(1, size="small", horizon=3)
        twin.run(rows.temp.to_numpy()[:55], rows.load.to_numpy()[:55])
        assert_array_equal(
            ahead[ahead.id == name][PARTS].T, plain(twin.forecast(X=rows.temp.to_numpy()[55:]))
        )
    shared = model.forecast(2, future=future[future.id == "a"].drop(columns="id"))
    assert_frame_equal(shared[:2], ahead[:2])


def test_unknown_future_inputs_warn_and_an_unknown_id_gets_nan():
    table, model = meters(), new(inputs=["temp"])
    model.update(table[:114])
    with pytest.warns(UserWarning, match="6 of the rows ahead have no future inputs"):
        model.forecast()
    ahead = model.forecast(future=pd.concat([table[114:], table[114::2].assign(id="new")]))
    assert ahead.prediction.isna().tolist() == [False] * 6 + [True] * 3
    assert ids_of(model) == ["a", "b"]


def test_categories_keep_their_meaning_across_calls_and_saves(tmp_path):
    table = meters(300, ids=["a"])
    kinds = np.random.default_rng(0).choice(["sun", "rain", "snow"], len(table))
    table = table.assign(
        sky=kinds, load=pd.Series(kinds).map({"sun": 9.0, "rain": 5.0, "snow": 1.0})
    )
    model = new(inputs=["sky"])
    model.update(table[:2])
    model.save(tmp_path / "model")
    model = fr.load(tmp_path / "model")
    model.update(table[2:290].astype({"sky": "category"}))
    ahead = model.forecast(future=table[290:])
    assert np.allclose(ahead.prediction, table.load[290:], atol=0.5)
    with pytest.raises(ValueError, match="'sky' has 13 categories, but there is room for 12"):
        model.update(table[290:].assign(sky=list("abcdefghij")))
    assert_frame_equal(model.forecast(future=table[290:]), ahead)


def test_a_silent_id_expires_and_its_old_rows_do_not_bring_it_back():
    table, model = meters(), new(expire="10h")
    table = table[(table.id == "a") | (table.index < 80)]
    model.update(table[:90])
    assert ids_of(model) == ["a", "b"]
    given(model, table[:91])
    assert ids_of(model) == ["a"]
    assert set(taken(model, table).id) == set(model.forecast().id) == {"a"}


def test_dropping_an_id_loses_nothing_else(tmp_path):
    table, model = meters(ids=["a", "b", "c"]), new(lateness="4h")
    model.update(table[:150])
    model.save(tmp_path / "model")
    model = fr.load(tmp_path / "model")
    with pytest.raises(KeyError, match="'x'"):
        model.drop(["b", "x"])
    model.drop("a")
    assert taken(model, table).id.value_counts().to_dict() == {"a": 60, "b": 10, "c": 10}
    assert_forecasts(model, table)


def test_a_bad_label_in_an_open_row_is_refused_and_nothing_is_learned():
    table = meters().assign(load=lambda rows: 1.0 * (rows.load > 50))
    model = new(loss="cross_entropy", lateness=2, horizon=1)
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.update(table.assign(load=table.load.mask(table.index == 119, 7)))
    assert not ids_of(model)


def test_several_targets():
    table = meters(ids=["a"])
    model = fr.TableForecaster(time="time", target=["load", "temp"], size="small", horizon=3)
    twin = fr.Forecaster(0, 2, size="small", horizon=3)
    expected = twin.run(y=table[["load", "temp"]].to_numpy())
    assert_array_equal(model.update(table)[["load_prediction", "temp_prediction"]], expected)
    assert_array_equal(model.forecast().temp_upper, twin.forecast().upper[:, 1])
    assert model.report().temp_mse[0] == twin.report().mse[1]


def test_the_report_has_each_models_own_with_its_open_rows():
    table, model = meters(), new(lateness=3)
    model.update(table)
    twin = fr.Forecaster(size="small", horizon=3)
    twin.run(y=table.load.to_numpy()[1::2])
    row = model.report().iloc[1]
    assert (row.id, row.time, row.every) == ("b", table.time.max(), "1 hour")
    for name, value in vars(twin.report()).items():
        assert row[name] == (str(value) if isinstance(value, tuple) else value)
