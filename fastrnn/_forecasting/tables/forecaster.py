"""The public face of tables."""

import contextlib
import datetime
import numbers
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from narwhals.typing import IntoDataFrame

from ..._fleet.ids import Id, as_id, as_ids
from ..._runtime import checks
from ..._runtime.arrays import Arrays
from ..._runtime.locks import fork_safe_lock
from ..._saving.files import Header
from ..._saving.snapshots import Saveable
from .. import packing
from ..migrations.tables import FROM_FORMAT
from ..model import Forecaster
from . import frames, storage
from .ahead import Outlook
from .backtest import backtest
from .history import RecentRows
from .numbered import doubts_about
from .panel import Outcome, Panel, Predicted, new_fleet
from .results import Table, Writer, in_order_of_id
from .rows import Rows, Status
from .schema import PARTS, Columns, Schema, part_names
from .spans import parse_every, parse_span
from .timeline import Timeline
from .zones import find_zone

Length = str | float | datetime.timedelta | np.timedelta64


class TableForecaster(Saveable):
    """Forecasts each id of a long table with time stamps, and learns from every new table.

    It keeps a `Forecaster` for each id. Rows may be absent, late, repeated or restated: each is
    learned once, or comes back with the reason. Results are tables of the kind last given.

    Parameters
    ----------
    time : str
        The column of time stamps: datetimes, dates, ISO 8601 text or plain numbers.
    target : str or sequence of str
        The column to forecast, or several.
    id : str, optional
        The column that tells the series apart, with integers or text. Without it there is one.
    inputs : sequence of str
        Columns to forecast from, besides the target's past: numbers, booleans or categories.
    every : str, timedelta, number or None
        The step of the grid, such as "15min", "business day" or "month", or a number if the stamps
        are numbers. "auto" finds each id's own, and with None each row is the next step.
    tz : str, optional
        The zone whose wall clock the seasons follow. By default it is the stamps' own.
    lateness : str, timedelta or number
        Rows this close to an id's newest target stay open, so that late and restated ones count.
        Among dates, a number counts steps.
    expire : str, timedelta or number, optional
        An id is dropped once its last target is further than this behind the newest of all.
    client : distributed.Client, optional
        The Dask cluster on which the models live.
    **forecaster_settings
        For each id's `Forecaster`, such as `horizon`, `level`, `period` and `size`.

    Examples
    --------
    >>> import pyarrow as pa
    >>> days = np.arange("2024-01-01", "2024-07-01", dtype="datetime64[D]")
    >>> table = pa.table({"day": days, "sales": np.where(np.is_busday(days), 50.0, 10.0)})
    >>> model = TableForecaster(time="day", target="sales", horizon=7)
    >>> _ = model.update(table)
    >>> model.forecast()["prediction"].to_numpy().round(-1)
    array([50., 50., 50., 50., 50., 10., 10.])
    """

    _foreign_keys = packing.FOREIGN_KEYS
    _panel: Panel
    _lock: Any

    def __init__(
        self,
        *,
        time: str,
        target: str | Sequence[str],
        id: str | None = None,
        inputs: str | Sequence[str] = (),
        every: Length | None = "auto",
        tz: str | datetime.tzinfo | None = None,
        lateness: Length = 0,
        expire: Length | None = None,
        client: Any = None,
        **forecaster_settings: Any,
    ) -> None:
        schema = Schema(time, _names("target", target), id, _names("inputs", inputs))
        schema.check()
        if tz is not None:
            find_zone(tz := str(tz))
        template = Forecaster(schema.n_inputs, len(schema.targets), **forecaster_settings)
        late = parse_span("lateness", lateness, may_be_zero=True)
        self._lock = fork_safe_lock()
        self._panel = Panel(
            schema,
            new_fleet(template, client),
            Timeline(RecentRows.blank(0, len(schema.targets)), parse_every(every), late),
            tz,
            None if expire is None else parse_span("expire", expire),
            client=client,
        )

    def compile(self) -> None:
        """Compile the models' code now, or load it from the cache, and not at the first row."""
        self._panel.fleet.compile()

    @property
    def every(self) -> str | None:
        """The step of most ids in words, such as "30 minutes", or None while there is none."""
        return self._panel.step

    @property
    def n_rows(self) -> int:
        """How many rows the models have taken in, open and absent ones included."""
        with self._lock:
            return int(self._panel.report()["rows"].sum())

    def update(self, table: IntoDataFrame) -> Table:
        """Predict each row of a table, and then learn it.

        A call that fails or is interrupted has learned all of the table or none of it.

        Parameters
        ----------
        table : pandas, polars or Arrow table
            Rows in long format and in any order. One warning counts those not learned.

        Returns
        -------
        table
            The id, the time, `prediction`, `lower`, `upper`, the target and the `status` of every
            row. Each id's rows run from old to new, and keep their pandas index.
        """
        panel = self._panel
        frame = frames.as_frame(table, panel.schema.columns)

        def read(draft: Panel) -> Columns:
            draft.timeline.begin_table()
            return frames.read(frame, draft)

        def approve(outcome: Outcome) -> None:
            _warn(outcome.status, outcome.n_ousted, stacklevel=5)
            are_numbers = frame[panel.schema.time].dtype.is_numeric()
            for doubt in doubts_about(outcome, panel.timeline) if are_numbers else ():
                warnings.warn(doubt, stacklevel=4)

        with self._lock:
            (_, values), status, order, _ = panel.update(read, approve)
            panel.drop_silent()
            schema = panel.schema
        if np.any(np.diff(order) < 0):
            frame, values, status = frame[order], values[:, order], status[order]
        writer = Writer(schema)
        keys = {name: frame[name] for name in (schema.id, schema.time) if name is not None}
        targets, last = [frame[name] for name in schema.targets], {"status": writer.status(status)}
        return writer.table(keys, writer.by_target(PARTS, values), targets, last)

    def forecast(
        self,
        steps: int | None = None,
        *,
        future: IntoDataFrame | None = None,
        quantiles: Iterable[float] = (),
    ) -> Table:
        """Forecast the steps after each id's last stamp. It changes nothing.

        Parameters
        ----------
        steps : int, optional
            How many steps. By default, as many as `future` has for an id, or else `horizon`.
        future : pandas, polars or Arrow table, optional
            The inputs of those steps, matched by id, stamp and column name. Without a column of
            ids it serves them all. An id that has no model gets NaN.
        quantiles : sequence of float
            Shares between 0 and 1. Each adds a column, such as `q0.1`.

        Returns
        -------
        table
            The id, the time, `prediction`, `lower`, `upper` and the quantiles, by id and time.
        """
        shares = list(dict.fromkeys(checks.number("a quantile", q, "(0, 1)") for q in quantiles))
        with self._lock:
            panel, known = self._panel.draft(), None
            if future is not None:
                schema = panel.schema
                frame = frames.as_frame(future, [schema.time, *schema.inputs], [schema.id])
                known = frames.read(frame, panel, has_targets=False)
            outlook = Outlook(panel, steps, known, shares)
            predicted = Predicted.joined(list(outlook))
        predicted = predicted.take(in_order_of_id(outlook.names, predicted.rows.ids))
        writer = Writer(panel.schema)
        made = writer.by_target(part_names(shares), predicted.values)
        return writer.table(writer.keys(outlook.names, predicted.rows), made)

    def backtest(
        self, table: IntoDataFrame, *, start: Any = None, stride: int | None = None
    ) -> Table:
        """Forecast `horizon` steps from rolling origins, on a copy that learns the table meanwhile.

        If this model has seen any of the rows, the copy is of a new one, so that none leaks.

        Parameters
        ----------
        table : pandas, polars or Arrow table
            As for `update`. Each forecast is given the true inputs of its steps.
        start : time stamp, optional
            The first origin. By default it is the middle of the table.
        stride : int, optional
            The steps from one origin to the next. By default it is `horizon`.

        Returns
        -------
        table
            A row for each id, origin and step that has a target. Besides the columns of `update`
            it has `origin`, which is the last stamp known, `step` from 1, and the seasonal naive
            forecast as `baseline`.
        """
        with self._lock:
            panel = self._panel.draft()
            columns = frames.read(frames.as_frame(table, panel.schema.columns), panel)
            stride = None if stride is None else checks.integer("stride", stride, 1, 2**40)
            first = None if start is None else _stamp(start, panel)
            result = backtest(panel, columns, panel.template.horizon, first, stride)
        _warn(result.status, 0, stacklevel=3)
        writer, (rows, values) = Writer(panel.schema), result.predicted
        made = writer.by_target(PARTS, values) | {
            "origin": writer.stamps(result.origins, result.origin_offsets),
            "step": result.steps,
            **writer.by_target(["baseline"], result.baseline[None]),
        }
        targets = list(map(writer.column, rows.targets.T))
        return writer.table(writer.keys(result.panel.timeline.names, rows), made, targets)

    def report(self) -> Table:
        """Say what became of each id's rows, and how its forecasts have done.

        Returns
        -------
        table
            A row for each id, with its last stamp and its step as `every`. `absent`, `skipped`,
            `repeated`, `set_aside` and `open` count rows. The rest are the fields of a `Report`:
            compare `mse_ahead` with `seasonal_mse_ahead` to judge the forecasts.
        """
        with self._lock:
            panel, fields = self._panel, self._panel.report()
            timeline, history = panel.timeline, panel.timeline.with_open_rows()
            names, steps = timeline.names, timeline.steps(history).words(timeline.is_dated)
        writer, order = Writer(panel.schema), np.argsort(names)
        made: dict[str, Any] = {"every": writer.texts([steps[position] for position in order])}
        for name, unsorted in fields.items():
            values = unsorted[order]
            if values.dtype == object:
                made[name] = writer.texts(list(map(str, values)))
            else:
                made |= (
                    writer.by_target([name], values[None]) if values.ndim > 1 else {name: values}
                )
        newest = history[order, -1]
        stamps, nothing = newest.instants + newest.utc_offsets, newest.targets
        rows = Rows(order, order, stamps, newest.utc_offsets, nothing, nothing, order)
        return writer.table(writer.keys(names, rows), made)

    def drop(self, ids: Id | Iterable[Id]) -> None:
        """Forget some ids: their models, clocks and open rows. If one comes again it starts anew.

        Parameters
        ----------
        ids : int, str or iterable of them
            If one is not known, `KeyError` is raised and none is dropped.
        """
        with self._lock:
            given = [ids] if isinstance(ids, str | numbers.Integral) else ids
            names = as_ids(list(given) if isinstance(given, set | frozenset) else given)
            self._panel.drop([self._position(name) for name in names.tolist()])

    def _position(self, name: Id) -> int:
        names = self._panel.timeline.positions
        if (position := names.get(as_id(name), names.get(str(name)))) is None:
            raise KeyError(f"there is no id {name!r}")
        return position

    @classmethod
    def _of(cls, panel: Panel) -> Self:
        model = cls.__new__(cls)
        model._panel, model._lock = panel, fork_safe_lock()
        return model

    def _snapshot(self) -> tuple[Header, Arrays]:
        with self._lock:
            return storage.export(self._panel)

    @classmethod
    def _restore(cls, header: Header, arrays: Arrays) -> Self:
        return cls._of(storage.restore(header, arrays))

    @classmethod
    def _migrate(cls, header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
        return FROM_FORMAT[header["format"]](header, arrays)

    def __repr__(self) -> str:
        targets, step = ", ".join(map(repr, self._panel.schema.targets)), self.every
        grid = f"every {step}" if step else "with no grid"
        return (
            f"<TableForecaster of {targets} for {len(self._panel.timeline.names):,} id(s), {grid}>"
        )


def _warn(status: Any, n_ousted: int, stacklevel: int) -> None:
    counts = np.bincount(status, minlength=len(Status))
    parts = {own.word: counts[own] for own in Status if own >= Status.REPEATED}
    parts["open before, and now replaced or set aside"] = n_ousted
    if total := sum(parts.values()):
        reasons = ", ".join(f"{count} {word}" for word, count in parts.items() if count)
        warnings.warn(f"{total} row(s) are not learned: {reasons}", stacklevel=stacklevel)


def panel_of(model: TableForecaster) -> Panel:
    return model._panel


def around(panel: Panel) -> TableForecaster:
    return TableForecaster._of(panel)


def _names(setting: str, given: str | Sequence[str]) -> tuple[str, ...]:
    if not isinstance(given, Iterable):
        raise ValueError(f"{setting} must be a column's name, or a list of names, not {given!r}")
    return (given,) if isinstance(given, str) else tuple(given)


def _stamp(value: Any, panel: Panel) -> int | float:
    """One time stamp on the wall clock, from a number, a date or ISO 8601 text."""
    if isinstance(value, numbers.Real) and not panel.timeline.is_dated:
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if not isinstance(value, numbers.Real) and panel.timeline.is_dated:
        with contextlib.suppress(ValueError):
            moment = datetime.datetime.fromisoformat(str(value))
            if moment.tzinfo and panel.tz:
                moment = moment.astimezone(find_zone(panel.tz))
            return int(np.datetime64(moment.replace(tzinfo=None), "us").astype(np.int64))
    raise ValueError(f"start must be a time stamp like those of the table, not {value!r}")
