"""Sizes that fall on each side of a vector and of a panel, with every index checked."""

import numpy as np
import pytest

import fastrnn as fr

from ..agreement import assert_agree, describe, pair
from ..kernels.support import SPECTRA, Checked, with_singular_values

pytestmark = pytest.mark.exhaustive

WOGD = {"window": 4, "burn_in": 1, "lr_recurrent": 0.3, "lr_input": 0.3, "max_norm": 0.5}
NOISES = {"prior_variance": 0.1, "process_noise": 1e-4, "measurement_noise": 0.5}
ENTROPY = {"loss": "cross_entropy"}


@pytest.mark.parametrize(
    ("learner", "network", "settings"),
    [
        (fr.WOGD, fr.Elman(1, 1), WOGD | ENTROPY),
        (fr.WOGD, fr.Elman(18, 13, 2), WOGD | ENTROPY),
        (fr.WOGD, fr.Elman(2, 43), WOGD),
        (fr.WOGD, fr.GRU(3, 9), WOGD),
        (fr.TBPTT, fr.LSTM(2, 11, 2), {"depth": 3, "lr": 0.005}),
        (fr.RTRL, fr.LSTM(2, 3, 2), {"lr": 0.05}),
        (fr.RTRL, fr.OutputFeedback(1, 5, 3), {"lr": 0.05} | ENTROPY),
        (fr.EKF, fr.GRU(1, 3, 3), NOISES | ENTROPY),
        (fr.RAGD, fr.OutputFeedback(2, 21, 3), {}),
    ],
    ids=describe,
)
def test_a_learner_agrees_with_its_oracle(learner, network, settings):
    assert_agree(*pair(learner, network, trace=16, **settings), n_rows=16)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 9), (17, 14)])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_a_projection_agrees_with_the_svd(spectrum, shape, dtype):
    rng, checked = np.random.default_rng(0), Checked(shape, dtype)
    checked.become(0.9 * with_singular_values(SPECTRA[spectrum](min(shape), rng), shape, rng))
    checked.become(checked.matrix * 1.001)
