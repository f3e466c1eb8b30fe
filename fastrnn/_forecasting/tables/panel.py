"""A fleet of forecasters in step with a timeline. Rows come and go as arrays."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import itertools
import signal
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._fleet.fleet import Fleet, copy_streams, template_handle
from ..._fleet.ids import Id
from ..._runtime.rows import Matrix
from ..model import Forecaster
from .feeding import advance, gaps_before, pieces
from .rows import NEVER, Integers, Rows, Status, is_first
from .schema import Columns, Schema
from .spans import Span, spell
from .steps import WINDOW, usual_intervals
from .timeline import Admitted, Timeline
from .zones import on_the_wall_clock

_IDS_AT_ONCE = 1000  # in a copy of the fleet
_ROWS_WORTH_A_COPY = 64  # of an id's model
_NO_GRID = (
    "the time stamps fit no grid, so each row is a step of its own and forecasts have no stamps. "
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


class Outcome(NamedTuple):
    """What became of a table, in its own order. A row of an id that has expired has the id -1.

    In `order`, each id keeps the places that it had, and fills them from old to new.
    """

    predicted: Predicted
    status: NDArray[np.int8]
    order: Integers
    n_ousted: int


def new_fleet(template: Forecaster, client: Any) -> Fleet:
    if client is None:
        return Fleet(template)
    from ..._fleet.cluster.fleet import Fleet as OnDask

    return OnDask(template, client)


def _warn_of_no_grid(before: Timeline, after: Timeline) -> None:
    """Once, as the first ids show ties or fill their history."""
    shown = [(t.clocks["closed"] >= WINDOW) | (t.clocks["ties"] > 0) for t in (before, after)]
    if after.every == "auto" and shown[1].any() and not shown[0].any():
        steps = after.steps(after.history[shown[1]])
        if np.mean(np.isnan(steps.lengths)) > 0.5:
            warnings.warn(_NO_GRID, stacklevel=4)


def _forget(fleet: Fleet, names: Iterable[Id]) -> None:
    for name in names:
        if name in fleet:
            del fleet[name]


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Python's handlers of signals, which may raise, run only at the end."""
    caught: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGALRM") * (
        threading.current_thread() is threading.main_thread()
    )
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handlers = {n: handler for n in numbers if callable(handler := signal.getsignal(n))}
    try:
        for number in handlers:
            signal.signal(number, lambda number, _: caught.append(number))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in caught:
            signal.raise_signal(number)


@dataclasses.dataclass
class Panel:
    """`client` is where new fleets are to live. A schema with no time takes rows as they come."""

    schema: Schema
    fleet: Fleet
    timeline: Timeline
    tz: str | None = None
    expire: Span | None = None
    expired_before: int | float = NEVER
    client: Any = None

    def __post_init__(self) -> None:
        self.template = self.fleet.template
        self.spare: Fleet | None = None  # for the copies that can undo an update

    def draft(self) -> "Panel":
        """It shares the fleet."""
        panel = copy.copy(self)
        panel.timeline = self.timeline.copy()
        return panel

    @property
    def step(self) -> str | None:
        """In words: the one that was given, or else that of most ids."""
        timeline = self.timeline
        if isinstance(timeline.every, Span):
            return spell(timeline.every)
        words = timeline.steps(timeline.with_open_rows()).words(timeline.is_dated)
        return max(counts := Counter(filter(None, words)), key=counts.__getitem__, default=None)

    def expect_stamps(self, are_dates: bool) -> None:
        """Refuse stamps that do not go with the earlier ones, or with the settings."""
        timeline, every = self.timeline, self.timeline.every
        was, now = ("numbers", "dates") if are_dates else ("dates", "numbers")
        if are_dates != timeline.is_dated and len(timeline.latest) + len(timeline.open):
            raise ValueError(f"the time stamps so far are {was}, but these are {now}")
        spans = {"every": every, "lateness": timeline.lateness, "expire": self.expire}
        for name, span in spans.items():
            if isinstance(span, Span) and span.count and span.unit != "number" and not are_dates:
                raise ValueError(f"the time stamps are numbers, so {name} must be a number too")
        if are_dates and isinstance(every, Span) and every.unit == "number":
            raise ValueError("the time stamps are dates, so every needs a unit, as in '15min'")
        if self.tz and not are_dates:
            raise ValueError("the time stamps are numbers, so they have no time zone")
        timeline.is_dated = are_dates

    def update(
        self, read: Callable[["Panel"], Columns], approve: Callable[[Outcome], None] | None = None
    ) -> Outcome:
        """Predict and learn a table: all of it or, after an error or Ctrl-C, none.

        `read` notes the table's types in the draft that it is given. `approve` sees the status of
        each row before any is learned.
        """
        draft = self.draft()
        outcome, admitted = draft.admit(read(draft))
        timeline, values = draft.timeline, outcome.predicted.values
        closed = timeline.paced(admitted.closed)
        if len(closed) < len(admitted.closed):
            unfed = np.setdiff1d(admitted.closed.numbers, closed.numbers)
            outcome.status[unfed[unfed >= 0]] = Status.EMPTY
        _warn_of_no_grid(self.timeline, timeline)
        if approve:
            approve(outcome)
        with self._becoming(draft, closed):
            learned = Predicted(closed, advance(draft.fleet, timeline, closed))
        waiting = (admitted.open + admitted.aside).by_id_and_time()
        for rows, part in [learned, *(part for *_, part in self._copies(waiting))]:
            is_new = slice(None) if rows.numbers.min(initial=0) >= 0 else rows.numbers >= 0
            for whole, own in zip(values, part, strict=True):
                whole[rows.numbers[is_new]] = own[is_new]
        return outcome

    @contextlib.contextmanager
    def _becoming(self, draft: "Panel", rows: Rows) -> Iterator[None]:
        """Take the draft's place once its fleet has learned the rows, or else undo that.

        Copies of many models would cost more than a few rows of each. Those take one short call,
        which changes nothing if it fails, so it is enough that no signal cuts it short.
        """
        ids, gaps = rows.ids[is_first(rows.ids)], gaps_before(draft.timeline, rows)
        is_started = draft.timeline.clocks["is_started"][ids] > 0
        is_one_call = len(list(itertools.islice(pieces(rows, gaps), 2))) < 2
        is_brief = is_one_call and len(rows) < _ROWS_WORTH_A_COPY * (is_started.sum() - 100)
        names, copies = draft.timeline.names[ids[is_started]].tolist(), None
        if names and not is_brief:
            copies = Fleet(draft.template) if self.spare is None else self.spare
            self.spare, draft.spare = None, copies if len(names) <= _IDS_AT_ONCE else None
            _forget(copies, set(copies) - set(names))
            copy_streams(draft.fleet, copies, names)
        try:
            with _uninterrupted() if is_brief else contextlib.nullcontext():
                yield
                # In place: without a GIL, Python is slow to free a `__dict__` that is replaced.
                vars(self).update(vars(draft))
        except BaseException:
            if self.timeline is not draft.timeline:
                with _uninterrupted():
                    _forget(draft.fleet, draft.timeline.names[ids[~is_started]].tolist())
                    if copies is not None:
                        copy_streams(copies, draft.fleet)
            raise

    def admit(self, columns: Columns) -> tuple[Outcome, Admitted]:
        """Move the timeline on. The caller must have the fleet learn the closed rows."""
        if len(columns.stamps):
            self.schema = self.schema.having_seen(columns)
        if self.schema.n_inputs != self.template.n_inputs:  # the first table has categories
            names = inspect.signature(Forecaster).parameters
            settings = {name: getattr(self.template, name) for name in names}
            settings["n_inputs"] = self.schema.n_inputs
            self.template = Forecaster(**settings)
            self.fleet = new_fleet(self.template, self.client)
        given = self.rows_of(columns)
        # Now, since the fleet may meet an open row only in a later call.
        template_handle(self.fleet).check_values(given.inputs, given.targets, {})
        given = self._registered(columns.ids.values, given)
        status = np.where(given.ids < 0, Status.LATE, Status.LEARNED).astype(np.int8)
        rows = given.in_order()
        admitted = Admitted(rows, rows[:0], rows[:0], 0)
        if self.schema.time:
            admitted = self.timeline.admit(rows[rows.ids >= 0], status)
        predicted = Predicted(given, np.full((3, *given.targets.shape), np.nan))
        return Outcome(predicted, status, rows.given_order(), admitted.n_ousted), admitted

    def rows_of(self, columns: Columns) -> Rows:
        rows = self.schema.rows_of(columns)
        if not self.tz or self.schema.zone:
            return rows
        history = functools.cache(self.timeline.with_open_rows)

        def known_of(code: int) -> Rows:
            names = columns.ids.values[code : code + 1]
            position = self.timeline.positions.get(names[0]) if names else None
            return Rows.none() if position is None else history().targets_of(position)

        return on_the_wall_clock(self.tz, rows, known_of)

    def _registered(self, names: Sequence[Id], rows: Rows) -> Rows:
        """An id that has expired does not come back with its old rows."""
        if self.expired_before == NEVER:
            return self.timeline.register(names, rows)
        is_kept = np.array([name in self.timeline.positions for name in names], np.bool_)
        is_kept[rows.ids[rows.instants >= self.expired_before]] = True
        kept = self.timeline.register(list(itertools.compress(names, is_kept)), rows.of(is_kept))
        ids = np.full(len(rows), -1)
        ids[kept.numbers] = kept.ids
        return rows.replace(ids=ids)

    def copy_of(self, ids: Integers) -> Fleet:
        """A local fleet with those of these ids that have a model."""
        fleet, is_started = Fleet(self.template), self.timeline.clocks["is_started"] > 0
        copy_streams(self.fleet, fleet, self.timeline.names[ids[is_started[ids]]].tolist())
        return fleet

    def _copies(self, open_rows: Rows) -> Iterator[tuple[Integers, Fleet, Predicted]]:
        """Groups of ids, each with a copy of their models that has learned their open rows too."""
        timeline = self.timeline.copy()
        ids, rows = open_rows.ids[is_first(open_rows.ids)], timeline.paced(open_rows)
        for start in range(0, len(ids), _IDS_AT_ONCE):
            group = ids[start : start + _IDS_AT_ONCE]
            own = rows[slice(*np.searchsorted(rows.ids, [group[0], group[-1] + 1]))]
            fleet = self.copy_of(group)
            yield group, fleet, Predicted(own, advance(fleet, timeline, own))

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
        with _uninterrupted():
            _forget(self.fleet, self.timeline.names[~is_kept].tolist())
            self.timeline.keep(is_kept)

    def drop_silent(self) -> int:
        """Drop the ids whose last target lies over `expire` before the newest of all."""
        timeline, heard = self.timeline, self.timeline.clocks["heard"]
        if self.expire is None or heard.max(initial=NEVER) == NEVER:
            return 0
        usual = usual_intervals(timeline.usual(timeline.history.window.intervals)[None])
        if np.isnan(length := timeline.length(self.expire, usual)[0]):
            return 0  # steps have no length yet
        self.expired_before = heard.max().item() - float(length)
        waiting = timeline.open + timeline.aside
        waiting = waiting[waiting.has_target]
        last = np.maximum(heard, timeline.greatest(waiting.ids, waiting.instants))
        last = np.where(last == NEVER, timeline.newest(), last)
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
        widths = {"missing_inputs": self.template.n_inputs, "rows": 1}
        for field, width in (widths | {"missing_targets": self.template.n_outputs}).items():
            columns[field] -= width * self.timeline.clocks["padding"]
        return columns
