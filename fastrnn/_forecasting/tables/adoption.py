"""A panel around a Forecaster or a Fleet that has learned rows before, and the way back."""

from ..._fleet.fleet import Fleet, template_handle
from ..._saving.files import Header
from ..model import Forecaster
from .history import RecentRows
from .panel import Panel
from .rows import Rows
from .schema import ONLY_ID, Schema
from .storage import categories_from
from .timeline import Timeline


def adopt(model: Forecaster | Fleet, categories: Header | None) -> Panel:
    """Its next rows follow on from its last, with no gap. The time and the id get no names."""
    fleet = model if isinstance(model, Fleet) else Fleet(model)
    if isinstance(model, Forecaster) and model.n_rows:
        fleet[ONLY_ID] = model
    names, kinds = template_handle(fleet).columns, categories_from(categories)
    inputs, targets = (tuple(names.get(role, ())) for role in ("inputs", "targets"))
    is_named = len(inputs) == fleet.template.n_inputs
    schema = Schema("", targets if is_named else (), "" if fleet is model else None, inputs, kinds)
    timeline = Timeline(RecentRows.blank(0, fleet.template.n_outputs))
    timeline.register(list(fleet), Rows.none())
    timeline.clocks["is_started"][:] = True
    return Panel(schema, fleet, timeline)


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
