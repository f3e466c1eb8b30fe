"""The small table of meters that the tests of `TableForecaster` read, and their oracle."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.testing import assert_array_equal

import fastrnn as fr

START, HOUR = pd.Timestamp("2024-01-01"), pd.Timedelta(hours=1)
PARTS = ["prediction", "lower", "upper"]


def meters(n_steps=60, ids=("a", "b")):
    """Hourly rows in the order of time."""
    rng, (hours, which) = (
        np.random.default_rng(0),
        np.divmod(np.arange(n_steps * len(ids)), len(ids)),
    )
    temp = rng.normal(size=len(hours))
    load = 50 + 10 * np.sin(hours * np.pi / 12 + which) + temp + rng.normal(0, 0.3, len(hours))
    times = START + pd.to_timedelta(hours, "h")
    return pd.DataFrame({"id": np.array(ids)[which], "time": times, "temp": temp, "load": load})


def new(**settings):
    usual = {"time": "time", "target": "load", "id": "id", "size": "small", "horizon": 3}
    return fr.TableForecaster(**usual | settings)


def given(model, table):
    """What `update` returns, and what it says."""
    with warnings.catch_warnings(record=True, action="always") as said:
        return model.update(table), " ".join(str(warning.message) for warning in said)


def taken(model, table):
    """The rows that were learned or left open, without their status."""
    back, _ = given(model, table)
    return back[back.status.isin(["learned", "open"])].drop(columns="status")


def ids_of(model):
    return pa.table(model.report())["id"].to_pylist()


def plain(forecast):
    return [forecast.mean, forecast.lower, forecast.upper]


def assert_forecasts(model, clean):
    """As a lone Forecaster for each id does, from its first target on. `clean` has no gaps."""
    ahead = model.forecast()
    assert set(ahead.id) == set(clean.id)
    for name, rows in clean.groupby("id"):
        twin, own = fr.Forecaster(size="small", horizon=3), ahead[ahead.id == name]
        twin.run(y=rows.load.loc[rows.load.first_valid_index() :].to_numpy())
        assert_array_equal(own[PARTS].T, plain(twin.forecast()))
        assert own.time.tolist() == [rows.time.max() + step * HOUR for step in (1, 2, 3)]
