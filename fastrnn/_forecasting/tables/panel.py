"""A fleet of forecasters in step with a timeline. Rows come and go as arrays."""

import copy
import dataclasses
import inspect
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._fleet.fleet import Fleet, copy_streams, template_handle
from ..._fleet.ids import Id
from ..._runtime.rows import Matrix
from ..model import Forecaster
from .feeding import advance
from .inference import find_grid, has_second_row
from .rows import NEVER, Integers, Rows, is_first
from .schema import Columns, Schema
from .spans import Span, spell
from .timeline import Timeline

_IDS_AT_ONCE = 1000  # in a copy of the fleet
_FEW_ROWS = 1000  # to learn again whenever more come, while the grid is not settled
_NO_GRID = (
    "the time stamps fit no grid, so rows are taken as they come and forecasts have no stamps. "
    "If the table holds several series, name their id. If it has a step, give that as every"
)


class Predicted(NamedTuple):
    """`values` has the prediction, lower, upper and any quantiles, each by row and target."""

    rows: Rows
    values: Matrix

    @classmethod
    def joined(cls, parts: Sequence["Predicted"]) -> "Predicted":
        fields = zip(*(vars(part.rows).values() for part in parts), strict=True)
        values = np.concatenate([part.values for part in parts], axis=1)
        return cls(Rows(*map(np.concatenate, fields)), values)

    def take(self, positions: Integers) -> "Predicted":
        return Predicted(self.rows[positions], self.values.take(positions, axis=1))


def new_fleet(template: Forecaster, client: Any) -> Fleet:
    if client is None:
        return Fleet(template)
    from ..._fleet.cluster.fleet import Fleet as OnDask

    return OnDask(template, client)


@dataclasses.dataclass
class Panel:
    """`every` is a span, "auto", or None for no grid. `client` is where new fleets are to live.

    A few rows cannot tell the grid for sure. Until they do, the learned ones are kept in `early`,
    and new models learn them again if it changes. Models that came with a past of their own are
    not `replaceable`, and only carry on.

    Work on a `draft`, and keep it if all goes well: then a bad table changes nothing.
    """

    schema: Schema
    fleet: Fleet
    timeline: Timeline
    every: Span | str | None
    tz: str | None = None
    expire: Span | None = None
    early: Rows | None = dataclasses.field(default_factory=Rows.none)
    is_replaceable: bool = True
    expired_before: int | float = NEVER
    client: Any = None

    def __post_init__(self) -> None:
        self.template = self.fleet.template
        self._has_warned = False

    def draft(self) -> "Panel":
        """It shares the fleet, which takes all of a call's rows or none."""
        panel = copy.copy(self)
        panel.timeline = self.timeline.copy()
        return panel

    @property
    def step(self) -> str | None:
        """The grid's, in words."""
        return spell(self.timeline.grid.span) if self.timeline.grid else None

    @property
    def _is_unsettled(self) -> bool:
        return self.every is not None and self.early is not None

    def expect_stamps(self, are_dates: bool) -> None:
        """Refuse stamps that do not go with the earlier ones, or with the settings."""
        timeline = self.timeline
        was, now = ("numbers", "dates") if are_dates else ("dates", "numbers")
        if are_dates != timeline.is_dated and np.any(timeline.clocks["newest"] != NEVER):
            raise ValueError(f"the time stamps so far are {was}, but these are {now}")
        spans = {"every": self.every, "lateness": timeline.lateness, "expire": self.expire}
        for name, span in spans.items():
            if isinstance(span, Span) and span.count and span.unit != "number" and not are_dates:
                raise ValueError(f"the time stamps are numbers, so {name} must be a number too")
        if are_dates and isinstance(self.every, Span) and self.every.unit == "number":
            raise ValueError("the time stamps are dates, so every needs a unit, as in '15min'")
        if self.tz and not are_dates:
            raise ValueError("the time stamps are numbers, so they have no time zone")
        timeline.is_dated = are_dates

    def learn(self, columns: Columns) -> Predicted:
        """Take a table in, and predict those of its rows that are news."""
        closed, still_open = self.admit(columns)
        result = Predicted(closed, advance(self.fleet, self.timeline, closed))
        if self._is_unsettled:
            assert self.early is not None
            self.early += closed.unnumbered()
        if len(still_open):
            result = Predicted.joined([result, *(part for *_, part in self._copies(still_open))])
            result = result.take(np.argsort(result.rows.ids, kind="stable"))
        return result.take(result.rows.given_order())

    def admit(self, columns: Columns) -> tuple[Rows, Rows]:
        """Move the timeline on. The caller must have the fleet learn the first of its results."""
        if len(columns.numbers):
            self.schema = self.schema.having_seen(columns)
        if self.schema.n_inputs != self.template.n_inputs:  # the first table has categories
            names = inspect.signature(Forecaster).parameters
            settings = {name: getattr(self.template, name) for name in names}
            settings["n_inputs"] = self.schema.n_inputs
            self.template = Forecaster(**settings)
            self.fleet = new_fleet(self.template, self.client)
        rows = self.schema.rows_of(columns)
        # Now, since the fleet may meet an open row only in a later call.
        template_handle(self.fleet).check_values(rows.inputs, rows.targets, {})
        rows = self.timeline.register(*self._without_expired(columns.ids.values, rows))
        is_regridded = self._is_unsettled and len(rows) > 0 and self._regrid(rows)
        return self.timeline.admit(rows, is_regridded=is_regridded)

    def _without_expired(self, names: Sequence[Id], rows: Rows) -> tuple[Sequence[Id], Rows]:
        """An id that has expired does not come back with its old rows."""
        if self.expired_before == NEVER:
            return names, rows
        is_kept = np.array([name in self.timeline.positions for name in names], np.bool_)
        is_kept[rows.ids[rows.stamps >= self.expired_before]] = True
        return [name for name, kept in zip(names, is_kept, strict=True) if kept], rows.of(is_kept)

    def _regrid(self, rows: Rows) -> bool:
        """Take the grid that all the rows so far show, and say whether anything changed."""
        assert self.early is not None
        timeline, early = self.timeline, self.early
        known = early + timeline.open + timeline.aside
        is_restated = rows.stamps < timeline.clocks["newest"][rows.ids]
        is_restated[is_restated] = np.isin(rows.stamps[is_restated], known.stamps)
        examples = (known + rows[~is_restated]).by_id()
        every = self.every if isinstance(self.every, Span) else None
        grid, may_change = find_grid(examples, every, timeline.is_dated)
        if grid is None and not self._has_warned and has_second_row(examples):
            self._has_warned = True
            warnings.warn(_NO_GRID, stacklevel=5)

        is_changed = grid != timeline.grid or len(early) < _FEW_ROWS
        if is_changed and self.is_replaceable and len(early):
            timeline.reopen(early)
            self.fleet, early = new_fleet(self.template, self.client), early[:0]
        if is_changed:
            timeline.use_grid(grid, examples)
        self.early = early if may_change else None
        return is_changed

    def copy_of(self, ids: Integers) -> Fleet:
        """A local fleet with those of these ids that have a model."""
        fleet, is_started = Fleet(self.template), self.timeline.clocks["is_started"] > 0
        copy_streams(self.fleet, fleet, self.timeline.names[ids[is_started[ids]]].tolist())
        return fleet

    def _copies(self, open_rows: Rows) -> Iterator[tuple[Integers, Fleet, Predicted]]:
        """Groups of ids, each with a copy of their models that has learned their open rows too."""
        timeline = self.timeline.copy()
        edges = [*np.flatnonzero(is_first(open_rows.ids))[::_IDS_AT_ONCE], len(open_rows)]
        for span in map(slice, edges, edges[1:]):
            rows = open_rows[span]
            ids = rows.ids[is_first(rows.ids)]
            fleet = self.copy_of(ids)
            yield ids, fleet, Predicted(rows, advance(fleet, timeline, rows))

    def up_to_date(self, ids: Integers) -> Iterator[tuple[Integers, Fleet]]:
        """These ids in groups, each with a fleet that has learned all their rows, open or not."""
        open_rows = self.timeline.open
        open_rows = open_rows[np.isin(open_rows.ids, ids)].by_id()
        if len(settled := ids[~np.isin(ids, open_rows.ids)]):
            yield settled, self.fleet
        yield from ((group, fleet) for group, fleet, _ in self._copies(open_rows))

    def drop(self, ids: Iterable[int]) -> None:
        is_kept = np.ones(len(self.timeline.names), np.bool_)
        is_kept[list(ids)] = False
        for name in self.timeline.names[~is_kept].tolist():
            if name in self.fleet:
                del self.fleet[name]
        self.timeline.keep(is_kept)
        self.early = None if self.early is None else self.early.of(is_kept)

    def drop_silent(self) -> int:
        """Drop the ids whose last target lies over `expire` before the newest of all."""
        timeline = self.timeline
        heard, newest = timeline.clocks["heard"], timeline.clocks["newest"]
        if self.expire is None or heard.max(initial=NEVER) == NEVER:
            return 0
        if self.expire.unit == "number" and timeline.is_dated and not timeline.grid:
            return 0  # steps have no length yet
        self.expired_before = heard.max().item() - timeline.length(self.expire)
        last = np.where(heard == NEVER, newest, heard)
        silent = np.flatnonzero((last < self.expired_before) & (last != NEVER))
        if len(silent):
            self.drop(silent)
        return len(silent)

    def report(self) -> dict[str, NDArray[Any]]:
        """By id: what became of its rows, and the fields of its model's report."""
        names, columns = self.timeline.names, self.timeline.counts()
        blank = Fleet(self.template)
        blank[0] = self.template
        for field, values in vars(blank.report()).items():
            columns[field] = values.repeat(len(names), axis=0)
        for ids, fleet in self.up_to_date(np.arange(len(names))):
            ids = ids[[name in fleet for name in names[ids].tolist()]]
            for field, values in vars(fleet.report(names[ids])).items() if len(ids) else ():
                columns[field][ids] = values
        return columns
