"""The losses. With its own link function, each has the gradient p - y in the logits."""

import math

from .elementary import exp_negative, sigmoid
from .machine import Tensor, inline, kernel, maximum, vectors, where, zeros

SQUARED, CROSS_ENTROPY = range(2)


@kernel
def _to_probabilities(logits: Tensor) -> None:
    if len(logits) == 1:
        odds = math.exp(-abs(logits[0]))
        logits[0] = (1.0 if logits[0] >= 0 else odds) / (1.0 + odds)
        return
    largest = _largest(logits)
    total = 0.0
    for o in range(len(logits)):
        logits[o] = math.exp(logits[o] - largest)
        total += logits[o]
    for o in range(len(logits)):
        logits[o] /= total


@inline
def _largest(logits: Tensor) -> float:
    largest: float = logits[0]
    for o in range(1, len(logits)):
        largest = max(largest, logits[o])
    return largest


@inline
def apply_link(loss: int, logits: Tensor) -> None:
    """Turn logits into predictions in place: a sigmoid or softmax for cross-entropy."""
    if loss == CROSS_ENTROPY:
        _to_probabilities(logits)


@kernel
def logits_to_errors(loss: int, logits: Tensor, targets: Tensor, weights: Tensor) -> None:
    """Turn each column of logits into weight · (p - y) in place, or into 0 where y is NaN."""
    for j in vectors(logits):
        if loss == CROSS_ENTROPY and len(logits) == 1:
            logits[0, j] = sigmoid(logits[0, j])
        elif loss == CROSS_ENTROPY:
            largest, total = logits[0, j], zeros(logits, j)
            for o in range(1, len(logits)):
                largest = maximum(largest, logits[o, j])
            for o in range(len(logits)):
                logits[o, j] = exp_negative(logits[o, j] - largest)
                total += logits[o, j]
            for o in range(len(logits)):
                logits[o, j] /= total
        for o in range(len(logits)):
            error = weights[j] * (logits[o, j] - targets[o, j])
            logits[o, j] = where(abs(targets[o, j]) >= 0.0, error, 0.0)


@kernel
def loss_value(loss: int, logits: Tensor, y: Tensor) -> float:
    """The loss, from the logits so that it stays finite where a probability rounds to 0."""
    total = 0.0
    if loss == SQUARED:
        for o in range(len(y)):
            total += 0.0 if math.isnan(y[o]) else 0.5 * (logits[o] - y[o]) * (logits[o] - y[o])
        return total
    largest = _largest(logits)
    if len(y) == 1:
        miss = largest * (1.0 - y[0]) if largest > 0 else -largest * y[0]
        return float(miss + math.log1p(math.exp(-abs(largest))))
    partition = 0.0
    for o in range(len(y)):
        partition += math.exp(logits[o] - largest)
        total += y[o] * (largest - logits[o])
    return total + math.log(partition)
