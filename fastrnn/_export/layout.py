"""Where each saved array lies in a C program's state, which is the way back to Python."""

import hashlib
import json
from typing import Any

import numpy as np

from .._kernels.machine import Memory
from .._runtime.arrays import Arrays
from .._saving.files import Header
from .caller import Caller

_DIGEST_BYTES = 16

Layout = dict[str, Any]


def digest_of(description: Any, arrays: Arrays) -> bytes:
    digest = hashlib.sha256(json.dumps(description).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.digest()[:_DIGEST_BYTES]


def describe(memory: Memory, state_bytes: int) -> Layout:
    """As JSON. It needs nothing of the release that laid the state out, so later ones read it."""
    root = memory.root
    assert isinstance(root, Caller)
    places = {
        path.removeprefix("stream."): [memory.span(buffer).start, memory[buffer].strides]
        for path, buffer in memory.saved().items()
        if buffer is not root.digest
    }
    digest = [memory.span(root.digest).start, memory[root.digest].tobytes().hex()]
    return {"bytes": state_bytes, "digest": digest, "places": places}


def objection(header: Header, state: bytes) -> str | None:
    """Why these bytes are not a state of the export with this header."""
    layout = header["layout"]
    if len(state) != layout["bytes"]:
        return f"it has {len(state):,} bytes, and that export's state has {layout['bytes']:,}"
    start, digest = layout["digest"]
    if not state.startswith(bytes.fromhex(digest), start):
        return "it comes from another export, or was never initialised"
    return None


def unpack(header: Header, like: Arrays, state: bytes) -> Arrays:
    """The arrays that a state holds, with the names, shapes and types of those in `like`."""
    arrays = dict(like)
    for name, (start, strides) in header["layout"]["places"].items():
        if (array := like[name]).size:
            arrays[name] = np.ndarray(array.shape, array.dtype, state, start, strides).copy()
    return arrays
