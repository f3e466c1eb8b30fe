"""What a user of a streaming loop would pick instead, each in a range of settings.

A peer is a function from tapped, standardised rows to predictions, each made before its target.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench.peers.filters import nlms, rls

Peer = Callable[[np.ndarray, np.ndarray], np.ndarray]


def adaptive_filter(kind: str, mu: float, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    import padasip

    regressors, make = np.column_stack([X, np.ones(len(X))]), getattr(padasip.filters, kind)
    filters = (make(regressors.shape[1], mu=mu, w="zeros") for _ in y.T)
    return np.column_stack([f.run(d, regressors)[0] for f, d in zip(filters, y.T, strict=True)])


def reservoir(gain: float, forgetting: float, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """100 units, whose readout sees the inputs too."""
    from reservoirpy.nodes import RLS, Reservoir

    scaling = gain / np.sqrt(X.shape[1])
    bias = np.random.default_rng(0).uniform(-0.5, 0.5, 100)
    units = Reservoir(100, sr=0.9, input_scaling=scaling, input_connectivity=1, bias=bias, seed=0)
    # The states do not depend on the readout, so they may take the fast way, all at once.
    states, readout = np.column_stack([units.run(X), X]), RLS(alpha=0.01, forgetting=forgetting)
    readout.initialize(states, y)
    predictions = np.empty_like(y)
    for t in range(len(y)):
        predictions[t] = readout.step(states[t])  # what partial_fit returns has seen the target
        readout.partial_fit(states[t : t + 1], y[t : t + 1])
    return predictions


def gru(lr: float, X: np.ndarray, y: np.ndarray, block: int = 16) -> np.ndarray:
    """16 units and a skip. It predicts a block of rows, and then takes a step of Adam on them."""
    import torch

    torch.manual_seed(0)
    rnn, head = torch.nn.GRU(X.shape[1], 16), torch.nn.Linear(16 + X.shape[1], y.shape[1])
    adam = torch.optim.Adam([*rnn.parameters(), *head.parameters()], lr, fused=True)
    state, predictions = torch.zeros(1, 16), []
    for x, target in zip(*(torch.tensor(a).float().split(block) for a in (X, y)), strict=True):
        hidden, state = rnn(x, state.detach())
        guess = head(torch.cat([hidden, x], dim=1))
        adam.zero_grad()
        torch.nn.functional.mse_loss(guess, target).backward()
        adam.step()
        predictions.append(guess.detach())
    return torch.cat(predictions).numpy()


# By name: the library that it needs, and its settings.
PEERS: dict[str, tuple[str, list[Peer]]] = {
    "compiled NLMS": ("numba", [partial(nlms, mu) for mu in (0.003, 0.01, 0.05, 0.2, 0.8, 1.3)]),
    "compiled RLS": (
        "numba",
        [partial(rls, 0.01, kept, delay=0) for kept in (0.5, 0.8, 0.97, 0.99, 0.999, 0.9999)],
    ),
    "padasip NLMS": (
        "padasip",
        [partial(adaptive_filter, "FilterNLMS", mu) for mu in (0.01, 0.05, 0.2, 0.8, 1.3)],
    ),
    "padasip RLS": (
        "padasip",
        [partial(adaptive_filter, "FilterRLS", mu) for mu in (0.9, 0.99, 0.999, 0.9999)],
    ),
    "reservoirpy": (
        "reservoirpy",
        [partial(reservoir, gain, kept) for gain in (0.1, 0.6) for kept in (0.99, 0.999, 0.9999)],
    ),
    "PyTorch GRU": ("torch", [partial(gru, lr) for lr in (0.001, 0.004, 0.015, 0.04)]),
}
