"""The models of a run, and what the command line adds to their saved file (see docs/cli.md)."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from click import ClickException

from .._fleet.fleet import Fleet
from .._fleet.ids import Id
from .._forecasting.files.destination import Bookmark
from .._forecasting.files.hints import Forms, Roles
from .._forecasting.migrations.command_line import resume_format_1
from .._forecasting.model import Forecaster
from .._forecasting.tables.adoption import adopt, hand_back
from .._forecasting.tables.forecaster import TableForecaster, around, panel_of
from .._forecasting.tables.panel import Panel
from .._forecasting.tables.schema import Schema
from .._forecasting.tables.spans import Span, parse_every, parse_span, spell
from .._forecasting.tables.zones import find_zone
from .._saving import files
from .._saving.snapshots import rebuild, snapshot_of
from .options import Options

_LONGEST_HORIZON = 1000  # each step costs time in every row; further intervals are extrapolated


@dataclasses.dataclass
class Notes(Forms):
    """How the files were. `roles` is None for a model that Python saved with no column names."""

    roles: Roles | None = None
    missing: list[str] = dataclasses.field(default_factory=list)
    output: Bookmark | None = None


@contextlib.contextmanager
def in_use(path: str | None) -> Iterator[None]:
    """Keeps other runs from a state. The system frees the lock however this one ends."""
    with contextlib.ExitStack() as stack:
        if path is not None:
            state = Path(path).resolve()
            try:
                stack.enter_context(filelock.FileLock(state.with_name(f".{state.name}.lock"), 0))
            except filelock.Timeout:
                raise ClickException(f"{path} is in use by another run: wait for it") from None
        yield


@dataclasses.dataclass
class State:
    """`like_id` is of the kind, text or integer, that the first ids are to have."""

    panel: Panel
    notes: Notes
    like_id: Id = ""

    @classmethod
    def new(cls, roles: Roles, options: Options) -> "State":
        settings: dict[str, Any] = {"size": "small" if roles.id else "medium"} | _settings(options)
        horizon = min(max(options.forecast, 1), _LONGEST_HORIZON)
        model = Forecaster(len(roles.inputs), len(roles.targets), horizon=horizon, **settings)
        panel = adopt(Fleet(model) if roles.id else model, categories=None)
        _set_times(panel, options, is_new=True)
        return cls(panel, Notes(missing=list(options.missing)))

    @classmethod
    def resume(cls, options: Options) -> "State | None":
        """The saved state, if there is one."""
        path = options.state
        if path is None or not Path(path).exists():
            return None
        header, arrays = files.read(path)
        model = rebuild(header, arrays, path)
        template = model.template if isinstance(model, Fleet) else model
        if not isinstance(template, Forecaster | TableForecaster):
            raise ClickException(f"{path} holds {model!r}, but --state needs a Forecaster")
        try:
            state = cls._restore(model, header.get("cli", {}), options)
        except (AttributeError, KeyError, TypeError) as error:
            raise ClickException(f"{path} is damaged: {error!r}") from error
        for name, value in _settings(options).items():
            _refuse_a_change(path, name, getattr(state.panel.template, name), value)
        state.notes.missing = list(dict.fromkeys([*state.notes.missing, *options.missing]))
        return state

    @classmethod
    def _restore(cls, model: Any, saved: dict[str, Any], options: Options) -> "State":
        notes = Notes(**{field: saved[field] for field in vars(Notes()) if saved})
        notes.output = saved.get("output") and Bookmark(**saved["output"])
        is_table = isinstance(model, TableForecaster)
        panel = panel_of(model) if is_table else adopt(model, saved.get("categories", {}))
        _set_times(panel, options, is_new=not is_table)
        resume_format_1(panel, saved)
        time, targets, id, inputs, *_ = dataclasses.astuple(panel.schema)
        times, ids = [time] * bool(time), [name] if (name := id or options.id) else []
        if saved or targets:
            known = Roles([*targets], [*inputs], times, ids, times, [])
            notes.roles = Roles(**saved["roles"]) if saved else known
        return cls(panel, notes)

    def assign(self, roles: Roles, options: Options) -> None:
        """Give the models these columns, if they fit."""
        panel, model, path = self.panel, self.panel.template, options.state
        if (panel.schema.id is not None) != bool(roles.id):
            holds = "one model, which takes no --id" if roles.id else "a fleet, which needs --id"
            raise ClickException(f"{path} holds {holds}")
        if not panel.schema.time:  # a TableForecaster keeps the names that Python knows
            names = " ".join(roles.time), tuple(roles.targets), next(iter(roles.id), None)
            panel.schema = Schema(*names, tuple(roles.inputs), panel.schema.categories)
        if (panel.schema.n_inputs, len(roles.targets)) != (model.n_inputs, model.n_outputs):
            raise ClickException(
                f"{path} has {model.n_inputs} input(s) and {model.n_outputs} target(s): "
                "name as many with --input and --target"
            )
        for name in () if roles.time else ("every", "tz", "lateness", "expire"):
            if getattr(options, name) not in (None, "none"):
                raise ClickException(f"--{name} needs --time, to name the column of time stamps")
        if roles.time:
            panel.timeline.begin_table()
        else:
            panel.timeline.every = None
        self.notes.roles = roles

    def save(self, path: str) -> None:
        """Without time stamps there is nothing to keep but the Forecaster or the Fleet."""
        panel, notes = self.panel, dataclasses.asdict(self.notes)
        header, arrays = snapshot_of(around(panel) if panel.schema.time else hand_back(panel))
        if not panel.schema.time:
            notes["categories"] = dataclasses.asdict(panel.schema)["categories"]
        files.write(path, header | {"cli": notes}, arrays)


def _settings(options: Options) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("learner", "size", "level", "delay")}
    given["period"] = tuple(sorted(set(options.periods))) or None
    if (options.min, options.max) != (None, None):
        given["bounds"] = options.min, options.max
    return {name: value for name, value in given.items() if value is not None}


def _set_times(panel: Panel, options: Options, is_new: bool) -> None:
    """How long rows and ids may wait can change between runs, but the grid cannot."""
    if options.lateness:
        panel.timeline.lateness = parse_span("--lateness", options.lateness, may_be_zero=True)
    if options.expire:
        panel.expire = parse_span("--expire", options.expire)
    if options.tz:
        find_zone(options.tz)
        _refuse_a_change(options.state, "tz", options.tz if is_new else panel.tz, options.tz)
        panel.tz = options.tz
    timeline = panel.timeline
    every = parse_every(options.every) if options.every else timeline.every
    if is_new:
        timeline.every = every
    elif every not in (timeline.every, "auto"):
        asked = spell(every) if isinstance(every, Span) else "none"
        _refuse_a_change(options.state, "every", panel.step or "none", asked)


def _refuse_a_change(path: str | None, name: str, saved: Any, asked: Any) -> None:
    if np.ravel(saved).tolist() != np.ravel(asked).tolist():
        option = "--min and --max" if name == "bounds" else f"--{name}"
        raise ClickException(
            f"{path} was made with {option} {'not given' if saved is None else saved}: "
            f"leave {option} out, or start another state"
        )
