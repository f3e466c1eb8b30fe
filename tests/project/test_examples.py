"""Each example, shrunk; and the WOGD paper's results where its data is at hand."""

import copy
import importlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests import CHECKOUT
from tests.export.support import needs

EXAMPLES = CHECKOUT / "examples"

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module


@pytest.fixture
def run(example, capsys):
    def run(name, *arguments):
        example(name).main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return run


@pytest.fixture
def frame():
    X = np.random.default_rng(0).normal(size=(300, 3)).round(3)
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(still=0.1, goal=(X @ [3, -2, 1]).round())


@pytest.fixture
def data(frame, tmp_path):
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    return path


def figures_after(label, output):
    """The numbers on the first line of a table that has this label."""
    line = re.search(rf"(?m)(?:^|\s){re.escape(label)} +((?:[-\d]|inf).*)$", output)[1]
    return [np.nan if cell == "-" else float(cell) for cell in line.split()]


def pictures(folder="results"):
    paths = list(Path(folder).iterdir())
    assert all(imread(path)[..., :3].std() > 0.05 for path in paths)
    return {path.stem for path in paths}


def test_the_frozen_amplifier_models_beat_the_linear_filter(run):
    printed = run("amplifier", "--rows", 20_000, "--seeds", 1)
    linear = float(printed.split("linear filter")[1].split()[0])
    for name in "WOGD.fast", "EKF.fast":
        assert float(printed.split(name)[1].split()[0]) < linear - 6


@pytest.mark.exhaustive
@needs("cc")
def test_the_c_program_cancels_the_echo_as_python_does(run, example):
    removed = figures_after("C", run("echo", "--rows", 40_000))
    assert min(removed[3], removed[7]) > 10
    # Sample by sample only on a short call, since a learner can amplify rounding.
    pairs = np.column_stack(example("echo").call(300)).astype(np.float32)
    done = subprocess.run(["results/echo"], input=pairs.tobytes(), capture_output=True, check=True)
    (played, heard), cleaned = pairs.T, np.frombuffer(done.stdout, np.float32)
    learner = example("echo").canceller()
    state = learner.state
    for rows in np.array_split(np.arange(300), range(16, 300, 16)):
        live = copy.deepcopy(learner)
        live.reset_state(state=state)
        assert cleaned[rows] == pytest.approx(heard[rows] - live.run(played[rows]), abs=1e-6)
        state = live.state
        learner.run(played[rows], heard[rows])


def test_elevators_runs_as_a_script_and_prints_the_error_of_the_papers_settings(
    frame, data, tmp_path
):
    scaled = ((frame - frame.mean()) / frame.std(ddof=0)).assign(still=0).to_numpy()[:200]
    X, y = scaled[:, :-1], scaled[:, -1]
    wogd = [fr.WOGD(fr.Elman(4), lr_recurrent=0.006, lr_input=0.0075, seed=i) for i in (0, 1)]
    sgd = [fr.TBPTT(fr.Elman(4), depth=29, optimizer="sgd", lr=0.004, seed=i) for i in (0, 1)]
    expected = [np.mean([(each.run(X, y) - y) ** 2 for each in seeds]) for seeds in (wogd, sgd)]

    command = [sys.executable, EXAMPLES / "elevators.py", data, "--rows=200", "--seeds=2"]
    result = subprocess.run(
        [*command, "--output=a/b"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    printed = [figures_after(name, result.stdout)[0] for name in ("WOGD", "SGD")]
    assert printed == pytest.approx(expected, rel=1e-3)
    assert pictures(tmp_path / "a/b") == {"elevators"}


def test_wogd_paper(run, frame, data):
    frame.assign(goal=(frame.goal > 0).astype(int)).to_csv("labels.csv", index=False)
    files = "--elevators", data, "--pumadyn", data, "--elevators-in-order", data
    output = run("wogd_paper", *files, "--elec2", "labels.csv", "--seeds", 1)
    assert pictures() == {"wogd_figure_2", "wogd_figure_3", "wogd_time_order"}
    assert figures_after("window 100", output)[0] == figures_after("WOGD", output)[0]
    assert figures_after("window 500", output)[0] != figures_after("WOGD", output)[0]
    for quantity in ("gradient of W", "gradient of U", "smoothness in W", "regret"):
        largest, bound, _ = figures_after(quantity, output)
        assert 0 < largest < bound
    classification = output[output.index("Elec2") :]
    assert figures_after("WOGD", classification)[0] > 80 > figures_after("last label", output)[0]


def test_ragd_time_series(run):
    output = run("ragd_time_series", "--rows", 2000, "--seeds", 1)
    assert pictures() == {"ragd_time_series"}
    steady, _, n_failed, first, frozen = figures_after("scaled RAGD", output)
    assert max(steady, frozen) < first / 2
    assert n_failed == 0
    default = figures_after("wide   RAGD", output)
    assert (
        default == figures_after("slope 4  RAGD", output) != figures_after("slope 1  RAGD", output)
    )
    assert figures_after("N-RTRL, C=0", output[output.index("slope 12") :])[2] == 1


def test_ragd_tracking(run):
    output = run("ragd_tracking", "--rows", 1000, "--seeds", 3)
    assert pictures() == {"ragd_tracking"}
    assert figures_after("BPTT, lr 0.05, depth 3", output) == [np.inf, np.inf, 3]
    rows, steady, n_failed = figures_after("scaled RAGD", output)
    assert (rows < 100, steady < 10, n_failed) == (True, True, 0)


def test_ragd_pattern(run):
    output = run("ragd_pattern", "--rows", 100, "--seeds", 2)
    assert pictures() == {f"ragd_pattern_{part}" for part in ("errors", "training", "recall")}
    n_stored, rows, n_recalled, n_from_inverse = figures_after("scaled RAGD", output)
    assert n_stored == n_recalled == n_from_inverse == 2
    assert 0 < rows < 10
    assert figures_after("BPTT, depth 3", output) == [0, np.inf, 0, 0]


def test_criteria_of_convergence(example):
    rows_to_store = example("ragd_pattern").rows_to_store
    assert rows_to_store(np.array([1, 0, 1, 0, 0])) == 3
    assert rows_to_store(np.array([0, 0, 1])) == np.inf
    rows_to_converge = example("ragd_tracking").rows_to_converge
    assert rows_to_converge(np.repeat([1.0, 0.0], [7, 60])) == 57
    assert rows_to_converge(np.ones(60)) == np.inf


@pytest.mark.parametrize(
    "saved_as",
    [
        {"sep": ";"},
        {"sep": "\t"},
        {"header": False},
        {"index": True},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n", "quoting": 1},
        {"encoding": "utf-8-sig", "header": False},
    ],
    ids=str,
)
def test_files_as_they_are_saved_give_the_same_numbers(example, frame, saved_as):
    frame.to_csv("saved.csv", **{"index": False, **saved_as})
    assert_array_equal(example("_tables").csv_file("saved.csv"), frame)


def test_trailing_commas_and_blank_lines_give_the_same_numbers(example, frame):
    text = frame.to_csv(index=False, lineterminator="\n").replace("\n", ",\n\n")
    Path("saved.csv").write_text(text, newline="")
    assert_array_equal(example("_tables").csv_file("saved.csv"), frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot use bad.csv"),
        ("x,y\n1,2\n", "has 2 lines"),
        ("x,y\n" + "1,2\n" * 200 + "3,UP\n", "data row 201, column 2 holds 'UP'"),
        ("x,y\n,1\n" + "1,2\n" * 200, "data row 1, column 1 is missing"),
        ("x,y\n1,inf\n" + "1,2\n" * 200, "holds 'inf'"),
        ("x;y\n" + "1,5;2\n" * 200, "holds '1,5', not a number such as 1.5"),
        ("x,y\n1,2,3\n" + "1,2\n" * 200, "line 2"),
        ("y,\n" + "1,\n" * 200, "at least one input column"),
        ("x,y\n" + "1,2\n" * 200, "is constant"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(run, capsys, text, message):
    Path("bad.csv").write_text(text)
    with pytest.raises(SystemExit):
        run("elevators", "bad.csv")
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("elevators absent.csv", "cannot read absent.csv"),
        ("wogd_paper", "give at least one CSV file"),
        ("wogd_paper --elec2 data.csv", "must hold 0 or 1"),
        ("ragd_pattern --seeds 0", "must be at least 1"),
        ("ragd_tracking --output data.csv", "cannot make the folder data.csv"),
    ],
)
def test_bad_options_are_refused_with_their_cause(run, data, capsys, arguments, message):
    with pytest.raises(SystemExit):
        run(*arguments.split())
    assert message in capsys.readouterr().err


def test_wogd_beats_the_baselines_on_elevators(shared, run):
    output = run("elevators", shared / "data/elevators_wogd.csv")
    wogd, *baselines = (figures_after(n, output)[0] for n in ("WOGD", "Adam", "RMSProp", "SGD"))
    assert "10,000 rows, 18 inputs, 10 seeds" in output
    assert wogd <= 0.175 < min(baselines)


def test_wogd_classifies_elec2(shared, run):
    output = run("wogd_paper", "--elec2", shared / "data/elec2.csv", "--seeds", 2)
    assert figures_after("WOGD", output)[0] >= 88


def test_the_nightly_job(run):
    hours = pd.date_range("2024-03-20", periods=24 * 30, freq="h", tz="Australia/Melbourne")
    counts = np.random.default_rng(0).poisson(200 + 150 * np.sin(hours.hour * np.pi / 12))
    pd.DataFrame({"sensor": "gate", "time": hours, "count": counts}).to_csv("counts.csv")
    ours, naive, _, held = figures_after("gate", run("nightly", "counts.csv", "--nights", 2))
    assert (ours < naive, 0.8 < held < 1) == (True, True)
    assert fr.load("results/nightly.state").report()["repeated"][0] > 0
    assert imread("results/nightly.png")[..., :3].std() > 0.05


@pytest.mark.exhaustive
def test_a_controller_that_learns_follows_a_changed_plant(run):
    output = run("predictive_control", "--seeds", 2, "--rows", 2000)
    learning, fixed = (figures_after(f"{name}, median", output) for name in ("learning", "fixed"))
    assert max(learning[0], fixed[0]) < 0.15
    assert learning[2] < 0.8 * fixed[2]
    assert pictures() == {"predictive_control"}


@pytest.fixture
def tanks():
    """A plant that is easy to learn, in a file laid out as the benchmark's is."""
    u = np.random.default_rng(0).uniform(0, 4, (2, 128)).repeat(8, axis=1)
    y = [np.convolve(np.sqrt(each), 0.8 ** np.arange(40))[:1024] for each in u]
    return pd.DataFrame({"uEst": u[0], "uVal": u[1], "yEst": y[0], "yVal": y[1]})


def test_identification_is_scored_by_a_free_run(run, tanks):
    tanks.to_csv("tanks.csv", index=False)
    output = run("identification", "--tanks", "tanks.csv", "--seeds", 1)
    tuned, default = (figures_after(f"EKF {kind}, median", output) for kind in ("tuned", "default"))
    assert tuned[-1] < min(default[-1], 0.1 * tanks.yVal.std())
    assert pictures() == {"identification"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[1:], "has 1,023 rows, and not 1,024"),
        (lambda table: table.drop(columns="uVal"), "uVal"),
        (lambda table: table.assign(yEst=table.yEst.shift()), "lacks yEst in data row 1"),
    ],
)
def test_identification_refuses_another_file(run, tanks, capsys, spoil, message):
    spoil(tanks).to_csv("tanks.csv", index=False)
    with pytest.raises(SystemExit):
        run("identification", "--tanks", "tanks.csv")
    assert message in capsys.readouterr().err
