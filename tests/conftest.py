"""Fixtures for the whole suite."""

import contextlib
import os
import signal

import pytest

from tests import CHECKOUT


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


@pytest.fixture
def interrupt_when():
    """A context in which Ctrl-C is pressed as soon as the given condition holds."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs a POSIX timer")

    @contextlib.contextmanager
    def interrupting(condition):
        def poll(*_):
            if condition():
                raise KeyboardInterrupt
            signal.setitimer(signal.ITIMER_REAL, 0.001)

        previous = signal.signal(signal.SIGALRM, poll)
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    return interrupting
