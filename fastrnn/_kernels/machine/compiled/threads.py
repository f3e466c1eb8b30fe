"""Primitives with which threads take turns. Each address is that of an aligned int64."""

import functools
import time
from typing import Any

from numba import types
from numba.core import cgutils

from .extend import I64, intrinsic


def _word(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, I64.as_pointer())


@intrinsic
def atomic_load(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_word(builder, args[0]), "acquire", 8, typ=I64)

    return types.int64(types.int64), generate


@intrinsic
def atomic_store(typing: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[1], _word(builder, args[0]), "release", 8)

    return types.none(types.int64, types.int64), generate


@intrinsic
def compare_and_swap(typing: Any, address: Any, old: Any, new: Any) -> Any:
    """Write `new` if the value is `old`. Returns the value that was found."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(_word(builder, args[0]), args[1], args[2], "acq_rel", "acquire")
        return builder.extract_value(outcome, 0)

    return types.int64(types.int64, types.int64, types.int64), generate


@intrinsic
def nap(typing: Any) -> Any:
    """Sleep for a moment. If the caller holds the GIL, other threads have it meanwhile."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        sleep = python.unserialize(python.serialize_object(functools.partial(time.sleep, 1e-4)))
        result = python.call_function_objargs(sleep, [])
        python.decref(sleep)
        python.decref(result)
        python.gil_release(gil)
        with builder.if_then(cgutils.is_null(builder, result)):  # Ctrl-C
            context.call_conv.return_exc(builder)

    return types.none(), generate
