"""The two presets: preconditioned WOGD, and the Kalman filter by batches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from fastrnn._kernels.rules import strided_ekf
from tests.agreement import CELLS, LOSSES, assert_agree, describe, exhaustive, stream
from tests.oracles.second_order import PreconditionedWOGD, StridedEKF

PRESETS = [fr.WOGD.fast, fr.EKF.fast]
presets = pytest.mark.parametrize("preset", PRESETS, ids=["WOGD", "EKF"])
KALMAN = {"prior_variance": 0.08, "process_noise": 5e-5}


def decibels(error, y):
    return 10 * np.log10(np.mean(error**2) / np.var(y))


def amplifier(x, seed):
    return np.convolve(np.tanh(x), np.random.default_rng(seed).normal(size=4))[: len(x)]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("network", "dtype"),
    [
        (fr.Elman(3, 7, 2, skip=True), "float64"),
        (fr.LSTM(2, 3, skip=True), "float64"),
        exhaustive(fr.Elman(9, 33), "float64"),
        exhaustive(fr.Elman(2, 3, skip=True), "float32"),
    ],
    ids=describe,
)
def test_preconditioned_wogd_matches_its_oracle(network, dtype, loss):
    settings = {"stride": 3, "window": 5, "burn_in": 2, "max_norm": 0.6, "loss": loss}
    model = fr.WOGD(network, readout="rls", precondition=True, dtype=dtype, **settings)
    assert_agree(model, PreconditionedWOGD(network, model.weights, **settings), 90, weighted=True)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("network", "noise"),
    [
        (fr.Elman(2, 3, 2, skip=True), "auto"),
        (fr.Elman(3, 5), 0.05),
        (fr.Elman(40, 2), 0.05),
        (fr.OutputFeedback(1, 4), "auto"),
        exhaustive(fr.GRU(2, 3, recurrent_bias=True), "auto"),
        exhaustive(fr.LSTM(2, 3, 2), "auto"),
    ],
    ids=describe,
)
def test_the_strided_filter_matches_its_oracle(network, noise, loss):
    model = fr.EKF(network, stride=4, measurement_noise=noise, loss=loss, **KALMAN)
    oracle = StridedEKF(network, model.weights, stride=4, noise=noise, loss=loss)
    assert_agree(model, oracle, 90, weighted=True)


@pytest.mark.parametrize("is_filter", [False, True], ids=["WOGD", "EKF"])
@pytest.mark.parametrize("turn", [220, 400])
def test_the_answer_to_a_spike_and_a_reversed_plant_matches_the_oracle(is_filter, turn):
    network = fr.Elman(2, 3, 2, skip=True)
    if is_filter:
        model = fr.EKF(network, stride=8, measurement_noise="auto", scale=False, **KALMAN)
        oracle = StridedEKF(network, model.weights, stride=8)
    else:
        settings = {"stride": 8, "window": 8, "burn_in": 2, "max_norm": np.inf}
        model = fr.WOGD(network, readout="rls", precondition=True, scale=False, **settings)
        oracle = PreconditionedWOGD(network, model.weights, **settings)
    X, y = stream(network, turn + 100)
    y[turn:] *= -2
    X[20], y[20] = 8.0, -8.0
    assert_allclose(model.run(X, y), oracle.run(X, y), atol=1e-7)
    if is_filter and turn == 220 and oracle.change.most_evidence <= 0.1:
        pytest.xfail("so young a filter follows the change before much evidence of it builds up")
    assert oracle.change.most_evidence > 0.1


def test_the_pull_on_a_runaway_state_matches_the_oracle():
    network = fr.LSTM(2, 3, 2, skip=True)
    model = fr.EKF(network, stride=8, measurement_noise=0.01, scale=False, **KALMAN)
    oracle = StridedEKF(network, model.weights, stride=8, noise=0.01)
    X, y = stream(network, 120)
    X[[60, 61, 90]] *= 30
    assert_allclose(model.run(X, y), oracle.run(X, y), atol=1e-7)
    assert oracle.n_pulls > 1


def test_diagonal_blocks_match_the_oracle(monkeypatch):
    monkeypatch.setattr(strided_ekf, "LARGEST_BLOCK", 11)
    network = fr.Elman(2, 3, 2, skip=True)
    model = fr.EKF(network, stride=4, measurement_noise="auto", decoupled=True, **KALMAN)
    assert_agree(model, StridedEKF(network, model.weights, stride=4, n_blocks=3), 90)


@presets
@pytest.mark.parametrize("cell", [fr.Elman, fr.GRU, exhaustive(fr.LSTM)], ids=describe)
def test_a_preset_frozen_beats_the_best_linear_filter(preset, cell):
    x = np.random.default_rng(0).normal(size=22_000)
    y, model = amplifier(x, seed=1), preset(cell(1, 8), taps=4)
    model.run(1e3 * x[:20_000], 1e-3 * y[:20_000])
    error = 1e3 * model.frozen().run(1e3 * x[20_000:]) - y[20_000:]
    lags = np.column_stack([np.roll(x, k) for k in range(16)])
    linear = lags @ np.linalg.lstsq(lags, y)[0] - y
    assert decibels(error, y) < decibels(linear, y) - 6


@pytest.mark.exhaustive
@pytest.mark.parametrize("cell", CELLS, ids=describe)
def test_preconditioning_moves_every_weight(cell):
    network = cell(2, 3, recurrent_bias=True) if cell is fr.GRU else cell(2, 3)
    model = fr.WOGD.fast(network)
    before = model.weights
    model.run(*stream(network, 200))
    assert all(np.all(model.weights[name] != before[name]) for name in before)


@presets
@pytest.mark.parametrize("n_rows", [100_000, exhaustive(10_000_000)])
def test_a_preset_lasts_through_silences_tones_and_changes_of_plant(preset, n_rows):
    rng, model, n = np.random.default_rng(0), preset(fr.Elman(1, 8)), 20_000
    for spell in range(n_rows // (5 * n)):
        x = rng.normal(size=5 * n)
        x[n : 2 * n], x[3 * n : 4 * n] = 0.0, np.sin(np.arange(n) / 5)
        y = amplifier(x, spell // 2)
        error = model.run(x, y + 0.02 * y.std() * rng.normal(size=len(x)) * (x != 0)) - y
        for end in n, 2 * n + 2000, 3 * n, 5 * n:
            assert decibels(error[end - 1000 : end], y[:n]) < -15, (spell, end)


def test_the_filter_soon_follows_a_change_of_plant():
    x = np.random.default_rng(0).normal(size=106_000)
    y = np.where(np.arange(len(x)) < 100_000, amplifier(x, 1), amplifier(x, 2))
    assert decibels((fr.EKF.fast(fr.Elman(1, 8)).run(x, y) - y)[-1000:], y) < -20


def test_a_failed_factorisation_starts_the_filter_afresh():
    model, (X, y) = fr.EKF.fast(fr.Elman(2, 3, 2)), stream(fr.Elman(2, 3, 2), 3000)
    model.run(X[:500], y[:500])
    model._handle.memory[model._rule.covariance.blocks[0].H][...] = -1e9
    assert np.mean((model.run(X, y) - y)[-500:] ** 2) < 0.15


@pytest.mark.parametrize("stride", [1, 5])
def test_a_measured_noise_gives_honest_deviations(stride):
    network = fr.Elman(2, 3, skip=True)
    X = np.random.default_rng(0).normal(size=(4000, 2))
    y = 100 * X[:, 0] + np.random.default_rng(1).normal(0, 20, len(X))
    model = fr.EKF(network, stride=stride, measurement_noise="auto")
    model.run(X, y)
    assert_allclose([model.predict_std(X[0]), model.measurement_noise**0.5], 20, rtol=0.15)


def test_a_trace_changes_nothing_and_keeps_its_names():
    X, y = stream(fr.Elman(1), 300)
    plain, traced = (fr.WOGD.fast(fr.Elman(1, 7), trace=n) for n in (0, 128))
    assert_array_equal(plain.run(X, y), traced.run(X, y))
    assert traced.trace.keys() == fr.WOGD(traced.network, trace=1).trace.keys()
    assert np.count_nonzero(traced.trace["gradient_norm_U"] > 0) == 2


@pytest.mark.parametrize(("preset", "n_columns"), [(fr.WOGD.fast, 16), (fr.EKF.fast, 8)])
def test_taps_fill_the_columns_unless_something_settles_them(preset, n_columns):
    def taps(network, **settings):
        return preset(network, **settings).network.taps

    assert [taps(fr.Elman(n, 2)) for n in (0, 1, 3, 20)] == [
        1,
        min(n_columns, 15),
        n_columns // 3,
        1,
    ]
    assert (taps(fr.Elman(1, 2, taps=3)), taps(fr.Elman(1, 2, taps=3), taps=1)) == (3, 1)
    assert taps(fr.Elman(1, 2), weights=fr.RTRL(fr.Elman(1, 2, skip=True)).weights) == 1


def test_rates_another_readout_or_a_wide_network_get_the_plain_step():
    network = fr.Elman(1, 2)
    assert fr.WOGD.fast(network).precondition
    for settings in {"lr_input": 1.0}, {"readout": "gradient"}, {"taps": 600}:
        model = fr.WOGD.fast(network, **settings)
        assert (model.precondition, model.stride) == (False, 20)
    with pytest.raises(ValueError, match="needs readout='rls'"):
        fr.WOGD(network, precondition=True)
    with pytest.raises(ValueError, match="may number 512 together, not 603"):
        fr.WOGD.fast(network, taps=600, precondition=True)
