"""The guarantees of WOGD (Vural, Yilmaz, Ilhan and Kozat); (n) are their equations.

They cover the Elman network, with inputs in [-1, 1], |y| ≤ √n_hidden and |C| ≤ 1.
"""

import dataclasses
import math
from typing import Any

from .._runtime import checks
from .networks import Elman, has_cell_of


@dataclasses.dataclass(frozen=True)
class Constants:
    """Worst-case bounds on the windowed loss, and the rates that they make safe.

    Attributes
    ----------
    gradient_W, gradient_U : float
        Bounds on the norm of the gradient in W (20) and in U (21).
    smoothness_W, smoothness_U, smoothness_WU : float
        Bounds on the second derivatives: in W (22), in U (23), and the mixed one (24).
    lr_recurrent, lr_input : float
        The largest learning rates for W and for U that the theorem allows (28).
    """

    gradient_W: float
    gradient_U: float
    smoothness_W: float
    smoothness_U: float
    smoothness_WU: float
    lr_recurrent: float
    lr_input: float


def require_elman(network: Any) -> None:
    if not has_cell_of(Elman, network):
        raise ValueError(f"the guarantee covers only an Elman network, not {network!r}")
    if network.skip:
        raise ValueError("the guarantee does not cover a network with skip=True")
    if network.long_taps:
        raise ValueError("the guarantee does not cover a network with long_taps")


def constants(network: Elman, max_norm: float) -> Constants:
    """The constants (20) to (24) and the largest safe rates (28).

    Parameters
    ----------
    network : Elman
        The network whose sizes enter the bounds. Its bias counts as an input.
    max_norm : float
        The bound on the spectral norms of W and U, strictly between 0 and 1.

    Returns
    -------
    Constants
        The bounds and the rates.

    Examples
    --------
    >>> constants(Elman(n_inputs=3, n_hidden=4), max_norm=0.5).smoothness_W
    256.0
    """
    require_elman(network)
    margin = 1 - checks.number("max_norm", max_norm, "(0, 1)")
    n_h, n_x = network.n_hidden, network.n_inputs * network.taps + network.bias
    smoothness_W = 4 * n_h * math.sqrt(n_h) / margin**3
    smoothness_U = 4 * n_x * math.sqrt(n_h) / margin**3
    return Constants(
        gradient_W=2 * n_h / margin,
        gradient_U=2 * math.sqrt(n_h * n_x) / margin,
        smoothness_W=smoothness_W,
        smoothness_U=smoothness_U,
        smoothness_WU=4 * n_h * math.sqrt(n_x) / margin**3,
        lr_recurrent=1 / (2 * smoothness_W),
        lr_input=1 / (2 * smoothness_U),
    )
