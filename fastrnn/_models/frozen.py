"""A network that only predicts."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._kernels.rules.frozen import FrozenRule
from .._kernels.stage.blocks import BlockStream
from .._kernels.stage.stage import Stage, StagedStream
from .._runtime import checks
from .._saving.files import Header
from .engines import forward_engine, weight_shapes
from .network_model import LOSSES, NetworkModel, check_network
from .networks import CellNetwork, Network, decode
from .scaling import GivenScaling
from .settings import Setting, checked_settings


class Frozen(NetworkModel):
    """A network with fixed weights. A row costs one forward step, and targets are ignored.

    `learner.frozen()` and `fastrnn.torch.from_torch` make one from a trained network.

    Parameters
    ----------
    network
        An `Elman`, `LSTM`, `GRU`, `OutputFeedback` or `cells.CellNetwork` of your own.
    weights
        A dict of arrays, with the names and shapes that the network describes.
    scaling
        The units of the weights, in the form of the attribute `scaling`. The default is the one
        that another model's `weights` carry, and otherwise leaves the data as it is.
    loss
        With "cross_entropy" the outputs pass through a sigmoid or, if there are several, a softmax.
    dtype
        The precision of the network, "float64" or "float32". Predictions are always float64.

    Examples
    --------
    >>> import fastrnn as fr
    >>> weights = {"W": [[0.0]], "U": [[0.0, 0.0]], "C": [[0.0]], "D": [[2.0, 1.0]]}
    >>> Frozen(fr.Elman(1, 1, skip=True), weights).run([1.0, 2.0])
    array([3., 5.])
    """

    loss = Setting[str](checks.choice, LOSSES)

    _remedy = "check that the data is in the units of the weights"

    def __init__(
        self,
        network: Network,
        weights: Mapping[str, ArrayLike],
        *,
        scaling: GivenScaling = None,
        loss: str = "squared",
        dtype: DTypeLike = "float64",
    ) -> None:
        check_network(network)
        settings = checked_settings(self, locals())
        rule = FrozenRule(forward_engine(network, settings["dtype"]), LOSSES[loss])
        takes_blocks = isinstance(network, CellNetwork) and not network.long_taps
        root = BlockStream if takes_blocks else StagedStream
        self._attach_stage(Stage(rule, False), settings, root)
        self._set_weights(self._checked_weights(weights))
        self._fix_units(weights, scaling)

    @classmethod
    def _from_header(cls, header: Header) -> Self:
        settings = {name: decode(value) for name, value in header["settings"].items()}
        shapes = weight_shapes(settings["network"]).items()
        return cls(
            weights={name: np.broadcast_to(0.0, shape) for name, shape in shapes}, **settings
        )
