"""polars and Arrow tables and columns work wherever pandas' do."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests.registry import CASES

pl = pytest.importorskip("polars")

WOGD = CASES["wogd-elman"]
X, Y = WOGD.rows(20)
COLUMNS = dict(zip("uvw", X.T.tolist(), strict=True))
TARGETS = np.where(np.isnan(Y), None, Y).tolist()

tables = pytest.mark.parametrize("table", [pl.DataFrame, pa.table, pa.record_batch])
columns = pytest.mark.parametrize("column", [pl.Series, pa.array, lambda v: pa.chunked_array([v])])


@tables
@columns
def test_tables_and_columns_with_nulls_give_what_arrays_give(table, column):
    assert_array_equal(WOGD.make().run(table(COLUMNS), column(TARGETS)), WOGD.make().run(X, Y))


@tables
def test_names_are_recorded_and_checked(table):
    model, fleet = WOGD.make(), fr.Fleet(WOGD.make())
    model.run(table(COLUMNS), table({"load": TARGETS})), fleet.run([1] * 20, table(COLUMNS), Y)
    swapped = table({name: COLUMNS[name] for name in "wvu"})
    assert model.predict(table(COLUMNS).slice(0, 1)) == model.predict(X[0])
    for call in (
        lambda: model.run(swapped, Y),
        lambda: model.step(swapped.slice(0, 1), 0.0),
        lambda: model.simulate(swapped),
        lambda: model.run(X, pl.Series("price", TARGETS)),
        lambda: fleet.predict([1] * 20, swapped),
    ):
        with pytest.raises(ValueError, match="has columns"):
            call()
    model.run(pl.DataFrame(X), pl.Series(TARGETS))  # default labels are positions


@tables
def test_a_forecast_checks_the_names_of_its_inputs(table):
    model = CASES["forecaster"].make()
    model.run(table({"u": COLUMNS["u"], "v": COLUMNS["v"]}), X[:, :2])
    with pytest.raises(ValueError, match="has columns"):
        model.forecast(X=table({"v": [0.0], "u": [1.0]}))


@tables
def test_any_kind_of_number_is_taken_and_nothing_else(table):
    mixed = {"u": [True, False], "v": [3, -1], "w": [decimal.Decimal("0.5"), decimal.Decimal(2)]}
    assert_array_equal(WOGD.make().run(table(mixed)), WOGD.make().run([[1, 3, 0.5], [0, -1, 2]]))
    for cells, message in [
        ([True, None], "nan at row 1, column 0"),
        (["1", "2"], "'1' at row 0, column 0"),
        ([datetime.date(2024, 1, 1)] * 2, "not a number"),
    ]:
        with pytest.raises(ValueError, match=message):
            WOGD.make().run(table(mixed | {"u": cells}))


@columns
@pytest.mark.parametrize("ids", [[5, 2**40, 5, -1], ["a", "é", "a", ""]])
def test_a_column_serves_as_ids(column, ids):
    fleet = fr.Fleet(WOGD.make())
    assert_array_equal(fleet.run(column(ids), X[:4]), fr.Fleet(WOGD.make()).run(ids, X[:4]))
    assert list(fleet) == [ids[0], ids[1], ids[3]]
    with pytest.raises(ValueError, match="not None at row 1"):
        fleet.run(column([ids[0], None]), X[:2])


def test_categories_serve_as_ids_and_a_lazy_frame_is_told_to_collect():
    fleet = fr.Fleet(WOGD.make())
    for ids in (
        pl.Series(["a", "b"], dtype=pl.Categorical),
        pa.array(["b", "c"]).dictionary_encode(),
    ):
        fleet.run(ids, X[:2])
    assert list(fleet) == ["a", "b", "c"]
    with pytest.raises(ValueError, match=r"collect\(\)"):
        WOGD.make().run(pl.LazyFrame(COLUMNS))
