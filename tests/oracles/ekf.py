"""The extended Kalman filter over all weights (Singhal and Wu, 1989), full and decoupled."""

import math

import numpy as np

from .feedback import has_feedback
from .learner import flatten
from .rtrl import JacobianLearner


def groups(network, weights):
    """The group of each flattened weight: equal runs, of at most 128, along a line of all weights.

    For a cell, the line holds what feeds each unit of each gate, and then C. With output feedback
    it holds what each regressor feeds, and then V. A run is as long as one such set, if it can be.
    """
    W = weights["W"]
    if has_feedback(network):
        size = len(W)
        places = {"W": np.arange(W.size).reshape(-1, size).T}
    else:
        size = W.shape[-1] + weights["U"].shape[-1]
        by_unit = np.arange(W.size + weights["U"].size).reshape(-1, size)
        places = {"W": by_unit[:, : W.shape[-1]], "U": by_unit[:, W.shape[-1] :]}
    hidden = flatten(places)
    line = np.concatenate([hidden, np.arange(hidden.size, flatten(weights).size)])
    return line // math.ceil(size / math.ceil(size / 128))


class EKF(JacobianLearner):
    def __init__(
        self,
        network,
        weights,
        *,
        prior_variance,
        process_noise,
        measurement_noise,
        decoupled=False,
        loss="squared",
    ):
        super().__init__(network, weights, loss)
        self.prior_variance, self.process_noise = prior_variance, process_noise
        self.measurement_noise = measurement_noise
        self.P = prior_variance * np.eye(flatten(self.weights).size)
        self.absorb = self.by_groups if decoupled else self.jointly

    def learn(self, error):
        H, noise = self.jacobian, np.full(error.size, self.measurement_noise)
        if self.loss == "cross_entropy":
            # The probabilities are measured, each with its own slope and variance p(1 - p).
            noise = self.guess * (1 - self.guess)
            H = noise[:, None] * H
        seen = self.known
        step, P = self.absorb(self.P, H[seen], noise[seen] / self.weight, error[seen])
        self.move(step)
        self.P = (P + P.T) / 2
        np.fill_diagonal(self.P, np.minimum(P.diagonal() + self.process_noise, self.prior_variance))

    def jointly(self, P, H, noise, error):
        K = P @ H.T @ np.linalg.inv(H @ P @ H.T + np.diag(noise))
        return K @ error, P - K @ H @ P

    def by_groups(self, P, H, noise, error):
        """Puskorius and Feldkamp (1991), one output after another."""
        group, step = groups(self.network, self.weights), np.zeros(len(P))
        for h, variance, miss in zip(H, noise, error, strict=True):
            K = P @ h / (h @ P @ h + variance)
            step = step + K * (miss - h @ step)
            P = (P - np.outer(K, h @ P)) * (group[:, None] == group)
        return step, P
