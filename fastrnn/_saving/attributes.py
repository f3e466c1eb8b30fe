"""The attributes that a user has put on a model, as JSON. Only plain values have such a form."""

import base64
import io
from typing import Any

import numpy as np

_SCALARS = type(None), bool, int, float, str
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset, dict)}


def encode(value: Any) -> Any:
    """A scalar, or a pair of a type's name and contents. Raises TypeError for any other type."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in _COLLECTIONS.values():
        return [kind.__name__, list(map(encode, value.items() if kind is dict else value))]
    if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        np.save(file := io.BytesIO(), value, allow_pickle=False)
        text = base64.b64encode(file.getvalue()).decode()
        return ["array" if kind is np.ndarray else "scalar", text]
    raise TypeError(f"{kind.__name__} is not a plain type")


def decode(encoded: Any) -> Any:
    if type(encoded) in _SCALARS:
        return encoded
    name, contents = encoded
    if name in _COLLECTIONS:
        return _COLLECTIONS[name](map(decode, contents))
    array = np.load(io.BytesIO(base64.b64decode(contents)), allow_pickle=False)
    return array if name == "array" else array[()]
