"""Keeps a network's state from running away to an attractor that the plant does not have."""

from typing import Any

from ..engines.base import CellEngine
from ..machine import Part, inline, scratch, state, vectors

RATE = 1 / 1024  # at which the usual state follows the state


class Tether(Part):
    """Pulls towards the usual state. Zero would not do: a trained network may never go near it."""

    def __init__(self, engine: Any) -> None:
        # A network that feeds back only its outputs has no state of its own to lose.
        self.state = engine.before if isinstance(engine, CellEngine) else scratch((0, 1))
        self.usual = state(self.state.shape, self.state.dtype)

    @inline
    def observe(self, n_rows: int) -> None:
        rate = max(RATE, 1 / n_rows)
        for part in range(len(self.state)):
            for j in vectors(self.state):
                self.usual[part, j] += rate * (self.state[part, j] - self.usual[part, j])

    @inline
    def pull(self, share: float) -> float:
        """That share of the way back. Returns the factor by which the sensitivities shrink."""
        for part in range(len(self.state)):
            for j in vectors(self.state):
                self.state[part, j] += share * (self.usual[part, j] - self.state[part, j])
        return 1 - share if len(self.state) else 1.0
