"""Rows' weights, replaced settings and a filter's own uncertainty."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from tests.agreement import LOSSES, assert_agree, describe, pair, stream
from tests.registry import CASES, cases, snapshot

KALMAN = {"prior_variance": 0.3, "process_noise": 1e-4, "measurement_noise": 0.2}
SKIPPING = fr.Elman(3, 5, 2, skip=True)
BIASED = fr.GRU(2, 3, 2, skip=True, recurrent_bias=True)
FEEDBACK = fr.OutputFeedback(2, 5, 2)


@pytest.mark.parametrize(
    ("learner", "network", "settings"),
    [
        (fr.TBPTT, SKIPPING, {"depth": 4, "lr": 0.01}),
        (fr.TBPTT, BIASED, {"depth": 4, "lr": 0.05, "optimizer": "sgd", "loss": "cross_entropy"}),
        (fr.TBPTT, FEEDBACK, {"depth": 3, "lr": 0.05, "optimizer": "sgd"}),
        (fr.RTRL, SKIPPING, {"lr": 0.02}),
        (fr.RTRL, BIASED, {"normalizer": 1.0}),
        (fr.EKF, SKIPPING, KALMAN | {"loss": "cross_entropy"}),
        (fr.EKF, BIASED, KALMAN | {"decoupled": True}),
        (fr.RAGD, FEEDBACK, {"dead_zone": 0.05}),
    ],
    ids=describe,
)
def test_weighted_rows_skips_and_recurrent_biases_match_the_oracle(learner, network, settings):
    model, oracle = pair(learner, network, **settings)
    assert_agree(model, oracle, weighted=True)
    assert all(np.any(values) for values in model.weights.values())


@cases(lambda case: case.learns and not case.raw)
@pytest.mark.parametrize("ignore", [{"weight": 0}, {"learn": False}], ids=describe)
def test_a_target_that_is_not_learned_is_never_fitted(case, ignore):
    X, y = case.rows(60)
    models = case.make(), case.make()
    for model, held_out in zip(models, [y[30:33], case.rows(9, seed=1)[1][6:]], strict=True):
        model.run(X[:30], y[:30])
        model.run(X[30:32], held_out[:2], **ignore), model.step(X[32], held_out[2], **ignore)
        model.run(X[33:], y[33:])
    np.testing.assert_equal(*(model.weights for model in models))


@cases(lambda case: case.learns)
def test_weighted_steps_equal_a_weighted_run(case):
    (X, y), weights = case.rows(150), np.resize([0.5, 1, 0, 2], 150)
    stepped, whole = case.make(), case.make()
    guesses = [stepped.step(X[t], y[t], weight=weights[t]) for t in range(150)]
    assert_array_equal(guesses, whole.run(X, y, weight=weights))
    assert snapshot(stepped) == snapshot(whole)
    assert_array_equal(case.make().run(X, y, weight=1), case.make().run(X, y))
    assert not np.array_equal(case.make().run(X, y, weight=1 + weights), case.make().run(X, y))


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf, "2"])
def test_a_bad_weight_is_named_and_changes_nothing(bad):
    model, (X, y) = CASES["ragd"].make(), CASES["ragd"].rows(3)
    before = snapshot(model)
    for call in (
        lambda: model.step(X[0], y[0], weight=bad),
        lambda: model.run(X, y, weight=[1, 1, bad]),
        lambda: model.run(X, y, weight=[1, 1]),
    ):
        with pytest.raises(ValueError, match="weight"):
            call()
    assert snapshot(model) == before


def test_replace_keeps_the_covariance_and_uses_the_new_noise():
    model, oracle = pair(fr.EKF, SKIPPING, **KALMAN)
    X, y = stream(SKIPPING, 60)
    model.run(X[:30], y[:30]), oracle.run(X[:30], y[:30])
    twin, oracle.measurement_noise = model.replace(measurement_noise=2.0), 2.0
    assert_allclose(twin.run(X[30:], y[30:]), oracle.run(X[30:], y[30:]), atol=1e-9)
    assert (model.measurement_noise, model.n_rows) == (0.2, 30)


def test_a_lower_prior_scales_the_covariance_down_whole():
    model, (X, y) = fr.EKF(SKIPPING, **KALMAN), stream(SKIPPING, 30)
    model.run(X, y)
    twin = model.replace(prior_variance=0.01)
    P = twin._handle.memory[twin._rule.covariance.rows]
    assert P.diagonal().max() == pytest.approx(0.01)
    assert np.linalg.eigvalsh(P).min() > 0


def test_a_smaller_radius_holds_from_the_next_step():
    model, (X, y) = fr.WOGD(fr.Elman(3, 7), window=6), CASES["wogd-elman"].rows(200)
    model.run(X, y)
    twin = model.replace(max_norm=0.1, stride=2)
    twin.run(X[:5], y[:5])
    assert np.linalg.norm(twin.weights["W"], 2) == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    "change",
    [
        {"window": 7},
        {"dtype": "float32"},
        {"readout": "rls"},
        {"trace": 2},
        {"network": fr.Elman(4, 7, bias=False)},
        {"weights": {}},
        {"lr": 0.1},
        {"max_norm": -1},
    ],
    ids=describe,
)
def test_replace_names_a_setting_that_it_cannot_take(change):
    with pytest.raises(ValueError, match=f"^{next(iter(change))} "):
        fr.WOGD(fr.Elman(3, 7)).replace(lr_input=0.2, **change)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("decoupled", [False, True])
def test_the_filters_deviation_is_the_oracles(decoupled, loss):
    model, oracle = pair(fr.EKF, SKIPPING, decoupled=decoupled, loss=loss, **KALMAN)
    X, y = stream(SKIPPING, 30, loss)
    model.run(X, y), oracle.run(X, y)
    before, p = snapshot(model), oracle.step(X[0])
    slope, noise = (1.0, 0.2) if loss == "squared" else (p * (1 - p),) * 2
    variance = slope**2 * np.diag(oracle.jacobian @ oracle.P @ oracle.jacobian.T) + noise
    assert_allclose(model.predict_std(X[0]), np.sqrt(variance), atol=1e-9)
    assert snapshot(model) == before


def test_the_deviation_is_calibrated_when_the_noise_is_known():
    rng = np.random.default_rng(0)
    X = rng.normal(size=1500)
    y = np.tanh(X) + 0.3 * rng.normal(size=1500)
    model = fr.EKF(fr.Elman(1, 3), measurement_noise=0.09)
    scores = [1 / model.predict_std(x) * (t - model.step(x, t)) for x, t in zip(X, y, strict=True)]
    assert np.std(scores) == pytest.approx(1, abs=0.06)
