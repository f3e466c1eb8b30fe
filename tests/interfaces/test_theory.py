"""The constants of WOGD's theorems, and runs that must stay within them."""

import dataclasses

import numpy as np
import pytest

import fastrnn as fr
from fastrnn import theory
from tests.agreement import LOSSES, describe

N_STEPS = 900


def test_constants_are_those_of_the_theorem():
    """16 units and, with the bias, 9 inputs; 1 - max_norm is one half."""
    assert dataclasses.asdict(theory.constants(fr.Elman(8, 16), 0.5)) == pytest.approx(
        {
            "gradient_W": 64,
            "gradient_U": 48,
            "smoothness_W": 2048,
            "smoothness_U": 1152,
            "smoothness_WU": 1536,
            "lr_recurrent": 1 / 4096,
            "lr_input": 1 / 2304,
        }
    )


def test_the_regret_bound_is_that_of_the_theorem():
    model = fr.WOGD.certified(fr.Elman(8, 16), 10_000, max_norm=0.5)
    assert theory.regret_bound(model, 10_000) == pytest.approx(8 * 4 * 4096 * 10_000 / 100)


@pytest.mark.parametrize("cell", [fr.LSTM, fr.GRU, fr.OutputFeedback], ids=describe)
def test_no_guarantee_is_offered_for_other_networks(cell):
    with pytest.raises(ValueError, match="Elman"):
        fr.WOGD.certified(cell(2, 5), 100)
    with pytest.raises(ValueError, match="Elman"):
        theory.constants(cell(2, 5), 0.9)


@pytest.mark.parametrize("max_norm", [1.0, 1.5, -0.1, np.nan])
def test_no_guarantee_is_offered_without_a_contraction(max_norm):
    with pytest.raises(ValueError, match="max_norm"):
        theory.constants(fr.Elman(2, 5), max_norm)


@pytest.mark.parametrize(("n_steps", "window"), [(1, 1), (100, 10), (101, 11)])
@pytest.mark.parametrize("max_norm", [0.3, 0.9])
def test_a_certified_learner_has_the_theorems_settings(max_norm, n_steps, window):
    network = fr.Elman(3, 5)
    model = fr.WOGD.certified(network, n_steps, max_norm=max_norm)
    constants = theory.constants(network, max_norm)
    assert (model.window, model.max_norm) == (window, max_norm)
    assert (model.lr_recurrent, model.lr_input) == (constants.lr_recurrent, constants.lr_input)
    assert (model.lr_readout, model.min_lr_readout, model.max_readout_norm) == (1, 0, 1)
    assert (model.window_readout, model.cap_readout_step) == ("historic", False)
    assert max_norm**model.burn_in < 1e-6


# Each adversary sees the model, and answers with an input in [-1, 1] and a target in [-1, 1].
def uniform(model, rng):
    return rng.uniform(-1, 1, model.network.n_inputs), rng.uniform(-1, 1)


def constant(model, rng):
    return np.ones(model.network.n_inputs), 1.0


def alternating(model, rng):
    return np.full(model.network.n_inputs, (-1.0) ** model.n_rows), (-1.0) ** (model.n_rows // 30)


def contrary(model, rng):
    """The corner that drives the output hardest, and the target farthest from the prediction."""
    weights = model.weights
    x = np.sign(weights["C"] @ weights["U"])[0, : model.network.n_inputs]
    middle = 0.0 if model.loss == "squared" else 0.5
    return x, -1.0 if model.predict(x) > middle else 1.0


def sensitive_weights(network, max_norm):
    """The longest memory and the largest readout that the constraints allow."""
    n, n_x = network.n_hidden, network.n_inputs + network.bias
    return {"W": max_norm * np.eye(n), "U": np.full((n, n_x), 0.01), "C": np.full((1, n), n**-0.5)}


@pytest.mark.parametrize("adversary", [uniform, constant, alternating, contrary])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("network", "max_norm", "sensitive"),
    [
        (fr.Elman(1, 1), 0.1, True),
        (fr.Elman(3, 4, bias=False), 0.9, True),
        (fr.Elman(18, 16), 0.5, False),
    ],
    ids=describe,
)
def test_a_certified_run_stays_within_the_bounds(network, max_norm, sensitive, loss, adversary):
    weights = sensitive_weights(network, max_norm) if sensitive else None
    model = fr.WOGD.certified(
        network, N_STEPS, max_norm=max_norm, loss=loss, weights=weights, trace=N_STEPS
    )
    rng = np.random.default_rng(0)
    for _ in range(N_STEPS):
        x, y = adversary(model, rng)
        model.step(x, y * np.sqrt(network.n_hidden) if loss == "squared" else float(y > 0))

    trace, constants = model.trace, theory.constants(network, max_norm)
    assert 0 < trace["gradient_norm_W"].max() <= constants.gradient_W
    assert 0 < trace["gradient_norm_U"].max() <= constants.gradient_U
    assert 0 < trace["cumulative_regret"][-1] <= theory.regret_bound(model, N_STEPS)
    assert trace["norm_C"].max() <= 1 + 1e-12
