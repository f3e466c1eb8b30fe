"""What the oracles share: the predict-then-learn loop and the trace."""

import numpy as np

from . import losses


class Learner:
    """Subclasses define `reset_state`, `advance(x, y)`, giving the logits, and `learn(error)`."""

    def __init__(self, network, weights, loss="squared"):
        self.network, self.loss = network, loss
        self.weights = {name: np.array(w, dtype=float) for name, w in weights.items()}
        self.records = []
        self.reset_state()

    def step(self, x, y=None, *, learn=True, weight=1.0):
        self.weight = weight if learn else 0.0
        if y is not None:
            self.known = ~np.isnan(y)
            y = y if (self.known.any() if self.loss == "squared" else self.known.all()) else None
        logits = self.advance(np.asarray(x, dtype=float), y if self.weight else None)
        guess = self.guess = losses.prediction(self.loss, logits)
        record = {"row": len(self.records), "loss": np.nan}
        if y is not None:
            record["loss"] = losses.value(self.loss, logits, y)
            if self.weight:
                record |= self.learn(np.nan_to_num(y - guess)) or {}
        record |= {f"norm_{name}": np.linalg.norm(w) for name, w in self.weights.items()}
        self.records.append(record)
        return guess

    def run(self, X, y=None, *, learn=True, weight=1.0):
        """Predictions, (T, n_outputs), for X (T, n_inputs) and y (T, n_outputs)."""
        targets = [None] * len(X) if y is None else y
        rows = zip(X, targets, np.broadcast_to(weight, len(X)), strict=True)
        return np.array([self.step(x, y, learn=learn, weight=w) for x, y, w in rows])

    @property
    def trace(self):
        """Every recorded quantity by row, NaN where a row has none."""
        names = set().union(*self.records)
        return {name: np.array([r.get(name, np.nan) for r in self.records]) for name in names}


def flatten(weights):
    """One vector, in the order W, U, b, C, D or W, V."""
    return np.concatenate([weights[name].ravel() for name in "WUbCDV" if name in weights])


def unflatten(vector, like):
    names = [name for name in "WUbCDV" if name in like]
    parts = np.split(vector, np.cumsum([like[name].size for name in names])[:-1])
    return {name: part.reshape(like[name].shape) for name, part in zip(names, parts, strict=True)}
