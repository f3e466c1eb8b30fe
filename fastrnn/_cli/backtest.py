"""`fastrnn backtest`: how the forecasts would have done."""

import numpy as np
import pyarrow as pa
from click import ClickException

from .._adapters.chart import Chart
from .._forecasting.files.destination import open_destination
from .._forecasting.tables.backtest import backtest
from .._forecasting.tables.schema import result_name
from .._forecasting.tables.scores import Scores
from .batches import as_columns, whole
from .opening import opened
from .options import Options
from .order import watched
from .pictures import save_chart
from .results import Results
from .summary import compare, summarise_times


def run_backtest(options: Options) -> None:
    if not (steps := options.forecast):
        raise ClickException("give the number of steps to forecast, such as --forecast 24")
    if options.future:
        raise ClickException("a backtest takes future inputs from FILE itself: leave --future out")
    if options.status:
        raise ClickException(
            "a backtest writes forecasts, which have no status: leave --status out"
        )
    with opened(options, saves=False) as job:
        _, state, roles, table = job
        if table is None:
            raise ClickException(f"{options.file} has no rows of data")
        (given,) = watched([whole(*table)], table[1], state.panel)
        assert given is not None
        table[1].take_notes(state.notes)
        columns = as_columns(given, table[1], state, state.panel)
        result = backtest(state.panel, columns, steps, quantiles=options.quantiles)
        state.panel = panel = result.panel

        baselines = [result_name("baseline", target, roles.targets) for target in roles.targets]
        results = Results(job, ("origin", "step", *baselines))
        origins = results.stamps(result.origins, result.origin_offsets)
        naive = (pa.array(own, from_pandas=True) for own in result.baseline.T)
        names, more = panel.timeline.names, (origins, result.steps, *naive)
        with open_destination(options.output, results.header) as output:
            output.write(results.table(names, result.predicted, given, *more))
            with output.committing():
                pass

        summarise_times(state, panel.timeline.totals() | {"absent": 0, "open": 0})
        targets = range(len(roles.targets))
        badness = [compare(panel, j, Scores.of_backtest(result, j), steps) for j in targets]
        if options.plot:
            chart = Chart(len(targets), label=f"1 to {steps} steps ahead")
            chart.add(panel.timeline.names, result.predicted)
            save_chart(options.plot, chart, panel, np.max(badness, axis=0))
