"""Another checkout of fastrnn, in a process that takes turns with this one."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

# Times a lap for each line that it is sent.
PROGRAM = """
import copy, sys, time, numpy as np, fastrnn as fr
weights = dict(np.load("case.npz"))
rows = [weights.pop(name) for name in "Xy" if name in weights]
first = {source}
first.compile()
for _ in sys.stdin:
    model = copy.deepcopy(first)
    begun = time.process_time()
    model.run(*rows)
    print(time.process_time() - begun, flush=True)
"""


@contextlib.contextmanager
def other_release(
    checkout: Path, source: str, **arrays: np.ndarray
) -> Iterator[Callable[[], float]]:
    """Gives a function that times one `run` of the model that `source` builds.

    The arrays are X, perhaps y, and any others that `source` takes from the dict `weights`.
    """

    def lap() -> float:
        print(file=other.stdin, flush=True)
        return float(other.stdout.readline())

    command = [sys.executable, "-c", PROGRAM.format(source=source)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve(strict=True))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "case.npz"), **arrays)
        with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as other:
            yield lap
