"""No learning at all: a row costs one forward step."""

from typing import Any

from ..machine import Tensor, inline
from .base import Rule


class FrozenRule(Rule):
    def __init__(self, engine: Any, loss: int) -> None:
        super().__init__(engine, loss, trace=0)

    @inline
    def accepts(self, x: Tensor, y: Tensor) -> bool:
        return self.accepts_inputs(x)

    @inline
    def advance(self, y: Tensor, weight: float) -> bool:
        self.engine.commit()
        return True
