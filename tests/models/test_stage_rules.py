"""The stage's four rules, each held to what it says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr

T = np.arange(12_000)
NOISE = np.random.default_rng(0).normal(size=len(T))
UNRELATED = np.random.default_rng(1).normal(size=len(T))  # a target that is always poorly predicted
SHAPES = {
    "large": 1e5 * NOISE,
    "small": 1e-5 * NOISE,
    "offset": 1e4 + NOISE,
    "drifting": 50 + NOISE + T / 200,
    "growing": 9 * NOISE * np.exp(T / 3000),
    "stepping": 30 * np.repeat(NOISE[:60], 200) + 5 * NOISE,
    "slow": 40 * np.sin(T / 300) + 5 * NOISE,
}
quietly = pytest.mark.filterwarnings("ignore:a value more than")
presets = pytest.mark.parametrize("preset", [fr.WOGD.fast, fr.EKF.fast], ids=["WOGD", "EKF"])


def small(**settings):
    return fr.WOGD(fr.Elman(1, 5), window=5, **settings)


def frames(model, x, y, n=100):
    """The input's centres and scales after each block of n rows."""
    found = []
    for rows in np.arange(len(x)).reshape(-1, n):
        model.run(x[rows], y[rows])
        found.append((model.scaling.input_centre[0], model.scaling.input_scale[0]))
    return np.array(found).T


def echo(x):
    return np.convolve(x, [0.2, 0.9, -0.4, 0.1])[: len(x)]


def nmse(found, truth):
    return np.mean((found - truth) ** 2) / np.var(truth)


# The survey drags.


@pytest.mark.parametrize("scale", ["auto", True])
@pytest.mark.parametrize("name", SHAPES)
def test_a_frame_stays_in_a_band_about_the_moments_of_all_the_values(name, scale):
    x = SHAPES[name]
    centres, scales = frames(small(scale=scale), x, UNRELATED)
    for end, centre, size in list(zip(T[99::100], centres, scales, strict=True))[5:]:
        assert 0.9 < size / x[:end].std() < 2.1, end
        assert abs(centre - x[:end].mean()) < 1.1 * size, end


@pytest.mark.parametrize("name", ["drifting", "growing"])
def test_a_frame_moves_no_further_than_its_column_did(name):
    centres, scales = frames(small(), SHAPES[name], UNRELATED)[:, 10:]
    assert scales[-1] > 5 * scales[0]
    assert np.abs(np.diff(np.log(scales))).max() < 0.15
    assert np.abs(np.diff(centres) / scales[1:]).max() < 0.15


@pytest.mark.parametrize(
    "x", [1e3 * NOISE, 24.0 * (NOISE > 0), 80.0 * (NOISE > 2), np.round(20 + NOISE)], ids=range(4)
)
def test_the_frame_of_a_steady_column_comes_to_rest(x):
    centres, scales = frames(small(), np.tile(x, 3), np.tile(UNRELATED, 3))[:, 60:]
    assert np.ptp(centres) + np.ptp(scales) < 0.05 * scales[0]


def test_the_first_values_outvote_error_codes():
    for seed in range(200):
        rng, model = np.random.default_rng(seed), small(scale=True)
        x = np.where(rng.random(600) < 0.05, -9999, 50 + rng.normal(size=600))
        with pytest.warns(RuntimeWarning, match="n_ignored"):
            model.run(x, x)
        assert 0.7 < model.scaling.input_scale < 2.5, seed


@quietly
@pytest.mark.parametrize("n_resting", [1000, 6000])
def test_a_code_that_came_during_a_rest_is_dropped_once_the_signal_starts(n_resting):
    x, model = np.where(T % 150 == 99, -9999, 50 + NOISE * (n_resting < T)), small()
    model.run(x, x)
    assert 0.25 < model.scaling.target_scale < 2.5  # the code would make it hundreds


def test_a_constant_target_ignores_a_lone_jump_but_follows_a_step():
    y, model = np.where(T[:600] < 500, 20.0, 70.0), small(scale=True)
    y[100], y[200] = 1e30, 1e9
    found = model.run(NOISE[:600], y)
    assert_allclose(found[1:500], 20)
    assert model.n_ignored == 3
    assert abs(found[-1] - 70) < 10


def test_a_constant_start_does_not_count():
    x, model = np.r_[np.full(20_000, 0.5), 0.5 + 1e-4 * np.sin(np.arange(900))], small()
    model.run(x, x)
    assert 3e-5 < model.scaling.target_scale < 2e-4


def test_a_column_that_first_stirs_late_keeps_its_resting_value_at_the_centre():
    assert frames(small(scale=True), 7 + 80.0 * (T % 1000 == 900), UNRELATED)[0, -1] == 7


def test_a_quiet_passage_does_not_make_a_column_begin_again():
    x = 50 * np.r_[NOISE[:5000], 1e-4 * NOISE, 1e-4 * NOISE, np.zeros(1000)]
    assert frames(small(), x, x)[1].min() > 25


@pytest.mark.parametrize(
    "x",
    [80 - 80 * np.exp(-T / 300) + 0.2 * NOISE, NOISE * np.where(T < 500, 500, 0.2)],
    ids=range(2),
)
def test_a_column_begins_again_once_a_warm_up_or_a_burst_is_long_over(x):
    assert 0.18 < frames(small(), x, UNRELATED)[1, -1] < 2


@pytest.mark.parametrize(
    ("level", "spread", "is_left"),
    [
        (0, 0.12, True),
        (0, 3.5, True),
        (3, 0.4, True),
        (0, 0.05, False),
        (3.6, 0.25, False),
        (0, 5, False),
    ],
)
def test_auto_leaves_only_a_column_of_unit_size(level, spread, is_left):
    centres, scales = frames(small(), level + spread * NOISE, UNRELATED)
    assert_array_equal((centres == 0)[5:] & (scales == 1)[5:], is_left)


def test_auto_leaves_a_slow_column_that_starts_quietly():
    assert_array_equal(frames(small(), np.sin(T / 1000), UNRELATED)[1], 1)


# The frame follows only when predictions are poor.


@presets
@pytest.mark.parametrize(
    "x",
    [20 + NOISE + T / 300, 20 + NOISE + 15 * (T > 6000), NOISE * (1 + 9 * (T > 6000))],
    ids=range(3),
)
def test_good_predictions_hold_the_frame_still_and_stay_good(preset, x):
    truth, model = echo(x - x[0]), preset(fr.Elman(1, 4))
    y = truth + 0.01 * UNRELATED
    model.run(x[:3000], y[:3000])
    before = model.scaling
    assert np.abs(model.run(x[3000:], y[3000:]) - truth[3000:]).max() < 1
    assert model.scaling == before
    assert frames(preset(fr.Elman(1, 4)), x, UNRELATED)[1, -1] > 4 * before.input_scale


def test_the_fence_follows_a_meter_that_counts_up():
    meter, model = 1e4 + np.cumsum(np.abs(NOISE)), fr.EKF.fast(fr.Elman(1, 4))
    errors = (model.run(meter[:-1], meter[1:]) - meter[1:])[3000:]
    assert np.mean(errors**2) < np.mean(np.diff(meter) ** 2)
    assert (meter[-1] - model.scaling.input_centre) / model.scaling.input_scale > 100
    assert model.n_ignored == 0


# A far value is believed once others bear it out.


def ignored(rows, values):
    """How many of these targets are not learned, among others of 50 ± 1."""
    y, model = 50 + NOISE[:4000], small()
    y[rows] = values
    model.run(UNRELATED[:4000], y)
    return model.n_ignored


def test_a_far_target_is_counted_without_a_warning_until_a_third_bears_it_out():
    assert ignored([1000, 1050], [90, 91]) == 2
    assert ignored([1000, 1050, 1100, 1150], [90, 91, 92, 93]) == 2
    assert ignored([1000, 2000, 3000], [90, 91, 92]) == 3


@quietly
def test_wild_targets_must_come_thick_and_fast():
    assert ignored(np.s_[3800:], 1e4 + NOISE[:200]) == 7
    assert ignored(np.s_[1000:3000:20], 1e4 + NOISE[:100]) == 100


@quietly
@pytest.mark.parametrize("codes", [[-99], [-9999], [-99, -88]], ids=str)
@pytest.mark.parametrize("every", [1, 20])
def test_error_codes_prove_nothing_however_often_they_come(codes, every):
    n = 2000 // every
    assert ignored(np.s_[1000:3000:every], np.resize(codes, n)) == n


@quietly
@pytest.mark.parametrize("is_connected", [True, False])
@pytest.mark.parametrize("level", [0.5, 24])
def test_one_far_level_of_an_input_is_believed_if_it_shows_in_the_target(level, is_connected):
    x, model = np.where(T % 1050 >= 1000, level, 0.01 * NOISE), fr.EKF.fast(fr.Elman(1, 4))
    truth = 100 * echo(x if is_connected else 0.01 * NOISE)
    found = model.run(x, truth + 0.1 * UNRELATED)
    if is_connected:
        assert model.n_ignored < 50  # of 550 rows with the valve open
        assert nmse(found[6000:], truth[6000:]) < 0.01
    else:
        assert model.scaling.input_scale < 0.03
        assert model.n_ignored == (np.sum(x == level) if level > 2 else 0)


@quietly
@presets
def test_impulses_over_a_noise_floor_are_learned(preset):
    x = (NOISE > 2.3) * NOISE + 1e-4 * np.roll(NOISE, 1)
    found = preset(fr.Elman(1, 8)).run(x, echo(x) + 1e-4 * UNRELATED)
    assert nmse(found[6000:], echo(x)[6000:]) < 0.05


@pytest.mark.parametrize("name", SHAPES)
def test_clean_data_never_warns(name):
    model = small()
    model.run(SHAPES[name], SHAPES[name])
    assert model.n_ignored == 0


# A learner that has just been badly wrong stays near the targets that it has seen.


@pytest.fixture
def doubler():
    model, x = fr.WOGD.fast(fr.Elman(1, 4), taps=1), np.tanh(NOISE[:3000])
    model.run(x, 2 * x)
    return model


def test_a_good_model_extrapolates_freely(doubler):
    assert doubler.predict(10.0) > 15
    assert_allclose(doubler.predict(10.0), doubler.simulate([10.0]), rtol=1e-12)


def test_a_surprise_limits_predictions_but_not_rollouts_and_then_fades(doubler):
    doubler.step(0.9, -1.8, weight=1e-9)
    assert 2 < doubler.predict(10.0) < 2.5
    assert_allclose([doubler.frozen().predict(10.0), *doubler.simulate([10.0])], 20, rtol=0.2)
    doubler.run(np.zeros(200))
    assert doubler.predict(10.0) > 15


def test_the_range_forgets_a_burst():
    y, model = np.tile(NOISE, 8), fr.WOGD.fast(fr.Elman(1, 4), taps=1)
    y[5000:5010] = 11.0 + NOISE[:10] / 10
    model.run(y, y)
    model.step(3.0, -3.0, weight=1e-9)
    assert model.predict(10.0) < 5


@presets
@pytest.mark.parametrize("size", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("n_silent", [0, 2000])
def test_the_first_predictions_are_of_the_targets_size(preset, size, n_silent):
    x = np.r_[np.zeros(n_silent), NOISE[:500]]
    y = size * np.tanh(echo(x))
    assert np.abs(preset(fr.Elman(1, 4)).run(1e3 * x, y)).max() < 3 * size  # one range beyond


# Bounds that the stage should meet, and does not yet. The tests above hold it to what it does.


def missed(reason):
    return pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)


@quietly
@missed("the rest counts among the first values, and good predictions then hold the frame")
def test_a_frame_fits_a_signal_that_starts_after_a_short_rest_with_codes():
    x, model = np.where(T % 150 == 99, -9999, 50 + NOISE * (T > 1000)), small()
    model.run(x, x)
    assert 0.7 < model.scaling.target_scale < 2.5


@quietly
@missed("two more targets are ignored once the burst is over")
def test_a_burst_that_ends_costs_only_the_targets_that_proved_it():
    assert ignored(np.s_[1000:1200], 1e4 + NOISE[:200]) == 7


@quietly
@missed("12 values are ignored")
def test_a_wild_valve_is_believed_within_ten_values():
    x, model = np.where(T % 1050 >= 1000, 24, 0.01 * NOISE), fr.EKF.fast(fr.Elman(1, 4))
    model.run(x, 100 * echo(x) + 0.1 * UNRELATED)
    assert model.n_ignored < 10


@presets
@missed("an early prediction reaches 2.1 times the largest target")
def test_the_first_predictions_stay_within_half_a_range_of_the_targets(preset):
    x = NOISE[:500]
    assert np.abs(preset(fr.Elman(1, 4)).run(1e3 * x, np.tanh(echo(x)))).max() < 2
