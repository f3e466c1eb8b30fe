"""What `fastrnn run` does with a well-formed file: columns, output, time, ids and pictures."""

import csv
import gc
import gzip
import io
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn import _cli
from fastrnn._cli import batches
from fastrnn._forecasting import plain
from fastrnn._forecasting.files import source
from fastrnn._forecasting.model import MAX_DELAY
from tests.cli.support import (
    HEADER,
    HOURS,
    LOAD,
    N_ROWS,
    ROWS,
    TEMP,
    command,
    edited,
    parts,
    run,
    run_line_by_line,
    table,
)

pytestmark = pytest.mark.filterwarnings("error")
SITES = np.array(["north", "south", "007"])[np.random.default_rng(1).integers(3, size=N_ROWS)]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def joined(*forecasts):
    return fr.Forecast(*map(np.concatenate, zip(*map(parts, forecasts), strict=True)))


def series(stamps):
    return table([[stamp, n % 5] for n, stamp in enumerate(stamps)], ["t", "y"])


def test_by_default_the_last_numeric_column_is_predicted_from_its_own_past():
    result = run(table([[*row, "ok", ""] for row in ROWS], [*HEADER, "status", "notes"]))
    model = fr.Forecaster()
    result.assert_predicts(model.run(y=LOAD, intervals=True))
    assert result.header == ["time", "load", "prediction", "lower", "upper"]
    report = model.report()
    for said in [
        "Target: 'load'",
        "Inputs: none",
        "'temp' (numbers; --input",
        "'site', 'status' (text)",
        "'notes' (empty)",
        "Learned 60 rows",
        f"error {report.mse**0.5:.4g} (RMSE), against {report.last_value_mse**0.5:.4g} for repeat",
    ]:
        assert said in result.err


def test_faults_are_counted():
    y = np.tile(LOAD, 5)
    y[[100, 101, 200]] = np.nan, np.nan, 1e9
    x = np.where(np.arange(len(y)) == 7, np.nan, np.tile(TEMP, 5))
    result = run(table(zip(x, y, strict=True), ["x", "y"]), "--input", "x")
    assert "2 missing targets, 1 missing input, 1 outlier" in result.err


@pytest.mark.parametrize("route", [run, run_line_by_line])
@pytest.mark.parametrize("counter", ["", "index"])
def test_all_inputs_leaves_out_dates_text_and_a_row_counter(counter, route):
    rows = [[n, n % 24, *row] for n, row in enumerate(ROWS)]
    result = route(table(rows, [counter, "hour", *HEADER]), "--all-inputs")
    X = np.column_stack([np.arange(N_ROWS) % 24, TEMP])
    result.assert_predicts(fr.Forecaster(2).run(X, LOAD, intervals=True))
    assert all(f"({why})" in result.err for why in ("a row counter", "dates", "text"))


def test_a_file_shows_a_counter_of_any_name():
    rows = [[n + 500, *row] for n, row in enumerate(ROWS)]
    assert "'ticket' (a row counter)" in run(table(rows, ["ticket", *HEADER]), "--all-inputs").err


def test_several_targets():
    result = run(table(), "--target", "LOAD", "--target", "3")
    expected = fr.Forecaster(0, 2).run(y=np.column_stack([LOAD, TEMP]), intervals=True)
    for j, name in enumerate(["load", "temp"]):
        result.assert_predicts(fr.Forecast(*(p[:, j] for p in parts(expected))), f"{name}_")


def test_settings_reach_the_model():
    expected = fr.Forecaster(level=0.5, delay=2).run(y=LOAD, intervals=True)
    run(table(), "--level", 0.5, "--delay", 2).assert_predicts(expected)


def test_every_learner_is_offered_and_reaches_the_model(monkeypatch):
    assert set(_cli._LEARNERS) == {"auto", *plain.NAMES}
    monkeypatch.setattr(fr.Fleet, "compile", lambda fleet: sys.exit(fleet.template.learner))
    result = run(table(), "--learner", "RAGD")
    assert (result.out + result.err).split().count("ragd") == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--target power", ["no column 'power'", "'time', 'site', 'temp', 'load'"]),
        ("--target site", ["line 2, column 'site'", "not a number"]),
        ("--target load --input Load", ["'load' cannot be both a target and an input"]),
        ("--level 90", ["--level"]),
        ("--learner magic", ["wogd"]),
        ("--encoding klingon", ["klingon"]),
        ("--time-format %Y", ["--time"]),
        ("--output nowhere/out.csv", ["--output", "does not exist"]),
        ("--state nowhere/state", ["--state", "does not exist"]),
        ("--plot out.docx", [".png"]),
    ],
)
def test_a_wrong_option_is_refused_before_any_output(options, words):
    result = run(table(), *options.split())
    result.assert_refused(*words)
    assert not result.out


@pytest.mark.parametrize(
    "option", ["--level=nan", f"--delay={MAX_DELAY + 1}", "--id=", "--time-format="]
)
def test_a_value_that_no_file_could_make_right_exits_with_2(option):
    result = run(table(), option)
    assert result.code == 2
    result.assert_refused(option.partition("=")[0])


def test_a_picture_that_needs_latex_is_refused_without_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    run(table(), "--plot", "out.pgf").assert_refused("out.pgf", "LaTeX")


def test_a_file_that_is_not_there():
    command("run", "absent.csv").assert_refused("absent.csv", "No such file")


def test_plot_without_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.backend_bases", None)
    run(table(), "--plot", "out.png").assert_refused("extra 'plot'")


def test_copied_text_stays_text_in_a_spreadsheet():
    ids = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-7", 'a,"b"', "a;=1", "two\nlines"]
    text = io.StringIO()
    csv.writer(text).writerows([["=id", "prediction"], *([name, 1] for name in ids)])
    result = run(text.getvalue(), "--id", "=id")
    assert result.header == ["'=id", "prediction_observed", "prediction", "lower", "upper"]
    assert result.cells("'=id") == [f"'{name}" for name in ids[:4]] + ids[4:]
    assert '"a;=1"' in result.out


def test_output_to_a_file_plain_or_zipped():
    expected = run(table()).out
    assert not run(table(), "--output", "out.csv").out
    assert Path("out.csv").read_text() == expected
    run(table(), "--output", "out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == expected
    assert run(table(), "--output", os.devnull).code == 0


@pytest.mark.parametrize(
    "options",
    [
        "--output in.csv",
        "--output symbolic",
        "--output hard",
        "--state ./in.csv",
        "--plot symbolic",
        "--state same --output same",
        "--output same --plot same",
    ],
)
def test_no_file_is_written_over_another(options):
    Path("in.csv").touch()
    try:
        if "symbolic" in options:
            Path("symbolic").symlink_to("in.csv")
        if "hard" in options:
            Path("hard").hardlink_to("in.csv")
    except (OSError, NotImplementedError):
        pytest.skip("needs the right to make links")
    if "symbolic" in options and not Path("symbolic").exists():
        pytest.skip("needs symbolic links")
    run(table(), *options.split()).assert_refused("same file")
    assert Path("in.csv").read_text() == table()


def test_a_failed_run_leaves_the_old_output_and_no_litter():
    Path("out.csv").write_text("precious")
    run(table(edited(50, "load", "x")), "--output", "out.csv").assert_refused("line 52")
    assert Path("out.csv").read_text() == "precious"
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv"]


@pytest.mark.parametrize(
    ("stamps", "written", "words"),
    [
        ([0, 10, 20, 31, 39, 50], None, "Time step: 10\n"),
        (["2023-12", "2024-01", "2024-02", "2024-03", "2024-04"], None, "Time step: 1 month"),
        ([1, 2, 3, 7, 8], None, "Filled 3 absent rows"),
        ([1, 2, 2, 3], None, "Left out 1 row in favour of another"),
        ([5, 6, 1, 2], [1, 2, 5, 6], "Filled 2 absent rows"),
        ([9, 8, 7, 6, 5, 4], [4, 5, 6, 7, 8, 9], "Time step: 1\n"),
        ([1, 2, 999, 3], [1, 2, 3, 999], "Set aside 1 row"),
        ([1, 1, 2, 2], None, "Warning: the time stamps fit no grid"),
    ],
)
def test_gaps_and_disorder(stamps, written, words):
    result = run(series(stamps), "--time", "t")
    assert words in result.err
    assert result.cells("t") == list(map(str, written or stamps))


def test_every_none_takes_each_row_as_the_next_step():
    stamps = [5, 9, 9, 1, 2]
    result = run(series(stamps), "--time=t", "--every=none")
    result.assert_predicts(fr.Forecaster().run(y=[3, 4, 0, 1, 2], intervals=True))
    assert result.numbers("t").tolist() == sorted(stamps)


def test_status_says_what_became_of_every_row():
    options = "--time=t", "--status", "--forecast=1", "--state=state"
    assert run(series([1, 2, 2, 3, 5, 6]), *options).cells("status") == [
        *("learned", "replaced", "learned", "learned", "learned", "learned", "forecast")
    ]
    later = run("t,y\n4,9\n6,0\n7,1\n999,2\n", *options)
    assert later.cells("status") == ["late", "repeated", "learned", "set aside", "forecast"]


@pytest.mark.parametrize("order", ["reversed", "halves swapped", "one row late", "restated"])
def test_a_file_of_many_blocks_is_sorted_as_a_whole(order, monkeypatch):
    rows = [[n // 2, "ab"[n % 2], n % 7] for n in range(1500)]
    expected = run(table(rows, None), "--time=1", "--id=2")
    messy = {
        "reversed": rows[::-1],
        "halves swapped": rows[700:] + rows[:700],
        "one row late": rows[:5] + rows[6:] + rows[5:6],
        "restated": [own for row in rows for own in [[*row[:2], -1]] * (row[2] < 3) + [row]],
    }[order]
    monkeypatch.setattr(batches, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(source, "BLOCK_SIZE", 500)
    result = run(table(messy, None), "--time=1", "--id=2")
    learned = [line for line in result.out.splitlines() if not line.endswith("-1,,,")]
    assert sorted(learned) == sorted(expected.out.splitlines())
    assert len(result.out.splitlines()) == 1 + len(messy)


def test_blocks_change_nothing(monkeypatch):
    content = series(np.delete(np.arange(3000), [1500, 2500]))
    whole = run(content, "--time", "t", "--forecast", 2)
    monkeypatch.setattr(batches, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(source, "BLOCK_SIZE", 999)
    assert run(content, "--time", "t", "--forecast", 2) == whole
    assert "Filled 2 absent rows" in whole.err


def test_a_forecast_follows_the_rows():
    model = fr.Forecaster(horizon=5)
    expected = joined(model.run(y=LOAD, intervals=True), model.forecast())
    result = run(table(), "--time", "time", "--forecast", 5)
    result.assert_predicts(expected)
    assert result.cells("load")[N_ROWS:] == [""] * 5
    assert result.cells("time")[-1] == "2024-01-14 16:00:00"
    assert run(table(), "--forecast", 5).cells("time")[N_ROWS:] == [""] * 5


@pytest.mark.parametrize(
    ("stamps", "upcoming"),
    [
        (["0.1", "0.2", "0.3"], ["0.4", "0.5"]),
        (["2023-11-01", "2023-12-01", "2024-01-01"], ["2024-02-01", "2024-03-01"]),
        (["2023-11-30", "2023-12-31", "2024-01-31"], ["2024-02-29", "2024-03-31"]),
        (["15.07.2023", "15.10.2023"], ["15.01.2024", "15.04.2024"]),
        (["2024-01-01", "2024-01-29"], ["2024-02-26", "2024-03-25"]),
        (["1700000000000", "1700000000500"], ["1700000001000", "1700000001500"]),
        (["1", "1", "2", "2"], ["", ""]),
        (["1"], ["", ""]),
        (["1", "2", "3", "5", "7"], ["8", "9"]),
        (["1", "2", "4", "6", "8", "10", "12"], ["14", "16"]),
        (["1", "11", "12", "13"], ["14", "15"]),
        (["2024-01-01", "2024-01-01T01:00"], ["2024-01-01T02:00", "2024-01-01T03:00"]),
        (["30.01.2024 23:00", "31.01.2024"], ["31.01.2024 01:00", "31.01.2024 02:00"]),
        (["10:00:30", "10:01"], ["10:01:30", "10:02:00"]),
        (["2024-01-01T00:00Z", "2024-01-01T01:00Z"], ["2024-01-01T02:00Z", "2024-01-01T03:00Z"]),
        (
            ["2023-03-01T00:00:00+01:00", "2023-04-01T00:00:00+02:00"],
            ["2023-05-01T00:00:00+02:00", "2023-06-01T00:00:00+02:00"],
        ),
        (
            ["2023-09-30 00:00+02", "2023-10-31 00:00+01"],
            ["2023-11-30 00:00+01", "2023-12-31 00:00+01"],
        ),
        (
            ["2023-03-12T00:00-0500", "2023-03-13T00:00-0400"],
            ["2023-03-14T00:00-0400", "2023-03-15T00:00-0400"],
        ),
    ],
)
def test_the_time_stamps_of_a_forecast(stamps, upcoming):
    assert run(series(stamps), "--time", "t", "--forecast", 2).cells("t")[-2:] == upcoming


def test_a_date_and_a_time_in_two_columns():
    rows = [[f"{t:%d/%m/%Y}", f"{t:%H.%M.%S}", y] for t, y in zip(HOURS, LOAD, strict=True)]
    result = run(table(rows, ["Date", "Time", "y"]), "--time=date", "--time=time", "--forecast=1")
    assert result.out.splitlines()[-1].startswith("14/01/2024,12.00.00,,")
    assert "Warning" not in result.err


def test_a_forecast_with_inputs_says_that_it_lacks_their_future():
    model = fr.Forecaster(1, horizon=2)
    expected = joined(model.run(TEMP, LOAD, intervals=True), model.forecast(X=[np.nan] * 2))
    result = run(table(), "--input", "temp", "--forecast", 2)
    assert_array_equal(result.numbers("prediction"), expected.mean)
    assert np.all(result.numbers("upper")[-2:] > expected.upper[-2:])
    assert "2 of the rows ahead have no future inputs" in result.err
    assert "fade to their mean" in result.err


@pytest.mark.parametrize("route", [run, run_line_by_line])
def test_each_id_is_a_small_forecaster_of_its_own(route):
    ticks = [np.sum(SITES[:n] == site) for n, site in enumerate(SITES)]
    rows = zip(ticks, SITES, TEMP, LOAD, strict=True)
    result = route(table(rows), "--id=site", "--time=time", "--input=temp", "--forecast=2")
    assert result.header[:3] == ["site", "time", "load"]
    assert "Learned 60 rows in 3 streams" in result.err
    assert "gap" not in result.err
    squares = []
    for site in set(SITES):
        model, own = fr.Forecaster(1, size="small", horizon=2), site == SITES
        past = model.run(TEMP[own], LOAD[own], intervals=True)
        expected = joined(past, model.forecast(X=[np.nan] * 2))
        written = np.array(result.cells("site")) == site
        assert_array_equal(result.numbers("prediction")[written], expected.mean)
        assert_array_equal(result.numbers("upper")[written][:-2], past.upper)
        assert_array_equal(result.numbers("time")[written], np.arange(own.sum() + 2))
        squares += (np.diff(LOAD[own]) ** 2).tolist()
    assert f"against {np.mean(squares) ** 0.5:.4g} for" in result.err


def test_ids_that_look_alike():
    result = run("id,y\ncafé,1\ncafe\u0301,2\nCafé,3\n", "--id", "id")
    assert "in 2 streams" in result.err
    assert "the ids 'café' and 'Café' count as different streams" in result.err
    run("id,y\na,1\n,2\n", "--id", "id").assert_refused("line 3, column 'id'", "empty")


@pytest.fixture
def figures(monkeypatch):
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (saved.append(f), save(f, *a, **k)))
    return saved


def test_the_picture_shows_the_last_rows_the_misses_and_the_forecast(figures):
    y = np.sin(np.arange(600)) + np.random.default_rng(0).normal(0, 0.1, 600)
    options = "--id=id", "--time=t", "--forecast=4", "--plot=out.png"
    result = run(table([[n, "$\\x$", y[n]] for n in range(600)], ["t", "id", "y"]), *options)
    assert imread("out.png").std() > 0
    lines = {line.get_label(): line.get_xydata() for line in figures[0].axes[0].lines}
    written = np.column_stack([result.numbers("t"), result.numbers("prediction")])
    assert_array_equal(lines["prediction"], written[100:600])
    assert_array_equal(lines["forecast"], written[-4:])
    assert_array_equal(lines["target"][:, 1], y[100:])
    is_miss = (y < result.numbers("lower")[:600]) | (y > result.numbers("upper")[:600])
    assert 0 < len(lines["missed"]) < 100
    assert_array_equal(lines["missed"][:, 1], y[100:][is_miss[100:]])
    assert np.ptp(figures[0].axes[0].get_ylim()) < 1.5 * np.ptp(y)


@pytest.mark.parametrize("name", ["run", "backtest"])
def test_the_picture_shows_the_ids_that_did_worst(name, figures):
    rng = np.random.default_rng(0)
    values = {f"wave {n}": np.sin(np.arange(300) * (0.5 + n / 7)) for n in range(7)}
    values["walk"] = rng.normal(size=300).cumsum()
    rows = [[key, t, y] for key, own in values.items() for t, y in enumerate(own)]
    Path("in.csv").write_text(table(rows, ["id", "t", "y"]))
    result = command(name, "in.csv", "--id=id", "--time=t", "--forecast=1", "--plot=out.png")
    titles = [ax.get_title("left") for ax in figures[0].axes]
    out = pd.read_csv(io.StringIO(result.out))
    naive = out.baseline if name == "backtest" else out.groupby("id").y.shift()
    errors = pd.DataFrame({"ours": out.prediction - out.y, "naive": naive - out.y}).dropna() ** 2
    totals = errors.groupby(out.id).sum()
    assert titles == (totals.ours / totals.naive).nlargest(6).index.tolist()


@pytest.mark.parametrize("options", [["--time=t"], ["--time=t", "--every=none"], []], ids=str)
def test_memory_does_not_grow_with_the_file(monkeypatch, request, options):
    gc.disable()  # or a spare copy of the model counts in one run and not in the other
    request.addfinalizer(gc.enable)
    monkeypatch.setattr(batches, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(source, "BLOCK_SIZE", 2**13)

    def peak(n_rows):
        Path("in.csv").write_text(series(range(n_rows)))
        tracemalloc.start()
        result = command("run", "in.csv", *options, "--output", "out.csv")
        bytes_at_most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert f"Learned {n_rows:,} rows" in result.err
        return bytes_at_most

    run(series(range(9)), *options)
    assert peak(65_000) - peak(5_000) < 4 * 60_000  # half a number for each further row
