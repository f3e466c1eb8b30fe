"""The last stage, which trusts no other."""

import math
from typing import NamedTuple

from ..._kernels.machine import Part, inline, kernel, sequence
from .extent import Range
from .numbers import LARGEST, clipped


class GuardSpec(NamedTuple):
    margin: float = 0.5  # of the range, on each side
    memory: float = 20.0  # changes over which the model is compared with the last value
    tolerance: float = 1.2  # by this factor the model may be worse, and keep all the weight
    suspicion: float = 4.0  # the factor at which it starts again after a break
    worst: float = 30.0  # the largest factor that is remembered


class Guard(Part):
    """Mixes the model with the last true reading, and holds the result to a plausible range.

    It works in raw units, so that no fault of the scaling can reach it.
    """

    def __init__(
        self, spec: GuardSpec, bounds: tuple[float, float], follows: bool, season: int
    ) -> None:
        """`bounds` are the user's. Unless it `follows`, the last reading plays no part."""
        self.memory, self.tolerance, self.worst = spec.memory, spec.tolerance, spec.worst
        self.suspicion = spec.suspicion
        self.floor, self.ceiling = bounds
        self.follows = follows
        self.range = Range(spec.margin, season)
        self.losses = sequence(2, registers=0)  # root sums of squares: the model's, the reading's

    @inline
    def bounded(self, reading: float) -> float:
        return clipped(reading, self.floor, self.ceiling)

    @kernel
    def limits(self, last: float, steps: float) -> tuple[float, float]:
        present = last if self.follows and not math.isnan(last) else self.range.ends[0]
        if math.isnan(present):
            return -LARGEST, LARGEST
        lowest, highest = self.range.limits(present, steps)
        return lowest, highest

    @kernel
    def hold(self, proposal: float, last: float, steps: float) -> float:
        """The nearest plausible reading, `steps` rows after the last true one."""
        lowest, highest = self.limits(last, steps)
        if math.isnan(proposal):
            proposal = (lowest + highest) / 2 if math.isnan(last) else last
        return self.bounded(clipped(proposal, lowest, highest))

    @kernel
    def trust(self) -> float:
        """The model's weight beside the last reading: less than 1 if it has done worse."""
        allowed = self.tolerance * self.losses[1]
        if not self.follows or self.losses[0] <= allowed:
            return 1.0
        return float((allowed / self.losses[0]) ** 8)

    @kernel
    def mix(self, proposal: float, last: float) -> float:
        """Fall back on the last reading, as far as the model is not trusted."""
        trust, reach = self.trust(), self.tolerance * self.losses[1]
        if trust == 1 or math.isnan(last):
            return proposal
        return float(last + trust * clipped(proposal - last, -reach, reach))

    @kernel
    def compare(self, proposal: float, last: float, reading: float, spell: float) -> None:
        """Score both on a true reading. The target changes every `spell` rows."""
        kept = math.sqrt(1 - 1 / (self.memory * spell))
        self.losses[1] = math.hypot(kept * self.losses[1], reading - last)
        loss = math.hypot(kept * self.losses[0], reading - proposal)
        self.losses[0] = min(loss, self.worst * self.losses[1]) if self.losses[1] > 0 else loss

    @inline
    def doubt(self) -> None:
        """Start again from the last reading: the model has to prove itself."""
        self.losses[0] = max(self.losses[0], self.suspicion * self.losses[1])

    @inline
    def pardon(self) -> None:
        """Take the model to have done no worse than the last reading."""
        self.losses[0] = min(self.losses[0], self.losses[1])

    @inline
    def rescale(self, usual_change: float) -> None:
        """Forget the losses of an earlier regime."""
        self.losses[0] = self.losses[1] = usual_change
        self.doubt()
