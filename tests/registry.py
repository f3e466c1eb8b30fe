"""The models that are held to the contract. A new model joins by adding a line."""

import dataclasses
import json
from collections.abc import Callable

import numpy as np
import pytest

import fastrnn as fr


@dataclasses.dataclass(frozen=True)
class Case:
    make: Callable  # takes `seed`
    n_inputs: int
    n_outputs: int = 1
    labels: bool = False
    raw: bool = False  # takes any reading, and never diverges
    learns: bool = True

    def rows(self, n_rows, seed=0):
        """X and y, with some targets missing."""
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, self.n_inputs))
        y = np.sin(np.arange(n_rows)[:, None] / 3 + np.arange(self.n_outputs))
        y += np.tanh(X.sum(axis=1, keepdims=True)) + rng.normal(0, 0.1, y.shape)
        if self.labels:
            y = 1.0 * (y > 0 if self.n_outputs == 1 else y == y.max(axis=1, keepdims=True))
        y[rng.random(n_rows) < 0.1] = np.nan
        return X, y[:, 0] if self.n_outputs == 1 else y


def learner(kind, network, **settings):
    def make(seed=0, **changes):
        return kind(network, seed=seed, **settings | changes)

    labels = settings.get("loss") == "cross_entropy"
    return Case(make, network.n_inputs, network.n_outputs, labels)


def frozen(network, **settings):
    def make(seed=0):
        weights, rng = fr.RTRL(network, seed=seed).weights, np.random.default_rng(seed)
        long_taps = {k: rng.uniform(0, 0.1, weights[k].shape) for k in "Ffs" if k in weights}
        return fr.Frozen(network, weights | long_taps, **settings)

    return Case(make, network.n_inputs, network.n_outputs, learns=False)


def forecaster(n_inputs, n_outputs=1, **settings):
    def make(seed=0):
        return fr.Forecaster(n_inputs, n_outputs, seed=seed, **settings)

    return Case(make, n_inputs, n_outputs, settings.get("loss") == "cross_entropy", raw=True)


ENTROPY = {"loss": "cross_entropy"}
# Large steps in a small ball, so that every route of the projection is taken.
PRESSED = {"window": 6, "burn_in": 2, "lr_recurrent": 0.5, "lr_input": 0.5, "max_norm": 0.4}

CASES = {
    "wogd-elman": learner(fr.WOGD, fr.Elman(3, 7), trace=5, **PRESSED),
    "wogd-lstm": learner(
        fr.WOGD, fr.LSTM(2, 3, 3), dtype="float32", window_readout="historic", **ENTROPY, **PRESSED
    ),
    "wogd-fast": learner(fr.WOGD.fast, fr.Elman(2, 7, 2), stride=3, **PRESSED),
    "wogd-preconditioned": learner(fr.WOGD.fast, fr.Elman(2, 7, 2), stride=3, window=4, burn_in=2),
    "tbptt-gru": learner(fr.TBPTT, fr.GRU(1, 4, 2), depth=4),
    "tbptt-bias": learner(fr.TBPTT, fr.GRU(2, 4, skip=True, recurrent_bias=True), depth=4),
    "tbptt-feedback": learner(fr.TBPTT, fr.OutputFeedback(2, 5), optimizer="rmsprop"),
    "ragd": learner(fr.RAGD, fr.OutputFeedback(2, 9, 2), trace=3),
    "ragd-autonomous": learner(fr.RAGD, fr.OutputFeedback(0, 5, bias=True)),
    "rtrl-elman": learner(fr.RTRL, fr.Elman(2, 3), normalizer=1.0, **ENTROPY),
    "ekf-elman": learner(fr.EKF, fr.Elman(2, 3, 2)),
    "ekf-fast": learner(fr.EKF.fast, fr.Elman(2, 3, 2), stride=3),
    "ekf-feedback": learner(fr.EKF, fr.OutputFeedback(1, 4), decoupled=True),
    "wogd-taps-delay": learner(fr.WOGD, fr.Elman(2, 7, taps=3), delay=3, scale=True, **PRESSED),
    "ragd-delay": learner(fr.RAGD, fr.OutputFeedback(2, 9, 2), delay=2, scale=True, trace=3),
    "wogd-long-taps": learner(fr.WOGD.fast, fr.Elman(2, 7, 2, long_taps=128), delay=3),
    "frozen-long-taps": frozen(fr.Elman(2, 7, 2, skip=True, long_taps=128)),
    "frozen-elman": frozen(fr.Elman(2, 7, 2, skip=True)),
    "frozen-feedback": frozen(fr.OutputFeedback(1, 5)),
    "forecaster": forecaster(2, 2, horizon=3),
    "forecaster-small": forecaster(0, size="small"),
    "forecaster-labels": forecaster(2, 3, delay=2, feed_target=False, **ENTROPY),
    "forecaster-ragd": forecaster(1, learner="ragd", horizon=2),
}


def cases(keep=lambda case: True):
    """Runs a test on each case that `keep` accepts."""
    chosen = {name: case for name, case in CASES.items() if keep(case)}
    return pytest.mark.parametrize("case", chosen.values(), ids=chosen)


every_model = cases()
every_learner = cases(lambda case: case.learns and not case.raw)
learning = cases(lambda case: case.learns)
with_inputs = cases(lambda case: case.n_inputs)


def snapshot(model):
    """Everything that a model would save, in a form that == compares."""
    header, arrays = model._snapshot()
    return json.dumps(header), {name: array.tobytes() for name, array in arrays.items()}
