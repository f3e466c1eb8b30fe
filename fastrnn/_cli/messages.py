"""What the commands tell their user, on standard error."""

import sys

from tqdm import tqdm

from .._forecasting.files.faults import printable


def say(text: str) -> None:
    tqdm.write(printable(text), sys.stderr, nolock=True)  # above any progress bar


def warn(text: object, *where: object) -> None:
    """It can stand in for `warnings.showwarning`."""
    say(f"Warning: {text}")
