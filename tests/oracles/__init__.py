"""Naive NumPy versions of every learner, which the compiled kernels must reproduce.

They follow the equations line by line in float64 and share no code with the library. Each takes a
network description, the initial weights and its settings, and has `step`, `run` and `weights`.
"""

from .ekf import EKF
from .ragd import RAGD
from .rtrl import RTRL
from .tbptt import TBPTT
from .wogd import WOGD

__all__ = ["EKF", "RAGD", "RTRL", "TBPTT", "WOGD"]
