"""Answers computed elsewhere pin both the library and its oracles."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrnn as fr
from tests import TESTS, oracles

VECTORS = ["wogd_elman", "wogd_historic", "wogd_lstm_cross_entropy", "ragd_siso", "ragd_mimo"]


@pytest.mark.parametrize("library", [fr, oracles], ids=["fastrnn", "oracle"])
@pytest.mark.parametrize("name", VECTORS)
def test_predictions_match_the_known_answers(name, library):
    known = json.loads((TESTS / "vectors" / f"{name}.json").read_text())
    network = getattr(fr, known["network"].pop("type"))(**known["network"])
    learner = getattr(library, name.partition("_")[0].upper())
    weights = {letter: np.array(matrix) for letter, matrix in known["weights"].items()}
    model = learner(network, weights=weights, **known["learner"])
    predictions = model.run(np.array(known["X"]), np.array(known["y"], dtype=float))
    assert_allclose(predictions, known["predictions"], rtol=0, atol=1e-9)
