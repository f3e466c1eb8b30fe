"""Each fault is counted, leaves the output finite, and is forgotten 500 rows after it ends."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import fastrnn as fr
from tests.agreement import exhaustive

N_ROWS, START = 3400, 1500


def plant():
    """Two inputs drive a resonant filter, one of them through a saturation."""
    rng = np.random.default_rng(0)
    X = lfilter([1], [1, -0.7], rng.normal(size=(N_ROWS, 2)), axis=0)
    y = lfilter([1], [1, -1.2, 0.5], np.tanh(X[:, 0]) + 0.3 * X[:, 1])
    return X * [3, 0.01] + [20, 1], 100 + y + rng.normal(0, 0.2, N_ROWS)


def seasons():
    rng, t = np.random.default_rng(1), np.arange(N_ROWS)
    cycle = 10 * np.sin(2 * np.pi * t / 24) + 4 * (t % 24 == 8)
    return np.empty((N_ROWS, 0)), 50 + cycle + lfilter([1], [1, -0.5], rng.normal(size=N_ROWS))


MODELS = {
    "auto": {},
    "small": {"size": "small"},
    "ragd": {"learner": "ragd"},
    "ahead": {"horizon": 4},
}


@pytest.fixture(params=MODELS.values(), ids=MODELS)
def survives(request):
    """Runs on clean and on faulty rows, whose last rows correspond, and returns the report."""

    def check(clean, faulty, end, scale=1.0):
        models = [fr.Forecaster(clean[0].shape[1], **request.param) for _ in range(2)]
        expected = models[0].run(*clean)
        found = models[1].run(*faulty, intervals=True)
        assert np.isfinite(found.mean).all()
        settled = np.cumsum(np.isfinite(np.array(faulty[1], float))) > 25
        assert np.isfinite([found.lower[settled], found.upper[settled]]).all()
        assert np.isfinite(models[1].forecast(X=clean[0][:6]).upper).all()
        assert len(found.mean) == len(faulty[1])
        left = len(faulty[1]) - end
        window = slice(500 - left, 800 - left)
        errors = (found.mean[window] - faulty[1][window]) / scale
        assert np.mean(errors**2) < 2 * np.mean((expected - clean[1])[window] ** 2)
        return models[1].report()

    return check


both_streams = pytest.mark.parametrize("stream", [plant, seasons])
GAPS = {
    "first row": (0, 1),
    "from the start": (0, 300),
    "one": (START, START + 1),
    "long": (START, 2500),
}


@pytest.mark.parametrize("gap", GAPS.values(), ids=GAPS)
@pytest.mark.parametrize("hole", [np.nan, exhaustive(None), exhaustive(np.inf), -np.inf])
class TestMissingValues:
    @both_streams
    def test_in_the_target(self, survives, stream, gap, hole):
        X, y = stream()
        y = y.astype(object)
        y[slice(*gap)] = hole
        assert survives(stream(), (X, y), gap[1]).missing_targets == gap[1] - gap[0]

    def test_in_an_input(self, survives, gap, hole):
        X, y = plant()
        X = X.astype(object)
        X[slice(*gap), 0] = hole
        assert survives(plant(), (X, y), gap[1]).missing_inputs == gap[1] - gap[0]


@pytest.mark.parametrize("size", [1e3, -1e6, exhaustive(1e30), np.finfo(float).max])
@pytest.mark.parametrize("row", [0, 1, 20, START])
class TestSpikes:
    @both_streams
    def test_in_the_target(self, survives, stream, size, row):
        X, y = stream()
        y[row] = size
        report = survives(stream(), (X, y), row + 1)
        assert report.outliers + report.shifts >= 1
        assert np.isfinite(report.mse)

    def test_in_an_input(self, survives, size, row):
        X, y = plant()
        X[row, 0] = size
        report = survives(plant(), (X, y), row + 1)
        assert report.outliers + report.shifts >= 1


@both_streams
@pytest.mark.parametrize("deviations", [5, 10, 20])
def test_a_spike_too_small_to_reject(survives, stream, deviations):
    X, y = stream()
    y[START] += deviations * y.std()
    survives(stream(), (X, y), START + 1)


@pytest.mark.parametrize("size", [1e3, 1e9])
@pytest.mark.parametrize("row", [0, 1])
def test_a_spike_that_sets_the_first_scale_is_soon_forgotten(size, row):
    y = np.random.default_rng(0).normal(size=100)
    y[row] = size
    assert np.abs(fr.Forecaster().run(y=y)[20:]).max() < 5


@pytest.mark.parametrize("height", [30, 50, 1000])
@pytest.mark.parametrize("phase", [0, 1, 5, 20])
def test_a_spike_that_keeps_time_is_a_season(height, phase):
    y = height * (np.arange(4000) % 24 == phase) + np.random.default_rng(0).normal(size=4000)
    assert np.mean((fr.Forecaster().run(y=y) - y)[3000:] ** 2) < 1.5


@both_streams
def test_the_size_of_a_spike_makes_no_difference(stream):
    runs = []
    for size in 1e4, 1e200:
        X, y = stream()
        X[START - 50], y[START] = size, size
        runs.append(fr.Forecaster(X.shape[1]).run(X, y))
    assert_allclose(*runs, rtol=0)
    assert np.abs(runs[0] - y)[START + 1 :].max() < 2 * stream()[1].std()


@both_streams
def test_a_tall_glitch_of_two_rows_is_not_followed(stream):
    X, y = stream()
    y[START : START + 2] += 1e5
    errors = fr.Forecaster(X.shape[1]).run(X, y) - stream()[1]
    assert np.abs(errors[START:]).max() < 2 * stream()[1].std()


@both_streams
@pytest.mark.parametrize("rows", [3, 100])
def test_a_burst_of_one_wrong_value(survives, stream, rows):
    X, y = stream()
    y[START : START + rows] = -9999.0
    assert survives(stream(), (X, y), START + rows).outliers >= 3


class TestLastingJumps:
    @both_streams
    @pytest.mark.parametrize("deviations", [3, 10, -1e3, 1e9])
    def test_in_the_targets_level(self, survives, stream, deviations):
        X, y = stream()
        y[START:] += deviations * y.std()
        assert survives(stream(), (X, y), START).shifts >= (abs(deviations) >= 10)

    @both_streams
    @pytest.mark.parametrize("factor", [1e-6, 0.01, 10, 1e6])
    @pytest.mark.parametrize("centred", [False, True])
    def test_in_the_targets_scale(self, survives, stream, factor, centred):
        X, y = stream()
        y[START:] = factor * (y[START:] - centred * y.mean()) + centred * y.mean()
        assert survives(stream(), (X, y), START, scale=factor).shifts >= 1

    @pytest.mark.parametrize(("factor", "offset"), [(1, 1e4), (1e3, 0), (1e-3, 0)])
    def test_in_an_input(self, survives, factor, offset):
        X, y = plant()
        X[START:, 0] = factor * X[START:, 0] + offset
        assert survives(plant(), (X, y), START).shifts >= 1

    @pytest.mark.parametrize("size", ["medium", "small"])
    @pytest.mark.parametrize(
        "curve",
        [
            lambda t: 1e5 / (1 + np.exp((300 - t) / 12)),
            lambda t: 2000 * (1 - np.exp(-np.maximum(t - 300, 0) / 30)),
            lambda t: 10 * np.clip(t - 500, 0, 100),
            lambda t: 1.05**t,
        ],
        ids=["saturation", "warming up", "ramp", "growth"],
    )
    def test_a_gradual_one_is_followed_about_as_well_as_by_the_last_value(self, curve, size):
        y = curve(np.arange(1000)) + np.random.default_rng(0).normal(size=1000)
        model = fr.Forecaster(size=size)
        model.run(y=y)
        assert model.report().shifts >= 1
        assert model.report().mse < 1.5 * model.report().last_value_mse


class TestConstants:
    def test_a_target_that_gets_stuck_stays_in_its_interval(self):
        y = np.r_[np.random.default_rng(0).poisson(2, 1000), np.zeros(3000)]
        found = fr.Forecaster().run(y=y, intervals=True)
        assert ((found.lower <= 0) & (found.upper >= 0))[1300:].all()

    @pytest.mark.parametrize("value", [0.0, 0.1, -3e15])
    def test_a_constant_target_is_predicted_exactly(self, value):
        X, _ = plant()
        model = fr.Forecaster(2, horizon=3)
        assert (model.run(X, np.full(N_ROWS, value))[1:] == value).all()
        assert (model.forecast(X=X[:5]).upper == value).all()
        assert model.report().stuck > 0

    def test_a_column_of_rounding_noise(self, survives):
        X, y = plant()
        wobble = np.where(np.arange(N_ROWS) % 3, 0.1 + 0.2, 0.3)
        survives((np.c_[X, np.zeros(N_ROWS)], y), (np.c_[X, wobble], y), 0)

    @both_streams
    def test_a_target_that_first_moves_late(self, survives, stream):
        X, y = stream()
        y[:START] = y[START]
        survives(stream(), (X, y), START)

    @pytest.mark.parametrize("value", [1.0, 1e9])
    def test_a_flag_that_first_moves_late_causes_no_burst(self, value):
        X, y = plant()
        flag = np.zeros(N_ROWS)
        expected = np.abs(fr.Forecaster(3).run(np.c_[X, flag], y) - y)[3000:]
        flag[3000:3200] = value
        found = np.abs(fr.Forecaster(3).run(np.c_[X, flag], y) - y)[3000:]
        assert found.max() < 2 * expected.max()
        assert found.mean() < 1.2 * expected.mean()


@pytest.mark.parametrize("stuck", ["input", "target", "both"])
def test_a_sensor_stuck_for_100_000_rows(survives, stuck, request):
    if stuck == "input" and request.node.callspec.params["survives"] is MODELS["ragd"]:
        request.applymarker(pytest.mark.xfail(reason="RAGD takes longer to relearn the input"))
    X, y = plant()
    held = np.r_[:START, np.full(100_000, START - 1), START:N_ROWS]
    moving = np.r_[:START, np.arange(-100_000, 0) % START, START:N_ROWS]
    faulty = X[moving if stuck == "target" else held], y[moving if stuck == "input" else held]
    assert survives(plant(), faulty, START + 100_000).stuck > 99_000


@pytest.mark.parametrize("fault", ["missing", "stuck"])
def test_a_nonlinear_relation_outlasts_the_sleep_of_its_input(fault):
    X, y = fr.datasets.nonlinear_plant(5000)
    faulty = X.copy()
    faulty[2000:4000] = np.nan if fault == "missing" else X[1999]
    clean, found = (
        np.mean((fr.Forecaster(1).run(rows, y) - y)[4500:] ** 2) for rows in (X, faulty)
    )
    assert found < 2 * clean


@both_streams
@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9), (1e-6, -7), (1.8, 32)]
)
def test_any_units_give_the_same_relative_error(stream, unit, offset):
    X, y = stream()
    expected = fr.Forecaster(X.shape[1]).run(X, y)
    found = (fr.Forecaster(X.shape[1]).run(unit * X + offset, unit * y + offset) - offset) / unit
    errors = [np.mean((each - y)[1:] ** 2) for each in (found, expected)]
    assert errors[0] == pytest.approx(errors[1], rel=0.03)


@pytest.mark.parametrize("seed", [*range(10), *map(exhaustive, range(10, 30))])
def test_any_mixture_of_faults_leaves_finite_ordered_output(seed):
    rng = np.random.default_rng(seed)
    odd = [np.nan, np.inf, 0.0, 1.7e308, -1.7e308, 5e-324, 1e-300, 1.0]
    spells = []
    for length in rng.choice([1, 2, 20, 400], 25):
        spell = rng.normal(size=(length, 4)) * 10.0 ** rng.choice([-300, -9, 0, 0, 9, 300], 4)
        spells.append(np.where(rng.random(4) < 0.3, rng.choice(odd, 4), spell))
    settings = {
        "delay": seed % 3,
        "feed_target": seed % 4 > 0,
        "learner": "auto" if seed % 5 else "ragd",
    }
    model = fr.Forecaster(2, 2, horizon=3, **settings)
    for spell in spells:
        run = model.run(spell[:, :2], spell[:, 2:], intervals=True)
        for result in run, model.forecast(X=spell[:8, :2]):
            assert np.isfinite(result.mean).all()
            assert ((result.lower <= result.mean) & (result.mean <= result.upper)).all()
    assert np.isfinite(model.report().mse).all()


class TestErrorCodes:
    @pytest.mark.parametrize("code", [-9999, -999.9, -200, 65535])
    @pytest.mark.parametrize("rows", [2, 3, 10, 200])
    def test_one_that_repeats_is_not_a_level(self, code, rows):
        _, clean = seasons()
        y, model = clean.copy(), fr.Forecaster()
        y[START : START + rows] = code
        assert np.abs(model.run(y=y) - clean)[START:].max() < 15
        assert (model.report().outliers, model.report().shifts) == (rows, 0)

    @pytest.mark.parametrize(("level", "rows"), [(0, 3), (200, 3), (1e5 / 3, 3), (65535, 260)])
    def test_an_outage_or_a_level_that_could_be_true_or_lasts_is_followed(self, level, rows):
        _, y = seasons()
        y[START:] = level
        assert_allclose(fr.Forecaster().run(y=y)[START + rows :], level, atol=15)

    def test_a_setting_that_always_repeats_is_followed_to_a_round_number(self):
        y = np.r_[np.random.default_rng(0).integers(1, 5, 100).repeat(10), [9999] * 10]
        assert fr.Forecaster().run(y=y)[-7:] == pytest.approx(9999, abs=5)


@pytest.mark.parametrize(("mean", "last"), [(10, 55), (100, 260), (100, -50)])
@pytest.mark.parametrize("n_rows", [40, 100, 1000])
def test_one_odd_last_row_does_not_set_the_level(mean, last, n_rows):
    for seed in range(10):
        model = fr.Forecaster(horizon=12)
        model.run(y=np.r_[np.random.default_rng(seed).poisson(mean, n_rows), last])
        # The very next row may lean towards it, as it would after a real burst.
        assert model.forecast().mean[1:].mean() == pytest.approx(mean, abs=mean**0.5)
