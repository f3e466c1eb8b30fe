"""Rows in the forms that pandas and NumPy can take, beyond those of the contract suite."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr

X = np.random.default_rng(0).normal(size=(12, 2))
Y = X.sum(axis=1)


def make(**settings):
    return fr.WOGD(fr.Elman(2), window=8, **settings)


@pytest.mark.parametrize("labels", [[101, 102], pd.MultiIndex.from_product([["a"], ["x", "y"]])])
def test_columns_named_by_numbers_or_tuples_are_matched(labels):
    model, frame = make(), pd.DataFrame(X, columns=labels)
    model.run(frame, Y)
    model.step(frame.iloc[0], Y[0])
    with pytest.raises(ValueError, match="but the model has"):
        model.run(frame.iloc[:, ::-1], Y)


def test_a_window_that_slides_along_a_series_has_no_names():
    model, series = make(), pd.Series(Y)
    guesses = [model.step(series.iloc[t - 2 : t], Y[t]) for t in range(2, len(Y))]
    assert_array_equal(guesses, make().run(np.column_stack([Y[:-2], Y[1:-1]]), Y[2:]))


def test_a_frame_of_mixed_types():
    frame = pd.DataFrame({"on": X[:, 0] > 0, "count": pd.array(range(12), "Int64")})
    assert_array_equal(make().run(frame, Y), make().run(frame.astype(float).to_numpy(), Y))
    frame.loc[5, "count"] = pd.NA
    with pytest.raises(ValueError, match="nan at row 5, column 1"):
        make().run(frame, Y)


@pytest.mark.parametrize(
    "cell", [np.timedelta64(5, "ns"), np.datetime64(5, "ns"), np.complex64(1j)]
)
def test_what_only_converts_to_a_real_number_is_refused(cell):
    with pytest.raises(ValueError, match="not a number"):
        make().step(np.array([cell, 1.5], object), 1.0)


def test_rows_are_checked_in_pieces_and_all_before_the_first_is_learned(monkeypatch):
    monkeypatch.setattr("fastrnn._runtime.handle._VALUES_CHECKED_PER_CALL", 15)
    model = make()
    with pytest.raises(ValueError, match="y has inf at row 11,"):
        model.run(X, [*Y[:-1], np.inf])
    assert model.n_rows == 0


def test_a_fleet_refuses_ids_in_another_order_than_their_rows():
    fleet, ids = fr.Fleet(make()), pd.Series(list("abc") * 4)
    for call in fleet.run, fleet.predict:
        with pytest.raises(ValueError, match="ids and X have different indexes"):
            call(ids.sort_values(), pd.DataFrame(X))
    assert not len(fleet)


def test_a_fleet_refuses_a_template_that_has_diverged():
    model = make(scale=False)
    with pytest.raises(fr.DivergenceError):
        model.run(X * 1e300, Y * 1e300)
    with pytest.raises(ValueError, match="template has diverged"):
        fr.Fleet(model)


@pytest.mark.parametrize(("name", "value"), [("dtype", "f4,,"), ("lr_input", 10**400)], ids="ab")
def test_a_setting_that_cannot_be_converted_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value})


def test_one_row_with_its_numbered_columns_out_of_order_is_refused():
    model, frame = make(), pd.DataFrame(X, columns=[2020, 2021])
    model.run(frame, Y)
    assert model.predict(frame.iloc[0]) == model.predict(X[0])
    with pytest.raises(ValueError, match="has columns"):
        model.predict(frame.iloc[0, ::-1])


def test_a_series_given_in_the_place_of_inputs_is_told_where_to_go():
    model = fr.Forecaster()
    for call, argument in [(model.run, Y), (model.step, 3.0)]:
        with pytest.raises(ValueError, match="give the series as y="):
            call(argument)
