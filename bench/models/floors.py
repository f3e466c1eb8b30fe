"""The multiply-adds that one step of each learner cannot do without.

Activation functions, optimisers and WOGD's projection are not counted, so each is a lower
bound. Nor are the forecaster's scaling, mixing and intervals.
"""

from typing import Any

import fastrnn as fr
from bench.kernels.peak import peak_rate
from fastrnn._runtime.arrays import export_state


def n_weights(model: Any) -> int:
    return sum(matrix.size for matrix in model.weights.values())


def _replay(model: Any, rows: int) -> int:
    """Forward, backward and W's gradient take W's size each; forward and U's gradient, U's."""
    return rows * (3 * model.weights["W"].size + 2 * model.weights["U"].size)


def _preconditioned(model: Any) -> int:
    """A forward step and least squares on each row, and the window's share of a step."""
    W, U = model.weights["W"], model.weights["U"]
    n, inner = W.shape[-1] + U.shape[-1], W.size + U.size
    step = (model.window + model.burn_in) * 2 * (W.size + inner) + inner * (n + W.shape[-1])
    return inner + 2 * n * n + step // model.stride


def _feedback_block(network: fr.OutputFeedback) -> int:
    """Entries of W that multiply past outputs."""
    return network.n_hidden * network.n_outputs * len(network.output_taps)


def _jacobian(model: Any) -> int:
    """The prediction, and its Jacobian by all weights."""
    network, weights, total = model.network, model.weights, n_weights(model)
    outputs = network.n_outputs
    if isinstance(network, fr.OutputFeedback):
        loops = outputs * _feedback_block(network)
        return total + loops + outputs * total * (1 + outputs * len(network.output_taps))
    # The gates merge into one matrix for each part of the state that h acts on.
    parts, n = (2 if isinstance(network, fr.LSTM) else 1), network.n_hidden
    hidden = weights["W"].size + weights["U"].size
    return total + hidden * (parts * n * n + outputs * n)


def _filters(forecaster: fr.Forecaster) -> int:
    """Its covariances and RTRL's sensitivities, in float64's terms: a float32 counts as half."""
    work = 0
    for name, array in export_state(forecaster._handle.memory).items():
        if name.endswith(".factor"):  # one product and two updates with its triangle
            work += 3 * array.nbytes // 2
        elif name.endswith(".tiles"):  # a triangle's update, and its product from both sides
            work += 3 * array.nbytes
        elif name.endswith(".sensitivities"):
            work += len(array) * array.nbytes
    return work // 8


def multiply_adds(model: Any) -> int:
    if isinstance(model, fr.Forecaster):
        return _filters(model)
    network, total = model.network, n_weights(model)
    if isinstance(model, fr.WOGD) and model.precondition:
        return _preconditioned(model)
    if isinstance(model, fr.WOGD):
        return _replay(model, model.window + model.burn_in)
    if isinstance(model, fr.RAGD):
        # Forward and update, then P, |P|² and Pᵀe, and two traces for each tap.
        return 2 * total + 3 * model.weights["V"].size + 2 * _feedback_block(network)
    if isinstance(model, fr.TBPTT):
        if not isinstance(network, fr.OutputFeedback):
            return _replay(model, model.depth + 1)
        return total + (model.depth + 1) * (total + model.weights["V"].size)
    if isinstance(model, fr.RTRL):
        return _jacobian(model) + network.n_outputs * total
    if model.stride > 1:  # one triangle of JᵀJ, and a row's share of the factorisation
        return _jacobian(model) + network.n_outputs * total**2 // 2 + total**3 // (6 * model.stride)
    # For each output, P h and the update of one triangle of each block of P.
    block = model._rule.covariance.block
    return _jacobian(model) + network.n_outputs * total * (3 * block + 1) // 2


def against_floor(model: Any, microseconds: float) -> dict[str, float]:
    """The time that a row would take at the core's peak, and that as a share of its real time."""
    floor = 1e6 * multiply_adds(model) / peak_rate(getattr(model, "dtype", "float64"))
    return {"floor": floor, "% of peak": 100 * floor / microseconds}
