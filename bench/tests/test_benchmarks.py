"""The speed benchmarks still run, with no peer installed. No real time is judged here."""

import itertools
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import fastrnn as fr
from bench import report, workloads
from bench.export import deadline
from bench.fleet import ticks as fleet
from bench.kernels import complexity, cost_law
from bench.models import (
    comparison,
    control,
    fast,
    floors,
    frontier,
    frozen,
    latency,
    learners,
    long_taps,
    small_calls,
    speed,
)
from bench.peers.numba_wogd import NumbaWOGD
from bench.peers.numpy_wogd import NumpyWOGD
from bench.timing import in_blocks
from tests import CHECKOUT


@pytest.fixture
def _steady_clock(monkeypatch):
    """Whatever is timed takes a millisecond, so the figures that follow from it are known."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "process_time", lambda: next(ticks) / 1000)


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


@pytest.mark.usefixtures("_steady_clock")
def test_learners_are_timed_against_their_floors(command, monkeypatch):
    monkeypatch.setattr(learners, "RAGD_BLOCK", 100)
    cases = "rtrl-feedback50 ragd-peers pattern"
    command(learners, f"--case {cases} --rows 2000 --repeats 1 --seconds 0")
    results = report.load("learners")
    assert results["Each against its floor"][0]["µs a row"] == pytest.approx(1000 / learners.BLOCK)
    assert [row["weights"] for row in results["RAGD storing patterns"]][:3] == [2500, 5000, 10_000]
    assert results["Largest difference from fastrnn's predictions"][0]["NumPy"] < 1e-9


def test_a_floor_is_the_time_of_the_multiply_adds_at_the_peak(monkeypatch):
    monkeypatch.setattr(floors, "peak_rate", lambda dtype: 1e9)
    model = fr.WOGD(fr.Elman(4, 10, bias=False), window=90, burn_in=10)
    # Each of 100 rows goes three times through W's 100 weights, and twice through U's 40.
    assert floors.against_floor(model, 76.0) == pytest.approx({"floor": 38, "% of peak": 50})


@pytest.mark.parametrize("name", learners.MODELS)
def test_no_floor_is_below_a_forward_step_and_an_update(name):
    model = learners.MODELS[name]()
    least = 100 if isinstance(model, fr.Forecaster) else 2 * floors.n_weights(model)
    assert floors.multiply_adds(model) >= least


@pytest.mark.exhaustive
def test_the_numba_peer_gives_our_answers():
    model, rows = fr.WOGD(fr.Elman(3, 8), window=10, max_norm=0.5), workloads.regression(3, 80)
    np.testing.assert_allclose(NumbaWOGD(model).run(*rows), model.run(*rows), atol=1e-9)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("_steady_clock")
def test_the_fast_rule_and_the_frontier_are_measured(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.hstack(workloads.regression(3, 400)), delimiter=",", header="a,b,c,y")
    command(fast, "rows.csv --seeds 2 --repeats 1")
    assert [row["µs"] for row in report.load("fast")["WOGD"]] == pytest.approx([1000 / 200] * 2)
    np.savez("mine.npz", **dict(zip("Xy", workloads.regression(3, 2000), strict=True)))
    command(frontier, "mine.npz --rows 2000 --seeds 1 --model WOGD.fast RAGD --plot frontier.png")
    errors = report.load("frontier")["Online error by stream"]
    assert [row["WOGD.fast"] < row["RAGD"] for row in errors if row["stream"] == "echo"] == [True]
    assert errors[0]["stream"] == "mine"
    assert (tmp_path / "frontier.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.exhaustive
@pytest.mark.usefixtures("_steady_clock")
def test_long_taps_are_measured(command):
    command(long_taps, "--rows 6000 --seeds 1 --repeats 1 --long-taps 2048 20480")
    results = report.load("long_taps")
    none, some, many = (row["KB of state"] for row in results["Cost"])
    assert many - none == pytest.approx(10 * (some - none), rel=0.05)
    dead_time = results["Median dB, online / frozen"][0]
    online = {name: float(dead_time[name].split()[0]) for name in list(dead_time)[1:]}
    assert online["WOGD.fast with long taps"] < online["WOGD.fast"] - 6


@pytest.mark.usefixtures("_steady_clock")
def test_latency_is_measured(command):
    command(latency, "--model RAGD --rows 2000 --repeats 1 --launches 0")
    (row,) = report.load("latency")["Microseconds a row"]
    assert [row["row of run"], row["step"]] == pytest.approx([1000 / latency.BLOCK] * 2)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("_steady_clock")
def test_small_calls_are_measured(command, monkeypatch):
    monkeypatch.setattr(small_calls, "MODELS", {"RAGD": small_calls.MODELS["RAGD, 50 units"]})
    command(small_calls, "--rows 1600 --repeats 1")
    _, blocks, rows, ticks = report.load("small_calls").values()
    times = [10 * blocks[0]["blocks"], rows[0]["lists"], ticks[0]["jit.states"]]
    assert times == pytest.approx([1000 / 1600] * 3)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("_steady_clock")
def test_a_controllers_costs_are_measured(command):
    command(control, "--cell elman --calls 2 --rows 2000 --repeats 1")
    tables = report.load("control")
    times = [row["microseconds"] for row in tables["64 rollouts of 10 steps, 16 units"]]
    assert times == pytest.approx([1000 / 2] * 5)


@pytest.mark.exhaustive
def test_fixed_sizes_are_timed_beside_another_checkout(command):
    command(fast, f"--fixed-sizes --rows 50000 --repeats 2 --baseline {CHECKOUT}")
    _, times, ratios = report.load("fixed_sizes").values()
    assert len(times) == 4
    assert [row["fixed_sizes"] for row in ratios] == pytest.approx(
        [row["baseline"] / row["fixed_sizes"] for row in times]
    )


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_later_weights_remove_less_of_the_echo(command, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    command(deadline, "--blocks 1000 --repeats 1")
    at_once, soon, *_, late, control = report.load("deadline")["A block of 16 rows"]
    assert min(at_once["dB removed"], soon["dB removed"]) > late["dB removed"] > 0
    assert control["99.9% µs"] > control["median µs"] > 0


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


@pytest.fixture
def judged(command, monkeypatch):
    """Runs the check of the cost law on invented times, and gives the exponents."""

    def run(cost, arguments="", draw=lambda *slow: None):
        cases = {
            f"wogd[{size}-{regime}]": {"microseconds": cost(size, regime == "active")}
            for size in cost_law.SIZES
            for regime in cost_law.REGIMES
        }
        monkeypatch.setattr(complexity, "run_cases", lambda: cases)
        monkeypatch.setattr(complexity, "draw", draw)
        command(complexity, arguments)
        return [row["measured"] for row in report.load("complexity")["exponents"]]

    return run


def lawful(size, is_active):
    return 2 + 1e-4 * size.stated + 5e-4 * size.cubic * is_active


def test_exponents_are_recovered_and_drawn(judged, tmp_path):
    exponents = judged(lambda size, _: size.w * size.n_h**2 * size.n_x**0.5, draw=complexity.draw)
    assert exponents == pytest.approx([1, 1, 2, 2, 0.5, 0.5] * 2)
    assert (tmp_path / "complexity.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("extra", "culprit"),
    [
        (lambda size: 1e-6 * size.w * size.stated, "along w at"),
        (lambda size: 5e-4 * size.cubic, r"along n_h at.*\(idle\)$"),
        (lambda size: 1e-2 * size.n_x**2, "along n_x at"),
    ],
)
def test_a_steeper_term_breaks_the_law(judged, extra, culprit):
    with pytest.raises(SystemExit, match=culprit):
        judged(lambda size, is_active: lawful(size, is_active) + extra(size))


def test_an_earlier_run_narrows_the_margin(judged, tmp_path):
    def steeper(size, is_active):
        return lawful(size, is_active) * size.w**0.3

    judged(steeper), judged(lawful)
    earlier = (tmp_path / "complexity.json").rename(tmp_path / "earlier.json")
    judged(lambda *case: 3 * lawful(*case), f"--compare {earlier}")
    with pytest.raises(SystemExit, match="along w at"):
        judged(steeper, f"--compare {earlier}")
