"""Writes the current format's missing fixtures: `python -m tests.saved.make_fixtures`.

Each is a model saved mid-stream, with the rows that came next and its predictions for them.
A released fixture is never rewritten.
"""

import json
from pathlib import Path

import numpy as np

import fastrnn as fr
from fastrnn._checkpoint import FORMAT_VERSION
from tests.registry import CASES

N_BEFORE, N_AFTER = 150, 12


def write(name, model, **columns):
    path = Path(__file__).parent / f"v{FORMAT_VERSION}" / f"{name}.npz"
    if path.exists():
        return
    path.parent.mkdir(exist_ok=True)
    model.run(**{key: column[:N_BEFORE] for key, column in columns.items()})
    model.save(path)
    rows = {key: np.where(c == c, c, None)[N_BEFORE:].tolist() for key, c in columns.items()}
    then = {"rows": rows, "predictions": model.run(**rows).tolist()}
    path.with_suffix(".json").write_text(json.dumps(then) + "\n")


def main():
    for name, case in CASES.items():
        X, y = case.rows(N_BEFORE + N_AFTER)
        write(name, case.make(), X=X.round(3), y=y.round(3))
    X, y = CASES["ragd"].rows(N_BEFORE + N_AFTER)
    ids = np.resize(np.array(["a", 1, "1"], object), len(X))
    write("fleet", fr.Fleet(CASES["ragd"].make()), ids=ids, X=X.round(3), y=y.round(3))


if __name__ == "__main__":
    main()
