"""A panel around a Forecaster or a Fleet that has learned rows before, and the way back."""

import numpy as np

from ..._fleet.fleet import Fleet, template_handle
from ..._saving.files import Header
from ..migrations.command_line import clocks_of_format_1
from ..model import Forecaster
from .date_forms import utc_offset
from .inference import find_grid
from .panel import Panel
from .rows import Rows, is_last
from .schema import ONLY_ID, Schema
from .spans import Span
from .storage import categories_from
from .timeline import Timeline
from .zones import offsets_at


def adopt(model: Forecaster | Fleet, categories: Header | None) -> Panel:
    """Its next rows follow on from its last, with no gap. The time and the id get no names."""
    fleet = model if isinstance(model, Fleet) else Fleet(model)
    if isinstance(model, Forecaster) and model.n_rows:
        fleet[ONLY_ID] = model
    names, kinds = template_handle(fleet).columns, categories_from(categories)
    inputs, targets = (tuple(names.get(role, ())) for role in ("inputs", "targets"))
    is_named = len(inputs) == fleet.template.n_inputs
    schema = Schema("", targets if is_named else (), "" if fleet is model else None, inputs, kinds)
    timeline = Timeline(Span(0, "number"))
    timeline.register(list(fleet), Rows.none())
    timeline.clocks["is_started"][:] = True
    return Panel(schema, fleet, timeline, "auto", is_replaceable=not len(fleet))


def resume_format_1(panel: Panel, saved: Header) -> None:
    """Tell an adopted panel how far its ids had come, if the command line of release 1 saved it."""
    timeline, template, clocks = panel.timeline, panel.template, clocks_of_format_1(saved)
    keys = [""] if panel.schema.id is None else map(str, timeline.positions)
    own = {position: clocks[key] for position, key in enumerate(keys) if key in clocks}
    if not own:
        return
    timeline.is_dated = saved["is_dated"]
    ids = np.repeat(list(own), [len(clock.stamps) for clock in own.values()])
    instants = np.concatenate([clock.stamps for clock in own.values()])
    offsets = np.full(len(ids), utc_offset(saved["zone"]))
    if saved["zone"] and panel.tz:
        offsets = offsets_at(panel.tz, instants)
    empty = (np.full((len(ids), n), np.nan) for n in (template.n_inputs, template.n_outputs))
    rows = Rows(ids, ids, instants + offsets, offsets, next(empty), next(empty), ids).unnumbered()
    if rows.stamps.dtype.kind == "f":
        timeline.use_fractions()
    last = rows[is_last(ids)]
    for field in "newest", "heard", "learned":
        timeline.clocks[field][last.ids] = last.stamps
    timeline.clocks["utc_offset"][last.ids] = last.utc_offsets
    timeline.clocks["n_newest"][last.ids] = [clock.n_newest for clock in own.values()]
    timeline.clocks["shares_stamps"][last.ids] = [clock.shares_stamps for clock in own.values()]
    if panel.every == "auto" and 2 * timeline.clocks["shares_stamps"].sum() > len(own):
        panel.every = None
    if panel.every is not None:
        every = panel.every if isinstance(panel.every, Span) else None
        panel.early = rows
        timeline.use_grid(find_grid(rows, every, timeline.is_dated)[0], rows)


def hand_back(panel: Panel) -> Forecaster | Fleet:
    """The models alone, which know their columns' names."""
    schema, fleet = panel.schema, panel.fleet
    names = {"inputs": [] if schema.categories else schema.inputs, "targets": schema.targets}
    handle = template_handle(fleet)
    handle.columns = {role: list(own) for role, own in names.items() if own} | handle.columns
    if schema.id is not None:
        return fleet
    model: Forecaster = fleet[ONLY_ID] if len(fleet) else fleet.template
    return model
