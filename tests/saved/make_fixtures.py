"""Writes the current format's missing fixtures: `python -m tests.saved.make_fixtures`.

Each is a model saved mid-stream, with the rows that came next and its predictions for them.
A released fixture is never rewritten.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fastrnn as fr
from fastrnn._saving.migrations import FORMAT_VERSION
from tests.cli import support as cli_support
from tests.forecasting.tables import support as table_support
from tests.registry import CASES, ENTROPY, forecaster

N_BEFORE, N_AFTER = 150, 12
FOLDER = Path(__file__).parent / f"v{FORMAT_VERSION}"
SMALLER = {
    "forecaster": forecaster(1, horizon=2),
    "forecaster-labels": forecaster(2, 3, size="small", delay=2, feed_target=False, **ENTROPY),
}


def write(name, model, **columns):
    path = FOLDER / f"{name}.npz"
    if path.exists():
        return
    path.parent.mkdir(exist_ok=True)
    model.run(**{key: column[:N_BEFORE] for key, column in columns.items()})
    model.save(path)
    rows = {key: np.where(c == c, c, None)[N_BEFORE:].tolist() for key, c in columns.items()}
    then = {"rows": rows, "predictions": model.run(**rows).tolist()}
    path.with_suffix(".json").write_text(json.dumps(then) + "\n")


def write_command_line_state():
    """After the first 40 rows of the table that the command line's tests read."""
    if not (state := FOLDER / "sites.state").exists():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            options = "--id", "site", "--time", "time", "--input", "temp", "--state", "state"
            assert cli_support.run(cli_support.table(cli_support.ROWS[:40]), *options).code == 0
            shutil.copy("state", state)
            resumed = cli_support.run(cli_support.table(), "--state", "state")
        state.with_suffix(".json").write_text(f"{resumed.numbers('prediction').tolist()}\n")


def table_answers(model, rows):
    """A saved table's predictions for these rows, and then its forecast."""
    table = pd.DataFrame(rows).astype({"time": "datetime64[us]"})
    future = table.assign(time=table.time + 24 * table_support.HOUR).groupby("id").head(3)
    return [
        *table_support.taken(model, table).prediction,
        *model.forecast(future=future).prediction,
    ]


def write_table():
    """With absent rows, open ones and a categorical input."""
    if not (path := FOLDER / "table.npz").exists():
        table = table_support.meters(N_BEFORE).round({"temp": 3, "load": 3}).drop([40, 41, 77])
        table["sky"] = np.where(table.temp > 0, "clear", "cloudy")
        model = table_support.new(inputs=["temp", "sky"], lateness="2h")
        model.update(table[:-48])
        model.save(path)
        rows = table[-48:].astype({"time": str}).to_dict("list")
        then = {"rows": rows, "predictions": table_answers(model, rows)}
        path.with_suffix(".json").write_text(json.dumps(then) + "\n")


def main():
    for name, case in (CASES | SMALLER).items():
        X, y = case.rows(N_BEFORE + N_AFTER)
        write(name, case.make(), X=X.round(3), y=y.round(3))
    X, y = CASES["ragd"].rows(N_BEFORE + N_AFTER)
    ids = np.resize(np.array(["a", 1, "1"], object), len(X))
    write("fleet", fr.Fleet(CASES["ragd"].make()), ids=ids, X=X.round(3), y=y.round(3))
    write_table()
    write_command_line_state()


if __name__ == "__main__":
    main()
