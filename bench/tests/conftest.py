import sys

import pytest

from bench import report


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs a benchmark's `main` in this process, which has neither JAX nor PyTorch meanwhile."""
    monkeypatch.setattr(report, "RESULTS", tmp_path)
    for library in "jax", "torch":
        monkeypatch.setitem(sys.modules, library, None)

    def run(module, arguments):
        monkeypatch.setattr(module, "pin_to_one_core", lambda *environment: None, raising=False)
        monkeypatch.setattr(sys, "argv", [module.__name__, *arguments.split()])
        module.main()

    return run
