"""A plain learner behind the forecaster's scaling and protection."""

import dataclasses
from collections.abc import Callable

from .._models.learners.base import Learner
from .._models.learners.ekf import EKF
from .._models.learners.ragd import RAGD
from .._models.learners.rtrl import RTRL
from .._models.learners.tbptt import TBPTT
from .._models.learners.wogd import WOGD
from .._models.model import handle_of
from .._models.networks import Elman, OutputFeedback
from .._models.scaling import is_identity
from .._saving.files import Header
from .._saving.snapshots import rebuild, snapshot_of
from .kernels.plain import CHANGES, PlainLearner

Factory = Callable[[int, int], Learner]

NAMES: dict[str, type[Learner]] = {
    kind.__name__.lower(): kind for kind in (WOGD, RAGD, RTRL, TBPTT, EKF)
}


def named(name: str, size: str, loss: str, seed: int) -> Factory:
    """The learner of this name, with settings that suit standardised changes."""
    if name == "ragd" and loss != "squared":
        raise ValueError(
            "learner='ragd' has only the squared loss: for cross-entropy use 'auto', 'wogd', "
            "'rtrl', 'tbptt' or 'ekf'"
        )
    small = size == "small"

    def make(n_inputs: int, n_outputs: int) -> Learner:
        wide = Elman(n_inputs, 8 if small else 16, n_outputs)
        narrow = Elman(n_inputs, 4 if small else 8, n_outputs)
        if name == "wogd":
            return WOGD(
                wide,
                window=16 if small else 32,
                burn_in=4,
                lr_recurrent=0.02,
                lr_input=0.02,
                loss=loss,
                seed=seed,
            )
        if name == "tbptt":
            return TBPTT(wide, depth=8, loss=loss, seed=seed)
        if name == "rtrl":
            return RTRL(narrow, loss=loss, seed=seed)
        if name == "ekf":
            return EKF(narrow, loss=loss, seed=seed)
        network = OutputFeedback(n_inputs, 16 if small else 50, n_outputs, slope=2.0, bias=True)
        return RAGD(network, nu=0.7, seed=seed)

    return make


@dataclasses.dataclass(frozen=True)
class Recorded:
    """Stands in for the function that made a learner, from that learner's saved settings."""

    header: Header

    @classmethod
    def of(cls, learner: Learner) -> "Recorded":
        header, _ = snapshot_of(learner)
        return cls({"type": header["type"], "settings": header["settings"]})

    def __call__(self, n_inputs: int, n_outputs: int) -> Learner:
        return NAMES[self.header["type"].lower()]._from_header(self.header)

    def __repr__(self) -> str:
        return f"<a function that makes {self(0, 0)!r}>"


def build(factory: Factory, n_inputs: int, n_outputs: int, feeds: bool, loss: str) -> Learner:
    """Call the factory, and check that its learner fits."""
    width = n_inputs + feeds * n_outputs * (1 + CHANGES)
    learner = factory(width, n_outputs)
    if not isinstance(learner, Learner):
        raise ValueError(f"the learner function must return such as fastrnn.WOGD, not {learner!r}")
    found = learner.network.n_inputs, learner.network.n_outputs
    if found != (width, n_outputs):
        raise ValueError(
            f"the learner function was asked for {width} input(s) and {n_outputs} output(s), "
            f"but its network has {found[0]} and {found[1]}"
        )
    its_loss = getattr(learner, "loss", "squared")
    if its_loss != loss:
        raise ValueError(f"the learner has loss={its_loss!r}, but the Forecaster has loss={loss!r}")
    if learner.delay:
        raise ValueError("the learner must have no delay: give that to the Forecaster")
    if getattr(learner.network, "long_taps", 0):
        raise ValueError("the learner must have no long_taps, which a Forecaster does not run")
    if not is_identity(learner.scaling):
        raise ValueError("the learner must have no scaling, since the Forecaster scales for it")
    return learner


def part_for(learner: Learner) -> PlainLearner:
    """A copy of the learner's rule, as a part of a predictor that does its own scaling."""
    own = handle_of(rebuild(*snapshot_of(learner)))  # a deep copy would share the learner's parts
    buffers = [b for name, b in own.memory.saved().items() if name.startswith("model.rule.")]
    return PlainLearner(own.root.model.rule, {buffer: own.memory[buffer] for buffer in buffers})
