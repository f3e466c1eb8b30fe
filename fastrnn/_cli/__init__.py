"""The commands and their options. Each imports what it needs when it runs, so --help is instant."""

import codecs
from collections import Counter
from typing import Any

import click

from .exits import quiet_exits
from .export import export_command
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


def _not_nan(context: click.Context, option: click.Parameter, value: Any) -> Any:
    if "nan" in str(value):  # which click's floats let through
        raise click.BadParameter("give a number")
    return value


def _encoding(context: click.Context, option: click.Parameter, value: str) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise click.BadParameter(f"{value!r} is not a text encoding") from None
    name = codecs.lookup(value).name
    return "utf-8-sig" if name == "utf-8" else name


def _one(flag: str, metavar: str, help: str, *name: str, **details: Any) -> click.Option:
    usual = {"metavar": metavar, "help": help, "callback": _filled}
    return click.Option([flag, *name], **usual | details)  # type: ignore[arg-type]


def _many(flag: str, metavar: str, help: str, *name: str, **details: Any) -> click.Option:
    return _one(flag, metavar, f"{help} Repeat for more.", *name, multiple=True, **details)


_SHARE = {"type": click.FloatRange(0, 1, min_open=True, max_open=True), "callback": _not_nan}
_LIMIT = {"type": float, "callback": _not_nan}
_LEARNER = {"type": click.Choice(_LEARNERS, case_sensitive=False)}
_SIZE = {"type": click.Choice(["small", "medium"])}
_STEPS = {"type": click.IntRange(0, 100_000), "default": 0}
_ON_ERROR = {"type": click.Choice(["stop", "skip"]), "default": "stop"}
_TABLE_OPTIONS = [
    click.Argument(["file"], type=_FILE_OR_DASH),
    _many(
        "--target", "COL", "What to predict; by default the last numbers, bar a counter.", "targets"
    ),
    _many("--input", "COL", "A column to predict from, besides the target's past.", "inputs"),
    click.Option(["--all-inputs"], is_flag=True, help="Use every numeric column but a counter."),
    _many("--time", "COL", "The time stamps. Two columns join a date and a time of day."),
    _one("--id", "COL", "Keep a model for each value of this column."),
    _one("--every", "STEP", "Such as 15min, weekday or month; auto by default, or none."),
    _one("--tz", "ZONE", "The zone whose wall clock the seasons follow, such as Europe/Oslo."),
    _one("--lateness", "SPAN", "Take late and restated rows this close to the newest, as in 2d."),
    _one("--expire", "SPAN", "Drop an id that has been silent for longer than this."),
    _one("--forecast", "STEPS", "Forecast this many steps.", **_STEPS),
    _one("--future", "FILE", "The inputs of the steps to forecast.", type=_FILE),
    _many("--quantile", "P", "A quantile to forecast, such as 0.1.", "quantiles", **_SHARE),
    _one("--level", "P", "The share of targets that intervals hold; 0.9 by default.", **_SHARE),
    _one("--learner", "NAME", f"One of {', '.join(_LEARNERS)}; auto by default.", **_LEARNER),
    _one("--size", "NAME", "small or medium; by default small with --id.", **_SIZE),
    _many("--period", "ROWS", "The length of a season.", "periods", type=click.IntRange(2)),
    _one("--min", "X", "The least value that a target can have.", **_LIMIT),
    _one("--max", "X", "The greatest value that a target can have.", **_LIMIT),
    _one("--delay", "ROWS", "Targets belong this many rows back.", type=click.IntRange(0, 10_000)),
    _one("--state", "FILE", "Resume from this file if it exists, and save to it.", type=_FILE),
    _one("--output", "FILE", "Write here: .csv, .gz, .jsonl or .parquet.", type=_FILE_OR_DASH),
    click.Option(["--status"], is_flag=True, help="Write every row, with what became of it."),
    _one("--plot", "FILE", "Draw the ids that did worst to this picture.", type=_FILE),
    _many("--missing", "TEXT", "Another spelling of a missing value, such as -200."),
    _one("--on-error", "stop|skip", "What to do with a bad row; stop by default.", **_ON_ERROR),
    _one("--header-row", "N", "The line with the names, or 0 for none.", type=click.IntRange(0)),
    _one("--separator", "CHAR", "What stands between the cells.", callback=_separator),
    _one("--decimal", "MARK", "The decimal mark: . or ,", type=click.Choice([".", ","])),
    _one("--time-format", "FORMAT", "The form of the time stamps, such as '%d/%m/%Y %H:%M'."),
    _one("--encoding", "NAME", "utf-8 by default.", default="utf-8", callback=_encoding),
]


class _Command(click.Command):
    """Refuses an option that is given twice, of which click would keep only the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not option.multiple:
                raise click.UsageError(f"{option.opts[0]} is given {count} times: keep one", ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with quiet_exits():
            return super().invoke(ctx)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="fastrnn")
def main() -> None:
    """Predict and forecast streams with small recurrent networks that learn as they go."""


main.command_class = _Command
main.command(name="export", short_help="Write a saved model as an object for C.")(export_command)


@main.command(name="run", params=[*_TABLE_OPTIONS], short_help="Predict a table, and forecast.")
def run_command(**options: Any) -> None:
    """Predict every row of a CSV, JSON lines or Parquet FILE, or of standard input if FILE is -.

    Each row is predicted, with an interval, before it is learned. Predictions go to standard output
    as CSV, and everything else to standard error. COL is a column's name, or its number from 1.
    """
    from .run import run

    run(Options(**options))


@main.command(name="backtest", params=[*_TABLE_OPTIONS], short_help="Judge forecasts on the past.")
def backtest_command(**options: Any) -> None:
    """Forecast from rolling origins in the second half of FILE, beside the seasonal naive forecast.

    It takes the options of `fastrnn run`, and needs --forecast. A --state is read but not changed.
    """
    from .backtest import run_backtest

    run_backtest(Options(**options))


@main.command(name="demo", short_help="Learn a generated stream; print the error and the speed.")
@click.option("--plot", type=_FILE, help="Draw the predictions to this picture.")
def demo_command(plot: str | None) -> None:
    """Learn a generated nonlinear stream, and print the error and the speed."""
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
    from .precompile import precompile

    precompile(saved)
