"""Every model gives the compiled answers, also in a fleet and from `fastrnn.jit`.

Python is too slow to reach a model's later life by itself. So a compiled process runs each stream
and saves it on the way, and the reference backend repeats the rows that follow each save.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrnn as fr

from ..agreement import describe, stream
from ..models.blocks import (
    assert_a_run_equals_its_steps,
    assert_an_overflow_names_its_row,
    scaled_and_frozen,
)
from ..oracles.long_taps import LongTaps
from ..registry import CASES

N_ROWS = 600


def stretches(case):
    """The first row and the length of each stretch. A Forecaster's row takes far longer."""
    return [(0, 2), (511, 2)] if case.raw else [(0, 12), (500, 6)]


def answers(model, X, y):
    found = [model.run(X, y)]
    if isinstance(model, fr.Forecaster):
        found.append(model.forecast(1, X=X[:1] if X.size else None).mean)
    return np.concatenate([np.ravel(each) for each in found])


def stops(model, X, y, stretches):
    """For each stretch, the saved model, the rows and the answers."""
    for first, length in stretches:
        model.run(X[model.n_rows : first], y[model.n_rows : first])
        rows = X[first : first + length], y[first : first + length]
        yield first, (pickle.dumps(model), rows, answers(model, *rows))


def record_cases():
    return {
        (name, first): stop
        for name, case in CASES.items()
        for first, stop in stops(case.make(), *case.rows(N_ROWS), stretches(case))
    }


def record_faults():
    rng, t = np.random.default_rng(0), np.arange(2100)
    X = rng.normal(size=(len(t), 1))
    y = 3 * np.sin(2 * np.pi * t / 12) + X[:, 0] + rng.normal(0, 0.1, len(t))
    y[600], y[[700, 710, 720, 730]], y[900:940], y[1100:1140] = 1e6, -999, np.nan, y[1099]
    y[1300:] += 500
    X[800], X[810], X[1600:] = np.nan, 1e9, X[1600:] + 1000
    firsts = {254: 4, 600: 2, 720: 2, 730: 2, 800: 2, 810: 2, 938: 4, 1110: 2, 1138: 4}
    firsts |= {1300: 40, 1600: 40, 2046: 4}
    return dict(stops(fr.Forecaster(1, size="small"), X, y, firsts.items()))


def recorded_by(what, folder):
    command = [sys.executable, "-m", __name__, what, folder / "answers"]
    subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "0"}, check=True)
    return pickle.loads((folder / "answers").read_bytes())


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return recorded_by("cases", tmp_path_factory.mktemp("compiled"))


@pytest.mark.parametrize("name", CASES)
def test_a_model_goes_on_as_compiled_code_does(compiled, name):
    for first, _ in stretches(CASES[name]):
        saved, rows, expected = compiled[name, first]
        model = pickle.loads(saved)
        is_double = getattr(model, "dtype", None) == "float64"
        assert_allclose(answers(model, *rows), expected, rtol=0, atol=1e-9 if is_double else 2e-4)


@pytest.mark.parametrize("name", ["ragd", "forecaster-small"])
def test_a_fleet_gives_what_its_models_would(name):
    case, ids = CASES[name], np.arange(8) % 2
    X, y = case.rows(len(ids))
    predictions = fr.Fleet(case.make()).run(ids, X, y)
    for own in (ids == 0, ids == 1):
        np.testing.assert_array_equal(predictions[own], case.make().run(X[own], y[own]))


@pytest.mark.filterwarnings("ignore:.*taken as missing")
def test_a_frozen_cell_takes_blocks_as_it_takes_rows():
    model, X = scaled_and_frozen(fr.GRU(2, 3, taps=3), n_rows=40)
    X[20] = 1e9
    assert_a_run_equals_its_steps(model, X[:25], [5, 16])
    assert_an_overflow_names_its_row(70)


def test_jit_steps_as_the_model_does():
    case = CASES["ragd"]
    X, y = case.rows(5)
    state, out = fr.jit.state(case.make()), np.empty_like(y)
    for row in range(len(X)):
        fr.jit.step(state, X[row], y[row], out[row])
    np.testing.assert_array_equal(out, case.make().run(X, y))
    fr.jit.step(fr.jit.states(fr.Fleet(case.make()), ["a"])[0], X[0], y[0], out[1])
    np.testing.assert_array_equal(out[1], out[0])


@pytest.mark.parametrize(
    "network", [fr.Elman(2, 5, skip=True), fr.LSTM(2, 3, 2), fr.OutputFeedback(2, 5)], ids=describe
)
def test_rollouts_give_what_a_run_would_and_its_slopes(network):
    model, (X, y) = fr.TBPTT(network, depth=2), stream(network, 6)
    model.run(X[:3], y[:3])
    future, nudge = X[3:], 1e-6 * np.eye(6)[1].reshape(3, 2)
    above, below = model.simulate(np.stack([future + nudge, future - nudge]))
    slopes = model.jacobian(future)[:, :, 0, 1]
    assert_allclose(slopes, np.reshape((above - below) / 2e-6, slopes.shape), atol=1e-7)
    assert_allclose(model.simulate(future), model.run(future), atol=1e-12)


def test_long_taps_learn_as_their_oracle_does_and_roll_out():
    network, naive = fr.Elman(2, 2, long_taps=128), LongTaps(2, 128)
    model, (X, y) = fr.RTRL(network, scale=False), stream(network, 135)
    model.run(X[:130], y[:130])
    for x, target in zip(X[:130], y[:130, 0], strict=True):
        naive.advance(x, target, 0.0, 1.0)
    assert_allclose(model.weights["F"][0], naive.F, atol=1e-5)
    assert model.jacobian(X[130:132])[1, 0, 0].all()
    assert_allclose(model.simulate(X[130:]), model.run(X[130:]), atol=1e-12)


@pytest.mark.exhaustive
def test_a_forecaster_meets_faults_as_compiled_code_does(tmp_path):
    for saved, rows, expected in recorded_by("faults", tmp_path).values():
        assert_allclose(answers(pickle.loads(saved), *rows), expected, rtol=2e-4, atol=2e-4)


if __name__ == "__main__":
    record = {"cases": record_cases, "faults": record_faults}[sys.argv[1]]
    Path(sys.argv[2]).write_bytes(pickle.dumps(record()))
