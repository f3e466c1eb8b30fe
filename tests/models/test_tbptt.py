"""Truncated backpropagation through time against its oracle."""

import itertools

import pytest

import fastrnn as fr
from tests.agreement import LOSSES, NETWORKS, assert_agree, assert_same_trace, describe, pair

RATES = {"sgd": 0.05, "rmsprop": 0.003, "adam": 0.005}


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("optimizer", RATES)
@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
def test_every_network_optimizer_and_loss_matches_the_oracle(kind, optimizer, loss, n_outputs):
    settings = {"depth": 4, "optimizer": optimizer, "lr": RATES[optimizer], "loss": loss}
    model, oracle = pair(fr.TBPTT, kind(3, 5, n_outputs), trace=60, **settings)
    assert_agree(model, oracle)
    assert_same_trace(model, oracle)


@pytest.mark.parametrize("depth", [0, 1, 2, 7, 29, 100])
@pytest.mark.parametrize(
    "network",
    [
        fr.Elman(9, 7),
        fr.LSTM(0, 3, 2),
        fr.OutputFeedback(1),
        fr.OutputFeedback(2, 9, 2, input_taps=(1, 3), output_taps=(5, 2), bias=True),
        fr.OutputFeedback(2, 3, output_taps=()),
    ],
    ids=describe,
)
def test_any_depth_matches_the_oracle(network, depth):
    assert_agree(*pair(fr.TBPTT, network, depth=depth, optimizer="sgd", lr=0.02), n_rows=80)


@pytest.mark.parametrize(
    ("network", "dtype"),
    [
        (fr.Elman(18, 16), "float64"),
        (fr.GRU(2, 67, 2), "float64"),
        (fr.OutputFeedback(0, 50, 100, output_taps=(1,)), "float64"),
        (fr.OutputFeedback(2, 21, 2), "float32"),
    ],
    ids=describe,
)
def test_larger_networks_and_single_precision_match_the_oracle(network, dtype):
    assert_agree(*pair(fr.TBPTT, network, depth=5, lr=0.002, dtype=dtype))


def test_adam_keeps_matching_once_its_bias_correction_has_faded():
    assert_agree(*pair(fr.TBPTT, fr.Elman(2, 4), depth=2, lr=0.001), n_rows=5000)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kind", NETWORKS, ids=describe)
def test_every_network_precision_and_size_matches_the_oracle(kind, dtype):
    for n_hidden, optimizer in zip([1, 7, 9, 16, 17, 31, 33, 65, 130], itertools.cycle(RATES)):
        settings = {"depth": 3, "optimizer": optimizer, "lr": RATES[optimizer] / 5}
        assert_agree(*pair(fr.TBPTT, kind(4, n_hidden, 2), dtype=dtype, **settings))
