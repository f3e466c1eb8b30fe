"""The compiled entry of a part: the only place where Python calls a kernel."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from numba import njit, types

from .cache import enable_cache, fingerprint
from .compile import OPTIONS, EntryCompiler
from .parts import PartType, attach


@dataclasses.dataclass(frozen=True)
class Entry:
    """A part's `main` method, which takes five integers after `self` and returns one.

    Both forms take the part's three addresses in place of `self`.
    """

    call: Callable[..., int]  # from Python; releases the GIL
    address: int  # for `call_entry` in compiled code


@functools.cache
def compile_entry(part_type: PartType) -> Entry:
    """Compile `main` for a type of part, or load it from the disk cache."""
    name = part_type.name

    def entry(table: int, state: int, scratch: int, a: int, b: int, c: int, d: int, e: int) -> Any:
        return attach(name, table, state, scratch).main(a, b, c, d, e)

    entry.__qualname__ = f"entry_{fingerprint(name)}"
    options: dict[str, Any] = {**OPTIONS, "nogil": True, "pipeline_class": EntryCompiler}
    dispatcher = njit(**options)(entry)
    if part_type.is_cacheable:
        enable_cache(dispatcher)
    signature = (types.int64,) * 8
    call = dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    symbol = compiled.fndesc.llvm_cfunc_wrapper_name
    _keep_alive.append(dispatcher)
    return Entry(call, compiled.library.get_pointer_to_function(symbol))


_keep_alive: list[Any] = []
