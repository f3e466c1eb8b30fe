"""A model's units as users see them, and the weights that carry them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.losses import SQUARED
from .._kernels.machine import Memory
from .._kernels.stage.frame import ABSURD
from .._kernels.stage.stage import Stage
from .._runtime.rows import Matrix, as_floats

Scale = bool | Literal["auto"]
GivenScaling = Mapping[str, ArrayLike] | None

_NAMES = "input_centre", "input_scale", "target_centre", "target_scale"
# Until a fixed frame has seen where its columns lie, only what is this many scales off is wild.
_UNSURVEYED = 1e6


class Scaling(dict[str, Matrix]):
    """A network sees (value - centre) / scale. The keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Matrix:
        if name not in _NAMES:
            raise AttributeError(name)
        return self[name]


def is_identity(scaling: Scaling) -> bool:
    return all(np.all(scaling[name] == name.endswith("scale")) for name in _NAMES)


class ScaledWeights(dict[str, Matrix]):
    """Weights that remember their units, so that a model made from them has those too."""

    def __init__(self, weights: Mapping[str, Any], scaling: Scaling) -> None:
        super().__init__(weights)
        self.scaling = scaling

    def copy(self) -> Self:
        return type(self)(self, self.scaling)

    def __or__(self, other: Any) -> Any:
        return type(self)({**self, **other}, self.scaling)


def read(stage: Stage, memory: Memory) -> Scaling:
    frames = stage.inputs.frame, stage.targets.frame
    arrays = [memory[buffer].copy() for frame in frames for buffer in (frame.centre, frame.scale)]
    for array in arrays:
        array.flags.writeable = False
    return Scaling(zip(_NAMES, arrays, strict=True))


def checked(stage: Stage, given: Any) -> Scaling:
    if not isinstance(given, Mapping) or set(given) != set(_NAMES):
        found = list(given) if isinstance(given, Mapping) else type(given).__name__
        raise ValueError(f"scaling must be a dict with the keys {list(_NAMES)}, not {found}")
    scaling = Scaling()
    for name in _NAMES:
        values = as_floats(f"scaling[{name!r}]", given[name])
        n = stage.n_inputs if name.startswith("input") else stage.n_outputs
        if values.shape not in ((), (n,)):
            raise ValueError(f"scaling[{name!r}] must have shape {(n,)}, not {values.shape}")
        least = 1 / ABSURD**2 if name.endswith("scale") else -ABSURD
        if not np.all((least <= values) & (values <= ABSURD)):
            raise ValueError(f"scaling[{name!r}] must lie between {least:g} and {ABSURD:g}")
        scaling[name] = np.broadcast_to(values, n)
    if stage.rule.loss != SQUARED and np.any(scaling.target_centre != 0) | np.any(
        scaling.target_scale != 1
    ):
        raise ValueError("labels are never scaled: scaling must have targets at 0 and 1")
    return scaling


def fix(stage: Stage, memory: Memory, scaling: Scaling) -> None:
    """Give a new model these units for good."""
    memory[stage.is_fixed][...] = True
    memory[stage.limits.surprise][...] = 0.0
    for side, name in ((stage.inputs, "input"), (stage.targets, "target")):
        centre, scale, frame = scaling[f"{name}_centre"], scaling[f"{name}_scale"], side.frame
        memory[frame.centre][...], memory[frame.scale][...] = centre, scale
        memory[frame.gain][...] = 1 / scale
        if side.n_surveyed:
            memory[side.unit_size.is_presumed][...] = False
            memory[frame.low][...] = centre - _UNSURVEYED * scale
            memory[frame.high][...] = centre + _UNSURVEYED * scale
