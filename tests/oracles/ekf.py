"""The extended Kalman filter over all weights (Singhal and Wu, 1989), with a joint update."""

import numpy as np

from .learner import flatten
from .rtrl import JacobianLearner


class EKF(JacobianLearner):
    def __init__(self, network, weights, *, prior_variance, process_noise, measurement_noise):
        super().__init__(network, weights)
        self.prior_variance, self.process_noise = prior_variance, process_noise
        self.R = measurement_noise * np.eye(network.n_outputs)
        self.P = prior_variance * np.eye(flatten(self.weights).size)

    def learn(self, error):
        P, H = self.P, self.jacobian
        K = P @ H.T @ np.linalg.inv(H @ P @ H.T + self.R)
        self.move(K @ error)
        P = P - K @ H @ P
        self.P = (P + P.T) / 2
        np.fill_diagonal(self.P, np.minimum(P.diagonal() + self.process_noise, self.prior_variance))
