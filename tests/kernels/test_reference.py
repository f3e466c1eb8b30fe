"""The NumPy reference backend, in a process of its own."""

import os
import subprocess
import sys

from tests import CHECKOUT


def test_the_reference_backend_passes_its_tests_and_gives_the_known_answers():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [*command, "tests/reference", "tests/models/test_known_vectors.py"],
        cwd=CHECKOUT,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
