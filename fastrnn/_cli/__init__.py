"""The commands and their options. Each imports what it needs when it runs, so --help is instant."""

import codecs
import math
from typing import Any

import click

from .options import Options

_LEARNERS = ("auto", "wogd", "ragd", "rtrl", "tbptt", "ekf")
_FILE = click.Path(dir_okay=False)
_FILE_OR_DASH = click.Path(dir_okay=False, allow_dash=True)


def _separator(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", r"\t") else value
    if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab")
    return value


def _filled(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value == "":
        raise click.BadParameter("it is empty")
    return value


def _level(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):  # which FloatRange lets through
        raise click.BadParameter("give a number between 0 and 1")
    return value


def _encoding(context: click.Context, option: click.Parameter, value: str) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise click.BadParameter(f"{value!r} is not a text encoding") from None
    name = codecs.lookup(value).name
    return "utf-8-sig" if name == "utf-8" else name


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="fastrnn")
def main() -> None:
    """Predict and forecast streams with small recurrent networks that learn as they go."""


@main.command(name="run", short_help="Predict every row of a CSV file or a pipe.")
@click.argument("file", type=_FILE_OR_DASH)
@click.option(
    "--target",
    "targets",
    metavar="COL",
    multiple=True,
    help="A column to predict; repeat for more.  [default: the last numeric one]",
)
@click.option(
    "--input",
    "inputs",
    metavar="COL",
    multiple=True,
    help="A column to predict from, besides the target's own past; repeat for more.",
)
@click.option("--all-inputs", is_flag=True, help="Use every numeric column but a row counter.")
@click.option(
    "--time",
    metavar="COL",
    multiple=True,
    help="The time stamps, to check for gaps and to skip rows that --state has learned; repeat to "
    "join a date and a time of day.",
)
@click.option(
    "--id",
    metavar="COL",
    callback=_filled,
    help="Keep a small model for each value of this column.",
)
@click.option(
    "--learner",
    type=click.Choice(_LEARNERS, case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(_LEARNERS)}.  [default: auto]",
)
@click.option(
    "--forecast",
    type=click.IntRange(0, 100_000),
    metavar="STEPS",
    default=0,
    help="Go on for this many rows past the end.",
)
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    callback=_level,
    help="The share of targets that the intervals should hold; 0.9 by default.",
)
@click.option(
    "--delay",
    type=click.IntRange(0, 10_000),
    metavar="ROWS",
    help="The target in each row belongs to the row this many earlier.",
)
@click.option(
    "--missing",
    metavar="TEXT",
    multiple=True,
    help="Another spelling of a missing value, such as -200; repeat for more.",
)
@click.option("--state", type=_FILE, help="Resume from this file if it exists, and save to it.")
@click.option("--output", type=_FILE_OR_DASH, help="Write here instead of to standard output.")
@click.option("--plot", type=_FILE, help="Draw the last rows and any forecast to this picture.")
@click.option(
    "--separator",
    metavar="CHAR",
    callback=_separator,
    help="What stands between cells, where the file does not show it.",
)
@click.option(
    "--decimal",
    type=click.Choice([".", ","]),
    help="The decimal mark, where the file does not show it.",
)
@click.option(
    "--time-format",
    metavar="FORMAT",
    callback=_filled,
    help="The form of the time stamps, such as '%d/%m/%Y %H:%M', where the file does not show it.",
)
@click.option(
    "--encoding",
    metavar="NAME",
    default="utf-8",
    callback=_encoding,
    show_default=True,
    help="The encoding of the file.",
)
def run_command(**options: Any) -> None:
    """Predict every row of a CSV FILE, plain or gzipped, or of standard input if FILE is -.

    Each row is predicted, with an interval, before it is learned. Predictions go to standard output
    as CSV, and everything else to standard error. COL is a column's name, or its number from 1.
    """
    from .exits import quiet_exits

    with quiet_exits():
        from .run import run

        run(Options(**options))


@main.command(name="demo", short_help="Learn a generated stream; print the error and the speed.")
@click.option("--plot", type=_FILE, help="Draw the predictions to this picture.")
def demo_command(plot: str | None) -> None:
    """Learn a generated nonlinear stream, and print the error and the speed."""
    from .exits import quiet_exits

    with quiet_exits():
        from .demo import demo

        demo(plot)


@main.command(name="compile", short_help="Fill the compile cache ahead of time.")
@click.argument("saved", nargs=-1, type=click.Path(exists=True, dir_okay=False))
def compile_command(saved: tuple[str, ...]) -> None:
    """Fill the compile cache ahead of time, as when building a container image.

    It compiles the SAVED models or fleets, or else the default Forecasters, WOGD on a 16-unit Elman
    network, and Fleet. NUMBA_CACHE_DIR sets where the cache goes. It serves only the same kind of
    CPU.
    """
    from .exits import quiet_exits

    with quiet_exits():
        from .precompile import precompile

        precompile(saved)
