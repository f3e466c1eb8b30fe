"""The kinds of table, their types, and what is refused."""

import subprocess
import sys

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import fastrnn as fr
from tests.forecasting.tables.support import meters, new, taken

pytestmark = pytest.mark.filterwarnings("error")
TABLE = meters().assign(
    sky=lambda rows: np.where(rows.temp > 0, "sun", None), is_cold=lambda rows: rows.temp < -1
)
TABLE.loc[7, "load"] = np.nan
STAMPS = {
    "naive": TABLE.time,
    "zoned": TABLE.time.dt.tz_localize("Asia/Kolkata").dt.as_unit("ns"),
    "dates": (TABLE.time[0] + 24 * (TABLE.time - TABLE.time[0])).dt.date,
    "integers": TABLE.index // 2,
}


def everything(table, **settings):
    model = new(inputs=["temp", "sky", "is_cold"], **settings)
    return (
        model.backtest(table),
        model.update(table[:110]),
        model.forecast(future=table),
        model.report(),
    )


@pytest.mark.parametrize("stamps", STAMPS)
@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_results_are_of_the_kind_given_and_the_same_in_each(convert, stamps):
    table = TABLE.assign(time=STAMPS[stamps])
    for ours, expected in zip(everything(given := convert(table)), everything(table), strict=True):
        assert type(ours) is type(given)
        assert nw.from_native(ours)["time"].dtype == nw.from_native(given)["time"].dtype
        assert_frame_equal(pa.table(ours).to_pandas(), expected, check_dtype=False)


@pytest.mark.parametrize(
    "table",
    [
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype(object),
        TABLE.astype({"id": "category", "sky": "category"}),
        TABLE.set_index(["id", "time"]),
        TABLE.set_axis([5] * len(TABLE)),
        TABLE.assign(time=TABLE.time.dt.to_period("h")),
        TABLE.astype({"time": str}),
        pl.from_pandas(TABLE).with_columns(pl.col("id", "sky").cast(pl.Categorical)),
        pa.Table.from_pandas(TABLE.astype({"id": "category", "sky": "category"})),
    ],
    ids=range(10),
)
def test_other_types_of_column_give_the_same_forecast(table):
    ours = pa.table(everything(table)[2]).to_pandas()
    assert_frame_equal(ours, everything(TABLE)[2], check_dtype=False)


def test_an_id_is_the_same_as_a_number_and_as_text():
    table, model = meters(ids=[7, 300]), new()
    model.update(table[:50])
    assert len(taken(model, table.astype({"id": str}))) == 70
    assert model.forecast().id.tolist() == [7] * 3 + [300] * 3


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_an_empty_table_and_an_empty_model_give_empty_results(convert):
    model = new()
    results = model.update(convert(meters()[:0])), model.forecast(), model.report()
    assert [len(result) for result in results] == [0, 0, 0]


def test_the_users_columns_keep_their_names():
    table = meters().rename(columns={"id": "origin", "load": "prediction"})
    result = new(id="origin", target="prediction").backtest(table)
    assert set(result.origin) == {"a", "b"}
    assert {"origin_", "prediction_"} < set(result.columns)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"every": "fortnightly"}, "every must be a positive length"),
        ({"every": "0h"}, "every must be"),
        ({"lateness": -1}, "lateness must be"),
        ({"tz": "Mars/Olympus"}, "'Mars/Olympus' is unknown"),
        ({"inputs": ["load"]}, "cannot be a target"),
        ({"id": "time"}, "different columns"),
        ({"id": ["a", "b"]}, "by name"),
        ({"horizon": 0}, "horizon"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, words):
    with pytest.raises(ValueError, match=words):
        new(**settings)


LATER = meters()[100:]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (LATER.to_numpy(), "not ndarray"),
        (pl.from_pandas(LATER).lazy(), "not LazyFrame"),
        (LATER.drop(columns="temp"), "no column 'temp'"),
        (LATER.assign(time=LATER.time.mask(LATER.index == 103)), "row 3 has no time stamp"),
        (LATER.assign(id=LATER.id.mask(LATER.index == 104)), "row 4 has no id"),
        (LATER.assign(id=0.5), "integers or text"),
        (LATER.assign(time="01/02/2024"), "may have the day or the month first"),
        (LATER.assign(time=LATER.index), "so far are dates, but these are numbers"),
        (LATER.assign(load="1,5"), "must hold numbers, not text such as '1,5'"),
        (LATER.assign(temp="warm"), "held numbers before"),
    ],
    ids=range(10),
)
def test_a_bad_table_is_refused_and_changes_nothing(table, words):
    model, twin = new(inputs="temp"), new(inputs="temp")
    model.update(meters()[:100])
    with pytest.raises(ValueError, match=words):
        model.update(table)
    assert_frame_equal(taken(model, meters()), taken(twin, meters())[100:])


@pytest.mark.parametrize(
    ("stamps", "settings", "words"),
    [
        ("naive", {"every": 5}, "needs a unit"),
        ("integers", {"lateness": "1h"}, "lateness must be a number"),
        ("integers", {"tz": "UTC"}, "no time zone"),
    ],
)
def test_settings_must_suit_the_stamps(stamps, settings, words):
    with pytest.raises(ValueError, match=words):
        new(**settings).update(TABLE.assign(time=STAMPS[stamps]))


@pytest.mark.parametrize(("library", "other"), [("polars", "pandas"), ("pandas", "polars")])
def test_only_the_tables_own_library_is_imported(library, other):
    new().update(meters())  # so that the process finds its model compiled
    script = (
        f"import sys, fastrnn, {library}\n"
        f"table = {library}.DataFrame({{'id': ['a'] * 9, 't': range(9), 'y': range(9)}})\n"
        "model = fastrnn.TableForecaster(time='t', target='y', id='id', size='small', horizon=3)\n"
        "model.backtest(table, start=4), model.update(table), model.forecast(), model.report()\n"
        f"assert {other!r} not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_on_a_cluster_the_results_are_the_same(tmp_path):
    from distributed import Client

    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        for ours, local in zip(
            *(everything(TABLE, lateness=2, client=c) for c in (client, None)), strict=True
        ):
            assert_frame_equal(ours, local)
        model = new(client=client)
        model.update(meters())
        model.save(tmp_path / "model")
        assert_frame_equal(fr.load(tmp_path / "model").forecast(), model.forecast())
