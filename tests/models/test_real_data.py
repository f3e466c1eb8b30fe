"""The errors that WOGD's experiments must reach on their published data."""

import numpy as np
import pytest

import fastrnn as fr

SEEDS = range(10)
ELEVATORS = fr.Elman(18, 16)


def read(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def z_scores(table):
    return (table - table.mean(axis=0)) / table.std(axis=0)


@pytest.fixture(scope="module")
def elevators_error(shared):
    """The mean squared error of a learner over 10,000 rows, averaged over the seeds."""
    table = z_scores(read(shared / "data" / "elevators_wogd.csv"))[:10_000]
    X, y = table[:, :-1], table[:, -1]

    def error(learner, **settings):
        models = (learner(ELEVATORS, seed=seed, **settings) for seed in SEEDS)
        return np.mean([(model.run(X, y) - y) ** 2 for model in models])

    return error


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_wogd_reaches_the_papers_error_on_elevators(elevators_error, dtype):
    assert elevators_error(fr.WOGD, lr_recurrent=0.006, lr_input=0.0075, dtype=dtype) <= 0.175


def test_wogd_beats_the_three_baselines_on_elevators(elevators_error):
    wogd = elevators_error(fr.WOGD, lr_recurrent=0.006, lr_input=0.0075)
    for optimizer, lr in {"adam": 0.002, "rmsprop": 0.004, "sgd": 0.004}.items():
        baseline = elevators_error(fr.TBPTT, depth=29, optimizer=optimizer, lr=lr)
        # The upper limit keeps a broken baseline from making the comparison easy.
        assert wogd < baseline < 0.26, optimizer


def test_wogd_classifies_the_electricity_market(shared):
    table = read(shared / "data" / "elec2.csv")[:20_000]
    labels = table[:, -1]
    previous = np.append(0, 2 * labels[:-1] - 1)
    X = np.column_stack([z_scores(table[:, :-1]), previous])
    model = fr.WOGD(fr.Elman(7, 16), lr_recurrent=0.04, lr_input=0.08, loss="cross_entropy")
    assert np.mean((model.run(X, labels) > 0.5) == labels) >= 0.88
