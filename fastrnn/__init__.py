"""Small recurrent networks trained online, in microseconds a row."""

from . import theory
from ._checkpoint import load
from ._learners.ekf import EKF
from ._learners.ragd import RAGD
from ._learners.rtrl import RTRL
from ._learners.tbptt import TBPTT
from ._learners.wogd import WOGD
from ._model import DivergenceError
from ._networks import GRU, LSTM, Elman, OutputFeedback

__all__ = [
    "EKF",
    "GRU",
    "LSTM",
    "RAGD",
    "RTRL",
    "TBPTT",
    "WOGD",
    "DivergenceError",
    "Elman",
    "OutputFeedback",
    "load",
    "theory",
]
