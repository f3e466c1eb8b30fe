"""The command line's options for tables: zones, futures, formats, backtests and release 1."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import fastrnn as fr
from fastrnn._saving import files
from tests import TESTS
from tests.cli.support import HOURS, LOAD, ROWS, command, run, run_line_by_line, table
from tests.forecasting.tables.support import PARTS, ids_of, meters, new, taken

pytestmark = pytest.mark.filterwarnings("error")
METERS = "--time=time", "--id=id", "--target=load"
RELEASED = TESTS / "saved" / "v1" / "sites.state"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text(frame):
    return frame.to_csv(index=False)


def assert_ends_with(result, expected, columns=PARTS):
    assert result.code == 0, result.err
    for name in columns:
        assert_array_equal(result.numbers(name)[-len(expected) :], expected[name])


@pytest.mark.parametrize("is_shared", [False, True])
def test_future_inputs_and_categories_give_what_python_gives(is_shared):
    frame = meters().assign(sky=lambda rows: np.where(rows.temp > 0, "sun", "rain"))
    future = frame[114::2].drop(columns="id") if is_shared else frame[:113:-1]
    Path("future.csv").write_text(
        future.drop(columns="load").to_csv(sep=";", decimal=",", index=False)
    )
    model = new(inputs=["temp", "sky"])
    model.update(frame[:114])
    options = "--input=temp", "--input=sky", "--forecast=3", "--future=future.csv"
    result = run(text(frame[:114]), *METERS, *options)
    assert_ends_with(result, model.forecast(future=future))
    assert "Warning" not in result.err


def test_a_bad_future_is_named_and_what_came_through_a_pipe_is_kept():
    Path("future.csv").write_text("time,wind\n2024-01-15 00:00:00,5\n")
    options = "--time=time", "--input=temp", "--future=future.csv", "--state=state"
    run(table(), *options).assert_refused("--future future.csv", "no column 'temp'")
    assert not Path("state").exists()
    run_line_by_line(table(), *options).assert_refused("--future future.csv")
    assert fr.load("state").n_rows == len(ROWS)


def test_categories_are_remembered_without_time_stamps():
    rows = [[row[0], "abc"[n % 3], *row[2:]] for n, row in enumerate(ROWS)]
    run(table(rows[:2]), "--input=site", "--state=state")
    later = run(table(rows[2:]), "--state=state")
    assert later.out.splitlines()[1:] == run(table(rows), "--input=site").out.splitlines()[3:]


@pytest.mark.parametrize(
    ("form", "upcoming"),
    [
        ("%Y-%m-%dT%H:%M%z", ["2024-03-31T01:00+0100", "2024-03-31T03:00+0200"]),
        ("%Y-%m-%d %H:%M", ["2024-03-31 01:00", "2024-03-31 03:00"]),
        ("%Y-%m-%dT%H:%MZ", ["2024-03-31T00:00Z", "2024-03-31T01:00Z"]),
    ],
)
def test_a_forecast_over_a_clock_change(form, upcoming):
    stamps = pd.date_range(end="2024-03-31", periods=5, freq="h", tz="Europe/Oslo")
    stamps = (stamps.tz_convert("UTC") if form.endswith("Z") else stamps).strftime(form)
    result = run(
        table(zip(stamps, LOAD, strict=False), None), "--time=1", "--tz=Europe/Oslo", "--forecast=2"
    )
    assert result.cells("column 1")[-2:] == upcoming


def test_a_pipe_answers_a_row_far_ahead_at_once_and_goes_on():
    content = table([[t, t % 3] for t in [*range(20), 9999, 20, 500, 501]], ["t", "y"])
    result = run_line_by_line(content, "--time=t")
    assert result.numbers("t").tolist() == [*range(20), 9999, 20, 500, 501]
    assert np.isfinite(result.numbers("prediction")).all()
    assert "Set aside 1 row" in result.err


def test_a_silent_id_expires():
    frame = meters().drop(range(41, 120, 2)).sort_values(["id", "time"])
    result = run(text(frame), *METERS, "--expire=1d", "--forecast=3", "--state=state")
    assert len(result.cells("id")) == len(frame) + 3
    assert "Dropped 1 silent id" in result.err
    assert ids_of(fr.load("state")) == ["a"]


def test_settings_and_quantiles_give_what_python_gives():
    model = new(period=(6, 24), bounds=(45, None))
    model.update(meters())
    options = "--period=24", "--period=6", "--min=45", "--quantile=0.1", "--forecast=3", "--state=s"
    for _ in range(2):
        result = run(text(meters()), *METERS, *options)
        assert_ends_with(result, model.forecast(quantiles=[0.1]), [*PARTS, "q0.1"])
    assert "1 to 3 steps ahead" in result.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--id site --id temp", "--id is given 2 times"),
        ("--output a.csv --output=b.csv", "--output is given 2 times"),
        ("--output out.xlsx", ".parquet"),
        ("--output out.json.gz", ".jsonl"),
        ("--every 1h", "--every needs --time"),
        ("--time time --every often", "every must be"),
        ("--time time --every 5", "needs a unit"),
        ("--time time --tz Oslo", "'Oslo' is unknown"),
        ("--quantile 0.1", "needs --forecast"),
    ],
)
def test_no_option_is_ignored_in_silence(options, words):
    result = run(table(), *options.split())
    result.assert_refused(words)
    assert not result.out


def test_an_unknown_suffix_is_written_as_csv_with_a_warning():
    assert "is written as CSV" in run(table(), "--output=out.dat").err
    assert Path("out.dat").read_text() == run(table()).out


def test_control_characters_reach_a_file_but_no_terminal():
    content = "id,y\n\x1b[2Ja\x07,1\n\x1b[2JA\x07,2\n\x9b1m,3\n"
    result = run(content, "--id=id")
    assert (result.out + result.err).replace("\n", "").isprintable()
    assert result.cells("id") == [r"\x1b[2Ja\x07", r"\x1b[2JA\x07", r"\x9b1m"]
    run(content, "--id=id", "--output=out.csv")
    assert "\x1b[2Ja\x07" in Path("out.csv").read_text("utf-8")


def zoned(ids):
    frame = meters(ids=ids)
    frame["time"] = frame.time.dt.as_unit("us").dt.tz_localize("Asia/Tokyo")
    return frame.assign(load=frame.load.mask(frame.index == 9), tags=[["x"]] * len(frame))


@pytest.mark.parametrize("ids", [[7, 8], ['a"\\', "b,\n"]], ids=["integers", "text"])
def test_parquet_in_and_out_gives_what_python_gives(ids):
    frame, model = zoned([name.strip() if isinstance(name, str) else name for name in ids]), new()
    frame.to_parquet("in.parquet")
    assert command("run", "in.parquet", *METERS, "--forecast=3", "--output=out.parquet").code == 0
    expected = pd.concat([taken(model, frame), model.forecast()], ignore_index=True)
    assert_frame_equal(pd.read_parquet("out.parquet"), expected, check_like=True)


@pytest.mark.parametrize("suffix", ["jsonl", "ndjson.gz"])
def test_json_lines_in_and_out_say_what_csv_says(suffix):
    frame, opened = zoned(['a"\\', "é"]), gzip.open if suffix.endswith("gz") else open
    frame = frame.assign(time=frame.time.map(pd.Timestamp.isoformat))
    with opened(f"in.{suffix}", "wt", encoding="utf-8") as file:
        file.writelines(
            json.dumps(row).replace("NaN", "null") + "\n" for row in frame.to_dict("records")
        )
    command("run", f"in.{suffix}", *METERS, "--forecast=3", f"--output=out.{suffix}")
    with opened(f"out.{suffix}", "rt", encoding="utf-8") as file:
        ours = pd.DataFrame(json.loads(line, parse_constant=pytest.fail) for line in file)
    expected = run(text(frame), *METERS, "--forecast=3")
    assert (ours.id.tolist(), ours.time.tolist()) == (expected.cells("id"), expected.cells("time"))
    assert_array_equal(ours.load, expected.numbers("load"))
    assert_array_equal(ours.prediction, expected.numbers("prediction"))


@pytest.mark.parametrize(
    ("name", "read"),
    [("out.parquet", pd.read_parquet), ("out.jsonl", lambda name: pd.read_json(name, lines=True))],
)
def test_the_state_continues_its_output_in_any_format(name, read):
    options = *METERS, "--forecast=3"
    for end in 50, 50, 120:
        assert run(text(meters()[:end]), *options, "--state=state", "--output", name).code == 0
    run(text(meters()), *options, "--output", f"whole.{name}")
    assert_frame_equal(read(name), read(f"whole.{name}"))


@pytest.mark.parametrize("names", ["None NA EU", "None NA null", "5G 4G -"])
def test_a_parquet_files_types_survive(names):
    zones = np.resize(names.split(), 90)
    frame = pd.DataFrame({"t": pd.period_range("2016-01", periods=90, freq="M"), "zone": zones})
    frame = frame.assign(y=np.resize(np.float32([0.1, 7, 3]), 90)).drop([30, 31, 50])
    frame.to_parquet("in.parquet")
    model = fr.TableForecaster(time="t", target="y", inputs="zone")
    result = command("run", "in.parquet", "--time=t", "--input=zone")
    assert_ends_with(result, model.update(frame), [*PARTS, "y"])
    assert result.cells("t")[-1] == "2023-06-01"


def test_rows_of_nulls_keep_their_place():
    pd.DataFrame({"x": [1, None, 3], "y": [1, None, 3]}).to_parquet("in.parquet")
    assert command("run", "in.parquet").cells("y") == ["1", "", "3"]


def test_json_lines_with_vast_ids_holes_and_a_bad_line():
    rows = [{"id": 2**63 + n % 2, "t": n // 2, "y": np.nan if n == 3 else n} for n in range(8)]
    lines = [*map(json.dumps, rows[:6]), "", "{oops", *map(json.dumps, rows[6:])]
    run("\n".join(lines), "--id=id", name="in.jsonl").assert_refused("line 8", "JSON")
    result = command("run", "in.jsonl", "--id=id", "--time=t", "--on-error=skip", "--forecast=1")
    assert result.cells("id") == [str(2**63), str(2**63 + 1)] * 5
    assert result.cells("y")[:8] == [*"012", "", *"4567"]


@pytest.mark.parametrize("name", ["in.parquet", "in.jsonl"])
def test_a_file_that_is_not_what_its_name_says_is_refused(name):
    run(table(), name=name).assert_refused(name)


def test_a_backtest_gives_what_python_gives_and_leaves_the_state_alone():
    frame = meters(100).drop([150, 153])
    run(text(frame[:20]), *METERS, "--forecast=3", "--state=state")
    before, expected = Path("state").read_bytes(), new().backtest(frame)
    Path("in.csv").write_text(text(frame[::-1]))
    result = command("backtest", "in.csv", "--forecast=3", "--state=state")
    assert_ends_with(result, expected, [*PARTS, "load", "step", "baseline"])
    assert result.cells("origin") == expected.origin.astype(str).tolist()
    ours, naive = (
        ((expected[name] - expected.load) ** 2).mean() ** 0.5 for name in ("prediction", "baseline")
    )
    assert f"error {ours:.4g} (RMSE), against {naive:.4g} for the seasonal naive" in result.err
    assert Path("state").read_bytes() == before
    command("backtest", "in.csv").assert_refused("--forecast")


def test_a_backtest_without_time_stamps():
    Path("in.csv").write_text(table())
    result = command("backtest", "in.csv", "--forecast=3")
    assert result.cells("time") == list(map(str, HOURS[31:]))
    assert result.cells("step")[:4] == list("1231")


def test_a_state_of_release_1_goes_on_where_it_stopped():
    shutil.copy(RELEASED, "state")
    fleet = fr.load("state")
    n_rows, temp = fleet["north"].n_rows, [float(row[2]) for row in ROWS]
    result = run(table(), "--state=state")
    result.assert_predicts(fleet["north"].run(temp[n_rows:], LOAD[n_rows:], intervals=True))
    assert f"Skipped {n_rows} rows" in result.err
    assert (fr.load("state").every, fr.load("state").n_rows) == ("1 hour", len(ROWS))


def test_a_state_of_release_1_keeps_its_clocks_through_python():
    fr.load(RELEASED).save("state")
    assert "Skipped" in run(table(), "--state=state").err


def as_release_1_left_it(clock, time_format, zone=None):
    """A state with this clock, whose stamps are given as text and its intervals in days."""
    run("t,y\n" + "0,1\n" * 5, "--state=state")
    header, arrays = files.read("state")
    greatest, last, n_since, interval, step, was_shared = clock
    stamps = [pd.Timestamp(stamp).timestamp() for stamp in (greatest, last)]
    header["cli"]["roles"] |= {"time": ["t"], "labels": ["t"]}
    header["cli"] |= {"is_dated": True, "time_format": time_format, "zone": zone}
    header["cli"]["clocks"] = {
        "": [*stamps, n_since, interval * 86400, step * 86400, was_shared, 0]
    }
    del header["cli"]["categories"]
    files.write("state", header, arrays)


@pytest.mark.parametrize(
    ("clock", "given", "written"),
    [
        (("2024-03-11", "2024-03-11", 1, 3, 1, False), "03-11 03-15", "03-15 03-18"),
        (("2024-01-31", "2024-01-31", 1, 31, 31, False), "", "02-29"),
        (("2042-03-11", "2024-03-12", 2, -6570, 1, False), "03-12 03-13", "03-13 03-14"),
        (("2042-03-11", "2042-03-11", 1, 6575, 1, False), "03-10 03-12", "03-12 03-13"),
        (("2024-03-11", "2024-03-11", 2, 0, 1, True), "03-10 03-11 03-11 03-11", "03-11 "),
    ],
    ids=["weekdays", "month ends", "a slip", "a slip at the end", "shared stamps"],
)
def test_the_clocks_of_release_1(clock, given, written):
    as_release_1_left_it(clock, "%Y-%m-%d")
    rows = [[f"2024-{day}", n] for n, day in enumerate(given.split())]
    result = run(table(rows, ["t", "y"]), "--state=state", "--forecast=1")
    assert " ".join(stamp[5:] for stamp in result.cells("t")) == written


@pytest.mark.parametrize("options", [[], ["--tz=Europe/Oslo"]])
def test_a_zoned_clock_of_release_1(options):
    last = "2024-07-01T05:00+02:00"
    as_release_1_left_it((last, last, 1, 1 / 24, 1 / 24, False), "%Y-%m-%dT%H:%M%z", "+02:00")
    result = run(f"t,y\n{last},1\n2024-07-01T06:00+02:00,2\n", "--state=state", *options)
    assert result.cells("t") == ["2024-07-01T06:00+02:00"]
    assert "absent" not in result.err


FAULTS = [
    (
        "logger-events.csv --time time --forecast 2",
        "time",
        ["2024-05-01 10:30:00", "2024-05-01 11:00:00"],
    ),
    ("last-weekday-of-month.csv --time date --forecast 2", "date", ["2023-05-31", "2023-06-30"]),
    ("weekdays.csv --time date --forecast 2", "date", ["2024-04-15", "2024-04-16"]),
    ("quarters.csv --time quarter --forecast 1", "quarter", ["2024Q1"]),
    ("absent-rows.csv --time time --forecast 3", "prediction", [50, 55, 60]),
    ("newest-first.csv --time date --forecast 2", "prediction", [130, 131]),
    ("dot-missing.csv", "RATE", ["19", "20"]),
    ("short-rows.csv", "count", ["106", "113"]),
    ("repeated-names.csv --target 2", "temp", ["19.2", "19.9"]),
    ("percent.csv --target change", "change", ["0.17", "0.17"]),
]


@pytest.mark.parametrize(
    ("arguments", "column", "last"), FAULTS, ids=[a.split(".")[0] for a, *_ in FAULTS]
)
def test_ordinary_files(shared, arguments, column, last):
    name, *options = arguments.split()
    result = command("run", shared / "faults" / "files" / name, *options)
    if column == "prediction":
        assert result.numbers(column)[-len(last) :] == pytest.approx(last, abs=2)
    else:
        assert result.cells(column)[-len(last) :] == last


@pytest.mark.parametrize("kind", ["float16", "float32"])
def test_a_missing_value_is_known_in_fewer_bits(kind):
    pd.DataFrame({"y": np.array([1, -999.9, 3], kind)}).to_parquet("in.parquet")
    assert command("run", "in.parquet", "--missing=-999.9").cells("y") == ["1", "", "3"]


def test_numbers_kept_as_text_in_a_typed_file_have_their_decimal_mark_judged():
    pd.DataFrame({"t": [0.5, 1.5], "y": ["1,250", "2,500"]}).to_parquet("in.parquet")
    command("run", "in.parquet").assert_refused("decimals or thousands")
    result = command("run", "in.parquet", "--time=t", "--decimal=,")
    assert (result.cells("t"), result.cells("y")) == (["0.5", "1.5"], ["1.25", "2.5"])


@pytest.mark.parametrize("cell", [[1.5], {"a": 1.5}, b"\xff"])
def test_a_column_of_no_plain_values_is_refused_only_if_it_is_used(cell):
    pd.DataFrame({"id": [b"a"], "y": [1.5], "odd": [cell]}).to_parquet("in.parquet")
    assert command("run", "in.parquet", "--id=id").cells("id") == ["a"]
    for option in "--target=odd", "--input=odd":
        command("run", "in.parquet", option).assert_refused("'odd' holds lists")


def test_a_named_index_that_pandas_only_describes_is_a_column():
    frame = pd.DataFrame({"y": [5, 6, 7]}, pd.RangeIndex(2000, 2015, 5, name="year"))
    frame.to_parquet("in.parquet", row_group_size=2)
    result = command("run", "in.parquet", "--time=year", "--forecast=1")
    assert result.cells("year") == ["2000", "2005", "2010", "2015"]


@pytest.mark.parametrize(
    ("stamps", "convert"),
    [(["2024-01-01", "2024-01-02 06:00"], pd.Timestamp), (["1", "1.5"], float)],
)
def test_a_parquet_output_goes_on_with_finer_stamps(stamps, convert):
    for stamp in stamps:
        result = run(f"t,y\n{stamp},5\n", "--time=t", "--state=s", "--output=out.parquet")
        assert result.code == 0, result.err
    assert pd.read_parquet("out.parquet").t.tolist() == list(map(convert, stamps))
    assert run("t,y\n", "--state=s", "--output=out.parquet").code == 0
