"""PyTorch's weights: its known answers in the quick tests, and the real thing in the exhaustive."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrnn as fr
from fastrnn.torch import from_torch, to_torch
from tests import TESTS

KNOWN = json.loads((TESTS / "vectors/torch/cells.json").read_text())
RNN, LINEAR = KNOWN["RNN"]["rnn"], KNOWN["RNN"]["linear"]


@pytest.mark.parametrize("name", KNOWN)
def test_outputs_and_jacobians_match_the_known_answers(name):
    known = KNOWN[name]
    model, X = from_torch(known["rnn"], known["linear"]), np.array(known["X"])
    assert_allclose(model.jacobian(X[:4]), known["jacobian_of_first_4"], rtol=0, atol=1e-9)
    assert_allclose(model.run(X), np.ravel(known["outputs"]), rtol=0, atol=1e-9)


def test_a_learner_takes_over_the_weights():
    known = KNOWN["GRU"]
    frozen = from_torch(known["rnn"], known["linear"])
    learner = fr.TBPTT(frozen.network, weights=frozen.weights)
    assert_allclose(learner.run(known["X"]), np.ravel(known["outputs"]), rtol=0, atol=1e-9)
    learner.run(known["X"], np.ones(12))
    assert not np.array_equal(learner.weights["b"], frozen.weights["b"])


@pytest.mark.parametrize(
    ("rnn", "linear", "message"),
    [
        (RNN | {"weight_ih_l1": []}, LINEAR, "stacked"),
        (RNN | {"weight_ih_l0_reverse": []}, LINEAR, "bidirectional"),
        (RNN | {"weight_hr_l0": []}, LINEAR, "projection"),
        (type("RNN", (), {"nonlinearity": "relu"})(), LINEAR, "ReLU"),
        ({f"rnn.{key}": value for key, value in RNN.items()}, LINEAR, "must have the entries"),
        (RNN | {"bias_ih_l0": [0.0]}, LINEAR, "bias_ih_l0 of shape"),
        (RNN, LINEAR | {"weight": [[1.0, 2.0]]}, "takes 2 inputs, but rnn has 3 units"),
        (RNN, None, "linear must be a module"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(rnn, linear, message):
    with pytest.raises(ValueError, match=message):
        from_torch(rnn, linear)


def test_what_pytorch_cannot_represent_is_refused_by_name():
    skipping = from_torch(RNN, LINEAR)
    weights = skipping.weights | {"D": np.ones((1, 3))}
    with pytest.raises(ValueError, match="skip weights D"):
        to_torch(fr.Frozen(skipping.network, weights))
    for model in (fr.RAGD(fr.OutputFeedback(1)), "model"):
        with pytest.raises(ValueError, match="on Elman, LSTM or GRU"):
            to_torch(model)


@pytest.mark.exhaustive
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(("dtype", "atol"), [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("name", KNOWN)
def test_weights_go_to_and_from_real_modules(name, dtype, atol, bias):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    options = {"bias": bias, "dtype": getattr(torch, dtype)}
    rnn, linear = getattr(torch.nn, name)(2, 5, **options), torch.nn.Linear(5, 3, **options)
    X = torch.randn(40, 2, dtype=options["dtype"])
    expected = linear(rnn(X)[0]).detach().numpy()
    model = from_torch(rnn, linear)
    assert model.dtype == dtype
    assert_allclose(model.run(X.numpy()), expected, rtol=0, atol=atol)

    random_state, (new_rnn, new_linear) = torch.get_rng_state(), to_torch(model)
    assert torch.equal(random_state, torch.get_rng_state())
    assert_allclose(new_linear(new_rnn(X)[0]).detach(), expected, rtol=0, atol=atol)
    for key in ("weight_ih_l0", "weight_hh_l0"):
        assert_array_equal(new_rnn.state_dict()[key], rnn.state_dict()[key])
    np.testing.assert_equal(from_torch(new_rnn, new_linear).weights, model.weights)
    new_linear(new_rnn(X)[0]).sum().backward()
    assert new_rnn.weight_hh_l0.grad.abs().sum() > 0


@pytest.mark.exhaustive
def test_real_modules_that_cannot_be_represented_are_refused():
    nn = pytest.importorskip("torch").nn
    for rnn, message in [
        (nn.GRU(1, 4, num_layers=2), "stacked"),
        (nn.LSTM(1, 4, bidirectional=True), "bidirectional"),
        (nn.LSTM(1, 4, proj_size=2), "projection"),
        (nn.RNN(1, 4, nonlinearity="relu"), "ReLU"),
    ]:
        with pytest.raises(ValueError, match=message):
            from_torch(rnn, nn.Linear(4, 1))


@pytest.mark.exhaustive
def test_a_learner_without_biases_goes_to_pytorch():
    torch = pytest.importorskip("torch")
    model, X = fr.TBPTT(fr.LSTM(2, 3, bias=False)), np.random.default_rng(0).normal(size=(9, 2))
    rnn, linear = to_torch(model)
    assert_allclose(linear(rnn(torch.tensor(X))[0]).detach()[:, 0], model.run(X), atol=1e-12)
