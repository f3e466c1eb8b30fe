"""What the commands tell their user, on standard error."""

import re
import sys

from tqdm import tqdm

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """With the characters that a terminal would obey spelled out, as in \\x1b."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str) -> None:
    tqdm.write(printable(text), sys.stderr, nolock=True)  # above any progress bar


def warn(text: object, *where: object) -> None:
    """It can stand in for `warnings.showwarning`."""
    say(f"Warning: {text}")
