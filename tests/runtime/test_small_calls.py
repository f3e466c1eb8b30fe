"""Calls of a few rows take a route of their own, which must not show in their results."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.registry import CASES, every_model, snapshot

WOGD = CASES["wogd-elman"]


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_blocks_of_any_size_fill_out_as_one_long_run_would(case, dtype):
    X, y = (rows.astype(dtype) for rows in case.rows(5200))
    model, twin = case.make(), case.make()
    out = np.full((2, *y.T.shape), np.nan, dtype).T[..., 0]  # not contiguous
    for part in itertools.starmap(
        slice, itertools.pairwise([0, 0, 8, 16, 17, 19, 22, 26, 34, None])
    ):
        place = out[part]
        assert model.run(X[part], y[part], out=place) is place
    assert_array_equal(out, twin.run(X, y).astype(dtype))
    assert snapshot(model) == snapshot(twin)


def test_out_may_be_the_targets_or_a_column_and_takes_a_frames_predictions():
    X, y = WOGD.rows(30)
    model, expected = WOGD.make(), WOGD.make().run(X, y)
    model.run(X[:10], y[:10], out=y[:10])
    model.run(X[10:20], y[10:20], out=y[10:20, None])
    model.run(pd.DataFrame(X[20:]), y[20:], out=y[20:])
    assert_array_equal(y, expected)


def test_a_later_call_leaves_an_earlier_result_alone():
    X, y = WOGD.rows(8)
    model = WOGD.make()
    pieces = [model.run(X[:4], y[:4]), model.run(X[4:], y[4:])]
    assert_array_equal(np.concatenate(pieces), WOGD.make().run(X, y))


@pytest.mark.parametrize("n_rows", [4, 5000])
def test_a_bad_out_or_row_is_named_and_changes_nothing(n_rows):
    (X, y), model = WOGD.rows(n_rows), WOGD.make()
    model.run(X, y, out=np.zeros(n_rows))
    before, out = snapshot(model), np.zeros(n_rows)
    for wrong, message in [
        ([0.0] * n_rows, "not list"),
        (np.zeros(n_rows, int), "not int"),
        (np.zeros(n_rows + 1), "must have shape"),
        (np.zeros((1, n_rows)), "must have shape"),
        (np.broadcast_to(0.0, n_rows), "read-only"),
    ]:
        with pytest.raises(ValueError, match=f"out .*{message}"):
            model.run(X, y, out=wrong)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="row 3, column 1"):
        model.run(X, y, out=out)
    assert not out.any()
    assert snapshot(model) == before


def test_out_cannot_hold_intervals():
    with pytest.raises(ValueError, match="intervals"):
        CASES["forecaster-small"].make().run(y=[1.0], out=np.zeros(1), intervals=True)
