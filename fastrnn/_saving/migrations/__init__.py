"""Brings a snapshot of an earlier format up to the present one.

Migrations are pure functions of headers and arrays. They spell out the old names, shapes and
constants, and use none of today's models, so that those can change without them.
"""

from ..._forecasting.migrations import forecaster
from ..._runtime.arrays import Arrays, prefixed, under
from ..files import Header
from ..packing import pack, unpack
from . import learners

FORMAT_VERSION = 2


def migrate(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    if header["format"] == 1:
        header, arrays = (_fleet if header["type"] == "Fleet" else _model)(header, arrays)
    return header, arrays


def _streams(header: Header, streams: Arrays) -> tuple[Header, Arrays]:
    """A model's header, and the state of any number of its streams along a first axis."""
    kind = forecaster if header["type"] == "Forecaster" else learners
    header, streams = kind.to_format_2(header, streams)
    return header | {"format": 2}, streams


def _model(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    is_packed = "layout" in header
    state = unpack(header["layout"], arrays) if is_packed else arrays
    header, streams = _streams(header, {name: array[None] for name, array in state.items()})
    state = {name: array[0, ...] for name, array in streams.items()}
    if is_packed:
        header["layout"], state = pack(state)
    return header, state


def _fleet(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    template, own = _model(header["template"], under("template.", arrays))
    _, streams = _streams(header["template"], under("streams.", arrays))
    upgraded = prefixed("template.", own) | prefixed("streams.", streams)
    return header | {"format": 2, "template": template}, upgraded | {"failed": arrays["failed"]}
