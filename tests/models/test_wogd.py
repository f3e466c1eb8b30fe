"""WOGD against its oracle, and the constraint that it keeps."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from tests import oracles
from tests.agreement import (
    CELLS,
    LOSSES,
    assert_agree,
    assert_close,
    assert_same_trace,
    assert_same_weights,
    describe,
    exhaustive,
    pair,
    stream,
)

BRISK = {"window": 6, "burn_in": 2, "lr_recurrent": 0.1, "lr_input": 0.15}
# Either side of each vector width and register block.
SIZES = [1, 2, 3, 7, 8, 9, 15, 16, 17, 23, 31, 32, 33, 47, exhaustive(63), 65, exhaustive(97), 130]


def spectral_norm(matrices):
    """The largest over the gates."""
    return np.linalg.norm(np.asarray(matrices, dtype=float), 2, axis=(-2, -1)).max()


def assert_agree_on_the_constraint(network, dtype="float64", **settings):
    """Starts outside a small ball, and checks that learning pressed both matrices against it."""
    weights = {name: 10 * matrix for name, matrix in fr.WOGD(network, dtype=dtype).weights.items()}
    weights["C"] /= np.linalg.norm(weights["C"])
    settings = BRISK | {"max_norm": 0.5} | settings
    model, oracle = pair(fr.WOGD, network, dtype=dtype, weights=weights, **settings)
    assert_same_weights(model, oracle)
    assert_agree(model, oracle)
    trace = oracle.trace
    unprojected = trace["gradient_norm_W"] ** 2 + trace["gradient_norm_U"] ** 2
    assert np.any(trace["regret"] < 0.999 * unprojected)


@pytest.mark.parametrize("inputs", ["fewer", "more"])
@pytest.mark.parametrize("n_hidden", SIZES)
def test_elman_matches_the_oracle_at_any_size(n_hidden, inputs):
    n_inputs = max(1, n_hidden // 3) if inputs == "fewer" else n_hidden + 4
    assert_agree_on_the_constraint(fr.Elman(n_inputs, n_hidden, 1 + n_hidden % 3))


@pytest.mark.parametrize(
    ("network", "dtype"),
    [
        exhaustive(fr.LSTM(3, 1), "float64"),
        (fr.LSTM(9, 7, 2), "float64"),
        (fr.LSTM(5, 37, 3), "float64"),
        (fr.GRU(2, 5, 3), "float64"),
        exhaustive(fr.GRU(25, 19), "float64"),
        (fr.Elman(18, 16), "float32"),
        (fr.Elman(4, 67, 2), "float32"),
        (fr.LSTM(3, 13), "float32"),
    ],
    ids=describe,
)
def test_other_cells_and_precisions_match_the_oracle(network, dtype):
    assert_agree_on_the_constraint(network, dtype)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("cell", CELLS)
def test_every_cell_precision_and_size_matches_the_oracle(cell, dtype):
    for n_hidden, loss in zip([*range(1, 66), 97, 127, 130], itertools.cycle(LOSSES)):
        network = cell(1 + 7 * n_hidden % 41, n_hidden, 1 + n_hidden % 3)
        assert_agree_on_the_constraint(network, dtype, loss=loss)


@pytest.mark.parametrize("burn_in", [0, 1, 10])
@pytest.mark.parametrize("window", [1, 2, 3, 5, 17, exhaustive(100)])
@pytest.mark.parametrize("n_hidden", [5, 16, 35])
def test_any_window_matches_the_oracle(n_hidden, window, burn_in):
    settings = BRISK | {"window": window, "burn_in": burn_in, "max_norm": 0.4}
    n_rows = max(60, 2 * (window + burn_in) + 20)
    assert_agree(*pair(fr.WOGD, fr.Elman(3, n_hidden), **settings), n_rows)


@pytest.mark.parametrize(
    "settings",
    [
        {"window_readout": "historic"},
        {"cap_readout_step": False, "lr_readout": 0.5},
        {"lr_readout": 50.0},
        {"lr_readout": 0.2, "min_lr_readout": 0.08},
        {"max_readout_norm": 0.3},
        {"max_norm": 0.05},
        {"max_norm": 50.0},
        {"loss": "cross_entropy"},
        {"loss": "cross_entropy", "window_readout": "historic"},
    ],
    ids=describe,
)
@pytest.mark.parametrize(
    "network", [fr.Elman(4, 6), fr.LSTM(2, 5, 3), fr.GRU(3, 7, 2, bias=False)], ids=describe
)
def test_each_setting_matches_the_oracle(network, settings):
    assert_agree(*pair(fr.WOGD, network, **BRISK | settings))


@pytest.mark.parametrize("network", [fr.Elman(0, 5), fr.Elman(2, 5, 37)], ids=describe)
def test_no_inputs_and_many_outputs_match_the_oracle(network):
    assert_agree(*pair(fr.WOGD, network, **BRISK))


@pytest.mark.parametrize("max_norm", [0.5, 0.9], ids=["many clipped", "few clipped"])
def test_a_long_run_with_warm_started_projections_matches_the_oracle(max_norm):
    settings = {"window": 10, "burn_in": 3, "lr_recurrent": 0.02, "lr_input": 0.03}
    assert_agree(*pair(fr.WOGD, fr.Elman(18, 16), max_norm=max_norm, **settings), n_rows=1500)


def test_a_sudden_large_step_is_projected_exactly():
    model, oracle = pair(fr.WOGD, fr.Elman(11, 13), **BRISK)
    model = fr.WOGD(model.network, scale=False, **BRISK)  # or the target would be wild
    X, y = stream(model.network, 50)
    y[40] = 300
    assert_close(model.run(X[:43], y[:43]), oracle.run(X[:43], y[:43]))
    assert_same_weights(model, oracle)


@pytest.mark.parametrize("readout", ["current", "historic"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "network", [fr.Elman(3, 7), fr.Elman(3, 35, 2), fr.LSTM(4, 5, 2), fr.GRU(2, 6)], ids=describe
)
def test_traced_regret_and_smoothness_match_the_oracle(network, loss, readout):
    settings = BRISK | {"max_norm": 0.4, "loss": loss, "window_readout": readout}
    model, oracle = pair(fr.WOGD, network, trace=60, **settings)
    assert_agree(model, oracle)
    assert_same_trace(model, oracle)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_matrix_that_rests_on_the_constraint_has_no_smoothness(dtype):
    """The projection may still move it by rounding, while the other's step changes its gradient."""
    settings = BRISK | {"lr_recurrent": 0.0, "max_norm": 0.1}
    for seed in range(10):
        model = fr.WOGD(fr.Elman(3, 16), dtype=dtype, seed=seed, trace=20, **settings)
        model.run(*stream(model.network, 20))
        assert np.isnan(model.trace["smoothness_W"]).all()
        assert np.isfinite(model.trace["smoothness_U"]).all()


def test_a_short_trace_holds_the_last_rows_and_the_whole_regret():
    model, oracle = pair(fr.WOGD, fr.Elman(3, 7), trace=13, **BRISK)
    assert_agree(model, oracle)
    for name, expected in oracle.trace.items():
        assert_close(model.trace[name], expected[-13:], name=name)


def test_the_default_settings_match_the_oracle():
    model = fr.WOGD(fr.Elman(18, 16))
    rates = {"lr_recurrent": model.lr_recurrent, "lr_input": model.lr_input}
    assert_agree(model, oracles.WOGD(model.network, model.weights, **rates), n_rows=300)


def test_tracing_changes_no_prediction():
    network = fr.Elman(3, 7)
    X, y = stream(network, 200)
    traced, plain = (fr.WOGD(network, trace=trace, **BRISK) for trace in (50, 0))
    assert_array_equal(traced.run(X, y), plain.run(X, y))


@pytest.mark.parametrize("n_rows", [20_000, exhaustive(1_000_000)])
@pytest.mark.parametrize(
    ("network", "dtype"),
    [(fr.Elman(18, 16), "float64"), (fr.Elman(18, 16), "float32"), (fr.LSTM(3, 5), "float64")],
    ids=describe,
)
def test_norms_never_drift_past_the_radius(network, dtype, n_rows):
    radius, rounding = 0.6, 100 * float(np.finfo(dtype).eps)
    model = fr.WOGD(network, max_norm=radius, max_readout_norm=2.0, dtype=dtype, **BRISK)
    X, y = stream(network, n_rows)
    norms = []
    for rows in np.split(np.arange(n_rows), 200):
        model.run(X[rows], y[rows])
        norms.append([spectral_norm(model.weights[name]) for name in "WU"])
        assert np.linalg.norm(model.weights["C"]) <= 2.0 * (1 + rounding)
    assert np.max(norms, axis=0) == pytest.approx(radius, rel=rounding, abs=0)
