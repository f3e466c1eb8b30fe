"""Runs the tests that matter most on other platforms and versions: `make test-platforms`."""

import argparse
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from fastrnn._kernels.machine.compiled.compile import TESTED_NUMBA

from . import pythons

KNOWN_ANSWERS = ["tests/models/test_known_vectors.py"]
ESSENTIALS = [
    *KNOWN_ANSWERS,
    "tests/models/test_contract.py",
    "tests/saving/test_files.py",
    "tests/fleet/test_fleet.py",
    "tests/interfaces/test_jit.py",
    "tests/kernels/test_cache.py",
    *(f"tests/cli/test_{topic}.py" for topic in ("run", "state", "processes")),
]

TARGETS: dict[str, tuple[Callable[[Path], Path], list[str]]] = {
    "lowest": (pythons.lowest, ["tests"]),
    "newest": (pythons.newest, ["tests"]),
    "free-threaded": (pythons.free_threaded, ESSENTIALS),
    "windows": (pythons.windows, ESSENTIALS),
    "arm": (pythons.arm, ESSENTIALS),
    "exports": (pythons.with_emulators, ["tests/export", "-m", "emulated"]),
    **{
        f"numba-{version}": (functools.partial(pythons.with_numba, version), KNOWN_ANSWERS)
        for version in TESTED_NUMBA
    },
}


def prepare(name: str, home: Path) -> Path:
    """The target's Python. It is set up anew when the dependencies or the recipes change."""
    folder = home / name
    recipe = pythons.PROJECT.read_bytes() + Path(pythons.__file__).read_bytes()
    stamp = folder / f"ready-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        TARGETS[name][0](folder)
        stamp.touch()
    return folder / "python"


def passes(python: Path, arguments: list[str]) -> bool:
    """Run pytest from the checkout, with caches that belong to this Python alone."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    own = {
        "NUMBA_CACHE_DIR": str(python.parent / "numba-cache"),
        "PYTHONPYCACHEPREFIX": str(python.parent / "bytecode"),
        "PYTHONUNBUFFERED": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with subprocess.Popen(
        [python, "-m", "pytest", "-q", "-rsfE", "-p", "no:cacheprovider", *arguments],
        cwd=pythons.PROJECT.parent,
        env=inherited | own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,  # Wine cannot write to a terminal or to a file that it inherits
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        bufsize=1,
    ) as pytest:
        sys.stdout.writelines(pytest.stdout or ())
    return pytest.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("--on", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--tests", nargs="+", help="run these in place of the usual ones")
    default_home = pythons.PROJECT.parent / ".platforms"
    parser.add_argument("--home", type=Path, default=default_home, help="where the Pythons go")
    options, for_pytest = parser.parse_known_args()
    results = {}
    for name in options.on:
        print(f"== {name}", flush=True)
        start, tests = time.monotonic(), options.tests or TARGETS[name][1]
        try:
            passed = passes(prepare(name, options.home.resolve()), [*tests, *for_pytest])
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"This Python could not be set up: {error}")
            passed = False
        results[name] = passed, time.monotonic() - start
    for name, (passed, seconds) in results.items():
        print(f"{name:15}{'passed' if passed else 'FAILED'} in {seconds:.0f} s")
    return 0 if all(passed for passed, _ in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
