"""The forecaster's numerical parts, each against a naive oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastrnn._forecasting.kernels.covariance import TiledCovariance
from fastrnn._forecasting.kernels.least_squares import NestedRls, RlsSpec
from fastrnn._forecasting.kernels.mixer import Ranking
from fastrnn._kernels.linalg import assign, dot
from fastrnn._kernels.machine import (
    constant,
    inline,
    scratch,
    state,
)
from tests.forecasting.drivers import Driver, SeasonDriver
from tests.oracles import forecaster as oracles


class RlsDriver(Driver):
    def __init__(self, orders, sizes, forgetting=1.0):
        self.rls = NestedRls(orders, RlsSpec(orders[-1], forgetting, prior=0.5))
        self.row, self.sizes, self.errors = (
            scratch(orders[-1]),
            constant(sizes),
            scratch(len(orders)),
        )

    @inline
    def step(self, t, target, out):
        rls = self.rls
        rls.predict(self.row, out)
        for r in range(len(out)):
            self.errors[r] = target - out[r]
        rls.learn(self.row, self.sizes, self.errors, 1.0 + t % 3, rls.forgetting)


class CovarianceDriver(Driver):
    def __init__(self, n, block):
        self.covariance = TiledCovariance(n, block, 0.5)
        self.row = scratch(self.covariance.gain.shape, np.float32)
        self.weights = state(self.covariance.gain.shape, np.float32)

    @inline
    def step(self, t, target, out):
        error = target - dot(self.row, self.weights)
        self.covariance.observe(self.weights, self.row, 2.0, 2.0 * error)
        self.covariance.diffuse(1e-3)
        assign(out, self.weights[: len(out)])


class RankingDriver(Driver):
    def __init__(self, n):
        self.ranking, self.row = Ranking(n, 10.0, 3), scratch(n)

    @inline
    def step(self, t, target, out):
        out[0] = self.ranking.blend(self.row)
        self.ranking.learn(self.row, target, 1.0, t + 1.0, 1.0)


def regression(n_rows, n):
    rng = np.random.default_rng(n)
    features = rng.normal(size=(n_rows, n)) + rng.normal(size=(n_rows, 1))
    return features, features @ rng.normal(size=n) + rng.normal(size=n_rows)


@pytest.mark.parametrize("orders", [[1], [2, 3, 8, 9], [7, 17, 40], [100, 256]])
def test_each_nested_model_is_the_ridge_regression_on_its_features(orders):
    features, targets = regression(300, orders[-1])
    sizes, variances = np.linspace(0.5, 2, orders[-1]), 1.0 + np.arange(299) % 3
    predictions = RlsDriver(orders, sizes).run(features, targets, len(orders))
    for n, found in zip(orders, predictions[-1], strict=True):
        weights = oracles.ridge(features[:-1, :n], targets[:-1], variances, 0.5 * sizes[:n] ** 2)
        assert found == pytest.approx(features[-1, :n] @ weights, rel=1e-9)


def test_a_regression_of_several_blocks_still_converges():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 300))
    targets = features @ rng.normal(size=300)
    predictions = RlsDriver([300], np.ones(300)).run(features, targets, 1)[:, 0]
    assert np.mean((predictions - targets)[-500:] ** 2) < 0.01 * targets.var()


def test_least_squares_does_not_wind_up_on_a_constant_row():
    driver = RlsDriver([5], np.ones(5), forgetting=0.9)
    predictions = driver.run(np.ones((20_000, 5)), np.ones(20_000), 1)
    assert predictions[-1] == pytest.approx(1)
    assert driver._memory[driver.rls.information].min() >= 0.5
    assert np.abs(driver._memory[driver.rls.factor]).max() < 10


@pytest.mark.parametrize(
    ("n", "block", "kept"), [(5, 64, 16), (48, 64, 48), (70, 40, 48), (96, 32, 32)]
)
def test_the_triangle_is_a_kalman_filter(n, block, kept):
    jacobians, targets = regression(200, n)
    padded = np.pad(jacobians, [(0, 0), (0, -n % 16)])
    found = CovarianceDriver(n, block).run(padded, targets, n)
    assert_allclose(found, oracles.kalman(jacobians, targets, 2.0, 0.5, 1e-3, kept), atol=2e-3)


@pytest.mark.parametrize("n", [1, 3, 8, 19])
def test_experts_are_weighted_by_a_power_of_their_losses(n):
    guesses, targets = regression(60, n)
    found = RankingDriver(n).run(guesses, targets, 1)[-1, 0]
    assert found == pytest.approx(oracles.ranked_blend(guesses, targets, 0.9, 8), rel=1e-9)


@pytest.mark.parametrize("period", [3, 7, 52, 190])
def test_the_season_is_found(period):
    cycle = np.random.default_rng(period).normal(size=period)
    series = np.resize(cycle, 1500)
    driver = SeasonDriver(200)
    echoes = driver.run(series[:, None], series, 1)[:, 0]
    assert driver._memory[driver.season.periods.shortest] == period
    assert_allclose(echoes[-50:], series[-50:], atol=0.01)
