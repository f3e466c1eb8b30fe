"""`fastrnn compile`: fill the compile cache ahead of time."""

import time
from collections.abc import Sequence
from typing import Any

import click

from .._fleet.fleet import Fleet, template_handle
from .._forecasting.model import Forecaster
from .._forecasting.tables.forecaster import TableForecaster, panel_of
from .._models.learners.wogd import WOGD
from .._models.model import handle_of
from .._models.networks import Elman
from .._saving.snapshots import load


def _defaults() -> dict[str, Any]:
    return {
        "Forecaster": Forecaster(),
        "a Fleet of small Forecasters": Fleet(Forecaster(size="small")),
        "WOGD on a 16-unit Elman network": WOGD(Elman(1, 16)),
    }


def precompile(paths: Sequence[str]) -> None:
    models = {path: load(path) for path in paths} or _defaults()
    for name, model in models.items():
        start = time.perf_counter()
        model.compile()
        model = panel_of(model).fleet if isinstance(model, TableForecaster) else model
        handle = template_handle(model) if isinstance(model, Fleet) else handle_of(model)
        if (cached := handle.entry.cache_file) is None or not cached.exists():
            raise click.ClickException("no folder can hold the cache: set NUMBA_CACHE_DIR to one")
        click.echo(f"{name}: ready after {time.perf_counter() - start:.1f} s")
    click.echo(f"The cache is in {cached and cached.parent}")
