"""The public face of a fleet."""

import copy
import reprlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.machine import aligned_zeros
from .._kernels.stream import ADVANCE, CHECK, FIRST_WILD, LEARN, PREDICT, STEP
from .._models.model import Model, Predictions, handle_of, migrate_streams
from .._runtime import checks
from .._runtime.arrays import Arrays, prefixed, under
from .._runtime.errors import WILD_VALUE, warn_caller
from .._runtime.frames import is_pandas
from .._runtime.gate import Gate, install_gate
from .._runtime.handle import Handle
from .._runtime.locks import fork_safe_lock
from .._runtime.rows import Batch, Columns, Matrix
from .._saving.files import Header
from .._saving.snapshots import (
    Saveable,
    added_attributes,
    rebuild,
    saved_type,
    set_attributes,
    snapshot_of,
)
from .backend import Backend, Visits
from .forecasts import Forecasts, OffersForecasts
from .ids import Id, Ids, Indices, as_id, as_ids
from .local import LocalBackend
from .schedule import usable_cores
from .store import Loan

if TYPE_CHECKING:
    from .. import Forecast, Report

MAX_THREADS = 4096
_BYTES_PER_TRANSFER = 2**26


class Fleet(Saveable):
    """One independent copy of a model for each id, all stepped by compiled code.

    Rows come in long format: each has an id, an integer or a string, and ids may be interleaved
    in any way. Each stream gives exactly what it would alone. A stream that diverges gives NaN from
    then on, warns once, and is listed in `failed`.

    Parameters
    ----------
    template
        A learner, `Frozen` or `Forecaster`. A new id starts from its weights, on a fresh sequence.
        If it was compiled with `fixed_sizes`, every stream uses that code.
    threads
        How many threads share a call's streams. By default there is one for each core.

    Examples
    --------
    >>> import fastrnn as fr
    >>> fleet = Fleet(fr.WOGD(fr.Elman(n_inputs=1), window=8))
    >>> fleet.run(["a", "b", "a"], [0.1, 0.2, 0.3], [1.0, -1.0, 1.0]).shape
    (3,)
    >>> {name: fleet[name].n_rows for name in fleet}
    {'a': 2, 'b': 1}
    """

    _template: Model
    _handle: Handle  # the template's
    _threads: int | None
    _backend: Backend
    _offered: Forecasts | None = None
    _lock: Any

    def __init__(self, template: Model, *, threads: int | None = None) -> None:
        if threads is not None:
            threads = checks.integer("threads", threads, 1, MAX_THREADS)
        self._threads = threads
        self._open(template, lambda model: LocalBackend(handle_of(model), threads))

    def _open(self, template: Model, backend: Callable[[Model], Backend]) -> None:
        if not isinstance(template, Model):
            raise ValueError(f"template must be a learner or a Forecaster, not {template!r}")
        if handle_of(template).has_diverged:
            raise ValueError("template has diverged, and so would every stream")
        self._template = copy.deepcopy(template)
        self._template._become_template()
        self._handle, self._lock = handle_of(self._template), fork_safe_lock()
        if isinstance(self._template, OffersForecasts):
            self._offered = self._template._for_a_fleet()
            self._foreign_keys = self._offered.foreign_keys
        self._backend = backend(self._template)

    @property
    def template(self) -> Any:
        """A copy of the model that new ids start from."""
        return copy.deepcopy(self._template)

    @property
    def threads(self) -> int | None:
        """The number of threads that was asked for, if any."""
        return self._threads

    @property
    def failed(self) -> tuple[Id, ...]:
        """The ids that have diverged. Delete or replace one to start it again."""
        with self._lock:
            return tuple(self._backend.failed())

    def compile(self) -> None:
        """Compile the fleet's code now, or load it from the cache, and not at the first row."""
        with self._lock:
            self._backend.compile()

    def run(
        self,
        ids: Any,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        learn: bool = True,
        progress: bool = False,
        intervals: bool = False,
    ) -> "Predictions | Forecast":
        """Give each row to its id's stream, as `step` would.

        A row that a model would refuse, such as one with NaN among a learner's inputs, is skipped
        and gets NaN. The call warns once, with the number of such rows.

        A call that fails has changed nothing. After Ctrl-C each stream has learned the first few
        of its rows, or none, and its `n_rows` says how many.

        Parameters
        ----------
        ids
            Each row's id. One that the fleet does not have yet is added.
        X
            Each row's inputs.
        y
            Each row's target, with NaN where one is missing.
        learn
            With False, nothing is ever fitted to these targets.
        progress
            Whether to show a progress bar.
        intervals
            For a fleet of Forecasters, whether to give each row's interval too.

        Returns
        -------
        The predictions in the order of the rows or, with `intervals`, a `Forecast` of them.
        """
        names, handle = as_ids(ids), self._handle
        mode, width = STEP | (LEARN if learn else 0), handle.n_outputs
        if intervals is False and not progress:
            if (predictions := self._visit_few(ids, names, X, y, mode)) is not None:
                return predictions
        elif checks.flag("intervals", intervals):
            mode, width = self._forecasts("intervals").ask_for_intervals(mode, width)
        batch, out, columns = self._visit(ids, names, X, y, mode, width, progress)
        if intervals:
            return self._forecasts("intervals").with_intervals(batch, out)
        return batch.like_targets(out, columns.get("targets"))

    def predict(self, ids: Any, X: ArrayLike | None = None) -> Predictions:
        """Predict the next row of some streams. This changes nothing, and creates no id.

        Parameters
        ----------
        ids
            The streams. An unknown id gets the template's prediction.
        X
            A row of inputs for each id.

        Returns
        -------
        A prediction for each id.
        """
        names = as_ids(ids)
        if (predictions := self._visit_few(ids, names, X, None, PREDICT)) is not None:
            return predictions
        batch, out, columns = self._visit(ids, names, X, None, PREDICT, self._handle.n_outputs)
        return batch.like_targets(out, columns.get("targets"))

    def _visit_few(self, ids: Any, names: Ids, X: Any, y: Any, mode: int) -> Matrix | None:
        """The predictions of a few plain rows, all acceptable. Any other call is left alone."""
        with self._lock:
            block = self._handle.blocks.holding(X, y)
            if not block or block.n_rows != len(names) or is_pandas(ids):
                return None
            if self._handle.call(*block.arguments, CHECK) < 0:
                return None
            if (results := self._backend.visit_few(names, block, mode)) is None:
                return None
            predictions: Matrix = block.out.copy()
        if any(results):
            self._warn(names, np.array(results))
        return predictions

    def _visit(
        self, ids: Any, names: Ids, X: Any, y: Any, mode: int, width: int, progress: bool = False
    ) -> tuple[Batch, Matrix, Columns]:
        """The rows, their answers, and the fleet's column names with theirs added."""
        with self._lock:
            batch, columns = self._handle.read_rows(X, y, {"ids": len(names)})
            batch.pair_with(ids)
            out = np.full((len(names), width), np.nan)
            visits = Visits(names, batch.inputs, batch.targets, out, mode)
            if (kept := self._acceptable_rows(visits, columns)) is not None:
                visits = visits.of_rows(kept)
            results = self._backend.visit(visits, progress)
            if mode & ADVANCE:
                self._handle.columns = columns
        if kept is not None:
            out[kept] = visits.out
        self._warn(visits.ids, results)
        return batch, out, columns

    def _acceptable_rows(self, visits: Visits, columns: Columns) -> Indices | None:
        """None if all are. Its warning comes first, so that as an error it changes nothing."""
        refused = np.fromiter(self._handle.refused_rows(visits.inputs, visits.targets), np.int64)
        if not len(refused):
            return None
        cause = self._handle.refusal(visits.inputs, visits.targets, refused[0], columns)
        warn_caller(
            f"skipped {len(refused):,} of {len(visits.ids):,} rows, in the streams "
            f"{_listed(visits.ids, refused)}, and gave NaN for them. {cause}"
        )
        return np.delete(np.arange(len(visits.ids)), refused)

    def forecast(
        self,
        ids: Any,
        steps: int | None = None,
        X: ArrayLike | None = None,
        *,
        quantiles: Iterable[float] = (),
    ) -> "Forecast":
        """`Forecaster.forecast` for some streams. This changes nothing, and creates no id.

        Parameters
        ----------
        ids
            The streams. An unknown id gets the template's forecast.
        steps
            How many rows to forecast. The default is the template's `horizon`.
        X
            The future inputs. Their shape is (steps, n_inputs) if all streams share them, and
            otherwise (len(ids), steps, n_inputs).
        quantiles
            Probabilities, each between 0 and 1.

        Returns
        -------
        A `Forecast` whose arrays have a first axis over `ids`. In `quantiles`, that axis comes
        after the one over those.
        """
        names, forecasts = as_ids(ids), self._forecasts("forecast")

        def visit(visits: Visits) -> None:
            self._warn(names, self._backend.visit(visits, False))

        with self._lock:
            return forecasts.forecast(visit, names, steps, X, quantiles)

    def report(self, ids: Any = None) -> "Report":
        """`Forecaster.report` for many streams at once.

        Parameters
        ----------
        ids
            The streams, which the fleet must have. By default they are all, in the fleet's order.

        Returns
        -------
        A `Report` whose fields have a first axis over the ids.
        """
        forecasts = self._forecasts("report")
        with self._lock:
            known = self._backend.ids
            names = list(known) if ids is None else as_ids(ids).tolist()
            for unknown in (name for name in names if name not in known):
                raise KeyError(unknown)
            return forecasts.report(self._backend, names)

    def _forecasts(self, wish: str) -> Forecasts:
        if self._offered is None:
            raise ValueError(f"{wish} needs a fleet of Forecasters, not of {self._template!r}")
        return self._offered

    def _warn(self, ids: Ids, results: Indices) -> None:
        if not np.count_nonzero(results):
            return
        if len(diverged := np.flatnonzero((results > 0) & (results != FIRST_WILD))):
            remedy = self._handle.advice.remedy
            warn_caller(f"the streams {_listed(ids, diverged)} diverged: {remedy}")
        if len(wild := np.flatnonzero(results == FIRST_WILD)):
            warn_caller(f"in the streams {_listed(ids, wild)}, {WILD_VALUE}")

    def __len__(self) -> int:
        return len(self._backend.ids)

    def __iter__(self) -> Iterator[Id]:
        with self._lock:
            return iter(list(self._backend.ids))

    def __contains__(self, stream: object) -> bool:
        try:
            return as_id(stream) in self._backend.ids
        except ValueError:
            return False

    def __getitem__(self, stream: Id) -> Any:
        """A copy of this stream, as an ordinary model."""
        with self._lock:
            model = self.template
            self._backend.read(as_id(stream), handle_of(model))
        handle_of(model).is_from_fleet = True
        return model

    def __setitem__(self, stream: Id, model: Model) -> None:
        """Start or replace a stream with a copy of `model`, which has the template's settings."""
        name, ours = as_id(stream), self._handle
        if not (isinstance(model, Model) and (theirs := handle_of(model)).is_like(ours)):
            raise ValueError(
                f"a stream of this fleet must be like {self._template!r}, not {model!r}"
            )
        with self._lock, theirs.lock:
            columns = theirs.columns | ours.columns
            if columns != ours.columns | theirs.columns:
                raise ValueError(f"the model has columns {theirs.columns}, not {ours.columns}")
            self._backend.write(name, theirs)
            ours.columns = columns

    def __delitem__(self, stream: Id) -> None:
        with self._lock:
            self._backend.remove(as_id(stream))

    def _snapshot(self) -> tuple[Header, Arrays]:
        with self._lock:
            names = list(self._backend.ids)
            template, arrays = snapshot_of(self._template)
            streams = self._backend.export(names, self._handle.memory.saved())
        header = {"template": template, "threads": self._threads, "ids": names}
        return header, prefixed("template.", arrays) | streams

    @classmethod
    def _restore(cls, header: Header, arrays: Arrays) -> Self:
        template = rebuild(header["template"], under("template.", arrays))
        fleet = cls(template, threads=header["threads"])
        names, streams = as_ids(header["ids"]).tolist(), under("streams.", arrays)
        if forecasts := fleet._offered:
            streams = forecasts.completed(header["template"], streams, len(names))
        _interior(fleet)[0].adopt(names, arrays | prefixed("streams.", streams))
        return fleet

    @classmethod
    def _migrate(cls, header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
        before = header["template"]
        template, own = saved_type(before)._migrate(before, under("template.", arrays))
        _, streams = migrate_streams(before, under("streams.", arrays))
        header = header | {"template": template | {"format": before["format"] + 1}}
        migrated = prefixed("template.", own) | prefixed("streams.", streams)
        return header, migrated | {"failed": arrays["failed"]}

    def _bare_copy(self) -> Self:
        """As a pickle would give it, less a user's attributes, but with the template's code."""
        twin: Self = rebuild(*self.__reduce__()[1])
        if self._handle.has_fixed_sizes:
            template_handle(twin).choose_code(fixed_sizes=True)
        return twin

    def __copy__(self) -> Self:
        twin = self._bare_copy()
        set_attributes(twin, added_attributes(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self._bare_copy()
        set_attributes(twin, copy.deepcopy(added_attributes(self), memo))
        return twin

    def __repr__(self) -> str:
        return f"<Fleet of {len(self):,} streams, each a {self._template!r}>"


def _listed(ids: Ids, rows: Indices) -> str:
    """The first few streams that these rows belong to."""
    return reprlib.repr(list(dict.fromkeys(ids.of_rows(rows))))


def _interior(fleet: Fleet) -> tuple[Backend, Handle, Any]:
    return fleet._backend, fleet._handle, fleet._lock


def template_handle(fleet: Fleet) -> Handle:
    """The handle that has the fleet's column names."""
    return _interior(fleet)[1]


def lend_streams(fleet: Fleet, ids: Any) -> tuple[Loan, Handle, Gate]:
    """Open some streams to compiled code, with a lane of the gate for each core."""
    (backend, handle, _), names = _interior(fleet), as_ids(ids).tolist()
    if not isinstance(backend, LocalBackend):
        raise ValueError("compiled code cannot reach a fleet on Dask: copy.copy gives a local one")
    handle.compile()
    scratches = (aligned_zeros(len(handle.memory.scratch)) for _ in range(usable_cores()))
    gate = install_gate(fleet, "_lock", scratches, handle.row_width)
    with gate:
        return backend.store.lend(names), handle, gate


def copy_streams(source: Fleet, destination: Fleet, names: list[Id] | None = None) -> None:
    """Copy some streams, or all, to another fleet with the same template that only the caller has.

    An id that the source lacks starts from the template.
    """
    (theirs, handle, lock), (ours, _, _) = _interior(source), _interior(destination)
    with lock:
        names = list(theirs.ids) if names is None else names
        if isinstance(theirs, LocalBackend) and isinstance(ours, LocalBackend):
            return ours.copy_streams(theirs, names)
        size = max(1, _BYTES_PER_TRANSFER // len(handle.memory.state))
        for start in range(0, len(names), size):
            piece = names[start : start + size]
            ours.adopt(piece, theirs.export(piece, handle.memory.saved()))
