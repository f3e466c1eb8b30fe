"""Code for one model's sizes. Each table is a compile, so the quick tests share few models."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from fastrnn import jit
from fastrnn._models.model import handle_of
from tests.agreement import exhaustive
from tests.interfaces.test_jit import predict_and_step
from tests.registry import CASES, snapshot

RAGD, WOGD = CASES["ragd"], CASES["wogd-elman"]
QUICK = "ragd", "wogd-elman", "frozen-elman"
every_model = pytest.mark.parametrize(
    "name", [name if name in QUICK else exhaustive(name) for name in CASES]
)


def fixed(model):
    model.compile(fixed_sizes=True)
    return model


def code_of(model):
    return handle_of(model).entry.address


@every_model
def test_every_way_through_the_rows_agrees_bit_for_bit(name):
    case = CASES[name]
    X, y = case.rows(400)
    whole, stepped, chunked, looped = models = [fixed(case.make()) for _ in range(4)]
    expected = whole.run(X, y)
    assert_array_equal([stepped.step(*row) for row in zip(X, y, strict=True)], expected)
    pieces = np.split(np.arange(len(y)), [1, 3, 6, 11, 100, 165])
    assert_array_equal(np.concatenate([chunked.run(X[p], y[p]) for p in pieces]), expected)
    for answers in predict_and_step(jit.state(looped), X, y.reshape(len(y), -1)):
        assert_array_equal(answers.reshape(y.shape), expected)
    assert all(snapshot(model) == snapshot(whole) for model in models)


@every_model
def test_it_may_be_chosen_at_any_row_and_differs_only_by_rounding(name):
    case = CASES[name]
    X, y = case.rows(60)
    general = case.make()
    general.run(X[:20], y[:20])
    model = fixed(copy.copy(general))
    assert code_of(model) != code_of(general)
    assert snapshot(model) == snapshot(general)
    is_single = getattr(model, "dtype", "") == "float32" or getattr(model, "learner", "") == "auto"
    found, expected = model.run(X[20:], y[20:]), general.run(X[20:], y[20:])
    assert_allclose(found, expected, rtol=0, atol=1e-4 if is_single else 1e-9)


def test_a_copy_keeps_the_choice_and_a_loaded_model_resumes_once_it_chooses_again(tmp_path):
    X, y = RAGD.rows(200)
    model, general = fixed(RAGD.make()), code_of(RAGD.make())
    model.run(X[:50], y[:50])
    model.save(tmp_path / "model")
    copies = copy.copy(model), copy.deepcopy(model)
    loaded = fr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    assert [code_of(m) for m in (*copies, *loaded)] == [code_of(model)] * 2 + [general] * 2
    expected = model.run(X[50:], y[50:])
    for twin in *copies, *map(fixed, loaded):
        assert_array_equal(twin.run(X[50:], y[50:]), expected)


def test_other_weights_share_the_code_and_other_settings_do_not():
    X, y = RAGD.rows(40)
    assert code_of(fixed(RAGD.make(seed=1))) == code_of(fixed(RAGD.make()))
    assert_allclose(fixed(RAGD.make(nu=0.1)).run(X, y), RAGD.make(nu=0.1).run(X, y), atol=1e-9)


def test_replace_and_frozen_give_the_general_code():
    model, general = fixed(RAGD.make()), RAGD.make()
    assert code_of(model.replace(nu=0.1)) == code_of(general)
    assert code_of(model.frozen()) == code_of(general.frozen())
    assert code_of(model) != code_of(general)


def test_a_compiled_loop_follows_each_choice_that_is_made_after_its_state():
    X, Y = RAGD.rows(100)
    model, twin = RAGD.make(), RAGD.make()
    state = jit.state(model)
    for fixed_sizes in True, False:
        model.compile(fixed_sizes=fixed_sizes), twin.compile(fixed_sizes=fixed_sizes)
        assert (code_of(model) != code_of(RAGD.make())) == fixed_sizes
        assert_array_equal(predict_and_step(state, X, Y)[1], twin.run(X, Y))


def test_a_prediction_of_the_former_code_is_not_reused():
    X, y = RAGD.rows(40)
    model = RAGD.make()
    for x, target in zip(X, y, strict=True):
        model.compile()
        model.predict(x)
        expected = fixed(copy.copy(model)).step(x, target)
        assert_array_equal(fixed(model).step(x, target), expected)


def test_the_choice_must_be_true_or_false():
    with pytest.raises(ValueError, match="fixed_sizes must be True or False"):
        RAGD.make().compile(fixed_sizes="no")


@pytest.mark.parametrize("case", [RAGD, WOGD], ids=["ragd", "wogd-in-tandem"])
def test_a_fleet_and_its_copies_give_what_the_template_gives_alone(case):
    X, y = case.rows(400)
    ids, template = np.arange(400) % 100 // 2, fixed(case.make())
    fleet, expected = fr.Fleet(template), np.empty_like(y)
    for stream in range(50):
        expected[ids == stream] = copy.copy(template).run(X[ids == stream], y[ids == stream])
    fleet.compile()
    fleet.note = ["mine"]
    shallow, deep = copy.copy(fleet), copy.deepcopy(fleet)
    assert (shallow.note is fleet.note, deep.note is fleet.note) == (True, False)
    for each in fleet, shallow, deep:
        assert_array_equal(each.run(ids, X, y), expected)
        assert code_of(each[0]) == code_of(each.template) == code_of(template)
    assert code_of(pickle.loads(pickle.dumps(fleet)).template) == code_of(case.make())


def test_a_fleet_takes_over_the_streams_of_a_loaded_one(tmp_path):
    (X, y), ids = RAGD.rows(60), np.arange(60) % 3
    fleet = fr.Fleet(fixed(RAGD.make()))
    fleet.run(ids, X, y)
    fleet.save(tmp_path / "fleet")
    loaded = fr.load(tmp_path / "fleet")
    resumed = fr.Fleet(fixed(loaded.template))
    for stream in loaded:
        resumed[stream] = loaded[stream]
    expected = fleet.run(ids, X, y)
    states = jit.states(resumed, range(3))
    for i in range(3):
        assert_array_equal(predict_and_step(states[i], X[i::3], y[i::3])[1], expected[i::3])
