"""Finds the spells in which the targets rest because their inputs do."""

import math

import numpy as np

from ..._kernels.linalg import clear
from ..._kernels.machine import Part, inline, kernel, sequence, state
from .inputs import ASLEEP, Inputs
from .scaler import MATURE, USUAL, Scaler

_LEAST_ROWS = 16
_TARGET_WAITS, _INPUT_WAITS = 8.0, 1.5  # usual waits between two stirs, before a column rests
_OFFSET_MEMORY = 32.0  # rows
_LEAST_CHANGES = 16  # of an input, before its rest can explain anything
_ENDURANCE = 1 / 50  # small changes in one silence, over the square of the changes learned before


class Silence(Part):
    """A silence is neither a stuck sensor nor a new regime, and says nothing of the response.

    So its rows teach nothing, and the model meets the next burst as it left the last. A column
    stirs when it leaves a band around its last stir, which a floor of noise does not. A small
    signal that outlasts by far what was learned before it is a new regime after all.
    """

    def __init__(self, scaler: Scaler, inputs: Inputs, n_targets: int, is_possible: bool) -> None:
        n = (inputs.now.shape[0] + n_targets) * is_possible
        self.scaler, self.inputs = scaler, inputs
        self.is_on = sequence(dtype=np.int64)
        self.offsets = sequence(n_targets)  # the mean errors within it, which the guesses take up
        self.n_changes = sequence()  # of the targets, since one last stirred
        self.marks = sequence(n, registers=0, initial=np.nan)  # the values at the last stirs
        self.calm = sequence(n, registers=0)  # rows since then
        self.rates = state(n, registers=0)  # of stirs in a row, outside silences
        self.count = state()

    @kernel
    def follow(self, season: int, learn: bool) -> bool:
        """Follows each real row. True if a silence begins. A rest within a season is part of it."""
        scaler, n_inputs, was_on = self.scaler, len(self.inputs.now), self.is_on
        self.count = min(self.count + learn, scaler.memory)
        targets_rest, is_explained = True, False
        for i in range(len(self.marks)):
            self._follow_column(i, learn)
            if i < n_inputs:
                is_explained |= self._explains(i)
                continue
            self.n_changes = self.n_changes + (scaler.stillness[i] == 0) if self.calm[i] else 0.0
            if self.n_changes > _ENDURANCE * max(scaler.count[i], MATURE) ** 2:
                self.n_changes = math.inf
            targets_rest &= self._rests(i, _TARGET_WAITS) and scaler.count[i] >= MATURE
            targets_rest &= self.calm[i] > season or was_on > 0
            targets_rest &= self.n_changes < math.inf
        if not (targets_rest and is_explained):
            self._end()
        elif not was_on:
            self.is_on = True
            for i in range(len(self.marks)):
                scaler.dismiss_evidence(i, learn)
        return bool(self.is_on and not was_on)

    @inline
    def learn_offset(self, k: int, error: float) -> None:
        if self.is_on and not math.isnan(error):
            self.offsets[k] += error / _OFFSET_MEMORY

    @inline
    def roll_forward(self) -> None:
        """Move on by a row that is only forecast."""
        for i in range(len(self.inputs.now) * self.is_on):
            if self._stirs(i, self.inputs.now[i]):
                self._end()

    @inline
    def _follow_column(self, i: int, learn: bool) -> None:
        value = self.scaler.value(i, self.scaler.reading[i])
        stirs = self._stirs(i, value)
        if stirs and self.is_on and i < len(self.inputs.now) and self._explains(i):
            self._end()
        self.calm[i] += 1
        if stirs:
            self.marks[i], self.calm[i] = value, 0.0
        if learn:
            self.rates[i] += (stirs - self.rates[i]) / self.count

    @inline
    def _stirs(self, i: int, value: float) -> bool:
        scaler = self.scaler
        band = max(scaler.pace[i], scaler.spread[i] / 8) / (4 if i < len(self.inputs.now) else 1)
        is_usual = abs(value - scaler.centre[i]) <= USUAL * scaler.spread[i]
        return bool(not (is_usual and abs(value - self.marks[i]) <= band))

    @inline
    def _rests(self, i: int, waits: float) -> bool:
        return bool(self.calm[i] >= _LEAST_ROWS and self.calm[i] * self.rates[i] > waits)

    @inline
    def _explains(self, i: int) -> bool:
        """Whether input i rests, and the targets have not long got on without it."""
        matters = self.scaler.count[i] >= _LEAST_CHANGES and self.inputs.idle[i] <= ASLEEP
        return bool(matters and self._rests(i, _INPUT_WAITS))

    @kernel
    def _end(self) -> None:
        if self.is_on:
            self.is_on = False
            clear(self.offsets)
            for i in range(len(self.inputs.now), len(self.marks)):
                # A target may answer late, and must not pass for stuck until then.
                self.calm[i], self.scaler.stillness[i] = 1.0, 0.0
