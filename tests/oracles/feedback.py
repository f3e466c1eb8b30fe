"""The network of Wu, Yang and Song (2008), which feeds its own delayed outputs back."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit as sigmoid


class Moment(NamedTuple):
    """Everything that the network computed on one row."""

    u: np.ndarray  # input
    x: np.ndarray  # regressors
    phi: np.ndarray  # hidden units
    slope: np.ndarray  # their derivatives
    P: np.ndarray  # V diag(slope)
    y: np.ndarray  # output


class Feedback:
    def __init__(self, network, outputs=None):
        self.network = network
        p, m, o = network.n_inputs, network.n_hidden, network.n_outputs
        self.first_output = p * len(network.input_taps)
        n = self.first_output + o * len(network.output_taps) + network.bias
        fed_back = np.zeros(o) if outputs is None else np.asarray(outputs, dtype=float)
        self.blank = Moment(*map(np.zeros, [p, n, m, m, (o, m)]), fed_back)
        self.history = []

    def ago(self, delay):
        """The row `delay` steps before the newest."""
        return self.history[-1 - delay] if delay < len(self.history) else self.blank

    def blocks(self, W):
        """Each output tap d, with the block of W that multiplies y(k - d)."""
        o = self.network.n_outputs
        for place, delay in enumerate(self.network.output_taps):
            start = self.first_output + place * o
            yield delay, W[:, start : start + o]

    def advance(self, weights, u):
        net = self.network
        inputs = [self.ago(d - 1).u if d else u for d in net.input_taps]
        outputs = [self.ago(d - 1).y for d in net.output_taps]
        x = np.concatenate([*inputs, *outputs, [1.0] * net.bias])
        z = net.slope * weights["W"] @ x
        phi, slope = sigmoid(z), net.slope * sigmoid(z) * sigmoid(-z)
        self.history.append(Moment(u, x, phi, slope, weights["V"] * slope, weights["V"] @ phi))
        return self.history[-1]


def has_feedback(network):
    return type(network).__name__ == "OutputFeedback"
