"""A frozen cell takes a run a block at a time, and must give what single steps give."""

import copy

import pytest

import fastrnn as fr
from tests.agreement import describe

from .blocks import (
    assert_a_run_equals_its_steps,
    assert_an_overflow_names_its_row,
    scaled_and_frozen,
)

NETWORKS = [
    (fr.LSTM(1, 8), {"dtype": "float32"}),
    (fr.GRU(2, 19, 3, taps=3, skip=True, recurrent_bias=True), {"loss": "cross_entropy"}),
    (fr.Elman(3, 4, 2, taps=7, bias=False), {"dtype": "float32"}),
]


@pytest.mark.parametrize(("network", "settings"), NETWORKS, ids=describe)
def test_blocks_of_any_length_and_a_wild_value(network, settings):
    model, X = scaled_and_frozen(network, **settings)
    assert_a_run_equals_its_steps(model, X, [3, 7, 12, 141])
    X[70, -1] = 1e9
    with pytest.warns(RuntimeWarning, match="taken as missing"):
        assert_a_run_equals_its_steps(model, X, [])


def test_a_prediction_is_not_reused_after_a_run():
    model, X = scaled_and_frozen(fr.LSTM(1, 8), dtype="float32")
    twin = copy.deepcopy(model)
    model.predict(X[0])
    model.run(X), twin.run(X)
    assert model.step(X[0]) == twin.step(X[0])


@pytest.mark.parametrize("row", [10, 64, 199])
def test_an_overflow_names_its_row_and_keeps_the_answers_before_it(row):
    assert_an_overflow_names_its_row(row)
