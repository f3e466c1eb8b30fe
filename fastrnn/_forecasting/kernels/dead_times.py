"""Finds inputs that act later than the regressions look back."""

from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, Tensor, inline, kernel, state, vectors
from .inputs import Inputs
from .least_squares import NestedRls
from .numbers import clipped_ratio

TAPS = 8  # in a window

_LEAD = 2  # taps before the one at which the effect was found
_MEMORY = 5000.0  # rows
_REVIEW = 64  # rows between two searches
_PROOF = 5.0**2  # a squared t-statistic


class DeadTimeSpec(NamedTuple):
    n_windows: int = 0
    longest: int = 0  # the lags that are searched, a multiple of 16


class DeadTimes(Part):
    """Windows of taps on the inputs' past, placed where its changes explain a regression's errors.

    The sum of their products is judged by the sum of its squared terms. So it takes many rows to
    place a window, and no coincidence of two spikes can.
    """

    def __init__(self, spec: DeadTimeSpec, n_inputs: int, n_near: int) -> None:
        """The regression has `n_near` changes of each input already, and ends with the windows."""
        n, searched = spec.n_windows, (n_inputs * (spec.n_windows > 0), spec.longest)
        self.n_near = n_near
        self.columns = state(n, np.int64, registers=0, below=n_inputs)
        self.starts = state(n, np.int64, registers=0, below=spec.longest)  # 0 in a free window
        self.products = state(searched)  # column j is for the change j + 1 rows ago
        self.squares = state(searched)
        self.n_rows = state()  # behind them
        self.n_unreviewed = state()

    @inline
    def width(self) -> int:
        return TAPS * len(self.starts)

    @kernel
    def compute(self, inputs: Inputs, values: Tensor, sizes: Tensor) -> None:
        """Fill in the features of each window: its newest value, and the changes before that."""
        scaler = inputs.scaler
        for window in range(len(self.starts)):
            i, start, first = self.columns[window], self.starts[window], window * TAPS
            past, is_placed = inputs.histories[i].values()[max(start - 1, 0) :], 1.0 * (start > 0)
            values[first], sizes[first] = is_placed * past[0], is_placed * scaler.spread[i]
            for tap in range(1, TAPS):
                values[first + tap] = is_placed * (past[tap - 1] - past[tap])
                sizes[first + tap] = is_placed * scaler.pace[i]

    @kernel
    def learn(self, inputs: Inputs, rls: NestedRls, error: float, sizes: Tensor) -> None:
        """Take in the error of the regression's largest model. `sizes` are the windows' own."""
        error = clipped_ratio(error, rls.usual_error)
        for i in range(len(self.products)):
            past, pace = inputs.histories[i].values(), inputs.scaler.pace[i]
            weight, before = error / pace if pace > 0 else 0.0, past[1:]
            products, squares = self.products[i], self.squares[i]
            for j in vectors(products):
                product = weight * (past[j] - before[j])
                products[j] += product
                squares[j] += product * product
        self.n_rows += 1
        self.n_unreviewed += 1
        if self.n_unreviewed >= _REVIEW:
            self.n_unreviewed = 0.0
            self._review(rls, sizes)

    @kernel
    def _review(self, rls: NestedRls, sizes: Tensor) -> None:
        """Give the strongest effect that is proven a window, if it outdoes the weakest one's."""
        column, lag, strongest = 0, 0, _PROOF
        for i in range(len(self.products)):
            products, squares = self.products[i], self.squares[i]
            for j in range(max(self.n_near - 1, 0), len(products)):
                if products[j] ** 2 > strongest * squares[j] > 0 and not self._covers(i, j + 1):
                    column, lag, strongest = i, j + 1, products[j] ** 2 / squares[j]
        kept = 1 - _REVIEW / _MEMORY
        if lag > 0:
            first = len(rls.information) - self.width()
            window, worth = self._weakest(rls.weights[len(rls.orders) - 1, first:], sizes)
            if (rls.usual_error * self.products[column, lag - 1] / self.n_rows) ** 2 > worth:
                self.columns[window], self.starts[window] = column, max(lag - _LEAD, 1)
                rls.forget(first + window * TAPS, first + (window + 1) * TAPS)
                kept = 0.0
        self._fade(kept)

    @inline
    def _covers(self, column: int, lag: int) -> bool:
        covers = False
        for window in range(len(self.starts)):
            start = self.starts[window]
            covers |= self.columns[window] == column and 0 < start <= lag < start + TAPS - 1
        return bool(covers)

    @kernel
    def _weakest(self, weights: Tensor, sizes: Tensor) -> tuple[int, float]:
        """The window that adds the least variance to the prediction, and about how much."""
        weakest, least = 0, np.inf
        for window in range(len(self.starts)):
            worth = 0.0
            for j in range(window * TAPS, (window + 1) * TAPS):
                worth += (weights[j] * sizes[j]) ** 2
            if worth < least:
                weakest, least = window, worth
        return weakest, least

    @kernel
    def _fade(self, kept: float) -> None:
        self.n_rows *= kept
        for i in range(len(self.products)):
            products, squares = self.products[i], self.squares[i]
            for j in vectors(products):
                products[j] *= kept
                squares[j] *= kept * kept
