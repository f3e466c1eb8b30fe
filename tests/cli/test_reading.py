"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import gzip
import io
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._forecasting.files import source
from fastrnn._forecasting.files.reader import RowReader
from fastrnn._forecasting.files.splitter import Splitter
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
both_routes = pytest.mark.parametrize("route", [run, run_line_by_line])


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predicted(X=TEMP, y=LOAD):
    return fr.Forecaster(0 if X is None else 1).run(X, y, intervals=True)


def european(cell):
    return cell.replace(".", ",")


def with_load(spell):
    return [[*row[:3], spell(y)] for row, y in zip(ROWS, LOAD.tolist(), strict=True)]


def with_times(spell):
    return [[spell(time), *row[1:]] for row, time in zip(ROWS, HOURS, strict=True)]


CLEAN = table()
FORMS = {
    "clean": CLEAN,
    "semicolons": table(separator=";"),
    "decimal commas": table(separator=";", cell=european),
    "decimal commas in quotes": table(cell=lambda cell: f'"{european(cell)}"'),
    "tabs": table(separator="\t"),
    "tabs and decimal commas": table(separator="\t", cell=european),
    "bars": table(separator="|"),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": table(end="\r\n"),
    "CR": table(end="\r"),
    "no last line end": CLEAN[:-1],
    "gzip": gzip.compress(CLEAN.encode()),
    "quotes": table(cell=lambda cell: f'"{cell}"'),
    "spaces": table(cell=lambda cell: f" {cell}\u00a0 "),
    "spaces around quotes": table(separator=" , ", cell=lambda cell: f'"{cell}"'),
    "title": "Load, north hall; 2 meters\n\n" + CLEAN,
    "padded title": "Load;;;\n;;;\n" + table(separator=";", cell=european),
    "notes": "# Exported: 2024-03-01\nMeter,A7\n" + CLEAN,
    "groups over the names": "When,,Values,\n" + CLEAN,
    "units": table([["", "", "°C", "kW"], *ROWS]),
    "units in words": table([["", "", "Deg C", "Watts"], *ROWS]),
    "more rows of header": table([["Ticker", "", "AB", "AB"], ["Date", "", "", ""], *ROWS]),
    "dashes for units": table([["", "", "-", "-"], *ROWS]),
    "note for Excel": "sep=;\n" + table(separator=";"),
    "empty rows": "\n" + table([*ROWS[:5], [], ["  "], [""] * 4, *ROWS[5:], [], [""] * 4]),
    "trailing separators": table(end=",,\n"),
    "trailing separators below the header": table([[*row, ""] for row in ROWS]),
    "as the air quality file": table(
        [*ROWS, *[[""] * 4] * 30], separator=";", end=";;\r\n", cell=european
    ),
    "capitals": table(header=[f"{name.upper()} " for name in HEADER]),
    "numpy's header": "# " + CLEAN,
    "separators in text": table([[row[0], '"a, b; c"', *row[2:]] for row in ROWS]),
    "semicolons in text": table([[row[0], "a;b", *row[2:]] for row in ROWS]),
    "line break in text": table(edited(7, "site", '"two\n\nlines"')),
    "NUL in text": table(edited(55, "site", "a\0"), separator=";", cell=european),
    "inch mark": table(edited(7, "site", '5" pipe')),
    "exponents": table(with_load(lambda y: f"{y:+.6E}")),
    "typographic minus": CLEAN.replace(",-", ",−"),
    "thousands commas": table(with_load(lambda y: f'"{y:,}"')),
    "thousands points": table(with_load(lambda y: f"{y:_}"), separator=";", cell=european).replace(
        "_", "."
    ),
    "thousands spaces": table(with_load(lambda y: f"{y:_}".replace("_", "\u202f"))),
}


@both_routes
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form, route):
    result = route(FORMS[form], "--all-inputs", "--time", "time")
    result.assert_predicts(predicted())
    assert [name.lower() for name in result.header[:2]] == ["time", "load"]
    assert result.cells(result.header[0]) == list(map(str, HOURS))
    assert_array_equal(result.numbers(result.header[1]), LOAD)


def test_notes_with_numbers_above_the_header():
    run("Exported,2024-03-01\nRows,60\n" + CLEAN, "--all-inputs").assert_predicts(predicted())
    narrow = table([row[1::2] for row in ROWS], HEADER[1::2])
    run("Exported,2024-03-01\n" + narrow).assert_predicts(predicted(None))


def test_numbers_as_time_stamps_are_written_with_decimal_points():
    result = run("t;y\n999,5;1\n1.000,0;2\n", "--time", "t", "--forecast", 1)
    assert result.cells("t") == ["999.5", "1000.0", "1000.5"]


@both_routes
@pytest.mark.parametrize("title", ["", "Meter A\n"])
@pytest.mark.parametrize("form", [{}, {"separator": ";", "cell": european}])
def test_without_a_header_the_first_row_is_data(form, title, route):
    result = route(title + table(header=None, **form), "--input", "3")
    result.assert_predicts(predicted())
    assert "no header" in result.err


@both_routes
@pytest.mark.parametrize(
    ("header", "cell"), [(["load"], str), (None, str), (["load"], european), (["A, B\nload"], str)]
)
def test_one_column(header, cell, route):
    route(table([row[3:] for row in ROWS], header, cell=cell)).assert_predicts(predicted(None))


def test_what_pandas_writes_for_a_missing_value_in_one_column_is_not_an_empty_row():
    y = np.where(np.arange(N_ROWS) == 9, np.nan, LOAD)
    run(pd.Series(y, name="load").to_csv(index=False)).assert_predicts(predicted(None, y))


@both_routes
def test_the_header_that_pandas_gives_to_unnamed_columns(route):
    frame = pd.DataFrame(np.column_stack([TEMP, LOAD]))
    route(frame.to_csv(), "--all-inputs").assert_predicts(predicted())


@pytest.mark.parametrize("text", ["Pump 3, hall\nx, m\ty\n1,7\t0,25\n", "x\ty\t\n\t0,25\t\n"])
def test_decimal_commas_are_not_taken_for_separators_in_a_very_short_file(text):
    assert run(text).cells("y") == ["0.25"]


def test_rows_longer_than_a_block():
    names = [f"{'sensor' * 20} {n}" for n in range(3000)]
    rows = [[0] * 2999 + [y] for y in LOAD[:3]]
    run(table(rows, names)).assert_predicts(predicted(None, LOAD[:3]))


def test_numbers_as_names():
    result = run(table(header=["time", "site", "101", "102"]), "--input", "101")
    result.assert_predicts(predicted())
    assert result.header[1] == "102"


@both_routes
@pytest.mark.parametrize("row", [0, 9])
@pytest.mark.parametrize("text", ["", "NA", "n/a", "NaN", "null", "#N/A", "-inf", "-200,0", "err"])
def test_missing_values(text, row, route):
    rows = [[european(cell) for cell in cells] for cells in edited(row, "load", text)]
    result = route(table(rows, separator=";"), "--all-inputs", "--missing=-200", "--missing=ERR")
    y = np.where(np.arange(N_ROWS) == row, np.nan, LOAD)
    result.assert_predicts(predicted(y=y))
    assert_array_equal(result.numbers("load"), y)
    assert "1 missing target, 0 missing inputs" in result.err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_has_to_be_named(encoding):
    content = table(edited(4, "site", "Zürich")).encode(encoding)
    run(content).assert_refused("line 6" if encoding == "cp1252" else "line 1", "--encoding")
    run(content, "--encoding", encoding).assert_predicts(predicted(None))


BAD_ROWS = {
    "text": (edited(20, "load", "12 kW"), ["column 'load'", "'12 kW' is not a number"]),
    "error": (edited(20, "temp", "#DIV/0!"), ["column 'temp'", "--missing '#DIV/0!'"]),
    "other mark": (edited(20, "temp", '"1,5"'), ["column 'temp'", "decimal point"]),
    "bare decimal comma": (edited(20, "load", "1,5"), ["5 cells", "4 columns", "quotes"]),
    "cut short": ([*ROWS[:20], ROWS[20][:3], *ROWS[21:]], ["3 cells", "'load'"]),
    "open quote": (edited(20, "site", '"north'), ["quote"]),
    "open quote at the end": (edited(20, "load", '"1')[:21], ["quote"]),
    "two open quotes": ([*ROWS[:20], *[[ROWS[20][0], '"a', "1", "2"]] * 2], ["quote"]),
    "no such day": (edited(20, "time", "2024-02-30 00:00:00"), ["column 'time'", "2024-02-30"]),
    "no time": (edited(20, "time", ""), ["column 'time'", "empty"]),
    "totals": ([*ROWS[:20], ["Total", "", "5", "9000"]], ["totals"]),
    "second header": ([*ROWS[:20], HEADER, *ROWS[20:]], ["column 'temp'", "not a number"]),
}


@both_routes
@pytest.mark.parametrize("fault", BAD_ROWS)
def test_a_bad_row_is_named_and_the_rows_before_it_are_answered(fault, route):
    rows, words = BAD_ROWS[fault]
    result = route("Title\n" + table([[], *rows]), "--all-inputs", "--time", "time")
    result.assert_refused("line 24", "--on-error skip", *words)
    assert_array_equal(result.numbers("prediction"), predicted().mean[:20])


def test_a_bad_cell_in_the_first_row_is_not_taken_for_a_header_or_for_a_text_column():
    run(table(edited(0, "load", "about 5"))).assert_refused("line 2", "'load'", "'about 5'")


def test_the_earliest_of_several_bad_cells_is_named():
    rows = edited(30, "temp", "x")
    rows[10][3] = "y"
    run(table(rows), "--all-inputs").assert_refused("line 12", "'load'")


def test_lines_are_counted_across_blocks_and_line_breaks_in_cells(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 100)
    rows = [[str(n), '"a\nb"' if n % 7 == 0 else "c", "1.5"] for n in range(1400)]
    result = run(table([*rows, ["1400", "c", "?!"]], ["n", "note", "y"]))
    result.assert_refused(f"line {1 + 1400 + 200 + 1},")
    assert len(result.cells("y")) == 1400


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["no rows of data"]),
        ("time,load\n", ["no rows of data"]),
        ("a,b\nx,y\nz,w\n", ["no column of numbers"]),
        ("a b\n1.5 2\n3.5 4\n", ["--separator"]),
        ("day,site\n2024-01-01,a\n", ["'day' holds dates", "'site' holds text"]),
        ('t,"y\n1,2\n3,4\n', ["line 1", "quote"]),
        ("y,y\n1,2\n", ["columns 1 and 2", "rename"]),
        (gzip.compress(CLEAN.encode())[:-30], ["damaged gzip"]),
        (b"PK\x03\x04\x14\x00\x9c\xff", ["Save it as CSV"]),
        ("y\n1\n" + "9" * (2**24 + 2**19), ["line 3", "longer"]),
    ],
    ids=range(10),
)
def test_what_is_no_table_of_numbers(content, words):
    run(content).assert_refused(*words)


def test_a_separator_can_be_named():
    run("a b\n1.5 2\n3.5 4\n", "--separator", " ").assert_predicts(predicted(None, [2, 4]))


@pytest.mark.parametrize(
    ("content", "mark", "values"),
    [
        ('n,y\n1,"1,234"\n2,"2,500"\n', ".", [1234, 2500]),
        ("n\ty\n1\t1,234\n2\t2,500\n", ",", [1.234, 2.5]),
        ("y\n1,234\n2,500\n", ",", [1.234, 2.5]),
        ("n;y\n1;1.234\n2;950\n", ",", [1234, 950]),
        ("n;y\n1;1,234\n2;950\n", ".", [1234, 950]),
        ("n;y\n1;1.234\n2;2.500\n", ".", [1.234, 2.5]),
        ("n\ty\n1\t1.234\n2\t950\n", ".", [1.234, 950]),
        ("n|y\n1|1.234\n2|-950\n", ",", [1234, -950]),
        ("y\n1.234\n950\n", ".", [1.234, 950]),
    ],
)
def test_a_mark_that_may_be_decimal_or_not_has_to_be_named(content, mark, values):
    run(content).assert_refused("line 2, column 'y'", "decimals or thousands", "--decimal")
    assert_array_equal(run(content, "--decimal", mark).numbers("y"), values)


@pytest.mark.parametrize(
    ("content", "values", "warning"),
    [
        ("n;y\n1;1,234\n2;2,500\n", [1.234, 2.5], None),
        ("n\ty\n1\t1.234\n2\t1950\n", [1.234, 1950], None),
        ("n\ty\n1\t1.234\n2\t2.500\n", [1.234, 2.5], None),
        ("x\ty\n0.5\t1.234\n2\t950\n", [1.234, 950], None),
        ("n,y\n1,1.234\n2,950\n", [1.234, 950], None),
        ("n\ty\n1\t1,234\n2\t0,5\n", [1.234, 0.5], None),
        ("x;y\n0,5;1.234\n1;950\n", [1234, 950], "taken to separate thousands"),
        ("x;y\n0,5;1,234\n1;950\n", [1.234, 950], None),
    ],
)
def test_a_mark_that_custom_or_other_cells_explain(content, values, warning):
    result = run(content)
    assert_array_equal(result.numbers("y"), values)
    assert warning in result.err if warning else "Warning" not in result.err


TIME_FORMS = [
    *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+01", "%Y-%m-%dT%H:%M:%S.000000001-05:00"),
    *("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S.250", "%Y/%m/%d %H.%M.%S"),
    *("%d %b %Y %H:%M", '"%B %d, %Y %H:%M"', '"%d/%m/%Y, %H:%M:%S"'),
]


@pytest.mark.parametrize("form", TIME_FORMS)
def test_time_stamps_are_understood_well_enough_to_find_one_gap(form):
    rows = with_times(lambda time: (time + timedelta(hours=3 * (time >= HOURS[40]))).strftime(form))
    result = run(table(rows), "--time", "time")
    whole = predicted(None, np.insert(LOAD, 40, [np.nan] * 3))
    result.assert_predicts(fr.Forecast(*(np.delete(part, [40, 41, 42]) for part in parts(whole))))
    assert "Filled 3 absent rows" in result.err


def test_a_change_of_zone_under_tz_and_a_midnight_without_a_time_are_no_gaps():
    def zoned(time):
        return f"{time + timedelta(hours=1)}+01:00" if time > HOURS[9] else f"{time}Z"

    for spell in zoned, lambda time: time.strftime("%d.%m.%Y %H:%M").removesuffix(" 00:00"):
        run(table(with_times(spell)), "--time=time", "--tz=UTC").assert_predicts(predicted(None))


@pytest.mark.parametrize("day", ["30/02/2024", "29/02/2023", "31/04/2024"])
def test_a_day_that_its_month_lacks_is_refused(day):
    run(f"t,y\n27/02/2023,1\n{day},2\n", "--time", "t").assert_refused("line 3", day)


@pytest.mark.parametrize("mark", "/-.")
@both_routes
def test_a_short_year_that_may_come_first_is_not_guessed(mark, route):
    content = "t,y\n24/07/01,1\n24/07/02,2\n".replace("/", mark)
    pattern = "%y/%m/%d".replace("/", mark)
    route(content, "--time=t").assert_refused("year", f"--time-format '{pattern}'")
    assert route(content, "--time=t", "--time-format", pattern, "--forecast=1").cells("t")[
        -1
    ] == "24/07/03".replace("/", mark)
    day_first = "t,y\n24/07/01,1\n25/07/01,2\n".replace("/", mark)
    assert route(day_first, "--time=t", "--forecast=1").cells("t")[-1] == "26/07/01".replace(
        "/", mark
    )


@pytest.mark.parametrize(
    "periods",
    [
        *(f"2019{q}3;2019{q}4;2020{q}1" for q in ("Q", "-Q", " Q")),
        *(f"Q3{s}2019;Q4{s}2019;Q1{s}2020" for s in " -/"),
        *("3Q19;4Q19;1Q20", "2019H1;2019H2;2020H1", "2019M11;2019M12;2020M01"),
        *("2020-W52;2020-W53;2021-W01", "Nov-19;Dec-19;Jan-20", "11/2019;12/2019;01/2020"),
    ],
)
def test_usual_spellings_of_a_period(periods):
    stamps = periods.split(";")
    result = run(
        table([[stamp, 5] for stamp in stamps[:2]], ["t", "y"]), "--time=t", "--forecast=1"
    )
    assert result.cells("t") == stamps


def test_dates_with_no_year_run_on_into_the_next():
    result = run(
        "t,y\n30 Dec,1\n31 Dec,2\n01 Jan,3\n", "--time=t", "--time-format=%d %b", "--forecast=1"
    )
    assert result.cells("t") == ["30 Dec", "31 Dec", "01 Jan", "02 Jan"]


def test_rows_may_lack_unused_cells_of_text_but_no_number():
    assert run("t;y;note\n1;5;\n2;6\n3;7;hot\n4;8\n").cells("y") == ["5", "6", "7", "8"]
    run("t,y,z\n1,5,0\n2,6\n3,7,0\n", "--target=y").assert_refused("line 3", "none for 'z'")


def test_a_name_that_comes_twice_is_chosen_by_number():
    content = "t,temp,temp\n1,5,8\n2,6,9\n"
    assert run(content, "--target=2").cells("temp") == ["5", "6"]
    assert run(content, "--target=3").cells("temp (3)") == ["8", "9"]
    run(content, "--target=temp").assert_refused("columns 2 and 3", "number")


@both_routes
def test_percentages_are_read_and_other_units_are_named(route):
    assert route("t,y\n1,-0.38%\n2,.\n3,5 %\n", "--target=y").cells("y") == ["-0.38", "", "5"]
    route("t,y\n1,0.5\n2,5%\n", "--target=y").assert_refused("line 3", "Remove the '%'")
    route("t,y\n1,0.5\n2,5-\n", "--target=y").assert_refused("line 3", "sign in front")
    route("x,y\n$5,1\n$6,2\n", "--input=x").assert_refused("line 2", "Remove the '$'")


@pytest.mark.parametrize(
    ("content", "line", "name", "values"),
    [
        ("Meter,4711\nsite,load\na,5\nb,6\n", 2, "load", ["5", "6"]),
        ("101,102\n1,5\n2,6\n", 1, "102", ["5", "6"]),
        ("0,1,2\n1,2,5\n", 0, "column 3", ["2", "5"]),
    ],
)
def test_the_header_can_be_named(content, line, name, values):
    assert run(content, "--header-row", line).cells(name) == values


@both_routes
@pytest.mark.parametrize("fault", BAD_ROWS)
def test_a_bad_row_can_be_skipped(fault, route):
    rows = [*ROWS[:20], BAD_ROWS[fault][0][20], *ROWS[21:40], BAD_ROWS[fault][0][20], *ROWS[40:]]
    result = route(table(rows), "--all-inputs", "--time=time", "--on-error=skip")
    assert result.out == run(table(ROWS[:20] + ROWS[21:]), "--all-inputs", "--time=time").out
    assert "Warning: skipped line 22" in result.err
    assert "Skipped 2 bad rows" in result.err


def test_a_doubt_about_every_row_is_not_skipped():
    run("t,y\n01/02/2024,1\n", "--time=t", "--on-error=skip").assert_refused("--time-format")


@both_routes
def test_day_or_month_first_is_not_guessed(route):
    content = table(with_times(lambda time: time.strftime("%d/%m/%Y %H:%M"))[:24])
    route(content, "--time", "time").assert_refused(
        "line 2, column 'time'", "'12/01/2024 00:00'", "--time-format '%d/%m/%Y %H:%M'"
    )
    result = route(content, "--time", "time", "--time-format", "%m/%d/%Y %H:%M", "--forecast", 1)
    assert result.cells("time")[-1] == "12/02/2024 00:00"


def test_unknown_time_stamps():
    content = "when,y\n2024 week 1,5\n2024 week 2,6\n"
    run(content, "--time", "when").assert_refused("line 2, column 'when'", "--time-format")
    run(content, "--time", "when", "--time-format", "%Y-%Q").assert_refused("line 2", "%Y-%Q")
    run(content, "--time", "when", "--time-format", "%m:%m").assert_refused("line 2", "%m:%m")


CELLS = st.text(st.sampled_from('a1 ,;"\né'), max_size=4)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.tuples(CELLS, CELLS), max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 12),
)
def test_both_parsers_give_back_what_was_written_however_it_is_cut(rows, quoting, lines_at_once):
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator="\n").writerows(rows)
    lines = io.StringIO(text.getvalue()).readlines()
    splitter, found = Splitter(["a", "b"], ",", 1, 2), []
    for start in range(0, len(lines), lines_at_once):
        block, faults = splitter.split("".join(lines[start : start + lines_at_once]))
        assert not faults
        if len(block.lines):
            cells = (block.column(j).cells.to_pylist() for j in range(2))
            found += zip(block.lines, *cells, strict=True)
    splitter.finish()

    starts = np.cumsum([1] + [1 + (a + b).count("\n") for a, b in rows])
    expected = [(n, a.strip(), b.strip()) for n, (a, b) in zip(starts, rows, strict=False)]
    assert found == [row for row in expected if any(row[1:])]


@pytest.mark.parametrize(
    ("name", "options", "reading", "inputs"),
    [
        ("nyc_taxi", "--time timestamp", {}, slice(0)),
        ("silverbox", "--all-inputs", {"usecols": [0, 1]}, slice(1)),
        (
            "bike_hourly",
            "--all-inputs --time dteday --time hr --every none",
            {},
            [2, 3, 4, *range(6, 16)],
        ),
        (
            "air_quality",
            "--all-inputs --time date --time time --missing -200",
            {"sep": ";", "decimal": ",", "usecols": range(15)},
            slice(2, 14),
        ),
    ],
)
def test_real_files_as_published(shared, name, options, reading, inputs):
    path = shared / "data" / "messy" / f"{name}.csv"
    frame = pd.read_csv(path, **reading).dropna(how="all")
    X, y = (part.replace(-200, np.nan) for part in (frame.iloc[:, inputs], frame.iloc[:, -1]))
    expected = fr.Forecaster(X.shape[1]).run(X.to_numpy(), y.to_numpy(), intervals=True)
    command("run", path, *options.split()).assert_predicts(expected)


@pytest.mark.parametrize(
    "content", ["y\n#DIV/0!\n3.5\n4.5\n", "site,y\na,ERR\nb,3.5\na,4.5\nb,1.5\n"]
)
def test_a_bad_first_value_beside_no_other_number_is_not_taken_for_a_name(content):
    run(content).assert_refused("line 2, column 'y'", "not a number")


def test_numbers_as_names_beside_no_name_or_above_text():
    frame = pd.DataFrame({101: TEMP, 102: LOAD}, HOURS)
    run(frame.to_csv(), "--input", "101").assert_predicts(predicted())
    result = run(table([row[1:] for row in ROWS], ["site", "101", "102"]), "--id", "site")
    assert_array_equal(result.numbers("102"), LOAD)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (table(ROWS[::-1]), ["--every=none"], "newest rows come first"),
        ("t y\n1 250\n2 350\n", ["--separator", " "], "--separator ' '"),
    ],
    ids=range(2),
)
def test_a_table_that_may_mean_something_else_is_refused(content, options, words):
    run(content).assert_refused(words)
    assert run(content, *options).code == 0


@pytest.mark.parametrize(
    "stamps",
    [
        "202311 202312 202401",
        "20240530 20240531 20240601",
        "202405312330 202405312345 202406010000",
        "30/11/68 31/12/68 31/01/69 28/02/69",
        "28/02/69 31/12/68 31/01/69 31/03/69",
    ],
)
def test_dates_in_bare_digits_and_short_years_run_on(stamps):
    *known, upcoming = stamps.split()
    result = run(table([[stamp, 5] for stamp in known], ["t", "y"]), "--time=t", "--forecast=1")
    assert result.cells("t")[-1] == upcoming


def test_a_pipe_whose_short_years_change_century_is_refused():
    content = "t,y\n31/12/68,1\n31/01/69,2\n"
    run_line_by_line(content, "--time=t", "--on-error=skip").assert_refused("four digits")


def test_a_short_year_among_long_ones_is_not_read_as_the_first_century():
    result = run("t,y\n27/02/2023 10:00,1\n28/02/23 10:00,2\n", "--time", "t")
    result.assert_refused("line 3", "'%d/%m/%Y %H:%M'")


@both_routes
def test_true_and_false_are_one_and_zero(route):
    content = pd.DataFrame({"warm": TEMP > 0, "load": LOAD}).to_csv(index=False)
    route(content, "--input", "warm").assert_predicts(predicted(1.0 * (TEMP > 0)))
    route(table(edited(5, "load", "True"))).assert_refused("line 7", "'True' is not a number")


def test_a_forecast_keeps_a_date_with_spaces_in_its_own_column():
    content = "day,hour,y\n01 Jan 2023,10:00 AM,1\n01 Jan 2023,11:00 AM,2\n"
    result = run(content, "--time", "day", "--time", "hour", "--forecast", 1)
    assert (result.cells("day")[-1], result.cells("hour")[-1]) == ("01 Jan 2023", "12:00 PM")


def test_names_that_are_units_below_a_title():
    assert run("Meter 4;;\nTime;Volts;kW\n1;230;5\n2;231;6\n").cells("kW") == ["5", "6"]


def test_whole_numbers_in_an_earlier_block_count_towards_the_doubt():
    run_line_by_line("n\ty\n1\t950\n2\t1.099\n").assert_refused("line 3", "--decimal")


OPEN_METEO = (
    "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
    "52.52,13.419998,38.0,0,GMT,GMT\n\n"
)


@pytest.mark.parametrize("options", [[], ["--target", "load"]])
@pytest.mark.parametrize("first", ["2024-03-0{}", "{}", "site {}"])
@pytest.mark.parametrize("n_others", [0, 1, 4, 6])
@pytest.mark.parametrize(
    "title", ["Energy report{0}\nMarch 2024{0}\n", "2024-03-01{}\n", "2024{}\n", OPEN_METEO]
)
def test_titles_that_look_like_data(title, n_others, first, options):
    rows = [[first.format(n), *[0] * n_others, 4 + n] for n in (1, 2, 3)]
    content = table(rows, ["when", *"abcdef"[:n_others], "load"])
    result = run(title.format("," * (n_others + 1)) + content, *options)
    assert result.cells("load") == ["5", "6", "7"], result.err


@pytest.mark.parametrize("title", ["Meter,4711", "Site,12"])
def test_a_title_that_is_like_a_row_yields_to_the_line_with_the_names(title):
    content = f"{title}\nsite,load\na,5\nb,6\na,7\n"
    assert run(content, "--id", "site").cells("load") == ["5", "6", "7"]
    run(content).assert_refused("line 2", "'load' is not a number")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("y\n<0.5\n<0.5\n1\n2\n", "line 2, column 'y': '<0.5'"),
        ("y\n<0.5\n1\n2\n", "line 2, column 'y': '<0.5'"),
        ("y\nerror\nerror\n1\n2\n", "line 2, column 'y': 'error'"),
        ("<0.5\n1\n2\n", "line 1, column 'column 1': '<0.5'"),
        ("2023-12-30,error\n2023-12-31,5\n2024-01-01,6\n", "line 1, column 'column 2': 'error'"),
        ("t,y\n1,\nno,no\n3,5\n4,6\n", "line 3, column 'y': 'no'"),
        ("1\nerror\n2\n3\n", "line 2, column 'column 1': 'error'"),
    ],
)
def test_bad_rows_near_the_top_are_not_taken_for_the_header(content, words):
    run(content).assert_refused(words)


@pytest.mark.parametrize("label", ["", "Total 2024", "Summe", "Celkem"])
def test_a_last_row_with_no_date_is_refused(label):
    content = f"d,y\n2024-01-01,5\n2024-01-02,6\n2024-01-03,7\n{label},18\n"
    run(content).assert_refused("line 5", "totals")


def test_totals_under_text_are_refused_unless_the_word_is_a_category():
    weeks = "week,y\n" + "".join(f"week {n},{n}\n" for n in range(9)) + "Total,36\n"
    run(weeks).assert_refused("line 11", "totals")
    for label in "All weeks", "":
        run(weeks.replace("Total", label)).assert_refused("line 11", "total of the others")
    assert len(run(weeks, "--on-error=skip").cells("y")) == 9
    assert len(run("grade,y\n" + "Good,1\nAverage,2\n" * 4).cells("y")) == 8


INSTRUMENTS = {
    "settings beside the units": "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-3e-06,4e-09\n",
    "settings above": "Model,MSO54\nRecord Length,60\nVertical Scale,0.5,1\n\nX,CH1,CH2\n",
    "settings below": "X,CH1,CH2\nProbe,10,10\nCoupling,DC,AC\nUnits,V,V\n",
    "sections": "[Setup]\nRate,Points,Gain\n1000,60,2\n\n[Data]\nX,CH1,CH2\n(s),(V),(V)\n",
    "two tables of settings": "A,B,C\n1,2,3\n4,5,6\n\nD,E\n7,8\n\nX,CH1,CH2\n",
    "many settings": "".join(f"Setting {n},{n},{n}\n" for n in range(40)) + "X,CH1,CH2\n",
    "end marks": "Writer,2\n***End_of_Header***\nChannels,2,\n***End_of_Header***\nX,CH1,CH2\n",
    "a mark below the names": "X,CH1,CH2\n[Data]\n",
}


@pytest.mark.parametrize("options", [[], ["--target=CH2"]])
@pytest.mark.parametrize("head", INSTRUMENTS)
def test_what_instruments_write_around_their_header(head, options):
    body = table(zip(range(N_ROWS), TEMP, LOAD, strict=True), None)
    result = run(INSTRUMENTS[head] + body, *options)
    assert result.code == 0, result.err
    assert_array_equal(result.numbers(result.header[0]), LOAD)
    assert result.header[0] == "CH2" or (head, options) == ("settings below", [])


def test_signed_stamps_come_back_as_numbers():
    result = run("t,y\n-2.0E-05,1\n+0.0E+00,2\n+2.0E-05,3\n", "--time=t")
    assert result.numbers("t").tolist() == [-2e-5, 0, 2e-5]


def test_stamps_in_nanoseconds_keep_every_digit():
    stamps = [str(1_700_000_000 * 10**9 + 7 + 100 * n) for n in range(5)]
    result = run(table([[t, 1] for t in stamps[:4]], ["t", "y"]), "--time=t", "--forecast=1")
    assert result.cells("t") == stamps


@pytest.mark.parametrize("spoilt", ["{t},x", "x{n},5", "{t}", "2024-13-01 00:00:00,5"])
def test_many_bad_rows_are_found_in_a_few_tries(spoilt, monkeypatch):
    tries, convert = [], RowReader._convert
    monkeypatch.setattr(RowReader, "_convert", lambda *given: tries.append(1) or convert(*given))
    lines = [(spoilt if n % 3 == 2 else "{t},5").format(t=t, n=n) for n, t in enumerate(HOURS)]
    result = run("t,y\n" + "\n".join(lines) + "\n", "--time=t", "--on-error=skip")
    assert "Skipped 20 bad rows" in result.err
    assert len(tries) <= 4


def test_skipping_every_row_is_a_failure():
    run("t,y\n1,x1\n2,x2\n", "--target=y", "--on-error=skip").assert_refused("none of the 2 rows")


@pytest.mark.parametrize("form", ["2024-01-{} {}:00", "{}.01.2024 {}:00:00"])
def test_a_meters_day_may_end_at_24(form):
    stamps = [form.format(*pair) for pair in [(20, 22), (20, 23), (20, 24), (21, "01")]]
    result = run(table([[t, 5] for t in stamps[:3]], ["t", "y"]), "--time=t", "--forecast=1")
    assert result.cells("t") == stamps


@pytest.mark.parametrize(
    "row", ["Gain,,10", "StdDev,,2.5", ",Total,900", "March Total,,900", "2024 Total,,900"]
)
@pytest.mark.parametrize("leads", [range(N_ROWS), HOURS], ids=["counts", "dates"])
def test_settings_and_totals_among_the_rows_are_not_learned(leads, row):
    rows = [[lead, "north", y] for lead, y in zip(leads, LOAD, strict=True)]
    content = table([*rows[:30], [row], *rows[30:]], ["n", "site", "load"])
    run(content).assert_refused("line 32", "totals")
    run(content, "--on-error=skip").assert_predicts(predicted(None))


def test_a_word_in_an_unused_first_column_of_readings_is_no_fault():
    run(table([row[2:] for row in edited(30, "temp", "ERR")], HEADER[2:])).assert_predicts(
        predicted(None)
    )


def test_a_first_row_of_words_beside_its_id_is_not_dropped_as_header():
    content = "id,a,b\nm1,OL,OL\nm1,1,5\nm1,2,6\n"
    run(content).assert_refused("line 2", "'OL'")
    assert run(content, "--missing=OL").cells("b") == ["", "5", "6"]


@pytest.mark.parametrize("form", ["%Y%m%d,a", "%d/%m/%Y,a", "%Y-%m-%d,%Y-%m-%d", "%b %Y,a"])
def test_the_newest_rows_first_are_noticed_whatever_the_dates(form):
    lines = [f"{day:{form}},5\n" for day in pd.date_range("2023-01-01", periods=20, freq="MS")]
    lines.insert(9, ",,6\n")
    run("d,e,y\n" + "".join(lines[::-1])).assert_refused("newest rows come first")
    assert run("d,e,y\n" + "".join(lines)).code == 0
