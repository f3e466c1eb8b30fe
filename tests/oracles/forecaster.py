"""Naive versions of the forecaster's numerical parts."""

import numpy as np


def ridge(features, targets, variances, penalties):
    """The weights of a regression on all rows at once."""
    weighted = features.T / variances
    return np.linalg.solve(weighted @ features + np.diag(penalties), weighted @ targets)


def kalman(jacobians, targets, precision, prior, drift, block):
    """The weights after each row of a filter that drops the covariances between blocks."""
    n = jacobians.shape[1]
    groups = np.arange(n) // block
    weights, covariance, path = np.zeros(n), prior * np.eye(n), []
    for h, target in zip(jacobians, targets, strict=True):
        gain = covariance @ h
        variance = 1 / precision + h @ gain
        weights = weights + gain * (target - h @ weights) / variance
        covariance -= np.outer(gain, gain) * (groups[:, None] == groups) / variance
        np.fill_diagonal(covariance, np.minimum(covariance.diagonal() + drift, prior))
        path.append(weights)
    return np.array(path)


def ranked_blend(guesses, targets, discount, power):
    """The blend of the last row's guesses, by the experts' discounted errors on the others."""
    ages = np.arange(len(targets) - 1)[::-1]
    losses = discount**ages @ (guesses[:-1] - targets[:-1, None]) ** 2
    return np.average(guesses[-1], weights=losses**-power)
