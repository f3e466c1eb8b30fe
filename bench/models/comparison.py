"""One fastrnn model beside its peers: first the answers, then the times."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np

from bench.models.floors import against_floor
from bench.timing import Contender, Rows, race

TOLERANCE = {"float64": 1e-9, "float32": 1e-3}


def installed(libraries: Iterable[str]) -> list[str]:
    """Those that can be imported. It says which cannot."""
    found = []
    for library in libraries:
        if find_spec(library):
            found.append(library)
        else:
            print(f"Skipping {library}, which is not installed: pip install '.[peers]'")
    return found


def compare(
    model: Any, peers: dict[str, Any], blocks: list[Rows], budget: float, repeats: int
) -> dict[str, Any]:
    """The peers that are not compiled are so far behind that a tenth of the budget tells."""
    ours = Contender(model, blocks, budget)
    theirs = {
        name: Contender(peer, blocks, budget / 10 if name in ("NumPy", "PyTorch") else budget)
        for name, peer in peers.items()
    }
    differences = {
        name: float(np.abs(c.answers - ours.answers).max()) for name, c in theirs.items()
    }
    for name, difference in differences.items():
        if not difference <= TOLERANCE[model.dtype]:
            raise SystemExit(f"{name} differs from {model} by {difference:.1e}")

    everyone = {"fastrnn": ours, **theirs}
    race(everyone.values(), repeats)
    return {
        "differences": differences,
        "rows": {name: contender.rows() for name, contender in everyone.items()},
        "microseconds": {name: contender.microseconds() for name, contender in everyone.items()},
        "ratios": {name: contender.times_slower_than(ours) for name, contender in theirs.items()},
        "floor": against_floor(model, ours.microseconds()),
    }


def tables(results: dict[str, dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """By title, from the results of `compare` by case."""
    contents = {
        "Largest difference from fastrnn's predictions": ["differences"],
        "Rows timed": ["rows"],
        "Microseconds a row": ["microseconds", "floor"],
        "Times faster, on the rows that both ran": ["ratios"],
    }
    return {
        title: [
            {"case": case} | {name: value for key in keys for name, value in result[key].items()}
            for case, result in results.items()
        ]
        for title, keys in contents.items()
    }
