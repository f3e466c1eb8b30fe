"""Small recurrent networks trained online, in microseconds a row."""

import lazy_loader as _lazy_loader

from ._saving import former_names as _former_names

__version__ = "0.3.0"

_former_names.keep_importable()

# The names in __init__.pyi load on first use, so that `fastrnn --help` does not wait for Numba.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
