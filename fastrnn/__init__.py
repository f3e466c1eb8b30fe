"""Small recurrent networks trained online, in microseconds a row."""

import typing as _typing

import lazy_loader as _lazy_loader

from ._saving import former_names as _former_names

__version__ = "0.4.0"

_former_names.keep_importable()

# Each name loads on first use, so that `fastrnn --help` does not wait for Numba. Type checkers and
# packagers such as PyInstaller need to see the imports. A stub file would be lost in an archive.
if _typing.TYPE_CHECKING:
    from . import cells as cells
    from . import datasets as datasets
    from . import export as export
    from . import jit as jit
    from . import plot as plot
    from . import theory as theory
    from ._fleet.fleet import Fleet as Fleet
    from ._forecasting.model import Forecaster as Forecaster
    from ._forecasting.results import Forecast as Forecast
    from ._forecasting.results import Report as Report
    from ._forecasting.tables.forecaster import TableForecaster as TableForecaster
    from ._models.frozen import Frozen as Frozen
    from ._models.learners.base import Learner as Learner
    from ._models.learners.ekf import EKF as EKF
    from ._models.learners.ragd import RAGD as RAGD
    from ._models.learners.rtrl import RTRL as RTRL
    from ._models.learners.tbptt import TBPTT as TBPTT
    from ._models.learners.wogd import WOGD as WOGD
    from ._models.model import Model as Model
    from ._models.networks import GRU as GRU
    from ._models.networks import LSTM as LSTM
    from ._models.networks import Elman as Elman
    from ._models.networks import OutputFeedback as OutputFeedback
    from ._runtime.errors import DivergenceError as DivergenceError
    from ._saving.snapshots import load as load
else:
    __getattr__, __dir__, __all__ = _lazy_loader.attach(
        __name__,
        ["cells", "datasets", "export", "jit", "plot", "theory"],
        {
            "_fleet.fleet": ["Fleet"],
            "_forecasting.model": ["Forecaster"],
            "_forecasting.results": ["Forecast", "Report"],
            "_forecasting.tables.forecaster": ["TableForecaster"],
            "_models.frozen": ["Frozen"],
            "_models.learners.base": ["Learner"],
            "_models.learners.ekf": ["EKF"],
            "_models.learners.ragd": ["RAGD"],
            "_models.learners.rtrl": ["RTRL"],
            "_models.learners.tbptt": ["TBPTT"],
            "_models.learners.wogd": ["WOGD"],
            "_models.model": ["Model"],
            "_models.networks": ["GRU", "LSTM", "Elman", "OutputFeedback"],
            "_runtime.errors": ["DivergenceError"],
            "_saving.snapshots": ["load"],
        },
    )
