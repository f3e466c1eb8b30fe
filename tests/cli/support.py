"""Running the command line in this process, and the small table that most of its tests read."""

import csv
import dataclasses
import io
from pathlib import Path
from unittest import mock

import numpy as np
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from fastrnn._cli import main
from fastrnn._forecasting.files import source

N_ROWS = 60
_rng = np.random.default_rng(0)
TEMP = (_rng.normal(size=N_ROWS) * 3).round(2)
LOAD = (1500 + 400 * np.sin(np.arange(N_ROWS) / 3) + 20 * TEMP).round(1)
HOURS = (np.datetime64("2024-01-12T00:00:00") + 3600 * np.arange(N_ROWS)).tolist()
HEADER = ["time", "site", "temp", "load"]
ROWS = [[str(t), "north", str(x), str(y)] for t, x, y in zip(HOURS, TEMP, LOAD, strict=True)]


def table(rows=ROWS, header=HEADER, separator=",", end="\n", cell=str):
    lines = [header, *rows] if header else rows
    return "".join(separator.join(map(cell, line)) + end for line in lines)


def edited(row, column, text):
    rows = [list(cells) for cells in ROWS]
    rows[row][HEADER.index(column)] = text
    return rows


def parts(forecast):
    return forecast.mean, forecast.lower, forecast.upper


@dataclasses.dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def header(self):
        return next(csv.reader(io.StringIO(self.out)))

    def cells(self, name):
        return [row[name] for row in csv.DictReader(io.StringIO(self.out))]

    def numbers(self, name):
        return np.array([float(cell or "nan") for cell in self.cells(name)])

    def assert_predicts(self, expected, prefix=""):
        """Bit for bit, as the Forecast `expected` does."""
        assert self.code == 0, self.err
        for name, values in zip(("prediction", "lower", "upper"), parts(expected), strict=True):
            assert_array_equal(self.numbers(prefix + name), values)

    def assert_refused(self, *words):
        assert self.code in (1, 2), self.err
        message = self.err[self.err.index("Error: ") :]
        assert all(word in message for word in words), message


def command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return Result(result.exit_code, result.stdout, result.stderr)


def run(content, *options, name="in.csv"):
    """`fastrnn run` on a file in the current folder that holds this text or these bytes."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return command("run", name, *options)


def run_line_by_line(content, *options):
    """The same on a pipe that pauses after every line."""

    def slowly(blocks):
        for line in io.StringIO("".join(blocks)):
            yield from (line, "")

    Path("pipe").write_bytes(content.encode() if isinstance(content, str) else content)
    nothing_is_regular = mock.Mock(S_ISREG=lambda mode: False)
    with mock.patch.multiple(source, _as_they_arrive=slowly, stat=nothing_is_regular):
        return command("run", "pipe", *options)
