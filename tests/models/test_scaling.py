"""Learners take data in any units, with wild values, and answer in those units."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from fastrnn._models.scaling import is_identity
from tests.agreement import describe, stream

CELL, FEEDBACK = fr.Elman(2, 5, 2, skip=True, taps=2), fr.OutputFeedback(2, 9, 2)
PAIRS = [(fr.WOGD, CELL), (fr.EKF, CELL), (fr.TBPTT, CELL), (fr.RAGD, FEEDBACK)]
learners = pytest.mark.parametrize(("learner", "network"), PAIRS, ids=describe)
UNITS = {
    "input_centre": np.array([300.0, -2e-3]),
    "input_scale": np.array([5.0, 1e-4]),
    "target_centre": np.array([0.0, 4e6]),
    "target_scale": np.array([1e-3, 2e3]),
}


def raw(X, y):
    centre, scale, its_centre, its_scale = UNITS.values()
    return centre + scale * X, its_centre + its_scale * y


def small(**settings):
    return fr.WOGD(fr.Elman(1, 5), window=5, **settings)


@learners
def test_data_of_unit_size_is_left_exactly_as_it_is(learner, network):
    X, y = stream(network, 1500)
    assert_array_equal(learner(network).run(X, y), learner(network, scale=False).run(X, y))


@learners
def test_a_fixed_scaling_is_that_of_scaling_by_hand(learner, network):
    X, y = stream(network, 80)
    model, plain = learner(network, scaling=UNITS), learner(network, scale=False)
    size, gains = UNITS["target_scale"], 1 / UNITS["input_scale"]
    found = model.run(*raw(X, y))
    assert_allclose((found - UNITS["target_centre"]) / size, plain.run(X, y), atol=1e-8)
    ahead = raw(X, y)[0][:4]
    assert_allclose(model.simulate(ahead), raw(X, plain.simulate(X[:4]))[1], rtol=1e-7)
    slopes = model.jacobian(ahead) / size[:, None, None] / gains
    assert_allclose(slopes, plain.jacobian(X[:4]), atol=1e-8)


@learners
def test_every_way_of_predicting_gives_the_users_units(learner, network):
    X, y = raw(*stream(network, 2000))
    model = learner(network)
    assert np.all(np.mean((model.run(X, y) - y)[-500:] ** 2, axis=0) < 0.5 * y.var(axis=0))
    restarted, rebuilt = copy.deepcopy(model), fr.Frozen(network, model.weights)
    for twin in restarted, rebuilt:
        twin.reset_state(state=model.state)
    others = model.simulate(X[:9]), *(m.run(X[:9]) for m in (model.frozen(), restarted, rebuilt))
    expected = model.run(X[:9])
    for found in others:
        assert_allclose(found, expected, rtol=1e-9)


def test_settings_and_deviations_are_in_the_users_units():
    (X, y), units = stream(CELL, 60), UNITS | {"target_scale": 50.0, "target_centre": 0.0}
    inputs = raw(X, y)[0]
    for learner, network, name, power in [
        (fr.EKF, CELL, "measurement_noise", 2),
        (fr.RAGD, FEEDBACK, "dead_zone", 1),
        (fr.RAGD, FEEDBACK, "error_clip", 1),
    ]:
        plain = learner(network, **{name: 0.3})
        model = learner(network, scaling=units, **{name: 0.3 * 50**power})
        assert_allclose(model.run(inputs, 50 * y) / 50, plain.run(X, y), atol=1e-8)
    plain, model = fr.EKF(CELL), fr.EKF(CELL, scaling=units)
    assert_allclose(model.predict_std(inputs[0]), 50 * plain.predict_std(X[0]))
    assert model.measurement_noise == pytest.approx(2500 * plain.measurement_noise)


def test_outputs_to_feed_back_are_in_the_users_units():
    model = fr.RAGD(FEEDBACK, scaling=UNITS)
    model.reset_state(outputs=[2e-3, 4.001e6])
    assert_allclose(model.state["outputs"], [[2e-3, 4.001e6]] * 3)
    assert_allclose(model.state["inputs"], [UNITS["input_centre"]])


def test_what_is_kept_keeps_its_meaning_when_a_frame_moves():
    X, y = stream(CELL, 600)
    model, X = fr.WOGD(fr.Elman(2, 5, 2, taps=4)), X + 7
    for row in range(len(X)):
        model.step(X[row], y[row])
        if row >= 3:
            assert_allclose(model.state["inputs"], X[row - 2 : row + 1])
    assert np.all(model.scaling.input_centre > 5)


def test_a_settled_control_loop_is_left_alone():
    model, y = fr.EKF(fr.Elman(2, 8), measurement_noise=0.01, seed=2), 0.0
    for t in range(6000):
        u = 1 - model.predict((0.0, y)) + 0.05 * np.sin(t)
        model.step((u, y), after := 0.6 * np.tanh(y) + u)
        y = after
        assert t < 100 or abs(y - 1) < 0.2


@pytest.mark.parametrize(("level", "ripple"), [(3.3, 0.02), (3.3, 0.15), (-1, 0.05), (0.3, 0.02)])
def test_a_small_ripple_on_a_level_of_unit_size_is_learned(level, ripple):
    x = np.random.default_rng(0).normal(size=9000)
    volts, y = level + ripple * x, np.tanh(x + np.roll(x, 1))
    for scale, (least, most) in {"auto": (0, 0.03), False: (0.9, 1.1)}.items():
        assert least < np.mean((small(scale=scale).run(volts, y) - y)[-2000:] ** 2) / y.var() < most


def test_only_rows_that_teach_move_a_frame():
    x, model = 1e4 * np.random.default_rng(0).normal(size=500), small()
    model.run(x)
    model.run(x, x, learn=False)
    model.run(x, x, weight=0.0)
    model.run(x, x * np.nan)
    assert is_identity(model.scaling)


def test_labels_are_never_scaled():
    model = small(loss="cross_entropy", scale=True)
    model.run(np.arange(900.0), np.random.default_rng(0).uniform(0, 0.01, 900))
    assert (model.scaling.target_centre, model.scaling.target_scale) == (0, 1)
    assert model.scaling.input_scale > 10


@learners
@pytest.mark.parametrize("wild", [9999.0, -1e200])
def test_a_wild_target_is_missing_and_a_wild_input_is_the_centre(learner, network, wild):
    X, y = stream(network, 900)
    dirty, clean = (X.copy(), y.copy()), (X.copy(), y.copy())
    dirty[0][700, 1] = dirty[1][750, 0] = dirty[1][800] = wild
    clean[0][700, 1], clean[1][750, 0], clean[1][800] = 0.0, np.nan, np.nan
    model = learner(network)
    with pytest.warns(RuntimeWarning, match="n_ignored") as caught:
        found = np.vstack([model.run(*(a[rows] for a in dirty)) for rows in np.s_[:720, 720:]])
    assert (len(caught), model.n_ignored) == (1, 4)
    assert_array_equal(found, learner(network).run(*clean))
    row = [[0.3, wild]]
    with pytest.warns(RuntimeWarning, match="n_ignored"):
        assert_allclose(model.frozen().run(row), model.simulate([[0.3, 0.0]]))


def test_a_plan_is_taken_as_given_and_predict_warns_of_a_wild_input():
    x = np.random.default_rng(0).normal(0, 0.01, 6000)
    model = fr.WOGD.fast(fr.Elman(1))
    model.run(x, 3 * x)
    assert model.simulate(np.full(3, 5.0))[-1] == pytest.approx(15, rel=0.2)
    assert model.jacobian([5.0]).item() == pytest.approx(3, rel=0.2)
    with pytest.warns(RuntimeWarning, match="n_ignored"):
        assert abs(model.predict(5.0)) < 0.01
    assert model.n_ignored == 0


@learners
def test_a_far_target_teaches_nothing_until_its_columns_size_is_known(learner, network):
    X, y = stream(network, 300)
    dirty, clean = y.copy(), y.copy()
    dirty[100, 0], clean[100, 0] = -99.0, np.nan
    found, expected = (learner(network).run(X[:120], each[:120]) for each in (dirty, clean))
    assert_array_equal(found, expected)


def test_without_scaling_no_value_is_wild():
    model = small(scale=False)
    model.run(np.r_[np.sin(np.arange(900)), 1e6], np.zeros(901))
    assert (model.n_ignored, is_identity(model.scaling)) == (0, True)


def test_a_fleets_new_stream_is_young():
    x, template = np.random.default_rng(0).normal(size=9000), small()
    template.run(x, x)
    fleet = fr.Fleet(template)
    fleet.run(["faint"] * 900, 1e-4 * x[:900], 1e-4 * x[:900])
    assert 5e-5 < fleet["faint"].scaling.target_scale < 2e-4


def test_given_weights_keep_their_units_and_see_large_inputs():
    x = 300 + np.random.default_rng(0).normal(size=900)
    weights = {name: w / 300 for name, w in small().weights.items()}
    model, plain = small(weights=weights), small(weights=weights, scale=False)
    assert_array_equal(model.run(x, x - 300), plain.run(x, x - 300))
    assert is_identity(model.scaling)
    with pytest.warns(RuntimeWarning, match="n_ignored"):
        model.step(5000.0, 0.0)


@pytest.mark.parametrize(
    "passed",
    [copy.copy, lambda w: w.copy(), lambda w: w | {}, lambda w: pickle.loads(pickle.dumps(w))],
)
def test_weights_carry_their_scaling(passed):
    x, model = 1e3 * np.sin(np.arange(900)), small()
    model.run(x, x)
    weights = passed(model.weights)
    assert_array_equal(small(weights=weights).scaling.input_scale, model.scaling.input_scale)
    with pytest.raises(ValueError, match="scale=False cannot keep the scaling"):
        small(weights=weights, scale=False)


def test_weights_with_no_scaling_are_a_plain_dict():
    assert type(small().weights) is dict


@pytest.mark.parametrize(
    ("scaling", "message"),
    [
        ({"input_scale": 1}, "must be a dict with the keys"),
        (UNITS | {"input_scale": [1, 0]}, r"scaling\['input_scale'\] must lie between"),
        (UNITS | {"target_centre": np.nan}, r"scaling\['target_centre'\] must lie between"),
        (UNITS | {"target_scale": [1, 2, 3]}, "must have shape"),
    ],
)
def test_a_wrong_scaling_is_named(scaling, message):
    with pytest.raises(ValueError, match=message):
        fr.WOGD(CELL, scaling=scaling)


@pytest.mark.parametrize("setting", [{"scale": True}, {"delay": 2}], ids=describe)
def test_replace_refuses_the_stages_settings(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        small().replace(**setting)
