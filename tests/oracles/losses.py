"""Losses on the network's raw outputs. For each, the gradient is prediction - target."""

import numpy as np
from scipy import special


def prediction(loss, logits):
    if loss == "squared":
        return logits
    return special.expit(logits) if logits.size == 1 else special.softmax(logits)


def value(loss, logits, y):
    if loss == "squared":
        return 0.5 * np.nansum((logits - y) ** 2)
    if logits.size == 1:
        return -np.sum(y * special.log_expit(logits) + (1 - y) * special.log_expit(-logits))
    return -np.sum(y * special.log_softmax(logits))
