"""The picture of a table's ids that did worst, from a bounded memory of each id's last rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._fleet.ids import Id
from .._forecasting.tables.panel import Panel, Predicted
from .._forecasting.tables.rows import NEVER
from .._runtime.rows import Matrix
from . import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_SHOWN = 500
_MOST_AXES = 6
_MARGIN = 0.15  # above and below the targets, as a share of their range


class Chart:
    """It keeps arrays by row, then by stamp, target, mean, lower and upper, and then by target."""

    def __init__(self, n_targets: int, label: str = "prediction") -> None:
        self._n_targets, self._label = min(n_targets, _MOST_AXES), label
        self._past: dict[Id, Matrix] = {}
        self._ahead: dict[Id, Matrix] = {}

    def add(self, names: NDArray[Any], predicted: Predicted, is_ahead: bool = False) -> None:
        rows, values = predicted.take(np.argsort(predicted.rows.ids, kind="stable"))
        parts = np.broadcast_arrays(rows.stamps[:, None], rows.targets, *values[:3])
        ids, starts = np.unique(rows.ids, return_index=True)
        pieces = np.split(np.stack(parts, axis=1)[..., : self._n_targets], starts)[1:]
        for name, new in zip(names[ids].tolist(), pieces, strict=True):
            if is_ahead:
                self._ahead[name] = new
            else:
                joined = np.concatenate([self._past.get(name, new[:0]), new])
                self._past[name] = joined[-_ROWS_SHOWN:].copy()

    def worst(self, names: NDArray[Any], badness: Matrix) -> list[tuple[Id, int]]:
        """The ids and targets to draw, as far as there is room."""
        ranked = names[np.argsort(-badness, kind="stable")].tolist()
        shown = [name for name in ranked if name in self._past][: _MOST_AXES // self._n_targets]
        return [(name, j) for name in shown for j in range(self._n_targets)]

    def draw(self, ax: "Axes", panel: Panel, name: Id, j: int) -> None:
        recent, schema, delay = self._past[name], panel.schema, panel.template.delay
        rows = np.concatenate([recent, self._ahead.get(name, recent[:0])])
        at, target, mean, lower, upper = rows[..., j].T
        x_label = schema.time
        if not schema.time or at.min() == NEVER or np.any(np.diff(at) < 0):
            at, x_label = np.arange(len(at)) - len(recent) + 1, "rows from the last"
        elif panel.timeline.is_dated:
            at = at.astype(np.int64).astype("datetime64[us]")
        target = np.append(target[delay:], np.full(min(delay, len(at)), np.nan))
        past, ahead = slice(len(recent)), slice(len(recent), None)
        missed = (target < lower) | (target > upper)

        # The targets set the scale, since a wild or endless interval would flatten them.
        seen = np.concatenate([target, mean[ahead]])
        low, high = (np.nanmin(seen), np.nanmax(seen)) if np.isfinite(seen).any() else (0, 0)
        room = (high - low) or abs(high) or 1
        lower, upper = (bound.clip(low - room, high + room) for bound in (lower, upper))
        interval = f"{100 * panel.template.level:g}% interval"
        drawing.curve(ax, at[past], target[past], label="target", color="0.1", lw=1, zorder=3)
        drawing.curve(ax, at[past], mean[past], label=self._label, color="C0", lw=1.2)
        drawing.band(ax, at[past], lower[past], upper[past], label=interval, color="C0")
        ax.plot(at[missed], target[missed], ".", color="C3", label="missed", zorder=4)
        if len(rows) > len(recent):
            drawing.curve(ax, at[ahead], mean[ahead], label="forecast", color="C1", lw=1.5)
            drawing.band(ax, at[ahead], lower[ahead], upper[ahead], color="C1")
        ax.set_ylim(low - _MARGIN * room, high + _MARGIN * room)
        drawing.finish(ax, drawing.literal(x_label), drawing.literal(schema.targets[j]))
