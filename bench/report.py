"""Prints results as Markdown tables, and saves them with what they were measured on."""

import json
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from llvmlite import binding

from fastrnn._kernels.machine import vector_bytes

RESULTS = Path(__file__).resolve().parent.parent / "results"
LIBRARIES = {"numba", "numpy", "jax", "torch"}

Table = list[dict[str, Any]]


def vector_bits() -> int:
    return 8 * vector_bytes()


def machine() -> dict[str, Any]:
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    return {
        "processor": binding.get_host_cpu_name(),
        "vector bits": vector_bits(),
        "python": platform.python_version(),
        **{name: installed[name] for name in sorted(LIBRARIES & installed.keys())},
        **{name: os.environ[name] for name in ["XLA_FLAGS"] if name in os.environ},
    }


def print_machine() -> None:
    print(", ".join(f"{name} {value}" for name, value in machine().items()), flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def print_tables(tables: dict[str, Table]) -> None:
    """By title. A column that a row lacks is left blank."""
    for title, rows in tables.items():
        columns = list(dict.fromkeys(name for row in rows for name in row))
        lines = [columns, *([_cell(row.get(name)) for name in columns] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        print(f"\n{title}\n")
        for line in lines:
            print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def save(name: str, results: dict[str, Any]) -> None:
    """Write results/NAME.json."""
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / f"{name}.json"
    path.write_text(json.dumps({"machine": machine(), **results}, indent=1))
    print(f"\nSaved {path}", flush=True)


def load(name: str) -> dict[str, Any]:
    return json.loads((RESULTS / f"{name}.json").read_text())
