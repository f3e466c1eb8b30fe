"""Long taps are a linear filter before the network, whose guesses are further inputs."""

import copy
import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import fastrnn as fr
from fastrnn.torch import to_torch
from tests.agreement import describe, exhaustive
from tests.export.support import Exported, needs, on_linux
from tests.models.test_taps_and_delay import late, tapped
from tests.oracles.long_taps import LongTaps
from tests.own_cells import Leaky

NETWORK = fr.Elman(2, 7, 2, skip=True, taps=2, long_taps=256)
LEARNERS = [
    (fr.WOGD.fast, NETWORK, {}),
    exhaustive(fr.WOGD.fast, dataclasses.replace(NETWORK, long_taps=64), {}),
    exhaustive(fr.WOGD.fast, NETWORK, {"dtype": "float32"}),
    exhaustive(fr.WOGD, fr.LSTM(2, 3, bias=False, long_taps=128), {}),
    exhaustive(fr.EKF.fast, fr.Elman(1, 3, skip=True, taps=200, long_taps=128), {}),
    exhaustive(fr.EKF, fr.Elman(1, 3, long_taps=192), {}),
    exhaustive(fr.TBPTT, fr.GRU(1, 4, 2, taps=3, long_taps=320), {}),
    exhaustive(fr.RTRL, Leaky(2, 3, long_taps=128), {}),
]
learners = pytest.mark.parametrize(("learner", "network", "settings"), LEARNERS, ids=describe)


def plant(network, n_rows, seed=0):
    """Each input acts at once, through a curve, and again after most of the long taps."""
    rng = np.random.default_rng(seed)
    X = 0.3 + rng.normal(size=(n_rows, network.n_inputs))
    soon, later = rng.uniform(0.4, 0.8, (2, network.n_inputs, network.n_outputs))
    y = X @ soon + 0.2 * np.abs(X) @ soon + np.roll(X, network.long_taps * 3 // 4, axis=0) @ later
    return X, y + 0.05 * rng.normal(size=y.shape)


def decibels(errors, y):
    return 10 * np.log10(np.mean(errors**2) / y.var())


@learners
def test_it_is_the_naive_filter_before_a_network_with_more_inputs(learner, network, settings):
    model, (X, y) = learner(network, scale=False, **settings), plant(network, 900)
    y[5::7, 0], y[300:400] = np.nan, np.nan
    weights = np.resize([1, 0.5, 2, 0, 1], len(X))
    n_columns = network.n_inputs * network.taps + network.n_outputs
    wide = dataclasses.replace(network, n_inputs=n_columns, taps=1, long_taps=0)
    own = {name: values for name, values in model.weights.items() if name not in "Ffs"}
    by_hand = learner(wide, weights=own, scale=False, **settings)
    filters = [LongTaps(network.n_inputs, network.long_taps) for _ in range(network.n_outputs)]
    expected, shares = [], set()
    for x, taps, target, weight in zip(X, tapped(X, network.taps), y, weights, strict=True):
        guesses, s = np.array([[each.guess(x), each.s] for each in filters]).T
        answers = np.ravel(by_hand.step(np.r_[taps, guesses], target, weight=weight))
        expected.append(answers + s * (guesses - answers))
        shares |= set(s)
        for each, *row in zip(filters, target, answers, strict=True):
            each.advance(x, *row, weight)
    assert max(shares) > 0
    assert_allclose(model.run(X, y, weight=weights), expected, atol=2e-4)
    for name in "Ffs":
        assert_allclose(model.weights[name], [getattr(each, name) for each in filters], atol=2e-4)


@learners
@pytest.mark.parametrize("delay", [0, exhaustive(70)])
def test_a_dead_time_is_learned_in_raw_units(learner, network, settings, delay):
    X, y = plant(network, 12_000)
    X, y = 1e3 * X + 5e4, 1e-3 * y
    model = learner(network, delay=delay, **settings)
    errors = model.run(X, np.roll(y, delay, axis=0)) - y
    assert decibels(errors[-2000:], y) < -12


@learners
@pytest.mark.parametrize("delay", [0, 4])
def test_rollouts_and_copies_start_from_the_present(learner, network, settings, delay):
    model, (X, y) = learner(network, delay=delay, **settings), plant(network, 1100)
    X, y = 10 * X + 50, 3 * y
    model.run(X[:1000], np.roll(y, delay, axis=0)[:1000])
    assert_allclose(
        model.state["inputs"], X[1001 - max(network.taps, network.long_taps) : 1000], 1e-6
    )
    ahead, restarted = X[1000:], copy.deepcopy(model)
    restarted.reset_state(state=model.state)
    rebuilt = fr.Frozen(model.network, model.weights, dtype=model.dtype)
    rebuilt.reset_state(state=model.state)
    others = [each.run(ahead) for each in (model.frozen(), restarted, rebuilt)]
    others += [model.simulate(ahead), model.simulate(np.stack([X[:100], ahead]))[1]]
    expected = model.run(ahead)
    for found in others:
        assert_allclose(found, expected, atol=1e-11 if model.dtype == "float64" else 1e-4)


def test_the_guess_is_the_convolution_and_the_jacobian_its_derivative():
    network, rng = dataclasses.replace(NETWORK, long_taps=64), np.random.default_rng(0)
    weights = {k: 0.3 * rng.normal(size=w.shape) for k, w in fr.RTRL(network).weights.items()}
    X = rng.normal(size=(70, 2))
    alone = fr.Frozen(network, weights | {"s": [1, 1]}).run(X)
    for found, taps, offset in zip(alone.T, weights["F"], weights["f"], strict=True):
        assert_allclose(found, offset + sum(map(np.convolve, X.T, taps))[:70], atol=1e-12)

    model = fr.Frozen(network, weights | {"s": [0.2, 0.7]})
    model.run(X)
    nudges = 1e-6 * np.eye(X.size).reshape(-1, *X.shape)
    slopes = (model.simulate(X + nudges) - model.simulate(X - nudges)) / 2e-6
    assert_allclose(model.jacobian(X).reshape(-1, X.size), slopes.reshape(X.size, -1).T, atol=1e-7)


def test_a_delay_is_a_learner_behind():
    (X, y), delay = plant(NETWORK, 700), 90
    model, behind = fr.WOGD.fast(NETWORK, delay=delay), fr.WOGD.fast(NETWORK)
    model.run(5 * X, late(y, delay))
    behind.run(5 * X[:-delay], y[:-delay])
    np.testing.assert_equal(dict(model.weights), dict(behind.weights))


def test_rows_that_teach_nothing_change_no_weight_even_when_they_end_a_block():
    model, (X, y) = fr.WOGD.fast(NETWORK), plant(NETWORK, 1000)
    model.run(X, y)
    before = dict(model.weights)
    model.run(X), model.run(X, y, learn=False), model.run(X, y, weight=0)
    np.testing.assert_equal(dict(model.weights), before)
    model.step(X[0], y[0])
    assert not np.array_equal(model.weights["F"], before["F"])


def test_sparse_targets_and_short_sequences_teach_it():
    X, y = plant(NETWORK, 60_000)
    sparse, episodic = fr.WOGD.fast(NETWORK), fr.WOGD.fast(NETWORK)
    errors = sparse.run(X, np.where(np.arange(len(X))[:, None] % 8, np.nan, y)) - y
    assert decibels(errors[-5000:], y) < -12
    for rows in np.split(X[:10_000], 200):
        episodic.run(rows, np.r_[np.zeros((20, 2)), rows[:-20]])
        episodic.reset_state()
    assert_allclose(episodic.weights["F"].argmax(axis=2).diagonal(), 20)


def in_users_units(model):
    weights, units = model.weights, model.scaling
    taps = weights["F"] * units.target_scale[:, None, None] / units.input_scale[:, None]
    offset = units.target_centre + units.target_scale * weights["f"]
    return taps, offset - taps.sum(axis=2) @ units.input_centre


def test_a_move_of_the_scaling_leaves_the_filter_as_it_was_in_the_users_units():
    X, y = plant(NETWORK, 3000)
    growth = np.geomspace(1, 6, len(X))[:, None]
    X, y = growth * (X + 2), growth * (y + np.random.default_rng(1).normal(size=y.shape))
    model, moved = fr.WOGD.fast(NETWORK), set()
    model.run(X[:1000], y[:1000])
    for row in range(1000, len(X)):
        (taps, _), units = in_users_units(model), model.scaling
        model.step(X[row], y[row])
        if row % 64 != 63:
            moved |= {k for k in units if not np.array_equal(units[k], model.scaling[k])}
            assert_allclose(in_users_units(model)[0], taps, atol=1e-12)
    assert {"input_scale", "target_scale"} <= moved
    assert_allclose(model.state["inputs"], X[-255:])


@pytest.mark.parametrize(("gain", "offset"), [(-1, 0), (1, 5)], ids=["reversed", "shifted"])
def test_it_follows_a_plant_that_changes(gain, offset):
    x = np.random.default_rng(0).normal(size=40_000)
    y, model = np.roll(x, 300), fr.WOGD.fast(fr.Elman(1, 7, long_taps=512))
    y[20_000:] = gain * y[20_000:] + offset
    model.run(x[:30_000], y[:30_000])
    alone = fr.Frozen(model.network, model.weights | {"s": [1]})
    assert decibels((alone.run(x[30_000:]) - y[30_000:])[512:], x) < -20


def test_given_weights_go_on_as_well_as_they_were():
    model, (X, y) = fr.WOGD.fast(NETWORK), plant(NETWORK, 10_300)
    model.run(X[:10_000], y[:10_000])
    heir = fr.WOGD.fast(model.network, weights=model.weights)
    heir.reset_state(state=model.state)
    assert decibels(heir.run(X[10_000:], y[10_000:]) - y[10_000:], y) < -12


@pytest.mark.parametrize("cycles", [0.0137, exhaustive(1 / 32), exhaustive(0.31)])
def test_it_stays_bounded_under_a_pure_tone(cycles):
    model, rng = fr.WOGD.fast(fr.Elman(1, 7, long_taps=512)), np.random.default_rng(0)
    norms = []
    for start in range(0, 3_000_000, 500_000):
        phase = 2 * np.pi * cycles * np.arange(start, start + 500_000)
        y = np.sin(phase + 1) + 0.2 * np.sin(3 * phase) + 0.1 * rng.normal(size=len(phase))
        assert decibels(model.run(np.sin(phase), y) - y, y) < -10
        norms.append(np.linalg.norm(model.weights["F"]))
    assert max(norms) < 1.5
    assert norms[-1] < 1.2 * norms[2]


def talker(rng, n_rows):
    """Coloured bursts of changing pitch, with pauses."""
    bursts = []
    for _ in range(n_rows // 2000):
        angle, size = rng.uniform(0.1, 0.6), rng.choice([0.02, 0.5, 1.0])
        burst = signal.lfilter([1], [1, -1.94 * np.cos(angle), 0.94], rng.normal(size=2000))
        bursts.append(size * np.hanning(2000) * burst / burst.std())
    return np.concatenate(bursts)


def test_the_network_does_not_undo_the_filters_work_while_a_second_talker_speaks():
    rng = np.random.default_rng(0)
    far, near = talker(rng, 80_000), talker(rng, 80_000)
    room = np.r_[np.zeros(100), rng.normal(size=300) * np.exp(-np.arange(300) / 60)]
    echo = signal.lfilter(room / np.linalg.norm(room), 1, far)
    model = fr.WOGD.fast(fr.Elman(1, 7, long_taps=512))
    assert decibels((model.run(far, echo + near) - echo)[40_000:], echo) < -13
    assert model.weights["s"] == 1


def test_the_network_answers_alone_where_it_is_clearly_the_better():
    x = np.random.default_rng(0).normal(size=20_000)
    y, model = np.tanh(2 * np.roll(x, 300) + 1), fr.WOGD.fast(fr.Elman(1, 7, long_taps=512))
    assert decibels((model.run(x, y) - y)[-5000:], y) < -12
    assert model.weights["s"] == 0


@pytest.mark.exhaustive
@on_linux
@needs("cc")
@pytest.mark.parametrize("is_frozen", [False, True])
def test_it_is_exported(is_frozen, tmp_path):
    model, (X, y) = fr.WOGD.fast(NETWORK, delay=2), plant(NETWORK, 1500)
    model.run(X[:1000], y[:1000])
    exported = Exported(model.frozen() if is_frozen else model, tmp_path)
    found = exported.run(exported.start(), X[1000:], y[1000:])[1]
    assert_allclose(found, exported.model.run(X[1000:], y[1000:]), atol=1e-4)


@pytest.mark.exhaustive
@on_linux
@needs("cc")
def test_a_state_in_c_takes_anothers_taps_in_the_middle_of_a_block(tmp_path):
    exported, (X, y) = Exported(fr.WOGD.fast(NETWORK), tmp_path), plant(NETWORK, 2100)
    learner, player = exported.start(), exported.start()
    exported.run(learner, X[:2000], y[:2000]), exported.run(player, X[:2000])
    exported.take_weights(player, learner)
    taught, playing = (fr.export.from_c(tmp_path, s, name="net") for s in (learner, player))
    assert_allclose(playing.state["inputs"], X[2000 - 255 : 2000], atol=1e-12)
    taught.reset_state(state=playing.state)
    assert_allclose(exported.run(player, X[2000:])[1], taught.run(X[2000:]), atol=1e-10)


def test_the_length_is_rounded_up_and_shapes_the_weights():
    model = fr.WOGD.fast(fr.Elman(3, 7, 2, long_taps=100), taps=2)
    shapes = {name: values.shape for name, values in model.weights.items()}
    assert model.network.long_taps == 128
    assert shapes == dict(W=(7, 7), U=(7, 9), C=(2, 7), D=(2, 9), F=(2, 3, 128), f=(2,), s=(2,))  # noqa: C408
    assert_array_equal(model.weights["D"][:, 6:8], np.eye(2))


SMALL = fr.Elman(1, 3, long_taps=64)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fr.Elman(1, long_taps=-1),
        lambda: fr.Elman(1, long_taps=2.5),
        lambda: fr.Elman(0, long_taps=64),
        lambda: fr.Elman(1, long_taps=10**12),
        lambda: fr.GRU(300, 4, 300, long_taps=1),
        lambda: fr.WOGD(SMALL, loss="cross_entropy"),
        lambda: fr.Frozen(SMALL, fr.RTRL(SMALL).weights, loss="cross_entropy"),
        lambda: fr.WOGD.certified(SMALL, 100),
        lambda: to_torch(fr.WOGD(SMALL)),
        lambda: fr.Forecaster(learner=lambda i, o: fr.WOGD(fr.Elman(i, 3, o, long_taps=64))),
    ],
)
def test_what_cannot_take_it_refuses_it_by_name(call):
    with pytest.raises(ValueError, match="long_taps"):
        call()
