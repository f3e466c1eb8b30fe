"""Keeps the linked IR of a type of part on disk, so that a new table costs only LLVM's time."""

import functools
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import cgutils

from ..parts import PartType
from . import cache, pipeline
from .compile import call_main, llvm_of
from .extend import intrinsic
from .fingerprint import fingerprint

_SYMBOL = "linked_main"
# IR that has these, as `print` does, refers to objects of this process.
_OF_THIS_PROCESS = "numba.dynamic.globals", "numba_gil"


@functools.cache
def _bitcode(arguments: tuple[Any, ...]) -> bytes:
    """`call_main` and all that it calls, not yet optimised."""
    part: PartType = arguments[0]
    path = cache.path_of(f"{fingerprint(part.name)}.bc") if part.is_cacheable else None
    if path and (kept := cache.read(path)):
        return kept
    symbol, texts = llvm_of(call_main, arguments)
    module, *callees = map(llvm.parse_assembly, texts)
    for callee in callees:
        module.link_in(callee)
    module.get_function(symbol).name = _SYMBOL
    code: bytes = module.as_bitcode()
    values = *module.functions, *module.global_variables
    if path and not any(value.name.startswith(_OF_THIS_PROCESS) for value in values):
        cache.write(path, code)
    return code


@intrinsic
def call_linked_main(typing: Any, part: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    """`call_main`, without Numba's front end if that has been through this type before."""
    arguments = part, *[types.int64] * 5
    code = _bitcode(arguments)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.add_linking_libs([pipeline.library_of(llvm.parse_bitcode(code))])
        kind = context.call_conv.get_function_type(types.int64, arguments)
        function = cgutils.get_or_insert_function(builder.module, kind, _SYMBOL)
        return context.call_conv.call_function(builder, function, types.int64, arguments, values)[1]

    return types.int64(*arguments), generate
