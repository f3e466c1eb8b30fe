"""`--state`: resuming, skipping what was learned, and staying in step with the output."""

import gzip
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._cli import batches, state, survey
from fastrnn._cli import run as running
from fastrnn._forecasting.files import source
from fastrnn._saving import files
from tests.cli.support import HEADER, LOAD, ROWS, TEMP, edited, run, run_line_by_line, table
from tests.forecasting.tables.support import taken

pytestmark = pytest.mark.filterwarnings("error")
STATE = "--state", "state"
TIMED = "--time", "time", *STATE


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(*results):
    assert all(result.code == 0 for result in results), results[-1].err
    return [line for result in results for line in result.out.splitlines()[1:]]


@pytest.mark.parametrize("options", ["", "--all-inputs --time time", "--id site --level 0.8"])
@pytest.mark.parametrize("repeats_options", [True, False])
def test_two_runs_over_the_halves_give_what_one_gives(options, repeats_options):
    rows = [[row[0], "ab"[n % 3 > 0], *row[2:]] for n, row in enumerate(ROWS)]
    first = run(table(rows[:25]), *options.split(), *STATE)
    second = run(table(rows[25:]), *options.split() * repeats_options, *STATE)
    whole = run(table(rows), *options.split())
    assert lines(first, second) == lines(whole)
    assert second.header == whole.header
    assert second.err.splitlines()[-2:] == whole.err.splitlines()[-2:]


@pytest.mark.parametrize(
    "second_half",
    [
        table([[*row[::-1], "7"] for row in ROWS[25:]], ["LOAD", "Temp", "site", "time", "new"]),
        table(ROWS[25:], header=None),
    ],
    ids=["by name", "by position without a header"],
)
def test_a_resumed_model_finds_its_columns(second_half):
    first = run(table(ROWS[:25]), "--all-inputs", *STATE)
    second = run(second_half, "--all-inputs", *STATE)
    assert lines(first, second) == lines(run(table(), "--all-inputs"))


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (table(header=["time", "site", "wind", "load"]), "", ["no column 'temp'"]),
        (table(), "--target temp", ["--target 'load'"]),
        (table(), "--input site", ["--input 'temp'"]),
        (table(), "--id site", ["--id"]),
        (table(), "--level 0.5", ["--level 0.9"]),
        (table(), "--every 2h", ["--every 1 hour"]),
        (table(), "--tz UTC", ["--tz not given"]),
        (table(), "--size small", ["--size medium"]),
        (table(), "--learner ekf", ["--learner auto"]),
        (table([[n, *row[1:]] for n, row in enumerate(ROWS)]), "", ["dates", "numbers"]),
    ],
    ids=range(10),
)
def test_what_contradicts_the_state_is_refused(content, options, words):
    run(table(ROWS[:25]), "--input", "temp", *TIMED)
    before = Path("state").read_bytes()
    run(content, *options.split(), *STATE).assert_refused(*words)
    assert Path("state").read_bytes() == before


@pytest.mark.parametrize("start", [0, 10, 24, 25])
@pytest.mark.parametrize("route", [run, run_line_by_line])
def test_rows_already_learned_are_skipped(start, route):
    first, second = run(table(ROWS[:25]), *TIMED), route(table(ROWS[start:]), *TIMED)
    assert lines(first, second) == lines(run(table()))
    assert (f"Skipped {25 - start} row" in second.err) == (start < 25)
    assert "Warning" not in second.err


@pytest.mark.parametrize("cut", [48, 25, 30])
@pytest.mark.parametrize("is_replayed", [True, False])
def test_rows_that_share_a_time_stamp_are_each_learned_once(cut, is_replayed):
    rows = [[row[0][:10], *row[1:]] for row in ROWS]
    first = run(table(rows[:cut]), *TIMED)
    second = run(table(rows if is_replayed else rows[cut:]), *TIMED)
    assert lines(first, second) == lines(run(table(rows)))


def test_rows_out_of_order_take_their_place_within_the_lateness():
    rows = [ROWS[n] for n in [0, 1, 5, 2, 3, 4, 6, 9, 7, 8, 10]]
    for end in 4, 4, 7, 9, 11:
        result = run(table(rows[:end]), *TIMED, "--lateness=3h", "--forecast=2")
    assert lines(result)[-2:] == lines(run(table(ROWS[:11]), "--time=time", "--forecast=2"))[-2:]
    assert "Left 4 rows open" in result.err


def test_each_id_has_its_own_clock():
    rows = [[time, site, *row[2:]] for site in "abc" for time, row in enumerate(ROWS[:10])]
    runs = [run(table(rows[:end]), "--id", "site", *TIMED) for end in (14, 30)]
    assert lines(*runs) == lines(run(table(rows), "--id", "site", "--time", "time"))
    assert fr.load("state").report()["rows"].to_pylist() == [10] * 3


def test_a_gap_between_runs_is_seen_and_the_order_of_day_and_month_is_remembered():
    run("t,y\n29/01/2024,1\n30/01/2024,2\n", "--time", "t", *STATE)
    result = run("t,y\n02/02/2024,1\n03/02/2024,2\n", "--forecast", 1, *STATE)
    assert "Filled 2 absent rows" in result.err
    assert result.cells("t")[-1] == "04/02/2024"


def test_a_forecast_needs_no_new_rows_and_changes_nothing():
    first = run(table(), "--forecast", 3, *TIMED)
    for content in "", table([]), table():
        assert lines(run(content, "--forecast", 3, *STATE)) == lines(first)[-3:]


def test_python_opens_a_state_without_time_stamps_as_its_model():
    run(table(), "--input", "temp", *STATE)
    model, twin = fr.load("state"), fr.Forecaster(1)
    twin.run(TEMP, LOAD)
    assert_array_equal(model.run(TEMP, LOAD), twin.run(TEMP, LOAD))
    with pytest.raises(ValueError, match="temp"):
        model.run(pd.DataFrame({"wind": TEMP}), LOAD)


@pytest.mark.parametrize("has_names", [True, False])
def test_a_model_saved_by_python_is_a_state(has_names):
    model, frame = fr.Forecaster(1), pd.DataFrame({"temp": TEMP, "load": LOAD})
    model.run(*((frame[["temp"]], frame["load"]) if has_names else (TEMP, LOAD)))
    model.save("state")
    if not has_names:
        run(table(), *STATE).assert_refused("1 input(s)", "--input")
    result = run(table(), *["--input", "temp"] * (not has_names), *STATE)
    result.assert_predicts(model.run(TEMP, LOAD, intervals=True))


def test_damaged_notes_are_refused():
    run(table(), *TIMED)
    header, arrays = files.read("state")
    del header["cli"]["output"]
    files.write("state", header, arrays)
    run(table(), *STATE).assert_refused("damaged", "output")


def test_python_and_the_command_line_share_a_state():
    rows = [[row[0], site, *row[2:]] for row in ROWS for site in ("7", "8")]
    frame = pd.DataFrame(rows, columns=HEADER).astype({"site": int, "load": float})
    model = fr.TableForecaster(time="time", target="load", id="site", size="small")
    model.update(frame[:40])
    model.save("state")
    first = run(table(rows[:80]), *STATE)
    model = fr.load("state")
    assert len(taken(model, frame[:100])) == 20
    model.save("state")
    expected = lines(run(table(rows), "--id=site", "--time=time"))
    assert lines(first, run(table(rows), *STATE)) == expected[40:80] + expected[100:]


def test_dropping_an_id_in_python_loses_neither_the_other_clocks_nor_the_output():
    rows = [[row[0], site, *row[2:]] for row in ROWS for site in "ab"]
    run(table(rows[:60]), "--id=site", "--output=out.csv", *TIMED)
    model = fr.load("state")
    model.drop("b")
    model.save("state")
    assert "Learned 30 rows" in run(table(rows[::2]), "--output=out.csv", *STATE).err
    assert len(Path("out.csv").read_text().splitlines()) == 1 + 90


def test_a_state_in_use_is_refused():
    with state.in_use("state"):
        run(table(), "--output=out.csv", *STATE).assert_refused("in use")
    assert not Path("out.csv").exists()
    assert run(table(), *STATE).code == 0


def test_a_file_that_is_no_state_is_left_alone():
    Path("state").write_text("notes")
    run(table(), *STATE).assert_refused("state is damaged, or was not saved by fastrnn")
    assert Path("state").read_text() == "notes"
    fr.WOGD(fr.Elman(1)).save("state")
    run(table(), *STATE).assert_refused("WOGD", "needs a Forecaster")


@pytest.mark.parametrize(("name", "unpack"), [("out.csv", bytes), ("out.gz", gzip.decompress)])
def test_the_state_continues_its_own_output_and_replaces_the_forecast(name, unpack):
    options = "--time", "time", "--forecast", 3
    for end in 25, 25, 60:
        run(table(ROWS[:end]), *options, "--output", name, *STATE)
        assert unpack(Path(name).read_bytes()).decode() == run(table(ROWS[:end]), *options).out


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("route", [run, run_line_by_line])
def test_an_output_that_is_not_the_states_own_is_refused(route, is_resumed):
    if is_resumed:
        run(table(ROWS[:25]), "--output", "out.csv", *STATE)
    Path("out.csv").write_text("something else\n" * 1000)
    route(table(ROWS[25:]), "--output", "out.csv", *STATE).assert_refused("cannot be continued")
    assert Path("out.csv").read_text() == "something else\n" * 1000


@pytest.mark.parametrize("name", ["out.csv", "out.gz", "out.parquet"])
def test_a_first_run_that_was_killed_before_its_state_can_be_run_again(name):
    options = "--output", name, "--forecast=2", *TIMED
    run(table(), *options)
    Path("state").unlink()
    assert run(table(), *options).code == 0


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("fault", ["bad row", "full disk"])
def test_a_failed_run_leaves_the_output_with_its_forecast(fault, name, monkeypatch):
    options = "--output", name, "--forecast=2", *TIMED
    run(table(ROWS[:25]), *options)
    before = {path: path.read_bytes() for path in (Path(name), Path("state"))}
    if fault == "full disk":
        monkeypatch.setattr(files, "write", mock.Mock(side_effect=OSError(28, "No space")))
    assert run(table(edited(59, "load", "x" if fault == "bad row" else "1")), *options).code == 1
    assert {path: path.read_bytes() for path in before} == before


def test_a_bad_file_changes_nothing_and_can_be_mended_and_run_again():
    run(table(ROWS[:25]), "--output", "out.csv", *STATE)
    before = Path("state").read_bytes(), Path("out.csv").read_bytes()
    run(table(edited(50, "load", "x")[25:]), "--output", "out.csv", *STATE).assert_refused("'x'")
    assert (Path("state").read_bytes(), Path("out.csv").read_bytes()) == before
    run(table(ROWS[25:]), "--output", "out.csv", *STATE)
    assert Path("out.csv").read_text() == run(table()).out


def test_what_came_through_a_pipe_before_a_bad_row_is_kept():
    result = run_line_by_line(table(edited(50, "load", "x")), "--output", "out.csv", *STATE)
    result.assert_refused("line 52")
    assert fr.load("state").n_rows == 50
    assert Path("out.csv").read_text() == run(table(ROWS[:50])).out


def test_a_long_file_that_fails_keeps_its_last_save_and_the_output_up_to_there(monkeypatch):
    monkeypatch.setattr(running, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(running, "MOST_TIME_SAVING", np.inf)
    monkeypatch.setattr(batches, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(source, "BLOCK_SIZE", 500)
    monkeypatch.setattr(survey, "_SAMPLE_LINES", 5)
    result = run(table(edited(50, "load", "x")), "--output", "out.csv", *TIMED)
    n_saved = fr.load("state").n_rows
    assert 0 < n_saved <= 50
    assert f"first {n_saved} rows" in result.err
    assert Path("out.csv").read_text() == run(table(ROWS[:n_saved])).out
    run(table(), "--output", "out.csv", *TIMED)
    assert Path("out.csv").read_text() == run(table()).out


def test_the_spellings_of_a_missing_value_are_remembered():
    rows = edited(40, "load", "-200")
    runs = run(table(rows[:30]), "--missing", "-200", *STATE), run(table(rows[30:]), *STATE)
    assert lines(*runs) == lines(run(table(rows), "--missing", "-200"))


def test_a_format_that_makes_dates_of_numbers_is_remembered():
    run("t,y\n20240128,1\n20240129,2\n", "--time", "t", "--time-format", "%Y%m%d", *STATE)
    result = run("t,y\n20240130,1\n20240131,2\n", "--forecast", 1, *STATE)
    assert result.cells("t") == ["20240130", "20240131", "20240201"]


@pytest.mark.parametrize(
    "stamps",
    [
        [f"{hour % 24:02}:00" for hour in range(21, 29)],
        [f"{2042 if day == 3 else 2024}-01-0{day}" for day in range(1, 9)],
    ],
)
def test_new_rows_are_learned_after_midnight_or_a_stamp_far_ahead(stamps):
    rows = [[stamp, y] for stamp, y in zip(stamps, LOAD, strict=False)]
    run(table(rows[:5], ["time", "load"]), *TIMED)
    result = run(table(rows[5:7], ["time", "load"]), "--forecast", 1, *STATE)
    assert result.cells("time") == stamps[5:]
    assert run(table(rows, ["time", "load"]), *STATE).cells("time") == stamps[7:]


def test_skipping_by_the_time_of_day_alone_draws_a_warning():
    day = "time,y\n00:00,1\n12:00,2\n"
    assert "Warning" not in run(day, *TIMED).err
    assert "no full date" in run(day, *TIMED).err


def test_all_inputs_does_not_pass_in_silence_when_the_state_has_fewer():
    run(table(), *STATE)
    assert "despite --all-inputs" in run(table(), "--all-inputs", *STATE).err


@pytest.mark.parametrize("name", ["ahead.csv", "ahead.gz"])
def test_forecasts_to_another_file_can_be_repeated_and_the_output_is_still_continued(name):
    unpack = gzip.decompress if name.endswith("gz") else bytes
    for end in 25, 40, 60:
        run(table(ROWS[:end]), "--output", "out.csv", *TIMED)
        for content in table(ROWS[:end]), "":
            assert run(content, "--forecast", 3, "--output", name, *STATE).code == 0
            assert unpack(Path(name).read_bytes()).count(b"\n") == 1 + 3
    assert Path("out.csv").read_text() == run(table()).out


def test_the_output_is_continued_after_a_move_and_in_another_letter_case():
    run(table(ROWS[:25]), "--output", "out.csv", *TIMED)
    Path("out.csv").rename("moved.csv")
    result = run(table(header=[name.title() for name in HEADER]), "--output", "moved.csv", *STATE)
    assert "Skipped 25 rows not later than the last one learned" in result.err
    assert Path("moved.csv").read_text() == run(table()).out


@pytest.mark.parametrize("route", [run, run_line_by_line])
@pytest.mark.parametrize("content", [table(), table(ROWS[:40]), ""], ids=range(3))
def test_an_output_that_cannot_be_continued_is_not_replaced_by_less(content, route):
    run(table(ROWS[:25]), "--output", "out.csv", *TIMED)
    run(table(ROWS[:40]), "--output", "other.csv", *TIMED)
    before = Path("state").read_bytes(), Path("out.csv").read_bytes()
    result = route(content, "--forecast", 1, "--output", "out.csv", *STATE)
    result.assert_refused("out.csv", "cannot be continued")
    assert (Path("state").read_bytes(), Path("out.csv").read_bytes()) == before


def test_an_output_is_not_lost_to_a_change_of_columns():
    before = run(table(ROWS[:25])).out
    run(table(ROWS[:25]), "--output", "out.csv", *STATE)
    undated = table([row[1:] for row in ROWS[25:]], HEADER[1:])
    run(undated, "--output", "out.csv", *STATE).assert_refused("has the columns 'time,load,")
    assert Path("out.csv").read_text() == before


def test_last_rows_with_no_target_get_it_in_a_later_run():
    blank = [[*row[:3], ""] for row in ROWS[50:]]
    first = run(table(ROWS[:50] + blank), "--input=temp", *TIMED)
    assert "Left 10 rows open" in first.err
    assert lines(run(table(), *STATE)) == lines(run(table(), "--input=temp"))[50:]


@pytest.mark.parametrize(("cell", "options"), [("950", ["--decimal", ","]), ("950,5", [])])
def test_the_decimal_mark_is_remembered_for_where_a_file_leaves_it_open(cell, options):
    assert run(f"t;y\n1;1.100\n2;{cell}\n", *options, *STATE).cells("y")[0] == "1100"
    run("t;y\n3;900\n", *STATE)
    assert run("t;y\n4;1.150\n", *STATE).cells("y") == ["1150"]
    assert run("t;y\n5;1.150\n6;1.5\n", *STATE).cells("y") == ["1.15", "1.5"]


def test_the_zone_is_remembered():
    run("t,y\n2024-01-01T00:00-05:00,1\n2024-01-01T01:00-05:00,2\n", "--time", "t", *STATE)
    assert run("", "--forecast", 1, *STATE).cells("t") == ["2024-01-01T02:00-05:00"]


def test_a_new_id_ahead_of_learned_rows_does_not_cost_the_output():
    run("id,time,y\na,1,5\n", "--id", "id", *TIMED)
    Path("out.csv").write_text("precious")
    result = run_line_by_line("id,time,y\nb,1,6\na,1,5\n", "--output", "out.csv", *STATE)
    result.assert_refused("cannot be continued")
    assert Path("out.csv").read_text() == "precious"
