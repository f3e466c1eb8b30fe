"""What `fastrnn run` and `fastrnn backtest` do before the first row."""

import contextlib
import dataclasses
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
from click import ClickException

from .._forecasting.files.hints import Roles
from .._forecasting.files.reader import RowReader
from .._forecasting.files.source import Source
from .._forecasting.tables.schema import Columns
from .batches import as_columns, whole
from .columns import announce
from .doubts import check_doubts
from .messages import say, warn
from .options import Options
from .paths import check_files
from .pictures import check_picture
from .state import State, in_use
from .survey import SurveyedFile, survey


class Opened(NamedTuple):
    """A resumed run may have no `table`, and can still forecast."""

    options: Options
    state: State
    roles: Roles
    table: tuple[SurveyedFile, RowReader] | None


@contextlib.contextmanager
def opened(options: Options, saves: bool) -> Iterator[Opened]:
    if options.time_format and not options.time:
        raise ClickException("--time-format needs --time, to say which column has that form")
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="always", category=UserWarning))
        warnings.showwarning = warn  # type: ignore[assignment]
        source = stack.enter_context(contextlib.closing(Source(options.file, options.encoding)))
        check_files(options, source.status)
        if options.plot:
            check_picture(options.plot)
        stack.enter_context(in_use(options.state if saves else None))
        state = State.resume(options)
        saved = state.notes.roles if state else None
        if state:
            options = dataclasses.replace(options, missing=tuple(state.notes.missing))
        if found := survey(source, options, saved):
            announce(found.roles, found.layout, options, is_resumed=saved is not None)
            state = state or State.new(found.roles, options)
            state.assign(found.roles, options)
            result = Opened(options, state, found.roles, (found, _reader(found, state)))
            check_doubts(found.layout, found.roles, found.options)
        elif state and saved:
            state.assign(saved, options)
            result = Opened(options, state, saved, None)
        else:
            raise ClickException(f"{source.name} has no rows of data")
        _compile(state)
        yield result


def _reader(table: SurveyedFile, state: State) -> RowReader:
    """The types of a Parquet file tell of its zone, and of whether its ids are integers."""
    panel, roles, typed = state.panel, table.roles, table.source.parquet
    for field in typed.schema_arrow if typed else ():
        if [field.name] == roles.id and pa.types.is_integer(field.type):
            state.like_id = 0
        if [field.name] == roles.time:
            panel.tz = panel.tz or getattr(field.type, "tz", None)
    reader = RowReader(table.layout, roles, table.options, state.notes, panel)
    if roles.time:
        panel.expect_stamps(are_dates=reader.dates is not None)
    return reader


def _compile(state: State) -> None:
    """Before signals are deferred, so that they end this at once."""
    notice = threading.Timer(2, say, ["Compiling the model. The result is cached."])
    if sys.stderr.isatty():
        notice.start()
    try:
        state.panel.fleet.compile()
    finally:
        notice.cancel()


def read_future(options: Options, state: State, roles: Roles) -> Columns | None:
    if options.future is None:
        return None
    own = dataclasses.replace(options, targets=(), inputs=(), time=(), id=None, header_row=None)
    with contextlib.closing(Source(options.future, options.encoding)) as source:
        try:
            found = survey(source, own, dataclasses.replace(roles, targets=[], labels=[]))
            if found is None:
                raise ClickException("it has no rows of data")
            reader = _reader(found, state)
            return as_columns(whole(found, reader), reader, state, state.panel)
        except (ClickException, ValueError) as error:
            raise ClickException(f"--future {options.future}: {error}") from None
