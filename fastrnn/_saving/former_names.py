"""The private modules that released pickles name, and where their contents are now."""

import importlib
import sys
import types
from typing import Any

_NETWORKS = dict.fromkeys(["Elman", "LSTM", "GRU", "OutputFeedback"], "")
_LEARNERS = "WOGD", "RAGD", "RTRL", "TBPTT", "EKF"

# For each former module, the present home of each name. "" is the package itself.
_FORMER: dict[str, dict[str, str]] = {
    "_checkpoint": {"rebuild": "._saving.snapshots", "load": ""},
    "_features": {"Layout": "._adapters.features"},
    "_forecaster": {},
    "_forecaster.guests": {"Recorded": "._forecasting.plain"},
    "_forecaster.model": {"Forecaster": ""},
    "_forecaster.results": {"Forecast": "", "Report": ""},
    "_learners": {},
    **{f"_learners.{name.lower()}": {name: ""} for name in _LEARNERS},
    "_model": {"DivergenceError": ""},
    "_models.forecaster": {},
    "_models.forecaster.model": {"Forecaster": ""},
    "_models.forecaster.plain": {"Recorded": "._forecasting.plain"},
    "_models.forecaster.results": {"Forecast": "", "Report": ""},
    "_networks": _NETWORKS,
    "_tables": {},
    "_tables.backtest": {"Backtest": "._forecasting.tables.backtest"},
    "_tables.forecaster": {"TableForecaster": ""},
}


class _FormerModule(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        home = _FORMER[self.__name__.removeprefix("fastrnn.")].get(name)
        if home is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"fastrnn{home}"), name)


def keep_importable() -> None:
    for former in _FORMER:
        sys.modules[f"fastrnn.{former}"] = _FormerModule(f"fastrnn.{former}")
