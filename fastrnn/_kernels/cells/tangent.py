"""A cell's derivative in forward mode, by its own `backward`."""

from typing import Any

from ..machine import Vector, add_up, inline, splat, unrolled
from .base import Vectors


@inline
def tangent(part: int, cell: Any, step: tuple[Vectors, ...], moves: Vectors) -> Vector:
    """How a part of the state moves, given the moves of `forward`'s arguments, in their order.

    `step` holds the state before, the state after and the memos.
    """
    before, after, memo = step
    seed = unrolled(cell.n_states, _one_hot, (part, before[0]))
    d_fed, d_recurrent, d_before = cell.backward(seed, before, after, memo)
    return add_up(unrolled(cell._n_terms, _product, (d_fed + d_recurrent + d_before, moves)))


@inline
def _one_hot(i: int, hot: int, like: Vector) -> Vector:
    return splat(1.0 if i == hot else 0.0, like)


@inline
def _product(i: int, a: Vectors, b: Vectors) -> Vector:
    return a[i] * b[i]
