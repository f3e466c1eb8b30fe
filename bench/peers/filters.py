"""NLMS and RLS as plain compiled loops, with an intercept and any number of outputs.

Each returns its predictions, made before their targets are seen, and allocates nothing in its loop.
"""

import numba
import numpy as np

# With forgetting, the covariance grows without limit in any direction that the inputs leave alone.
# It stops growing at this mean variance, which is far beyond what standardised rows need.
_MOST_VARIANCE = 1e8


@numba.njit(fastmath={"contract", "reassoc"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@numba.njit(fastmath={"contract"}, error_model="numpy")
def nlms(rate: float, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Normalised least mean squares. The intercept's constant input keeps the norm above zero."""
    weights, intercepts = np.zeros((y.shape[1], X.shape[1])), np.zeros(y.shape[1])
    predictions = np.empty_like(y)
    for t in range(len(y)):
        gain = rate / (_dot(X[t], X[t]) + 1)
        for k in range(y.shape[1]):
            predictions[t, k] = _dot(weights[k], X[t]) + intercepts[k]
            step = gain * (y[t, k] - predictions[t, k])
            intercepts[k] += step
            for i in range(X.shape[1]):
                weights[k, i] += step * X[t, i]
    return predictions


# Reassociation would cost the covariance its exact symmetry, and forgetting amplifies that error.
@numba.njit(fastmath={"contract"}, error_model="numpy")
def rls(ridge: float, forgetting: float, X: np.ndarray, y: np.ndarray, delay: int) -> np.ndarray:
    """Recursive least squares, which is ridge regression on the rows so far if `forgetting` is 1.

    Row t's target is learned after row t + `delay` is predicted, and a NaN is not learned. The
    outputs share one covariance.
    """
    n = X.shape[1]
    covariance, weights = np.eye(n + 1) / ridge, np.zeros((y.shape[1], n + 1))
    gain, predictions = np.empty(n + 1), np.empty_like(y)
    for t in range(len(y)):
        for k in range(y.shape[1]):
            predictions[t, k] = _dot(X[t], weights[k]) + weights[k, n]
        due = t - delay
        if due < 0 or np.isnan(y[due, 0]):
            continue

        x, trace = X[due], 0.0
        for i in range(n + 1):
            gain[i] = _dot(x, covariance[i]) + covariance[i, n]
            trace += covariance[i, i]
        kept = forgetting if trace < _MOST_VARIANCE * (n + 1) else 1.0
        scale = 1 / np.sqrt(kept + _dot(x, gain) + gain[n])
        for i in range(n + 1):
            gain[i] *= scale

        for k in range(y.shape[1]):
            guess = _dot(x, weights[k]) + weights[k, n] if delay else predictions[t, k]
            step = scale * (y[due, k] - guess)
            for i in range(n + 1):
                weights[k, i] += step * gain[i]
        growth = 1 / kept
        for i in range(n + 1):
            along = gain[i]
            for j in range(n + 1):
                covariance[i, j] = (covariance[i, j] - along * gain[j]) * growth
    return predictions
