"""Small recurrent networks trained online, in microseconds a row."""

import importlib
from typing import TYPE_CHECKING

from ._saving import former_names as _former_names

__version__ = "0.2.0"

_former_names.keep_importable()

# Names load on first use, so that `fastrnn --help` does not wait for Numba.
_HOMES = {
    "DivergenceError": "._runtime.errors",
    "EKF": "._models.learners.ekf",
    "Elman": "._models.networks",
    "Forecast": "._forecasting.results",
    "Forecaster": "._forecasting.model",
    "Fleet": "._fleet.fleet",
    "Frozen": "._models.frozen",
    "GRU": "._models.networks",
    "LSTM": "._models.networks",
    "Learner": "._models.learners.base",
    "Model": "._models.model",
    "Report": "._forecasting.results",
    "TableForecaster": "._forecasting.tables.forecaster",
    "OutputFeedback": "._models.networks",
    "RAGD": "._models.learners.ragd",
    "RTRL": "._models.learners.rtrl",
    "TBPTT": "._models.learners.tbptt",
    "WOGD": "._models.learners.wogd",
    "load": "._saving.snapshots",
}
_MODULES = ("datasets", "export", "jit", "plot", "theory")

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
    "Frozen",
    "Learner",
    "Model",
    "OutputFeedback",
    "Report",
    "TableForecaster",
    "datasets",
    "export",
    "jit",
    "load",
    "plot",
    "theory",
]

if TYPE_CHECKING:
    from . import datasets, export, jit, plot, theory
    from ._fleet.fleet import Fleet
    from ._forecasting.model import Forecaster
    from ._forecasting.results import Forecast, Report
    from ._forecasting.tables.forecaster import TableForecaster
    from ._models.frozen import Frozen
    from ._models.learners.base import Learner
    from ._models.learners.ekf import EKF
    from ._models.learners.ragd import RAGD
    from ._models.learners.rtrl import RTRL
    from ._models.learners.tbptt import TBPTT
    from ._models.learners.wogd import WOGD
    from ._models.model import Model
    from ._models.networks import GRU, LSTM, Elman, OutputFeedback
    from ._runtime.errors import DivergenceError
    from ._saving.snapshots import load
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
