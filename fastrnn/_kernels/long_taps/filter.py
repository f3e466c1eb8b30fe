"""What the stage sees of long taps: a filter that is absent, fixed, or learning."""

import math
from typing import Any

import numpy as np

from ..engines.base import Sizes
from ..machine import Lifetime, Memory, Part, PartList, Tensor, inline, kernel, scratch, state
from ..rules.base import Rule
from ..rules.frozen import FrozenRule
from .fit import MEMORY, Fit
from .kalman import BLOCK, Spectra
from .past import Past


class NoFilter(Part):
    """For a network without long taps, at no cost. It lists what every filter does."""

    cost = 0  # multiply-adds in a step, roughly

    @property
    def weights(self) -> dict[str, Any]:
        return {}

    def adopt_weights(self, memory: Memory) -> None:
        """Go on from those that were just set."""

    def starting_after(self, rows: Any) -> dict[Any, Any]:
        """The values that buffers take when a sequence starts after these rows of inputs."""
        return {}

    @inline
    def predict(self, x: Tensor, row: Tensor, is_present: bool) -> None:
        """Put a guess for each output in x. If targets come late, a row may be a present one."""

    @inline
    def mixed(self, o: int, networks: Any, guess: Any) -> Any:
        """The model's answer, given the network's and the filter's."""
        return networks

    @inline
    def answer(self, o: int, networks: float) -> float:
        return networks

    @inline
    def advance(self, row: Tensor, y: Tensor, networks: Tensor, weight: float) -> bool:
        """Follows `predict`. False if the filter has diverged."""
        return True

    @inline
    def move_present_on(self, row: Tensor) -> None:
        pass

    @inline
    def convert(self, column: int, is_target: bool, change: tuple[float, float]) -> None:
        pass

    @inline
    def start_afresh(self) -> None:
        pass

    @inline
    def taps_have_moved(self) -> None:
        """Must follow any change of F, since part of the next guesses is found in advance."""

    @inline
    def roll_out(self, frame: Any, X: Tensor, guesses: Tensor, n_steps: int) -> None:
        """Fill in the guesses for candidates of so many steps each, and change nothing."""

    @inline
    def slope(self, o: int, i: int, age: int) -> float:
        """Of a guess by an input of that many rows before."""
        return 0.0


class FixedFilter(NoFilter):
    """The guess is g = F * x + f, and the answer is the network's, moved a share s towards g."""

    def __init__(self, sizes: Sizes, is_delayed: bool) -> None:
        n_inputs, n_outputs, dtype = sizes.n_inputs, sizes.n_outputs, sizes.dtype
        self.F = state((n_outputs, n_inputs, sizes.long_taps), dtype)
        self.f, self.s = (state(n_outputs, dtype, registers=0) for _ in range(2))
        self.first_column, self.is_delayed = n_inputs * sizes.taps, is_delayed
        self.past = Past(self.F, Lifetime.SEQUENCE)
        self.present = Past(self.F, Lifetime.SEQUENCE) if is_delayed else self.past
        self.imagined = Past(self.F, Lifetime.SCRATCH)
        self.row, self.guesses = scratch(n_inputs), scratch(n_outputs)
        self.cost = 4 * n_outputs * n_inputs * sizes.long_taps

    @property
    def weights(self) -> dict[str, Any]:
        return {"F": self.F, "f": self.f, "s": self.s}

    def starting_after(self, rows: Any) -> dict[Any, Any]:
        return self.past.holding(rows) | self.present.holding(rows)

    @inline
    def _guess(self, out: Tensor, row: Tensor, past: Any) -> None:
        past.convolve(out, row)
        for o in range(len(self.F)):
            out[o] += self.f[o]

    @inline
    def taps_have_moved(self) -> None:
        self.past.n_ahead = self.present.n_ahead = 0

    @inline
    def predict(self, x: Tensor, row: Tensor, is_present: bool) -> None:
        self._guess(self.guesses, row, self.present if is_present else self.past)
        for o in range(len(self.F)):
            x[self.first_column + o] = self.guesses[o]

    @inline
    def mixed(self, o: int, networks: Any, guess: Any) -> Any:
        return networks + self.s[o] * (guess - networks)

    @inline
    def answer(self, o: int, networks: float) -> float:
        return float(self.mixed(o, networks, self.guesses[o]))

    @inline
    def advance(self, row: Tensor, y: Tensor, networks: Tensor, weight: float) -> bool:
        self.past.push(row)
        return True

    @inline
    def move_present_on(self, row: Tensor) -> None:
        self.present.push(row)

    @inline
    def convert(self, column: int, is_target: bool, change: tuple[float, float]) -> None:
        self._convert_rows(column, is_target, change)

    @inline
    def _convert_rows(self, column: int, is_target: bool, change: tuple[float, float]) -> None:
        self.taps_have_moved()
        if not is_target:
            self.past.convert(column, change)
            if self.is_delayed:
                self.present.convert(column, change)

    @kernel
    def roll_out(self, frame: Any, X: Tensor, guesses: Tensor, n_steps: int) -> None:
        for row in range(len(X)):
            if row % n_steps == 0:
                self.imagined.become(self.present)
            frame.scale_as_given(self.row, X[row])
            self._guess(guesses[row], self.row, self.imagined)
            self.imagined.push(self.row)

    @inline
    def slope(self, o: int, i: int, age: int) -> float:
        return float(self.F[o, i, age]) if 0 <= age < self.F.shape[2] else 0.0


class LearningFilter(FixedFilter):
    """It learns from its own errors, and never from the network's."""

    def __init__(self, sizes: Sizes, is_delayed: bool) -> None:
        super().__init__(sizes, is_delayed)
        shape = sizes.n_inputs, sizes.long_taps // BLOCK
        self.spectra = Spectra(*shape)
        self.fits = PartList([Fit(*shape) for _ in range(sizes.n_outputs)])
        # This outlasts a sequence, or one shorter than a block would teach nothing.
        self.n_in_block = state((), np.int64, below=BLOCK)

    def adopt_weights(self, memory: Memory) -> None:
        for fit, taps, offset in zip(self.fits.parts, memory[self.F], memory[self.f], strict=True):
            assert isinstance(fit, Fit)
            memory[fit.level][...], memory[fit.count][...] = offset, MEMORY * taps.any()

    @kernel
    def advance(self, row: Tensor, y: Tensor, networks: Tensor, weight: float) -> bool:
        self.past.push(row)
        age, is_sound = BLOCK - 1 - self.n_in_block, True
        self.n_in_block = self.n_in_block + 1 if age else 0
        if not age:
            self.spectra.take_block(self.past)
        for o in range(len(self.F)):
            fit, teaches = self.fits[o], weight > 0 and not math.isnan(y[o])
            if teaches:
                is_sound &= self._step_if_due(o)
                fit.observe(age, row, y[o], (self.guesses[o], float(networks[o])), weight)
            if not age and fit.block_weight > 0:
                fit.end_block(self.F[o], self.spectra)
                is_sound &= not teaches or self._step_if_due(o)
        return is_sound

    @inline
    def _step_if_due(self, o: int) -> bool:
        fit = self.fits[o]
        if not fit.is_due:
            return True
        fit.take_step(self.F[o])
        self.taps_have_moved()
        self.f[o], self.s[o] = fit.offset(self.F[o]), fit.record.filters_share()
        return bool(abs(self.f[o]) < math.inf)

    @kernel
    def convert(self, column: int, is_target: bool, change: tuple[float, float]) -> None:
        self._convert_rows(column, is_target, change)
        if is_target:
            self.fits[column].convert_target(self.F[column], change)
            self.f[column] = self.fits[column].offset(self.F[column])
            return
        self.spectra.convert(column, change)
        for o in range(len(self.F)):
            gained = self.fits[o].convert_input(self.F[o], column, change)
            self.f[o] += gained

    @inline
    def start_afresh(self) -> None:
        for o in range(len(self.fits)):
            self.fits[o].kalman.start_afresh()


def filter_for(rule: Rule, is_delayed: bool) -> NoFilter:
    sizes = rule.engine._sizes
    kind = FixedFilter if isinstance(rule, FrozenRule) else LearningFilter
    return kind(sizes, is_delayed) if sizes.long_taps else NoFilter()
