"""Fixtures for the whole suite."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent


def pytest_configure():
    """Let subprocesses import this checkout, wherever they are started."""
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(CHECKOUT), inherited]))


@pytest.fixture(scope="session")
def shared():
    """The folder of real streams and known answers, which is not distributed with the project."""
    folder = CHECKOUT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no folder of reference data beside the checkout")
    return folder
