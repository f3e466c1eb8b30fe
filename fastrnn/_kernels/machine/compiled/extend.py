"""Short forms of the Numba extension calls that this package uses."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core.errors import TypingError
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)

I32, I64 = ir.IntType(32), ir.IntType(64)

Function = Callable[..., Any]


def intrinsic(define: Function) -> Function:
    """A primitive: `define` maps argument types to a signature and a code generator."""

    @functools.wraps(define)
    def define_if_fitting(typing: Any, *args: Any) -> Any:
        try:
            return define(typing, *args)
        except (AttributeError, TypeError) as error:
            # Numba tries other types only after an error of its own, and reports it if none fit.
            given = f"{define.__name__}({', '.join(map(str, args))})"
            raise TypingError(f"These types do not fit: {given}: {error}") from error

    primitive: Function = extending.intrinsic(prefer_literal=True)(define_if_fitting)
    return primitive


def template(key: Any, infer: Function) -> type:
    """A typing rule for `key`: `infer` maps argument types to a signature, or to None."""

    def generic(self: Any, args: Any, kws: Any) -> Any:
        return None if kws else infer(*args)

    return type(f"Template[{key.__name__}]", (AbstractTemplate,), {"key": key, "generic": generic})


def extend(function: Any, operands: tuple[Any, ...], infer: Function, generate: Function) -> None:
    """Teach Numba `function` on these classes of operands, without compiling a wrapper for it."""

    def infer_if_ours(*args: Any) -> Any:
        ours = len(args) == len(operands) and all(map(isinstance, args, operands))
        return infer(*args) if ours else None

    infer_global(function)(template(function, infer_if_ours))
    extending.lower_builtin(function, *operands)(generate)


def attribute(owner: type, name: str, infer: Function, generate: Function) -> None:
    """Give a class of Numba types an attribute; `infer` maps the owner's type to its type."""
    members = {"key": owner, f"resolve_{name}": staticmethod(infer)}
    infer_getattr(type(f"Attribute[{name}]", (AttributeTemplate,), members))
    extending.lower_getattr(owner, name)(generate)


def call(builder: Any, name: str, result: Any, *args: Any, fastmath: tuple[str, ...] = ()) -> Any:
    """Call the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = builder.module.declare_intrinsic(name, fnty=signature)
    return builder.call(function, args, fastmath=fastmath)
