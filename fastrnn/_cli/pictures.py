"""The file that --plot names."""

import contextlib
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from click import ClickException

from .._adapters.chart import Chart
from .._adapters.drawing import literal
from .._forecasting.files.faults import printable
from .._forecasting.tables.panel import Panel
from .._runtime.extras import needs
from .._runtime.rows import Matrix
from .._saving.files import replacing
from .messages import say, warn
from .paths import check_writable


def _format(path: str) -> str:
    return Path(path).suffix.removeprefix(".").lower() or "png"


def check_picture(path: str) -> None:
    """Find out before the work whether its picture can be saved."""
    with needs("plot"):
        from matplotlib import rcParams
        from matplotlib.backend_bases import FigureCanvasBase

    check_writable("--plot", path)
    if _format(path) not in FigureCanvasBase.get_supported_filetypes():
        raise ClickException(f"--plot {path}: end the name with such as .png, .svg or .pdf")
    if _format(path) == "pgf" and not shutil.which(latex := rcParams["pgf.texsystem"]):
        raise ClickException(f"--plot {path}: that format needs LaTeX, and {latex} is not found")


@contextlib.contextmanager
def picture(path: str, n_panels: int) -> Iterator[list[Any]]:
    """Axes one above another, which are then saved. No window opens."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.2 + 2.6 * n_panels), layout="constrained")
    yield list(figure.subplots(n_panels, squeeze=False)[:, 0])
    with replacing(path) as file:
        figure.savefig(file, format=_format(path), dpi=130)
    say(f"Saved {path}")


def add_heading(ax: Any, title: str) -> None:
    """A title, and the legend beside it, where it hides nothing."""
    ax.set_title(title, loc="left")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False)


def save_chart(path: str, chart: Chart, panel: Panel, badness: Matrix) -> None:
    if not (shown := chart.worst(panel.timeline.names, badness)):
        return warn(f"there are no new rows to draw, so {path} is left as it is")
    with warnings.catch_warnings(action="ignore"), picture(path, len(shown)) as axes:
        for ax, (name, target) in zip(axes, shown, strict=True):
            chart.draw(ax, panel, name, target)
            add_heading(ax, literal(printable(str(name))) if panel.schema.id else "")
