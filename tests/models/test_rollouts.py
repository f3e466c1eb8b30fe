"""The state, rollouts and their Jacobians, and frozen copies, for every learner and network."""

import copy

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from fastrnn import jit
from fastrnn._models.model import handle_of
from tests.registry import CASES, cases, snapshot

# One of each engine and cell. The others compile only in the exhaustive run.
QUICK = "wogd-elman", "wogd-lstm", "tbptt-bias", "ragd", "ekf-elman"
WOGD = CASES["wogd-elman"]
every_network = pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=name, marks=[] if name in QUICK else pytest.mark.exhaustive)
        for name, case in CASES.items()
        if not case.raw
    ],
)


def trained(case):
    model = case.make()
    X, y = case.rows(60)
    model.run(X, y)
    model.step(X[0], np.nan_to_num(y[:9][~np.isnan(y[:9].reshape(9, -1)[:, 0])][0]))
    handle = handle_of(model)
    handle.memory[handle.root.model.limits.surprise][...] = 0.0  # only `run` has limits
    return model


def tolerance(model):
    return 1e-9 if model.dtype == "float64" else 1e-5


def candidates(case, n_candidates, n_steps):
    return np.random.default_rng(3).normal(size=(n_candidates, n_steps, case.n_inputs))


@every_network
def test_simulate_equals_run_on_a_copy_and_changes_nothing(case):
    model, X = trained(case), candidates(case, 37, 12)
    before, foretold = snapshot(model), model.predict(X[0, 0])
    expected = np.array([copy.deepcopy(model).run(rows) for rows in X])
    assert_allclose(model.simulate(X), expected, rtol=0, atol=tolerance(model))
    assert_array_equal(model.simulate(X[35]), model.simulate(X)[35])
    assert model.simulate(X[:0]).shape == expected[:0].shape
    assert model.simulate(X[:, :0]).shape == expected[:, :0].shape
    assert snapshot(model) == before
    assert_array_equal(model.step(X[0, 0]), foretold)


@every_network
def test_the_jacobian_matches_finite_differences(case):
    model, X = trained(case), candidates(case, 3, 7)
    before, slopes = snapshot(model), model.jacobian(X)
    step, atol = (1e-5, 1e-8) if model.dtype == "float64" else (3e-2, 1e-4)
    assert slopes.shape == (3, 7, case.n_outputs, 7, case.n_inputs)
    for place in np.ndindex(7, case.n_inputs):
        nudge = np.zeros(X.shape[1:])
        nudge[place] = step
        difference = (model.simulate(X + nudge) - model.simulate(X - nudge)) / (2 * step)
        assert_allclose(slopes[(..., *place)], difference.reshape(3, 7, -1), rtol=0, atol=atol)
    assert not case.n_inputs or np.abs(slopes).max() > 30 * atol
    assert_array_equal(model.jacobian(X[2]), slopes[2])
    assert snapshot(model) == before


@every_network
def test_a_sequence_goes_on_from_a_given_state(case):
    model, X = trained(case), candidates(case, 1, 30)[0]
    state, expected = model.state, copy.deepcopy(model).run(X)
    model.run(X[::-1])
    model.reset_state(state=state)
    assert model.state.keys() == state.keys()
    for name, part in state.items():  # taps are kept scaled, and so are rounded on the way
        assert_allclose(model.state[name], part, rtol=0, atol=1e-15)
    assert_allclose(model.run(X), expected, rtol=0, atol=tolerance(model))
    assert not any(part.flags.writeable for part in state.values())


@every_network
def test_a_given_state_is_read_back_exactly(case):
    model = trained(case)
    state = model.state
    model.reset_state(state=state)
    is_scaled = any(np.any(model.scaling[f"{side}_scale"] != 1) for side in ("input", "target"))
    if is_scaled and any(np.any(model.state[name] != part) for name, part in state.items()):
        pytest.xfail("scaled taps are rounded on their way out and back")
    np.testing.assert_equal(model.state, state)


@every_network
def test_a_frozen_copy_predicts_the_same_and_ignores_targets(case):
    model, (X, y) = trained(case), case.rows(30, seed=1)
    frozen = model.frozen() if isinstance(model, fr.Learner) else copy.deepcopy(model)
    assert (frozen.n_rows, frozen.network) == (model.n_rows, model.network)
    assert_allclose(frozen.run(X, y + np.inf), model.run(X), rtol=0, atol=tolerance(model))
    np.testing.assert_equal(frozen.weights, model.weights)


def test_the_state_is_what_the_network_feeds_back():
    model = fr.RAGD(fr.OutputFeedback(2, 9, input_taps=(0, 2), output_taps=(3,)))
    X = np.arange(10.0).reshape(5, 2) / 10
    outputs = model.run(X)
    np.testing.assert_equal(model.state, {"inputs": X[-2:], "outputs": outputs[-3:, None]})
    untapped = fr.RAGD(fr.OutputFeedback(2, input_taps=(0,), output_taps=()))
    assert [part.shape for part in untapped.state.values()] == [(0, 2), (0, 1)]
    untapped.reset_state(state=untapped.state)


def test_a_window_goes_on_learning_from_a_given_state():
    first, second, (X, y) = WOGD.make(), WOGD.make(), WOGD.rows(20)
    second.reset_state(state={"h": np.full(7, 0.9)})
    assert np.abs(first.run(X, y) - second.run(X, y))[:3].min() > 1e-6


def test_a_frame_keeps_its_index_and_has_its_names_checked():
    model, (X, y) = WOGD.make(), WOGD.rows(5)
    frame = pd.DataFrame(X, range(10, 15), list("uvw"))
    model.run(frame, y)
    assert model.simulate(frame).index.equals(frame.index)
    for call in (model.simulate, model.jacobian, model.frozen().run):
        with pytest.raises(ValueError, match="has columns"):
            call(frame[list("wvu")])


def test_bad_arguments_are_named_and_change_nothing():
    model, X = trained(WOGD), candidates(WOGD, 40, 5)
    before, X[35, 3, 1] = snapshot(model), np.nan
    for call, message in [
        (lambda: model.simulate(X), r"X\[35\] has nan at row 3, column 1"),
        (lambda: model.jacobian(X[35]), "X has nan at row 3, column 1"),
        (lambda: model.simulate(X[..., :2]), r"shape \(candidates, steps, 3\)"),
        (lambda: model.simulate(X[0, :, :2]), r"shape \(rows, 3\)"),
        (lambda: model.jacobian(np.zeros((20_000, 3))), "limit is 2 GiB"),
        (lambda: model.reset_state(state={"c": np.zeros(7)}), r"keys \['h'\], not \['c'\]"),
        (lambda: model.reset_state(state={"h": np.zeros(8)}), r"shape \(7,\), not \(8,\)"),
        (lambda: model.reset_state(state={"h": np.full(7, np.inf)}), "must be finite"),
        (lambda: model.reset_state(state=model.state, outputs=0), "not both"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
        assert snapshot(model) == before


def test_a_diverged_learner_is_neither_simulated_nor_frozen():
    model, (X, _) = WOGD.make(scale=False), WOGD.rows(30)
    with pytest.raises(fr.DivergenceError):
        model.run(X, np.full(30, 1e308))
    for call in (lambda: model.simulate(X), model.frozen):
        with pytest.raises(fr.DivergenceError):
            call()


@numba.njit
def roll_out(state, X, out):
    jit.simulate(state, X, out)
    return out


def test_a_compiled_loop_simulates_as_python_does():
    model, X = trained(WOGD), candidates(WOGD, 5, 4)
    state, expected = jit.state(model), model.simulate(X)
    assert_array_equal(roll_out(state, X, np.empty((5, 4, 1)))[..., 0], expected)
    assert_array_equal(roll_out(state, np.asfortranarray(X[1]), np.empty(4)), expected[1])
    for rows, out, message in [
        (X, np.empty((5, 3, 1)), "out must have"),
        (X, np.empty((4, 4, 1)), "out must have"),
        (X, np.empty((5, 4, 2)), "out must have"),
        (X[..., :2].copy(), np.empty((5, 4, 1)), "X must have"),
        (X * np.inf, np.empty((5, 4, 1)), "not finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            roll_out(state, rows, out)
    with pytest.raises(ValueError, match="a Forecaster has forecast"):
        roll_out(jit.state(CASES["forecaster-small"].make()), X, np.empty((5, 4, 1)))


@cases(lambda case: case.learns and not case.raw)
def test_replace_with_the_same_values_continues_bit_for_bit(case):
    model, (X, y) = trained(case), case.rows(40, seed=1)
    twin = model.replace(**model._settings)
    assert snapshot(twin) == snapshot(model)
    assert_array_equal(twin.run(X, y), model.run(X, y))
