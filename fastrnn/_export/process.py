"""Calls a module's `main` in a new Python, which has the same modules as this one."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

# The aids to debugging need Python beside the kernels, or put this machine's paths into them.
_AIDS = "DISABLE_JIT", "BOUNDSCHECK", "DEBUGINFO", "ENABLE_PROFILING"

# A search of this process's path could end elsewhere than it did, such as at a user's random.py.
_PROGRAM = """
import importlib, importlib.machinery, json, sys

homes, path, module, arguments = json.load(sys.stdin)

class SameModules:
    def find_spec(name, path, target=None):
        if name in homes:
            return importlib.machinery.PathFinder.find_spec(name, [homes[name]])

sys.meta_path.insert(0, SameModules)
sys.path += path
importlib.import_module(module).main(*arguments)
"""


def call_main(module: str, *arguments: str) -> None:
    """Raises RuntimeError with the reason if it fails."""
    if getattr(sys, "frozen", False) or not sys.executable:
        raise RuntimeError(
            "that takes a second Python, which a frozen or embedded application cannot start: save "
            "the model, and run `fastrnn export` on it where Python is installed"
        )
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        [sys.executable, "-P", "-c", _PROGRAM],
        env=inherited | {f"NUMBA_{aid}": "0" for aid in _AIDS},
        input=json.dumps([_homes(), list(map(str, sys.path)), module, arguments]),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        status = f"the compiler ended with status {done.returncode}"
        raise RuntimeError(done.stderr.strip() or status)


def _homes() -> dict[str, str]:
    """The folder or archive that each top-level module was imported from."""
    homes = {}
    for name, module in sys.modules.copy().items():
        spec = inspect.getattr_static(module, "__spec__", None)  # which wakes no lazy module
        if "." not in name and getattr(spec, "has_location", False) and spec.name == name:
            is_package = spec.submodule_search_locations is not None
            homes[name] = str(Path(spec.origin).parents[is_package])
    return homes
