"""Compiled entries: the only places where Python calls a kernel."""

import dataclasses
import functools
import weakref
from collections.abc import Callable
from typing import Any

from numba import njit, types

from .cache import enable_cache, fingerprint
from .compile import OPTIONS, EntryCompiler
from .extend import Function
from .parts import PartType, attach


@dataclasses.dataclass(frozen=True)
class Entry:
    """A part's `main` method, which takes five integers after `self` and returns one.

    Both forms take the part's three addresses in place of `self`.
    """

    call: Callable[..., int]  # from Python; releases the GIL
    address: int  # for `call_entry` in compiled code
    dispatcher: Any  # owns the machine code


def _compile(function: Function, name: str, signature: tuple[Any, ...], cached: bool) -> Any:
    function.__qualname__ = f"entry_{fingerprint(name)}"
    options: dict[str, Any] = {**OPTIONS, "nogil": True, "pipeline_class": EntryCompiler}
    dispatcher = njit(**options)(function)
    if cached:
        enable_cache(dispatcher)
    dispatcher.compile(signature)
    return dispatcher


@functools.cache
def compile_entry(part_type: PartType) -> Entry:
    """Compile `main` for a type of part, or load it from the disk cache."""
    name = part_type.name

    def entry(table: int, state: int, scratch: int, a: int, b: int, c: int, d: int, e: int) -> Any:
        return attach(name, table, state, scratch).main(a, b, c, d, e)

    dispatcher = _compile(entry, name, (types.int64,) * 8, part_type.is_cacheable)
    (compiled,) = dispatcher.overloads.values()
    symbol = compiled.fndesc.llvm_cfunc_wrapper_name
    # Weak, or tools that size a model by its references, as river does, would walk the compiler.
    call = weakref.proxy(compiled.entry_point)
    return Entry(call, compiled.library.get_pointer_to_function(symbol), dispatcher)


@functools.cache
def compile_function(function: Function, signature: tuple[Any, ...]) -> Function:
    """Compile a function of this package that needs no part. It releases the GIL."""
    dispatcher: Function = _compile(function, function.__name__, signature, cached=True)
    return dispatcher
