"""Truncated backpropagation through time (Williams and Peng, 1990) on the newest loss."""

import numpy as np

from .cells import backpropagate, cell_of, features, read_out, replay, with_bias
from .feedback import Feedback, has_feedback
from .learner import Learner, flatten, unflatten


class CellUnrolling:
    """Replays the newest row and `depth` before it with the current weights."""

    def __init__(self, network, depth):
        self.network, self.depth = network, depth
        self.cell, self.anchor = cell_of(network)
        self.inputs = []

    def advance(self, weights, x):
        if len(self.inputs) > self.depth:
            self.anchor = self.states[0]
            del self.inputs[0]
        self.inputs.append(with_bias(self.network, x))
        self.states, self.backs = replay(self.cell, weights, self.anchor, self.inputs)
        self.h = self.states[-1][: self.network.n_hidden]
        return read_out(weights, self.h, self.inputs[-1])

    def gradient(self, weights, by_logits):
        by_h = np.zeros((len(self.inputs), self.h.size))
        by_h[-1] = weights["C"].T @ by_logits
        through_cell = backpropagate(self.backs, by_h, self.anchor.size)
        direct = features(weights, self.h, self.inputs[-1]).items()
        return through_cell | {name: np.outer(by_logits, z) for name, z in direct}


class FeedbackUnrolling:
    """Goes back through stored activations with the current weights."""

    def __init__(self, network, depth, outputs):
        self.past, self.depth = Feedback(network, outputs), depth

    def advance(self, weights, u):
        return self.past.advance(weights, u).y

    def gradient(self, weights, by_logits):
        W, V = weights["W"], weights["V"]
        dW, dV = np.zeros_like(W), np.zeros_like(V)
        by_output = np.zeros((self.depth + 1, by_logits.size))
        by_output[0] = by_logits
        for age in range(min(self.depth + 1, len(self.past.history))):
            then = self.past.ago(age)
            by_sum = then.slope * (V.T @ by_output[age])
            dV += np.outer(by_output[age], then.phi)
            dW += np.outer(by_sum, then.x)
            for delay, W_d in self.past.blocks(W):
                if age + delay <= self.depth:
                    by_output[age + delay] += W_d.T @ by_sum
        return {"W": dW, "V": dV}


class TBPTT(Learner):
    def __init__(self, network, weights, *, depth, lr=None, optimizer="adam", loss="squared"):
        usual = (0.0004, 0.002) if has_feedback(network) else (0.002, 0.03)
        lr, self.epsilon = usual if lr is None else (lr, 1e-8)
        self.depth, self.lr, self.direction = depth, lr, getattr(self, optimizer)
        self.t, self.mean, self.power = 0, 0.0, 0.0
        super().__init__(network, weights, loss)

    def reset_state(self, *, outputs=None):
        if has_feedback(self.network):
            self.unrolling = FeedbackUnrolling(self.network, self.depth, outputs)
        else:
            self.unrolling = CellUnrolling(self.network, self.depth)

    def advance(self, x, y):
        return self.unrolling.advance(self.weights, x)

    def learn(self, error):
        gradient = flatten(self.unrolling.gradient(self.weights, -self.weight * error))
        moved = flatten(self.weights) - self.lr * self.direction(gradient)
        self.weights = unflatten(moved, self.weights)

    def sgd(self, gradient):
        return gradient

    def rmsprop(self, gradient):
        self.power = 0.99 * self.power + 0.01 * gradient**2
        return gradient / (np.sqrt(self.power) + self.epsilon)

    def adam(self, gradient):
        self.t += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.power = 0.999 * self.power + 0.001 * gradient**2
        return (
            self.mean
            / (1 - 0.9**self.t)
            / (np.sqrt(self.power / (1 - 0.999**self.t)) + self.epsilon)
        )
