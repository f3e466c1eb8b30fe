"""The speed benchmarks still run, with no peer installed. No time is judged here."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastrnn as fr
from bench import report, workloads
from bench.fleet import ticks as fleet
from bench.kernels import complexity, cost_law
from bench.models import comparison, control, fast, frontier, frozen, latency, learners, speed
from bench.peers.numba_wogd import NumbaWOGD
from bench.peers.numpy_wogd import NumpyWOGD
from bench.timing import in_blocks
from tests import CHECKOUT


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs a benchmark's `main` in this process, which has neither JAX nor PyTorch meanwhile."""
    monkeypatch.setattr(report, "RESULTS", tmp_path)
    for library in "jax", "torch":
        monkeypatch.setitem(sys.modules, library, None)

    def run(module, arguments):
        monkeypatch.setattr(module, "pin_to_one_core", lambda *environment: None, raising=False)
        monkeypatch.setattr(sys, "argv", [module.__name__, *arguments.split()])
        module.main()

    return run


def test_speed_reads_a_table_and_names_the_missing_peers(command, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.hstack(workloads.regression(3, 400)), delimiter=",", header="a,b,c,y")
    command(speed, "rows.csv --case elman8 --repeats 1 --peer jax numpy torch")
    result = report.load("speed-native")["cases"]["elman8"]
    assert result["rows"] == {"fastrnn": 200, "NumPy": 200}
    assert result["differences"]["NumPy"] < 1e-9
    assert "Skipping jax" in capsys.readouterr().out


def test_a_peer_with_other_answers_is_not_timed():
    model, other = (fr.WOGD(fr.Elman(3, 8), window=window) for window in (10, 11))
    blocks = in_blocks(workloads.regression(3, 40), 20)
    with pytest.raises(SystemExit, match="NumPy differs"):
        comparison.compare(model, {"NumPy": NumpyWOGD(other)}, blocks, budget=1, repeats=1)


def test_learners_are_timed_against_their_floors(command, monkeypatch):
    monkeypatch.setattr(learners, "RAGD_BLOCK", 100)
    cases = "rtrl-feedback50 ragd-peers pattern"
    command(learners, f"--case {cases} --rows 2000 --repeats 1 --seconds 0")
    results = report.load("learners")
    assert results["Each against its floor"][0]["floor"] > 0
    assert [row["weights"] for row in results["RAGD storing patterns"]][:3] == [2500, 5000, 10_000]
    assert results["Largest difference from fastrnn's predictions"][0]["NumPy"] < 1e-9


@pytest.mark.parametrize("name", learners.MODELS)
def test_every_timed_model_has_a_floor(name):
    assert learners.against_floor(learners.MODELS[name](), 1.0)["floor"] > 0


@pytest.mark.exhaustive
def test_the_numba_peer_gives_our_answers():
    model, rows = fr.WOGD(fr.Elman(3, 8), window=10, max_norm=0.5), workloads.regression(3, 80)
    np.testing.assert_allclose(NumbaWOGD(model).run(*rows), model.run(*rows), atol=1e-9)


@pytest.mark.exhaustive
def test_the_fast_rule_and_the_frontier_are_measured(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.hstack(workloads.regression(3, 400)), delimiter=",", header="a,b,c,y")
    command(fast, "rows.csv --seeds 2 --repeats 1")
    assert [row["µs"] > 0 for row in report.load("fast")["A row"]] == [True] * 5
    command(frontier, "rows.csv --seeds 1 --plot frontier.png")
    assert report.load("frontier")["Over all files"][0]["error"] == 1
    assert (tmp_path / "frontier.png").read_bytes().startswith(b"\x89PNG")


def test_the_law_of_the_stride_is_recovered():
    times = {stride: 0.7 + 11 / stride for stride in cost_law.STRIDES}
    assert cost_law.fit_stride(times) == pytest.approx(times)


def test_latency_is_measured(command):
    command(latency, "--model RAGD --rows 2000 --repeats 1 --launches 0")
    (row,) = report.load("latency")["Microseconds a row"]
    assert 0 < row["median step"] <= row["99.9th percentile"]


@pytest.mark.exhaustive
def test_a_controllers_costs_are_measured(command):
    command(control, "--cell elman --calls 2 --rows 2000 --repeats 1")
    tables = report.load("control")
    assert len(tables["64 rollouts of 10 steps, 16 units"]) == 5
    (samples,) = (rows for title, rows in tables.items() if "48 kHz" in title)
    assert [0 < row["median"] <= row["longest"] for row in samples] == [True, True]


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_an_export_is_timed_beside_another_checkout(command):
    command(frozen, f"--case gru-8 --rows 5000 --repeats 2 --baseline {CHECKOUT}")
    (row,) = report.load("frozen")["Nanoseconds a row"]
    assert min(row["export"], row["Frozen"], row["baseline"]) > 0


def test_fleets_are_timed(command):
    command(fleet, "--streams 5 --calls 2")
    sizes = [row["fleet"] for row in report.load("fleet")["Scaling"]]
    assert sizes == ["10 WOGD", "100 WOGD", "10 Forecaster"]


def test_the_smallest_complexity_cases_run():
    arguments = [complexity.CASES, "--benchmark-disable", "-k", "w10-h4-x1 or forward and 8"]
    done = subprocess.run([sys.executable, "-m", "pytest", *arguments], capture_output=True)
    assert b"3 passed" in done.stdout, done.stdout.decode()


def test_the_fit_recovers_a_known_law_and_finds_where_the_stated_one_fails(tmp_path):
    times = {size: 2 + 1e-4 * size.stated + 5e-4 * size.cubic for size in cost_law.SIZES}
    assert cost_law.fit("with n_h³", times)[0] == pytest.approx([2, 1e-4, 5e-4])
    assert all(cost_law.growth(sweep, times)["within it"] for sweep in cost_law.SWEEPS)
    by_regime = dict.fromkeys(cost_law.REGIMES, times)
    assert "w10-h256-x1" in [row["size"] for row in complexity.misfits(by_regime)]
    complexity.draw(by_regime, tmp_path / "law.png")
    assert (tmp_path / "law.png").read_bytes().startswith(b"\x89PNG")


def test_a_cost_quadratic_in_the_window_breaks_the_law():
    times = {size: size.w * size.stated for size in cost_law.SIZES}
    assert not cost_law.growth(cost_law.SWEEPS[0], times)["within it"]
    assert cost_law.tenfold_window(times) > 12
