"""Runs a JAX step function over blocks of rows, as fast as XLA allows on one core.

Import this before anything starts JAX's backend, which reads `XLA_FLAGS` once.
"""

import copy
import os
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np

from . import XLA_FLAGS

os.environ.setdefault("XLA_FLAGS", " ".join(XLA_FLAGS))
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


class Scan:
    """`jit` of a `lax.scan`. Copies share the compiled code, and each has its own state."""

    def __init__(self, step: Callable, state: Any, unroll: int = 1) -> None:
        self.state = state
        self.scan = jax.jit(lambda state, rows: jax.lax.scan(step, state, rows, unroll=unroll))

    def __deepcopy__(self, memo: dict) -> Self:
        return copy.copy(self)  # JAX's arrays are immutable

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        self.state, predictions = self.scan(self.state, (X, y))
        return np.asarray(predictions)
