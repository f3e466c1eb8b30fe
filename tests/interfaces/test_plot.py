"""What the plots put on their axes."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ax():
    return Figure().subplots()


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def rendered(ax):
    """The figure as SVG, in which plain text stays whole and mathtext falls into glyphs."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


def forecast_of(mean):
    return fr.Forecast(mean=mean, lower=mean - 1, upper=mean + 2)


def band_limits(ax):
    heights = np.concatenate([path.vertices[:, 1] for path in ax.collections[0].get_paths()])
    return heights.min(), heights.max()


def traced(network=fr.Elman, n_rows=60, **settings):
    learner = fr.WOGD(network(1), window=5, trace=40, **settings)
    learner.run(*fr.datasets.narma(n_rows))
    return learner


def test_matplotlib_is_imported_only_to_draw_and_its_extra_is_named():
    code = (
        "import sys, fastrnn as fr; fr.plot.predictions, fr.datasets.narma\n"
        "assert 'matplotlib' not in sys.modules\n"
        "sys.modules['matplotlib'] = None; fr.plot.predictions([1], [1])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "the extra 'plot' installs" in result.stderr.splitlines()[-1]


def test_without_axes_each_call_makes_a_figure():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    first, second = (fr.plot.predictions([1, 2], [2, 3]).figure for _ in range(2))
    assert first is not second
    pyplot.close(first)
    pyplot.close(second)


def test_predictions_draws_both_series(ax):
    assert fr.plot.predictions([1, None, 3], [[2], [3], [4]], ax=ax) is ax
    assert_array_equal(lines(ax)["target"].get_ydata(), [1, np.nan, 3])
    assert_array_equal(lines(ax)["prediction"].get_xydata(), [[0, 2], [1, 3], [2, 4]])


def test_predictions_draws_intervals_and_several_outputs(ax):
    y = np.arange(8.0).reshape(4, 2)
    fr.plot.predictions(y, forecast_of(y + 10), ax=ax)
    assert_array_equal(lines(ax)["output 1: target"].get_ydata(), y[:, 1])
    assert_array_equal(lines(ax)["output 1: prediction"].get_ydata(), y[:, 1] + 10)
    assert band_limits(ax) == (9, 18)


DAYS = pd.date_range("2024-03-01", periods=3)


@pytest.mark.parametrize(
    ("index", "past", "ahead"),
    [
        (None, [0, 1, 2], [3, 4]),
        ([10, 20, 30], [10, 20, 30], [40, 50]),
        (["a", "b", "c"], [0, 1, 2], [3, 4]),
        ([3, 1, 2], [0, 1, 2], [3, 4]),
        ([7, 7, 7], [0, 1, 2], [3, 4]),
        (DAYS, DAYS, DAYS.shift(2)[1:]),
        (DAYS.tz_localize("Asia/Tokyo"), DAYS, DAYS.shift(2)[1:]),
        (DAYS.to_period(), DAYS, DAYS.shift(2)[1:]),
    ],
)
def test_a_forecast_continues_the_axis_of_its_history(ax, index, past, ahead):
    history = pd.Series([1.0, 2.0, 3.0], index)
    assert fr.plot.forecast(forecast_of(np.array([4.0, 5.0])), history, ax=ax) is ax
    assert_array_equal(lines(ax)["history"].get_xdata(), past)
    assert_array_equal(lines(ax)["forecast"].get_xdata(), ahead)
    assert band_limits(ax) == (3, 7)


def test_a_forecast_of_one_step_is_visible(ax):
    fr.plot.forecast(forecast_of(np.array([4.0])), ax=ax)
    assert_array_equal(lines(ax)["forecast"].get_xydata(), [[1, 4]])
    assert lines(ax)["forecast"].get_marker() == "o"
    assert band_limits(ax) == (3, 6)


def test_a_long_stream_is_thinned_but_keeps_its_spikes_and_gaps(ax):
    y = np.sin(np.arange(1_000_003) / 1e4)
    y[123_457], y[-1], y[500_000:510_000] = 9, -7, np.nan
    fr.plot.predictions(y, forecast_of(y), ax=ax)
    rows, values = lines(ax)["target"].get_data()
    assert len(rows) <= 5000
    assert (rows[0], rows[-1]) == (0, len(y) - 1)
    assert (np.nanmin(values), np.nanmax(values)) == (-7, 9)
    assert rows[np.nanargmax(values)] == pytest.approx(123_457, abs=401)
    assert_allclose(rows[np.isnan(values)][[0, -1]], [500_000, 510_000], atol=401)
    assert band_limits(ax) == (-8, 11)
    assert sum(len(path) for path in ax.collections[0].get_paths()) < 11_000


@pytest.mark.parametrize("slope", [1, -1])
def test_a_thinned_slope_does_not_zigzag(ax, slope):
    y = slope * np.arange(20_000.0)
    rows, values = lines(fr.plot.predictions(y, y, ax=ax))["target"].get_data()
    assert_array_equal(values, slope * rows)


def test_errors_that_overflow_end_the_curve(ax):
    predicted = np.repeat([2.0, 1e200], 10_000)
    fr.plot.learning_curves(np.zeros(20_000), {"lost": predicted}, ax=ax)
    assert set(lines(ax)["lost"].get_ydata()) == {4, np.inf}
    rendered(ax)


@pytest.mark.parametrize("window", [1, 7, 50, 10**12])
@pytest.mark.parametrize("shape", [(50,), (50, 3)])
def test_learning_curves_are_trailing_means_over_seeds_and_outputs(ax, window, shape):
    rng = np.random.default_rng(0)
    y, runs = rng.normal(size=shape), rng.normal(size=(4, *shape))
    y[20:23], runs[0, 5] = np.nan, 1e30
    fr.plot.learning_curves(y, {"one": runs[0], "four": list(runs)}, window=window, ax=ax)
    for name, chosen in [("one", runs[:1]), ("four", runs)]:
        squares = np.ma.masked_invalid((chosen - y) ** 2)
        expected = [squares[:, max(t + 1 - window, 0) : t + 1].mean() for t in range(50)]
        assert_allclose(lines(ax)[name].get_ydata(), np.ma.stack(expected).filled(np.nan))
    assert ax.get_yscale() == "log"


def test_the_learning_curve_of_a_forecast_is_that_of_its_mean(ax):
    mean = np.array([1.0, 4.0])
    fr.plot.learning_curves([0, 1], {"a": fr.Forecast(mean, mean - 1, mean + 1)}, ax=ax)
    assert_allclose(lines(ax)["a"].get_ydata(), [1, 9])


def test_a_perfect_model_is_drawn_without_a_log_scale(ax):
    assert fr.plot.learning_curves([1, 2], {"exact": [1, 2]}, ax=ax).get_yscale() == "linear"


@pytest.mark.parametrize("text", ["from $5 to $10", r"$\oops{$", r"a\$b", "_hidden"])
def test_names_stay_text(text):
    y = pd.Series([1.0, 2.0], pd.Index([0, 1], name=text), name=text)
    frame = pd.concat([y, y.rename("other")], axis=1).reset_index(drop=True)
    curves, series, columns = (Figure().subplots() for _ in range(3))
    assert f"{text}<" in rendered(fr.plot.learning_curves([1, 2], {text: [0, 0]}, ax=curves))
    assert rendered(fr.plot.predictions(y, y, ax=series)).count(f"{text}<") == 2
    assert f"{text}: target<" in rendered(fr.plot.predictions(frame, frame, ax=columns))


def test_regret_is_drawn_per_row_under_its_bound(ax):
    learner = traced(lr_input=0.02)
    assert fr.plot.regret(learner, ax=ax) is ax
    rows, per_row = lines(ax)["regret"].get_data()
    assert_array_equal(rows, np.arange(20, 60))
    assert_allclose(per_row * (rows + 1), learner.trace["cumulative_regret"])
    assert lines(ax)["bound"].get_ydata()[0] == pytest.approx(8 * 4 / 0.02 / 5)
    assert ax.get_ylim()[0] < per_row.min() < 8 * 4 / 0.02 / 5 < ax.get_ylim()[1]


def test_smoothness_is_drawn_under_its_bounds(ax):
    learner = traced()
    assert fr.plot.smoothness(learner, ax=ax) is ax
    for name, bound in [("W", 256_000), ("U", 32_000)]:
        assert_array_equal(lines(ax)[name].get_ydata(), learner.trace[f"smoothness_{name}"])
        assert lines(ax)[f"bound for {name}"].get_ydata()[0] == pytest.approx(bound)


@pytest.mark.parametrize(
    "settings", [{"network": fr.LSTM}, {"max_norm": 2.0, "lr_input": 0.0}], ids=["LSTM", "Elman"]
)
def test_no_bound_is_drawn_where_the_theory_has_none(ax, settings):
    learner = traced(**settings)
    fr.plot.smoothness(learner, ax=fr.plot.regret(learner, ax=ax))
    assert set(lines(ax)) == {"regret", "W", "U"}


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: fr.plot.predictions([1, 2], [1]), r"predicted must have 2 rows of 1 value"),
        (lambda: fr.plot.predictions([], []), "y is empty"),
        (lambda: fr.plot.predictions(1.0, 1.0), "y must have shape"),
        (lambda: fr.plot.predictions([1, "a"], [1, 2]), "y has 'a' at position 1"),
        (lambda: fr.plot.learning_curves([1], [1]), "must map names to predictions"),
        (lambda: fr.plot.learning_curves([1], {}), "must map names to predictions"),
        (lambda: fr.plot.learning_curves([1], {"a": [1, 2]}), r"predicted\['a'\] must have 1 rows"),
        (lambda: fr.plot.learning_curves([1], {"a": [1]}, window=0), "window must be"),
        (lambda: fr.plot.forecast(np.ones(3)), "must be a Forecast"),
        (lambda: fr.plot.forecast(forecast_of(np.ones((2, 3, 1)))), "forecast.mean must have"),
        (lambda: fr.plot.forecast(forecast_of(np.ones((3, 2))), [1, 2]), "history must have"),
        (lambda: fr.plot.regret(fr.WOGD(fr.Elman(1))), "trace=N"),
        (lambda: fr.plot.regret(fr.RTRL(fr.Elman(1), trace=5)), "must be a WOGD"),
        (lambda: fr.plot.smoothness(fr.WOGD(fr.Elman(1), trace=5)), "trace is empty"),
    ],
)
def test_bad_arguments_are_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_fleets_forecast_has_a_curve_for_each_id_and_target(n_outputs):
    fleet, ids = fr.Fleet(fr.Forecaster(0, n_outputs, size="small")), ["_north", 7, "south"]
    levels = np.arange(3.0 * n_outputs).reshape(3, n_outputs)
    fleet.run(ids * 40, y=np.tile(levels, (40, 1)))
    history = np.tile(levels.ravel(), (40, 1))
    ax = fr.plot.forecast(fleet.forecast(ids, 5), history)
    curves = [line for line in ax.lines if line.get_label().endswith("forecast")]
    assert [line.get_label().split()[0].rstrip(":") for line in curves[::n_outputs]] == [
        "_north",
        "7",
        "south",
    ]
    assert_allclose([line.get_ydata() for line in curves], history[:5].T, atol=1e-6)
    assert list(curves[0].get_xdata()) == [40, 41, 42, 43, 44]
    with pytest.raises(ValueError, match="for 13 ids"):
        fr.plot.forecast(fleet.forecast(range(13), 5))
