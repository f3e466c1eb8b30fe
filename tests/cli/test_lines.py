"""Every line that could be a row is learned, or counted and reported, or stops the run."""

import re
import uuid
import warnings
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from fastrnn._forecasting.files import source
from tests.cli.support import HOURS, LOAD, N_ROWS, TEMP, command, run, run_line_by_line, table

pytestmark = pytest.mark.filterwarnings("error")
both_routes = pytest.mark.parametrize("route", [run, run_line_by_line])
SKIP = "--on-error=skip"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def n_skipped(result):
    found = re.findall(r"^Skipped ([\d,]+) (?:bad row|line)", result.err, re.M)
    return sum(int(count.replace(",", "")) for count in found)


def drawn_file(rng):
    """Its lines, and the target of each true row. No two lines have the same target."""

    def some(choices, most):
        return [choices[n] for n in rng.choice(len(choices), rng.integers(most + 1), replace=False)]

    n_rows, n_lettered = rng.integers(30, 90), int(rng.choice([0, 1, 3, 14]))
    leads = {
        "time": [str(HOURS[0] + timedelta(hours=t)) for t in range(n_rows)],
        "n": [str(t) for t in range(n_rows)],
        "lot": [f"{'A' * (t < n_lettered)}{100 + t % 9}" for t in range(n_rows)],
        "ticket": [f"{'A' * (t < n_lettered)}{100 + t}" for t in range(n_rows)],
        "shop": [f"shop {'abc'[t % 3]}" for t in range(n_rows)],
    }
    lead = rng.choice(list(leads))
    targets = (rng.permutation(900)[:n_rows] + 100.25).tolist()
    rows = [[cell, f"{rng.normal():.2f}", y] for cell, y in zip(leads[lead], targets, strict=True)]
    if rng.random() < 0.3:
        rows.insert(rng.integers(20, n_rows), ["Subtotal", "1.5", 7000.5])
    if rng.random() < 0.5:
        rows.append([rng.choice(["Total", "All of them", ""]), "2.5", sum(targets)])
    elif rng.random() < 0.7:
        rows.append([["2"], [rows[-1][0], "0."], [rows[-1][0], '"0.']][rng.integers(3)])
    titles = [["Report"], ["Meter", "4711"], ["Exported", "2024-03-01"], ["Gain", "10", "10"], []]
    under = [["", "kg", "kW"], ["UTC", "knots", "Fahrenheit"], ["Probe", "10", "10"]]
    under = some(under[: 2 + (lead in ("time", "n"))], 1)
    lines = [*some(titles, 3), [lead, "x", "y"], *under, *rows]
    return [rng.choice([",", ";", "\t"]).item(), lines, targets, lead, n_lettered]


@pytest.mark.parametrize("seed", range(100))
def test_the_lines_add_up(seed):
    rng = np.random.default_rng(seed)
    separator, lines, targets, lead, n_lettered = drawn_file(rng)
    content = table(lines, None, separator)[: -1 if rng.random() < 0.5 else None]
    options = ["--size=small", *["--target=y"] * (seed % 2)]
    result = run(content, *options, SKIP)
    assert result.code == 0, result.err

    learned, n_headers = result.numbers("y").tolist(), 1 + ("units on line" in result.err)
    assert len(learned) + n_skipped(result) + n_headers == len(list(filter(None, lines)))
    # A lettered ticket among rising numbers cannot be told from a setting, so it is a bad row.
    assert learned == targets[n_lettered * (lead == "ticket") :]
    strict = run(content, *options)
    if "bad row" in result.err:
        strict.assert_refused("--on-error skip")
    else:
        assert strict.out == result.out


@pytest.mark.parametrize("header", [["lot", "dose", "yield"], None])
@pytest.mark.parametrize("lot", ["A{}", "{}b", "control"])
def test_first_rows_with_lettered_lots_are_learned(lot, header):
    lots = [lot.format(100 + t % 9) if t < 20 else 100 + t % 9 for t in range(N_ROWS)]
    result = run(table(zip(lots, TEMP, LOAD, strict=True), header))
    is_header = lot == "control" and not header  # for all that the first line shows
    assert_array_equal(result.numbers(result.header[0]), LOAD[is_header:])
    assert ("header on line 1" in result.err) == bool(header or is_header)


@both_routes
@pytest.mark.parametrize(
    "head",
    [
        "time,wind,air\nUTC,knots,Fahrenheit",
        "when,wind,air\nlocal,furlongs,Rankine",
        "Station,Oslo,Norway\nTimestamp,wind,air\nTS,knots,Rankine",
        "time,air\nUTC,Fahrenheit",
        "Station,Oslo\nwhen,air",
    ],
)
def test_names_are_told_from_unfamiliar_units(head, route):
    columns = [HOURS, TEMP, LOAD] if "wind" in head else [HOURS, LOAD]
    result = route(f"{head}\n{table(zip(*columns, strict=True), None)}")
    assert_array_equal(result.numbers("air"), LOAD)
    assert n_skipped(result) == head.count("\n")


@both_routes
@pytest.mark.parametrize("last", ["le", "level", 'level, "0.', "level, 1e"])
def test_a_serial_log_that_is_cut_at_both_ends(last, route):
    content = "\n".join(["== capture ==", "61", *(f"level, {y}" for y in LOAD), last])
    if route is run_line_by_line:  # whose first lone number would be the table
        content = content.replace("\n61\n", "\n")
    route(content).assert_refused("--on-error skip")
    result = route(content, SKIP)
    assert_array_equal(result.numbers("column 2"), LOAD)
    assert n_skipped(result) == 2 + (route is run)


@pytest.mark.parametrize("strays", [[0], [20], [20, 21], [20, 40], [N_ROWS - 1]])
def test_a_stray_quote_costs_only_its_own_line(strays):
    rows = [[t, '"north' if t in strays else "north", y] for t, y in enumerate(LOAD)]
    content = table(rows, ["n", "site", "load"])
    run(content).assert_refused(f"line {strays[0] + 2}", "quote", "--on-error skip")
    result = run(content, SKIP)
    assert_array_equal(result.numbers("load"), np.delete(LOAD, strays))
    assert n_skipped(result) == len(strays)


SHOPS = [["abc"[t % 3], y] for t, y in enumerate(LOAD)]


@both_routes
@pytest.mark.parametrize("role", [[], ["--id=shop"], ["--input=shop"]])
@pytest.mark.parametrize("last", [["Total", 3174], ["All shops", LOAD.sum()]])
def test_a_last_row_of_totals_is_no_shop(last, role, route):
    content = table([*SHOPS, last], ["shop", "y"])
    route(content, *role).assert_refused("line 62", "total", "--on-error skip")
    result = route(content, *role, SKIP)
    assert_array_equal(result.numbers("y"), LOAD)
    assert n_skipped(result) == 1


@both_routes
def test_a_series_may_be_called_total(route, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 8)
    rows = [["Total" if shop == "c" else shop, y] for shop, y in SHOPS]
    result = route(table(rows, ["shop", "y"]), "--id=shop", "--state=state")
    assert_array_equal(result.numbers("y"), LOAD)
    assert "'Total' looks like totals" in result.err
    result = route("shop,y\na,1\nTotal,2\n", "--state=state")
    assert (result.cells("y"), "Warning" in result.err) == (["1", "2"], False)


LABVIEW = """LabVIEW Measurement|
Writer_Version|2
Reader_Version|2
Separator|Tab
Decimal_Separator|.
X_Columns|No
Date|2024/03/01
Time|10:15:00.125
***End_of_Header***|
|
Channels|2||
Samples|60|60|
Date|2024/03/01|2024/03/01|
Time|10:15:00.125|10:15:00.125|
Y_Unit_Label|Volts|Volts|
X_Dimension|Time|Time|
X0|0.0000000000000000E+0|0.0000000000000000E+0|
Delta_X|0.001000|0.001000|
***End_of_Header***|||
X_Value|Voltage|Voltage_0|Comment
"""


@pytest.mark.parametrize("options", [[], [SKIP], ["--target=Voltage_0"], ["--header-row=20"]])
@pytest.mark.parametrize("end", ["", "|"])
def test_labview_with_an_empty_first_column(end, options):
    content = LABVIEW + "".join(f"|{x}|{y}{end}\n" for x, y in zip(TEMP, LOAD, strict=True))
    result = run(content.replace("|", "\t"), *options)
    assert result.code == 0, result.err
    assert_array_equal(result.numbers("Voltage_0"), LOAD)


def test_labview_with_one_channel_or_a_further_segment():
    head = re.sub(r"(?m)^(\w+\|[^|\n]+)\|[^|\n]+\|", r"\1|", LABVIEW).replace("|", "\t")
    rows = "".join(f"\t{y}\n" for y in LOAD)
    assert_array_equal(run(head + rows).numbers("Voltage"), LOAD)
    content = head + rows + head[head.index("Channels") :] + rows
    run(content).assert_refused("line 81", "--header-row", "--on-error skip")
    assert_array_equal(run(content, SKIP).numbers("Voltage"), np.tile(LOAD, 2))


def test_a_bad_row_above_a_line_of_names_points_to_that_line():
    content = table([*[[t, 5] for t in range(15)], ["n", "y"], *[[t, 6] for t in range(15)]], None)
    run(content).assert_refused("line 16", "--header-row 16")
    assert run(content, "--header-row=16").cells("y") == ["6"] * 15


@pytest.mark.parametrize("route", [run, run_line_by_line])
@pytest.mark.parametrize("name", ["n", "", "index"])
def test_a_last_column_that_counts_the_rows_is_not_the_target(name, route):
    result = route(table(zip(TEMP, LOAD, range(N_ROWS), strict=True), ["x", "y", name]))
    assert_array_equal(result.numbers("y"), LOAD)


def test_a_file_shows_that_its_last_column_counts_by_any_name_or_for_each_id():
    for ticket in lambda t: t + 7, lambda t: t // 3:
        rows = [[*row, ticket(t)] for t, row in enumerate(SHOPS)]
        assert run(table(rows, ["shop", "y", "ticket"]), "--id=shop").header[1] == "y"
    run("n,share\n1,5%\n2,7%\n").assert_refused("'n' holds only a count", "--target")
    assert run("n\n1\n2\n", "--target=n").cells("n") == ["1", "2"]


RESTARTS = {
    "working days": [f"{9 + t % 12 // 2}:{t % 2 * 3}0:00" for t in range(N_ROWS)],
    "three a day": [f"{9 + t % 3 * 3}:00" for t in range(N_ROWS)],
    "milliseconds": [103 * (t % 40) + t // 40 for t in range(N_ROWS)],
    "long up before": [100 * t + 5_000_000 * (t < 40) for t in range(N_ROWS)],
    "sweeps": [t % 20 - 10 for t in range(N_ROWS)],
}


@pytest.mark.parametrize("clock", RESTARTS)
def test_a_clock_that_begins_again_is_not_sorted(clock):
    content = table(zip(RESTARTS[clock], LOAD, strict=True), ["t", "y"])
    line = {"working days": 14, "three a day": 5, "sweeps": 22}.get(clock, 42)
    result = run(content, "--time=t", SKIP)
    result.assert_refused(f"line {line}:", "begins again", "Leave --time out", "--lateness")
    assert_array_equal(result.numbers("y"), LOAD[: line - 2])
    command("backtest", "in.csv", "--time=t", "--forecast=2").assert_refused("begins again")
    assert_array_equal(run(content, "--target=y").numbers("y"), LOAD)
    lateness = "1d" if ":" in content else 1e7
    assert "Sorted the rows" in run(content, "--time=t", "--lateness", lateness).err


@pytest.mark.parametrize(
    "order",
    [
        np.random.default_rng(0).permutation(N_ROWS),
        np.arange(N_ROWS)[::-1],
        [*range(40), *range(5, N_ROWS)],
        [0, *range(2, N_ROWS), 1],
        [*range(20, 40), *range(20), *range(40, N_ROWS)],
    ],
    ids=["shuffled", "newest first", "overlapping", "late", "in pieces"],
)
def test_other_disorder_is_sorted_and_reported(order):
    result = run(table([[t, LOAD[t]] for t in order], ["t", "y"]), "--time=t")
    assert_array_equal(result.numbers("y")[~np.isnan(result.numbers("prediction"))], LOAD)
    assert "Sorted the rows by time" in result.err


def test_weeks_in_bare_digits_have_no_gap_at_the_new_year():
    weeks = pd.date_range("2020-09-07", periods=N_ROWS + 1, freq="7D").strftime("%G%V").tolist()
    result = run(table(zip(weeks, LOAD, strict=False), ["t", "y"]), "--time=t", "--forecast=1")
    assert (result.cells("t"), "absent" in result.err) == (weeks, False)
    run("t,y\n202452,1\n202453,2\n202501,3\n", "--time=t").assert_refused("line 3", "'202453'")


def run_parquet(columns, *options):
    parquet.write_table(pa.table(columns), "in.parquet")
    return command("run", "in.parquet", *options)


def test_durations_are_refused_by_that_name_and_are_no_default_target():
    columns = {"y": LOAD, "waited": pa.array(np.arange(N_ROWS) % 7, pa.duration("s"))}
    for role in "--time", "--input", "--target":
        run_parquet(columns, role, "waited").assert_refused("'waited' holds durations")
    assert_array_equal(run_parquet(columns).numbers("y"), LOAD)


@pytest.mark.parametrize("zone", ["Europe/Oslo", "America/St_Johns"])
@pytest.mark.parametrize("year", [2030, 2040])
def test_zoned_stamps_keep_their_summer_time(year, zone):
    stamps = [datetime(year, 7, 1, hour, tzinfo=ZoneInfo(zone)) for hour in range(9)]
    result = run_parquet({"t": stamps[:8], "y": LOAD[:8]}, "--time=t", "--forecast=1")
    assert result.cells("t") == [f"{stamp:%Y-%m-%d %H:%M:%S%z}" for stamp in stamps]


def test_stamps_in_a_fixed_offset():
    stamps = pa.array([0, None, 3_600_500], pa.timestamp("ms", "+02:00"))
    result = run_parquet({"t": stamps, "y": LOAD[:3]}, "--time=t", SKIP)
    assert result.cells("t") == ["1970-01-01 02:00:00+0200", "1970-01-01 03:00:00.500+0200"]


@pytest.mark.parametrize(
    "frequency", ["W", "W-WED", "W-SAT", "Q", "Q-MAR", "Y", "Y-JUN", "2M", "B", "15min", "250ms"]
)
def test_each_period_of_pandas_is_its_start(frequency):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of business days
        periods = pd.period_range("2020-01-01", periods=12, freq=frequency)
        result = run_parquet(pd.DataFrame({"t": periods, "y": LOAD[:12]}), "--time=t")
        starts = list(periods.start_time)
    assert pd.to_datetime(result.cells("t"), format="ISO8601").tolist() == starts


def test_uuids_are_ids():
    names = [uuid.UUID(int=2**127 + t % 2) for t in range(N_ROWS)]
    ids = pa.array([name.bytes for name in names], pa.uuid())
    assert run_parquet({"id": ids, "y": LOAD}, "--id=id").cells("id") == list(map(str, names))
