"""`fastrnn run`: read, predict, write, and keep the state in step with the output."""

import time
from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
from click import ClickException
from tqdm import tqdm

from .._adapters.chart import Chart
from .._forecasting.files.destination import Destination, open_destination
from .._forecasting.files.reader import RowReader
from .._forecasting.tables.ahead import Outlook
from .._forecasting.tables.rows import NEVER, Status
from .batches import as_columns, tables
from .exits import Stop, explained, is_closed_pipe
from .messages import say
from .opening import Opened, opened, read_future
from .options import Options
from .pictures import save_chart
from .results import Results
from .summary import summarise, summarise_times
from .survey import SurveyedFile

SECONDS_BETWEEN_SAVES = 10.0
MOST_TIME_SAVING = 0.05  # as a share of the run: a large fleet is saved less often
_WORDS = pa.array([status.word for status in Status])


def run(options: Options) -> None:
    if options.quantiles and not (options.forecast or options.future):
        raise ClickException("--quantile needs --forecast, since only forecasts have quantiles")
    with opened(options, saves=True) as job:
        results = Results(job, ["status"] * options.status)
        keep = results.first_target if options.state else None
        with (
            Stop() as stop,
            open_destination(
                options.output, results.header, job.state.notes.output, keep
            ) as output,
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
        timeline = job.state.panel.timeline
        # Each id's newest instant in the earlier runs, which have written the rows up to there.
        self._written = dict(
            zip(timeline.positions, timeline.newest(timeline.aside).tolist(), strict=True)
        )
        self._has_written = False
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES * (not self._is_live)
        if self._is_live:  # whose rows cannot be read again
            output.check(is_whole=True)

    def follow(self, table: SurveyedFile, reader: RowReader, stop: Stop) -> None:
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
                    if is_live and batch and self._has_written and self._output.may_commit:
                        self._output.publish()
                    if self._is_time_to_save():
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

    def _is_time_to_save(self) -> bool:
        has_news = self._n_rows > self._n_saved_rows and self._options.state is not None
        return has_news and self._output.may_commit and time.monotonic() >= self._next_save

    def _learn(self, batch: pa.Table, reader: RowReader) -> None:
        state, panel = self._state, self._state.panel
        self._counts.subtract(panel.timeline.totals())
        predicted, status, order, _ = panel.update(partial(as_columns, batch, reader, state))
        self._counts.update(panel.timeline.totals())
        reader.take_notes(state.notes)
        names, rows, is_taken = panel.timeline.names, predicted.rows, status < Status.REPEATED
        self._n_rows += int(is_taken.sum())
        self._counts["skipped"] += int(np.sum(rows.ids < 0))
        if self._chart:
            self._chart.add(names, predicted.take(order[is_taken[order]]))
        if self._written and not self._options.status and not is_taken.all():
            ids, places = np.unique(rows.ids, return_inverse=True)
            until = [self._written.get(names[i], NEVER) if i >= 0 else -NEVER for i in ids.tolist()]
            order = order[(is_taken | (rows.instants > np.array(until)[places]))[order]]
        self._has_written |= len(order) > 0
        words = [_WORDS.take(status[order])] if self._options.status else []
        self._output.write(self._results.table(names, predicted.take(order), batch, *words))

    def _save(self, forecast: Outlook | None = None) -> None:
        """The output's bookmark comes before any forecast, so that the next run replaces that."""
        start, place = time.monotonic(), self._output.place()
        for predicted in forecast or ():
            assert forecast is not None
            words = [pa.repeat("forecast", len(predicted.rows))] if self._options.status else []
            self._output.write(self._results.table(forecast.names, predicted, None, *words))
            if self._chart:
                self._chart.add(forecast.names, predicted, is_ahead=True)
        with self._output.committing():
            # A forecast written elsewhere leaves the old bookmark valid.
            if self._has_written and (bookmark := self._output.bookmark(place)):
                self._state.notes.output = bookmark
            if self._options.state:
                self._state.save(self._options.state)
        self._n_saved_rows, end = self._n_rows, time.monotonic()
        self._next_save = end + max(SECONDS_BETWEEN_SAVES, (end - start) / MOST_TIME_SAVING)

    def finish(self, forecasts: bool) -> None:
        """Forecast, save, and say and draw how it went."""
        options, state, forecast = self._options, self._state, None
        self._counts["expired"] += state.panel.drop_silent() if forecasts else 0
        if forecasts and (options.forecast or options.future):
            if self._is_live and self._n_rows and self._output.can_commit_often:  # it may fail
                self._save()
            future = read_future(options, state, self._roles)
            forecast = Outlook(state.panel, options.forecast or None, future, options.quantiles)
        self._save(forecast)
        summarise_times(state, {**self._counts, "open": len(state.panel.timeline.open)})
        badness = summarise(state.panel, self._n_rows)
        if self._chart and options.plot:
            save_chart(options.plot, self._chart, state.panel, badness)
