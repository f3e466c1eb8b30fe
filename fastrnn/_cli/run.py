"""`fastrnn run`: read, predict, write, and keep the state in step with the output."""

import math
import time
from collections import Counter

import numpy as np
import pyarrow as pa
from click import ClickException
from tqdm import tqdm

from .._adapters.chart import Chart
from .._forecasting.tables.ahead import Outlook
from .batches import as_columns, tables
from .destination import Destination, open_destination
from .exits import Stop, explained, is_closed_pipe
from .messages import say
from .opening import Opened, opened, read_future
from .options import Options
from .pictures import save_chart
from .results import Results
from .rows import RowReader
from .summary import summarise, summarise_times
from .survey import Survey

SECONDS_BETWEEN_SAVES = 10.0
MOST_TIME_SAVING = 0.05  # as a share of the run: a large fleet is saved less often


def run(options: Options) -> None:
    if options.quantiles and not (options.forecast or options.future):
        raise ClickException("--quantile needs --forecast, since only forecasts have quantiles")
    with opened(options, saves=True) as job:
        results = Results(job)
        with (
            Stop() as stop,
            open_destination(options.output, results.header, job.state.notes.output) as output,
            explained(),
        ):
            running = _Run(job, results, output)
            if job.table:
                running.follow(*job.table, stop)
            running.finish(forecasts=not stop.is_asked)


class _Run:
    """A run under way. The state is saved only between tables, just after their output."""

    def __init__(self, job: Opened, results: Results, output: Destination) -> None:
        self._options, self._state, self._roles, _ = job
        self._results, self._output = results, output
        self._chart = Chart(len(job.roles.targets)) if job.options.plot else None
        self._is_live = bool(job.table and job.table[0].source.is_live)
        self._n_rows = self._n_saved_rows = 0
        self._counts: Counter[str] = Counter()
        self._n_resumed = len(job.state.panel.timeline.names)
        self._has_carried_on = not (self._n_resumed and job.roles.time)
        self._aside: pa.Table | None = None  # the rows whose predictions may yet come
        saves_often = job.options.state and output.can_commit_often
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES if saves_often else math.inf

    def follow(self, table: Survey, reader: RowReader, stop: Stop) -> None:
        """Learn rows until they end or a signal comes."""
        source, is_live = table.source, self._is_live
        size, unit = (None, " rows") if is_live else (source.status.st_size, "B")
        is_hidden = self._output.is_terminal or None  # None: unless on a terminal
        bar = tqdm(total=size, unit=unit, unit_scale=True, leave=False, disable=is_hidden)
        try:
            with bar:
                for batch in tables(table, reader, self._state, stop):
                    if batch is not None:
                        self._learn(batch, reader)
                    if is_live and self._n_rows:
                        self._output.publish()
                    if time.monotonic() >= self._next_save and self._n_rows > self._n_saved_rows:
                        self._counts["expired"] += self._state.panel.drop_silent() if is_live else 0
                        self._save()
                    bar.update((self._n_rows if is_live else source.position) - bar.n)
        except Exception as error:
            # A file can be mended and run again, but what came through a pipe is gone.
            is_ours = isinstance(error, ClickException | ValueError) or is_closed_pipe(error)
            if is_ours and is_live and self._n_rows:
                self._save()
            if self._n_saved_rows and self._options.state:
                say(f"{self._options.state} holds this run's first {self._n_saved_rows:,} rows")
            raise
        if stop.is_asked:
            say("Stopped by a signal")

    def _learn(self, batch: pa.Table, reader: RowReader) -> None:
        state, panel = self._state, self._state.panel.draft()
        self._counts.subtract(panel.timeline.totals())
        predicted = panel.learn(as_columns(batch, state))
        self._counts.update(panel.timeline.totals())
        # Rows of new ids alone cannot tell whether the input repeats an earlier run's.
        self._has_carried_on |= bool(np.any(predicted.rows.ids < self._n_resumed))
        if self._n_resumed and (self._counts["skipped"] or not self._has_carried_on):
            self._output.refuse_to_replace(self._results.first_target)
        state.panel = panel
        reader.take_notes(state)
        given = batch if self._aside is None else pa.concat_tables([self._aside, batch])
        aside = panel.timeline.aside.numbers
        self._aside = given.filter(np.isin(given["line"], aside)) if len(aside) else None
        self._n_rows += len(predicted.rows)
        if self._chart:
            self._chart.add(panel.timeline.names, predicted)
        self._output.write(self._results.table(panel.timeline.names, predicted, given))

    def _save(self, forecast: Outlook | None = None) -> None:
        """The output's bookmark comes before any forecast, so that the next run replaces that."""
        start, bookmark = time.monotonic(), self._output.bookmark()
        for predicted in forecast or ():
            assert forecast is not None
            self._output.write(self._results.table(forecast.names, predicted, None))
            if self._chart:
                self._chart.add(forecast.names, predicted, is_ahead=True)
        self._output.commit()
        if bookmark and self._n_rows:  # a forecast written elsewhere leaves the old one valid
            self._state.notes.output = bookmark
        if self._options.state:
            self._state.save(self._options.state)
        self._n_saved_rows, end = self._n_rows, time.monotonic()
        self._next_save = end + max(SECONDS_BETWEEN_SAVES, (end - start) / MOST_TIME_SAVING)

    def finish(self, forecasts: bool) -> None:
        """Forecast, save, and say and draw how it went."""
        options, state, forecast = self._options, self._state, None
        if self._n_resumed and not self._n_rows:
            self._output.refuse_to_replace(self._results.first_target)
        self._counts["expired"] += state.panel.drop_silent() if forecasts else 0
        if forecasts and (options.forecast or options.future):
            if self._is_live and self._output.can_commit_often:  # in case the forecast fails
                self._save()
            future = read_future(options, state, self._roles)
            forecast = Outlook(state.panel, options.forecast or None, future, options.quantiles)
        self._save(forecast)
        summarise_times(state, {**self._counts, "open": len(state.panel.timeline.open)})
        badness = summarise(state.panel, self._n_rows)
        if self._chart and options.plot:
            save_chart(options.plot, self._chart, state.panel, badness)
