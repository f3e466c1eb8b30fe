"""Forecasters that a release saved keep what they learned, and go on as well as they would have."""

import copy
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from tests import TESTS
from tests.saved.make_long_fixtures import IDS, N_AFTER, N_AHEAD, answers, fleet_answers

FOLDER = TESTS / "saved" / "v1"
LONG = [
    pytest.param(
        path,
        id=f"{path.parts[-3]}/{path.stem}",
        marks=[pytest.mark.exhaustive] * ("wogd" in path.stem),
    )
    for path in sorted(FOLDER.parent.glob("v*/long/f*.model"))
]
KEPT = "rows missing_inputs missing_targets outliers shifts stuck mse last_value_mse coverage"


def resume(path):
    """What that release went on to answer, what today's code answers, and the true targets."""
    with np.load(path.with_suffix(".npz")) as archive:
        then = dict(archive)
    model, y = fr.load(path), then["y"]
    truth = np.where(y < 1e6, y, np.nan)
    spans = {"first": truth[:N_AHEAD], "run": truth[:N_AFTER], "last": truth[N_AFTER:]}
    if isinstance(model, fr.Fleet):
        spans = {name: span.ravel() if name == "run" else span.T for name, span in spans.items()}
        return then, fleet_answers(model, y), spans
    return then, answers(model, then["X"], y), spans


def scores(answered, name, truth, rows=slice(None)):
    """The RMSE, and the interval score at 90%."""
    mean, lower, upper = (
        answered[f"{name}.{part}"].reshape(truth.shape)[rows] for part in ("mean", "lower", "upper")
    )
    outside = np.maximum(lower - truth[rows], 0) + np.maximum(truth[rows] - upper, 0)
    return np.array(
        [np.nanmean((mean - truth[rows]) ** 2) ** 0.5, np.nanmean(upper - lower + 20 * outside)]
    )


@pytest.mark.parametrize("path", LONG)
def test_it_goes_on_as_well_as_it_would_have(path):
    then, now, truths = resume(path)
    ratios = {name: scores(now, name, y) / scores(then, name, y) for name, y in truths.items()}
    first_rows = [scores(each, "run", truths["run"], slice(30)) for each in (now, then)]
    assert ratios["run"].max() < 1.05
    assert (first_rows[0] / first_rows[1]).max() < 1.1
    assert ratios["first"].max() < 1.05
    assert ratios["last"][0] < 1.2  # one forecast, by which time the two models have parted
    for name in KEPT.split() if "report.rows" in then else ():
        assert_array_equal(now[f"report.{name}"], then[f"report.{name}"])


@pytest.mark.parametrize("name", ["forecaster", "forecaster-small"])
def test_the_first_prediction_and_interval_are_release_1s(name):
    then, now, _ = resume(FOLDER / "long" / f"{name}.model")
    assert now["run.mean"][0] == pytest.approx(then["run.mean"][0], abs=1e-3)
    widths = [each["run.upper"][0] - each["run.lower"][0] for each in (now, then)]
    assert widths[0] == pytest.approx(widths[1], rel=0.01)


def test_the_new_experts_start_from_the_stored_rows_and_resume_exactly(tmp_path):
    model = fr.load(FOLDER / "long" / "forecaster.model")
    twin = copy.copy(model)
    model.save(tmp_path / "before its first row")
    forecast = model.forecast()
    assert model.report().periods[0] == 24
    assert fr.load(tmp_path / "before its first row").forecast() == forecast
    y = forecast.mean.ravel()
    assert model.run(y=y, intervals=True) == twin.run(y=y, intervals=True)


def test_a_fleet_keeps_its_streams_apart():
    fleet = fr.load(FOLDER / "long" / "fleet.model")
    assert list(fleet) == IDS
    together = fleet.forecast(IDS).mean
    assert_array_equal(together, [fleet[each].forecast().mean for each in IDS])
    assert len(np.unique(together[:, 0])) == len(IDS)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("forecaster*.npz")), ids=lambda path: path.stem)
def test_a_young_one_predicts_nearly_what_it_would_have(path):
    then = json.loads(path.with_suffix(".json").read_text())
    found, y = fr.load(path).run(**then["rows"]), np.array(then["rows"]["y"], float)
    assert_allclose(found, then["predictions"], rtol=0, atol=0.1 * np.nanstd(y))
