"""Small recurrent networks trained online, in microseconds a row."""

import importlib
from typing import TYPE_CHECKING

# Names load on first use, so that `fastrnn --help` does not wait for Numba.
_HOMES = {
    "DivergenceError": "._model",
    "EKF": "._learners.ekf",
    "Elman": "._networks",
    "Forecast": "._forecaster",
    "Forecaster": "._forecaster",
    "Fleet": "._fleet.fleet",
    "GRU": "._networks",
    "LSTM": "._networks",
    "OutputFeedback": "._networks",
    "RAGD": "._learners.ragd",
    "RTRL": "._learners.rtrl",
    "TBPTT": "._learners.tbptt",
    "WOGD": "._learners.wogd",
    "load": "._checkpoint",
}
_MODULES = ("datasets", "jit", "plot", "theory")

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
    "Fleet",
    "Forecast",
    "Forecaster",
    "OutputFeedback",
    "datasets",
    "jit",
    "load",
    "plot",
    "theory",
]

if TYPE_CHECKING:
    from . import datasets, jit, plot, theory
    from ._checkpoint import load
    from ._fleet.fleet import Fleet
    from ._forecaster import Forecast, Forecaster
    from ._learners.ekf import EKF
    from ._learners.ragd import RAGD
    from ._learners.rtrl import RTRL
    from ._learners.tbptt import TBPTT
    from ._learners.wogd import WOGD
    from ._model import DivergenceError
    from ._networks import GRU, LSTM, Elman, OutputFeedback
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
