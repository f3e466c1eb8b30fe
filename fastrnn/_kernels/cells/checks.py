"""Tries a cell out in Python, on the reference backend's vectors, so that nothing is compiled."""

import numbers
from typing import Any, NoReturn

import numpy as np

from ..machine.buffers import Array
from ..machine.reference.simd import Vector
from .base import Cell

_MOST_GATES = _MOST_MEMOS = 64
_N_POINTS, _NUDGE, _TOLERANCE = 256, 1e-6, 1e-6


def check_usable(cell: Any) -> None:
    """Refuse a cell that the engines could not run. Its derivatives are its own affair."""
    if not isinstance(cell, Cell):
        raise ValueError(f"cell() must return an instance of a subclass of Cell, not {cell!r}")
    ranges = {"n_gates": (1, _MOST_GATES), "n_states": (1, 2), "n_memos": (0, _MOST_MEMOS)}
    for name, (least, most) in ranges.items():
        count = getattr(cell, name, None)
        if not (type(count) is int and least <= count <= most):
            _fail(cell, f"{name} must be an int from {least} to {most}, not {count!r}")
    for name in ("sums_terms", "keeps_h"):
        if not isinstance(getattr(cell, name), bool):
            _fail(cell, f"{name} must be True or False, not {getattr(cell, name)!r}")

    # Vectors are filled up with spare units, which would otherwise come alive and learn unseen.
    zeros = np.zeros((len(_arguments(cell)), 1))
    after, memo = _forward(cell, zeros)
    if after.any():
        _fail(cell, f"forward must give a state of zero for arguments of zero, not {after[:, 0]}")
    if _backward(cell, after, zeros, after, memo).any():
        _fail(cell, "backward must give gradients of zero where d_after and the state are zero")


def check_derivatives(cell: Cell) -> None:
    """Compare `backward` with central differences, and the cell's declarations with `backward`."""
    names, rng = _arguments(cell), np.random.default_rng(0)
    points = rng.uniform(-1, 1, (len(names), _N_POINTS))
    points[: 2 * cell.n_gates] *= 2
    after, memo = _forward(cell, points)
    d_after = rng.normal(size=after.shape)
    found = _backward(cell, d_after, points, after, memo)

    faults = []
    for name, nudge, given in zip(names, _NUDGE * np.eye(len(names)), found, strict=True):
        up, down = (_forward(cell, points + sign * nudge[:, None])[0] for sign in (1, -1))
        expected = np.sum(d_after * (up - down), axis=0) / (2 * _NUDGE)
        if (at := _mismatch(given, expected)) is not None:
            faults.append(f"d_{name} is {given[at]:.7g} where it should be {expected[at]:.7g}")
    if faults:
        _fail(cell, f"backward is not the derivative of forward: {'; '.join(faults)}")

    d_fed, d_recurrent, d_before = _split(cell, found)
    if cell.sums_terms and _mismatch(d_fed.ravel(), d_recurrent.ravel()) is not None:
        _fail(cell, "sums_terms must be False, since d_fed differs from d_recurrent")
    if not cell.keeps_h and d_before[0].any():
        _fail(cell, "keeps_h must be True, since d_before[0] is not zero")


def _mismatch(given: Array, expected: Array) -> int | None:
    """Where they differ most, if they do. One point may straddle a kink, as `abs` has."""
    errors = np.nan_to_num(np.abs(given - expected) / (1 + np.abs(expected)), nan=np.inf)
    is_wrong = np.count_nonzero(errors > _TOLERANCE) > 1 or np.isinf(errors).any()
    return int(errors.argmax()) if is_wrong else None


def _arguments(cell: Cell) -> list[str]:
    """The vectors that `forward` takes, by name."""
    counts = {"fed": cell.n_gates, "recurrent": cell.n_gates, "before": cell.n_states}
    return [f"{name}[{i}]" for name, count in counts.items() for i in range(count)]


def _split(cell: Cell, arguments: Array) -> list[Array]:
    return np.split(arguments, [cell.n_gates, 2 * cell.n_gates])


def _forward(cell: Cell, arguments: Array) -> list[Array]:
    return _call(cell, "forward", _split(cell, arguments), after="n_states", memo="n_memos")


def _backward(cell: Cell, d_after: Array, arguments: Array, after: Array, memo: Array) -> Array:
    given = [d_after, _split(cell, arguments)[2], after, memo]
    results = {"d_fed": "n_gates", "d_recurrent": "n_gates", "d_before": "n_states"}
    return np.concatenate(_call(cell, "backward", given, **results))


def _call(cell: Cell, method: str, arguments: list[Array], **lengths: str) -> list[Array]:
    """Each argument and result is a matrix, with a row for each vector of the tuple."""
    try:
        with np.errstate(all="ignore"):
            results = getattr(cell, method)(*[tuple(map(Vector, rows)) for rows in arguments])
    except Exception as error:
        raise ValueError(
            f"{type(cell).__name__}.{method} fails with {error!r}. Its arguments are tuples of "
            "vectors, which have + - * /, abs, whole powers, and fastrnn.cells.tanh and sigmoid"
        ) from error
    if not (isinstance(results, tuple) and len(results) == len(lengths)):
        _fail(cell, f"{method} must return the tuples {', '.join(lengths)}")
    for (name, declared), result in zip(lengths.items(), results, strict=True):
        count = getattr(cell, declared)
        if not (isinstance(result, tuple) and len(result) == count):
            _fail(cell, f"{method} must return {name} as a tuple of {declared}={count} vectors")
        for i, value in enumerate(result):
            if not (isinstance(value, Vector) and value.values.dtype == float):
                hint = ": for zero, write 0.0 * before[0]" * isinstance(value, numbers.Real)
                _fail(cell, f"{method} must return a vector of numbers as {name}[{i}]{hint}")
    width = arguments[0].shape[1]
    return [np.reshape([v.values for v in result], (len(result), width)) for result in results]


def _fail(cell: Cell, fault: str) -> NoReturn:
    raise ValueError(f"{type(cell).__name__}.{fault}")
