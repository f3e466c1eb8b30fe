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

__version__: str
