"""The guarantees of WOGD (Vural, Yilmaz, Ilhan and Kozat).

They cover the Elman network, with inputs in [-1, 1], |y| ≤ √n_hidden and |C| ≤ 1.
"""

import math

from ._models.guarantees import Constants, constants, require_elman
from ._models.learners.wogd import WOGD
from ._runtime import checks

__all__ = ["Constants", "constants", "regret_bound"]


def regret_bound(learner: WOGD, n_steps: int) -> float:
    """The bound (29) on the local regret of `n_steps` rows: 8 √n_h / min(rates) · n_steps / window.

    It is a guarantee only with the settings of `WOGD.certified`. It is given as printed, although
    its proof bounds a change of loss by 4 √n_h where the loss can reach 2 n_h.

    Parameters
    ----------
    learner : WOGD
        A learner on an Elman network, whose window and rates enter the bound.
    n_steps : int
        The number of rows over which the regret is summed.

    Returns
    -------
    float
        The bound, which is infinite if a rate is zero.
    """
    if not isinstance(learner, WOGD):
        raise ValueError(f"the regret bound is for a WOGD learner, not {learner!r}")
    require_elman(learner.network)
    if (learner.stride, learner.readout) != (1, "gradient"):
        raise ValueError("the guarantee covers neither a stride nor readout='rls'")
    windows = checks.integer("n_steps", n_steps, 0) / learner.window
    rate = min(learner.lr_recurrent, learner.lr_input)
    return 8 * math.sqrt(learner.network.n_hidden) / rate * windows if rate else math.inf
