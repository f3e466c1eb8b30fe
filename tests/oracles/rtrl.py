"""Real-time recurrent learning (Williams and Zipser, 1989), plain and normalised."""

import numpy as np

from .cells import cell_of, features, read_out, with_bias
from .feedback import Feedback, has_feedback
from .learner import Learner, flatten, unflatten


class CellSensitivity:
    """Carries a cell's state, and the state's Jacobian by W and U."""

    def __init__(self, network, weights):
        self.network = network
        self.cell, self.state = cell_of(network)
        n_inner = sum(weights[name].size for name in "WUb" if name in weights)
        self.S = np.zeros((self.state.size, n_inner))

    def advance(self, weights, x):
        x = with_bias(self.network, x)
        self.state, back = self.cell(weights, self.state, x)
        rows = [back(unit) for unit in np.eye(self.state.size)]
        by_state = np.array([d_state for d_state, _ in rows])
        direct = np.array([flatten(by_weights) for _, by_weights in rows])
        self.S = by_state @ self.S + direct
        C, n = weights["C"], self.network.n_hidden
        h = self.state[:n]
        by_readout = [np.kron(np.eye(len(C)), z) for z in features(weights, h, x).values()]
        return read_out(weights, h, x), np.hstack([C @ self.S[:n], *by_readout])

    def move_state_with(self, step):
        self.state = self.state + np.clip(self.S @ step[: self.S.shape[1]], -1, 1)


class FeedbackSensitivity:
    """Carries the past outputs, and their Jacobians by W and V."""

    def __init__(self, network, outputs):
        self.past, self.jacobians = Feedback(network, outputs), []

    def advance(self, weights, u):
        now = self.past.advance(weights, u)
        S = np.hstack([np.kron(now.P, now.x), np.kron(np.eye(now.y.size), now.phi)])
        for delay, W_d in self.past.blocks(weights["W"]):
            if delay <= len(self.jacobians):
                S += now.P @ W_d @ self.jacobians[-delay]
        self.jacobians.append(S)
        return now.y, S

    def move_state_with(self, step):
        self.past.history = [
            moment._replace(y=moment.y + np.clip(S @ step, -1, 1))
            for moment, S in zip(self.past.history, self.jacobians, strict=True)
        ]


class JacobianLearner(Learner):
    """Keeps `jacobian`, of the newest logits by the flattened weights."""

    def reset_state(self, *, outputs=None):
        if has_feedback(self.network):
            self.sensitivity = FeedbackSensitivity(self.network, outputs)
        else:
            self.sensitivity = CellSensitivity(self.network, self.weights)

    def advance(self, x, y):
        self.logits, self.jacobian = self.sensitivity.advance(self.weights, x)
        return self.logits

    def move(self, step):
        self.weights = unflatten(flatten(self.weights) + step, self.weights)


class RTRL(JacobianLearner):
    def __init__(self, network, weights, *, lr=None, normalizer=None, loss="squared"):
        super().__init__(network, weights, loss)
        self.lr, self.normalizer = lr, normalizer

    def learn(self, error):
        lr, power = self.lr, self.weight * np.sum(self.jacobian[self.known] ** 2)
        if lr is None:
            lr = min(0.02, 0.25 / power) if power else 0.02
        if self.normalizer is not None:
            denominator = self.normalizer + power
            lr = 1 / denominator if denominator else 0.0
        self.move(self.weight * lr * self.jacobian.T @ error)
