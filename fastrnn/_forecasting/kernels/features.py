"""The regressors of one target's linear experts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.machine import Part, constant, inline, kernel, scratch
from .numbers import CLIP, clipped
from .signals import Signals

BIAS, LEVEL, CHANGE, POWER, SEASON_CHANGE, SEASON_GAP, MEAN = range(7)


class Feature(NamedTuple):
    """With v the column's newest value (this row's input, or the last row's target):

    | Kind | Value |
    |---|---|
    | BIAS | 1 |
    | LEVEL | v |
    | CHANGE | the change that came `order` rows before the one that led to v |
    | POWER | v to the power `order`, with v clipped |
    | SEASON_CHANGE | the change a season before the row that is `order` rows before the next |
    | SEASON_GAP | v a season ago, less v |
    | MEAN | an input's running mean over 4 ** (`order` + 1) rows |
    """

    kind: int
    column: int = 0
    order: int = 0


class Features(Part):
    def __init__(self, features: Sequence[Feature], n_spare: int) -> None:
        """The caller fills in so many more, after these."""
        self.table = constant(features, np.int64, registers=0)
        self.values = scratch(len(features) + n_spare)
        self.sizes = scratch(len(features) + n_spare)  # usual magnitudes, which scale the prior

    @kernel
    def compute(self, signals: Signals) -> None:
        scaler = signals.scaler
        for j in range(len(self.table)):
            kind, column, order = self.table[j, 0], self.table[j, 1], self.table[j, 2]
            value = _past(signals, column, order if kind == CHANGE else 0)
            size = scaler.pace[column]
            if kind == CHANGE:
                value -= _past(signals, column, order + 1)
            elif kind == LEVEL:
                size = scaler.spread[column]
            elif kind == POWER:
                centre, spread = scaler.centre[column], scaler.spread[column]
                held = clipped(value, centre - CLIP * spread, centre + CLIP * spread)
                value = held * held * (held if order == 3 else 1.0)
                size = spread * spread * (spread if order == 3 else 1.0)
            elif kind == MEAN:
                value, size = signals.inputs.means[order, column], scaler.spread[column]
            elif kind == BIAS:
                value, size = 1.0, 0.03
            elif signals.silence.is_on:
                value = 0.0  # echoes of the last burst would drown it
            else:
                target = signals.targets[column - len(signals.inputs.now)]
                before = target.season.echo(target.lags.values(), order + 1)
                if kind == SEASON_GAP:
                    value = before - value
                else:
                    value = target.season.echo(target.lags.values(), order) - before
            self.values[j], self.sizes[j] = value, size


@inline
def _past(signals: Signals, column: int, age: int) -> float:
    n_inputs = len(signals.inputs.now)
    if column < n_inputs:
        return float(signals.inputs.at(column, age))
    return float(signals.targets[column - n_inputs].lags.at(age))
