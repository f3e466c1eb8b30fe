"""The forecaster's stages, each alone: against a naive oracle, or on rows made to test it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastrnn._forecasting.kernels.blend import Blend, BlendSpec
from fastrnn._forecasting.kernels.cleaner import (
    HELD,
    MISSING,
    PEAK,
    SHIFT,
    USUAL,
    Cleaner,
    CleanerSpec,
)
from fastrnn._forecasting.kernels.direct import Direct, DirectSpec
from fastrnn._forecasting.kernels.extent import Range
from fastrnn._forecasting.kernels.guard import Guard, GuardSpec
from fastrnn._forecasting.kernels.lags import Lags
from fastrnn._forecasting.kernels.scaler import Scaler, ScalerSpec
from fastrnn._forecasting.kernels.smoothing import Smoother, Smoothing, SmoothingSpec
from fastrnn._forecasting.kernels.tolerance import Tolerance, ToleranceSpec
from fastrnn._forecasting.kernels.uncertainty import Uncertainty, UncertaintySpec
from fastrnn._kernels.linalg import assign
from fastrnn._kernels.machine import inline, scratch
from tests.forecasting.drivers import Driver, SeasonDriver
from tests.oracles import forecaster as oracles

NOISE = np.random.default_rng(0).normal(size=4000)


def run(driver, y, width, rows=None):
    return driver.run(np.zeros((len(y), 1)) if rows is None else rows, np.asarray(y, float), width)


class CleanerDriver(Driver):
    """The row says whether an input announces something."""

    def __init__(self):
        self.cleaner, self.row = Cleaner(CleanerSpec()), scratch(1)

    @inline
    def step(self, t, target, out):
        cleaner, occasion = self.cleaner, (t, 1, self.row[0] > 0)
        out[0] = cleaner.judge(target, (cleaner.last, 0.0), (-5.0, 5.0), occasion, True)
        out[1] = cleaner.last


class TestCleaner:
    @pytest.mark.parametrize(
        ("added", "verdicts"),
        [
            ([1e9, 0], [HELD, USUAL]),
            ([1e9, 1e20, -1e9, 0], [HELD, HELD, HELD, USUAL]),
            ([1e38, 1e38, 0], [HELD, HELD, USUAL]),
            ([1e38] * 9 + [0], [HELD] * 9 + [USUAL]),
            ([50, 50, 50], [HELD, SHIFT, USUAL]),
            ([30, 100, 100], [HELD, SHIFT, USUAL]),
            ([1e9, 1e9, 1e9, 1e9], [HELD, HELD, SHIFT, USUAL]),
            ([1e9, 1e30, 1e9, 1e9], [HELD, HELD, SHIFT, USUAL]),
            ([1e9, 1e9, np.nan, 1e9], [HELD, HELD, SHIFT, USUAL]),
            ([1e9, np.nan, 0], [HELD, MISSING, USUAL]),
            ([50, 50, 50, 0, 0], [HELD, SHIFT, USUAL, SHIFT, USUAL]),
        ],
    )
    def test_the_next_readings_decide(self, added, verdicts):
        y = NOISE[: 300 + len(added)] + np.r_[np.zeros(300), added]
        found = run(CleanerDriver(), y, 2)
        assert_array_equal(found[:, 0], [USUAL] * 300 + verdicts)
        assert abs(found[-1, 1] - y[-1]) < 1e-9

    @pytest.mark.parametrize(("spike", "verdict"), [(0, SHIFT), (1e5, HELD)])
    def test_after_a_tall_spike_a_return_to_an_old_level_has_to_be_confirmed(self, spike, verdict):
        t = np.arange(600)
        y = NOISE[:600] + 1e4 * (t >= 200) + 1e4 * (t >= 300) + spike * (t == 400)
        y[500] = 1e4
        assert run(CleanerDriver(), y, 2)[500, 0] == verdict

    @pytest.mark.parametrize(("spike", "verdict"), [(0, SHIFT), (1e5, HELD)])
    def test_after_a_tall_spike_rough_agreement_is_not_enough(self, spike, verdict):
        y = NOISE[:302] + spike * (np.arange(302) == 200) + np.r_[np.zeros(300), 100, 200]
        assert run(CleanerDriver(), y, 2)[301, 0] == verdict

    def test_the_third_reset_on_a_beat_is_believed_at_once_among_spikes(self):
        t = np.arange(4000)
        y = 0.01 * NOISE + np.minimum((t + 500) % 1000, 900) + 1e9 * (t == 100)
        assert_array_equal(run(CleanerDriver(), y, 2)[500::1000, 0], [HELD, HELD, SHIFT, SHIFT])

    def test_a_signal_that_quickens_is_believed_from_its_third_reading(self):
        y = np.r_[NOISE[:300], 1e6 * np.array([1, -1, 3, 1, -2])]
        assert_array_equal(run(CleanerDriver(), y, 2)[300:, 0], [HELD, HELD, *[USUAL] * 3])

    @pytest.mark.parametrize(
        ("rows", "noise", "announced", "verdicts"),
        [
            ([300, 417, 590], 1, False, [HELD, HELD, HELD]),
            ([300, 400, 500], 1, False, [HELD, HELD, PEAK]),
            ([300, 417, 590], 1, True, [HELD, PEAK, PEAK]),
            ([300, 417, 590], 0, False, [HELD, PEAK, USUAL]),
        ],
        ids=["by chance", "on a beat", "announced", "sparse"],
    )
    def test_a_peak_needs_a_precedent_and_a_reason(self, rows, noise, announced, verdicts):
        is_peak = np.isin(np.arange(600), rows)
        y, flags = noise * NOISE[:600] + 300 * is_peak, 1.0 * (is_peak & announced)[:, None]
        found = run(CleanerDriver(), y, 2, flags)[:, 0]
        assert_array_equal(found[rows], verdicts)
        assert_array_equal(found[~is_peak], USUAL)


class GateDriver(Driver):
    def __init__(self):
        self.gate, self.row = Tolerance(ToleranceSpec()), scratch(1)

    @inline
    def step(self, t, target, out):
        self.gate.learn(target, False)
        out[0] = self.gate.reach()


class TestGate:
    CHANGES = np.abs(NOISE)

    def test_one_vast_change_does_not_hold_it_open(self):
        reach = run(GateDriver(), np.where(np.arange(4000) == 1000, 1e9, self.CHANGES), 1)[:, 0]
        assert reach[1500] < 2 * reach[999] < 20

    def test_it_closes_on_a_quieter_signal_though_spikes_slip_through(self):
        changes = np.where((np.arange(4000) < 1000) | (np.arange(4000) % 500 == 0), 1e9, 1.0)
        assert run(GateDriver(), changes * self.CHANGES, 1)[1499, 0] < 400


class RangeDriver(Driver):
    def __init__(self, season):
        self.range, self.row = Range(0.0, season), scratch(1)

    @inline
    def step(self, t, target, out):
        self.range.include(target, True)
        out[0] = self.range.ends[1]


@pytest.mark.parametrize(("season", "repeats"), [(1, 1), (15_000, 1), (1, 2)])
def test_a_range_forgets_a_value_after_one_to_two_memories_of_changes(season, repeats):
    values, memory = np.resize(NOISE, 40_000), max(season, 10_000)
    values[5000] = 1e9
    highest = run(RangeDriver(season), values.repeat(repeats), 1)[::repeats, 0]
    assert_array_equal(highest[5000 : 5000 + memory], 1e9)
    assert highest[5000 + 2 * memory :].max() == NOISE.max()


class ScalerDriver(Driver):
    def __init__(self, **settings):
        self.scaler, self.row = Scaler(1, 0, ScalerSpec(**settings)), scratch(1)

    @inline
    def step(self, t, target, out):
        out[0] = self.scaler.observe(0, target, True)
        out[1] = self.scaler.standard(0, self.scaler.value(0, target))


@pytest.mark.parametrize(("factor", "offset", "rows"), [(1, 1e4, 20), (1e4, 0, 20), (1e-4, 0, 250)])
def test_the_scaler_adopts_a_new_regime_once(factor, offset, rows):
    found = run(ScalerDriver(), np.r_[NOISE[:2000], factor * NOISE[2000:] + offset], 2)
    (adopted,) = np.flatnonzero(found[:, 0])
    assert 2000 < adopted < 2000 + rows
    for span in slice(1000, 2000), slice(3000, None):
        assert_allclose(found[span, 1], NOISE[span], atol=0.4)


def test_the_scaler_lays_out_its_frame_anew_when_a_trend_has_carried_the_values_far():
    driver = ScalerDriver(memory=20.0, adrift=100.0)
    is_new, z_scores = run(driver, np.arange(4000.0), 2).T
    (renewed,) = np.flatnonzero(is_new)
    assert 2400 < renewed < 2800
    assert_allclose(z_scores[renewed:], z_scores[renewed - 1], atol=0.1)
    assert driver._memory[driver.scaler.spread][0] == pytest.approx(1, abs=0.01)


class GuardDriver(Driver):
    """The row holds the model's proposal."""

    def __init__(self):
        self.guard, self.row = Guard(GuardSpec(), (-np.inf, np.inf), True, 1), scratch(2)

    @inline
    def step(self, t, target, out):
        proposal, last = self.row[0], self.row[1]
        out[0] = self.guard.hold(proposal, last, 1.0)
        out[1], out[2] = self.guard.mix(out[0], last), self.guard.hold(1e300, last, 1000.0)
        self.guard.compare(out[0], last, target, 1.0)
        self.guard.range.include(target, True)


class TestGuard:
    @staticmethod
    def guarded(y, proposals):
        return run(GuardDriver(), y, 3, np.c_[proposals, np.r_[y[0], y[:-1]]])

    def test_a_good_model_passes_and_a_broken_one_gives_way_to_the_last_value(self):
        y = np.sin(np.arange(900) / 20)
        proposals = np.r_[y[:300], np.tile([1e200, np.nan, -np.inf], 100), y[600:]]
        held, mixed, _ = self.guarded(y, proposals).T
        assert np.abs(held).max() < 2.01
        assert_allclose(mixed[302:600], y[301:599], atol=1e-6)
        for span in slice(5, 300), slice(800, None):
            assert_array_equal(mixed[span], y[span])

    def test_only_a_steady_trend_may_leave_the_range_far_behind(self):
        line = np.arange(100.0)
        assert self.guarded(line, line)[-1, 2] == pytest.approx(98 + 49 + 1000)
        assert self.guarded(NOISE, NOISE)[-1, 2] < NOISE.max() + 0.51 * np.ptp(NOISE)


class ExpertsDriver(Driver):
    """On the last row, it fits both experts to all rows, and forecasts."""

    def __init__(self, models, n_rows, period, reach):
        self.smoothing = Smoothing(SmoothingSpec(models, 8 * period, 4), reach)
        self.direct = Direct(DirectSpec((1, 2, 7), 2), reach)
        self.lags, self.period, self.row = Lags(n_rows + 8), period, scratch(1)

    @inline
    def step(self, t, target, out):
        lags, reach = self.lags, self.direct.reach
        lags.push(target, True)
        if t + 9 == lags.length:
            self.smoothing.restart(lags, self.period, 7 * self.period)
            self.direct.restart(lags, self.period, 7 * self.period, 1.0)
            self.direct.prepare(lags)
            for step in range(reach):
                out[step] = self.smoothing.forecast(t + 1, step)
                out[reach + step] = self.direct.forecast(lags, step)


class TestExperts:
    T = np.arange(606)
    CLEAN = 0.02 * T + np.resize(3 * NOISE[:12], 606) + 2 * (T % 84 >= 60)
    Y = (CLEAN + 0.3 * NOISE[:606])[:600]

    @pytest.mark.parametrize(
        "model",
        [
            Smoother(0.1, 0.2, 0.3),
            Smoother(0.5, trend=0.1, damping=0.2),
            Smoother(0.2, 0.1, damping=0.0),
        ],
    )
    def test_a_smoothing_model_is_holt_winters_plus_a_share_of_its_residual(self, model):
        driver = ExpertsDriver([model], 600, 12, 6)
        found, memory, bank = run(driver, self.Y, 12)[-1, :6], driver._memory, driver.smoothing
        shares = (memory[bank.covariance] / memory[bank.variance]).clip(0, 1.5)[
            [0, 1, 2, 2, 3, 3], 0
        ]
        expected = oracles.holt_winters(self.Y, model, 12, 84, 6) + shares * memory[bank.residual]
        assert_allclose(found, expected, atol=1e-3)

    def test_the_bank_goes_by_the_model_that_forecasts_best(self):
        models = [
            Smoother(0.2, 0.1, 0.3, damping=0.0),
            *[Smoother(rate) for rate in np.linspace(0.1, 1, 10)],
        ]
        driver = ExpertsDriver(models, 600, 12, 6)
        assert_allclose(run(driver, self.Y, 12)[-1, :6], self.CLEAN[600:], atol=1)
        assert driver._memory[driver.smoothing.weights][0] > 0.9

    def test_a_direct_expert_regresses_on_its_features(self):
        driver = ExpertsDriver([Smoother(0.1)], 600, 12, 6)
        found, memory = run(driver, self.Y, 12)[-1, 6:], driver._memory
        for step, band in enumerate([0, 1, 1, 2, 2], start=1):
            features = oracles.direct_features(self.Y, step, 12, (1, 2, 7))
            weights = memory[driver.direct.bands[band].weights][0]
            assert found[step] == pytest.approx(self.Y[-1] + features @ weights)
        assert_allclose(found[1:], self.CLEAN[601:], atol=0.8)


class BlendDriver(Driver):
    def __init__(self):
        self.blend, self.row = Blend(BlendSpec(memory=1e9), 2), scratch(3)

    @inline
    def step(self, t, target, out):
        self.blend.learn(1, self.row, 1.0)
        assign(out, self.blend.weights[1])


def test_the_blend_finds_the_best_weights():
    errors = np.random.default_rng(0).normal(size=(500, 3)) @ [[1, 0.5, 0], [0, 1, 0.3], [0, 0, 2]]
    spec = BlendSpec()
    penalties = (spec.caution + spec.doubt / 500) / (3 * np.array(spec.prior))
    penalties[:2] *= (501 + spec.youth) / 501
    found = run(BlendDriver(), np.zeros(500), 3, errors)[-1]
    assert_allclose(found, oracles.simplex_weights(errors, penalties), atol=0.005)


class UncertaintyDriver(Driver):
    """Rows alternate between two phases."""

    def __init__(self):
        self.uncertainty, self.row = Uncertainty(UncertaintySpec(), 1, 0.8, 1.0), scratch(1)

    @inline
    def step(self, t, target, out):
        uncertainty, place = self.uncertainty, (t % 2, 0)
        scale, knots = uncertainty.size(0) * uncertainty.factor(place), uncertainty.quantiles(0)
        for i in range(len(out)):
            out[i] = scale * knots[i]
        uncertainty.learn_quantiles(0, place, target / scale, knots, 1.0)
        uncertainty.learn_scale(0, place, abs(target), 1.0)


def test_each_quantile_is_passed_as_often_as_it_should_be_at_each_phase():
    errors = (np.exp(0.7 * NOISE) - 1) * np.resize([1, 8], 4000)
    quantiles = run(UncertaintyDriver(), errors, 7)
    assert (np.diff(quantiles) >= 0).all()
    for phase in 0, 1:
        below = (errors[:, None] <= quantiles)[1000 + phase :: 2].mean(axis=0)
        assert_allclose(below[1:6], stats.norm.cdf(1.2816 * np.linspace(-1, 1, 5)), atol=0.03)


def test_the_variogram_is_the_mean_squared_difference_at_each_lag():
    y = NOISE[:1920] + np.sin(np.arange(1920) / 5)
    driver = SeasonDriver(100)
    run(driver, y, 1)
    seen = len(y) - driver._memory[driver.season.pending]
    assert_allclose(
        driver._memory[driver.season.variogram], oracles.variogram(y[:seen], 100), rtol=0.01
    )
