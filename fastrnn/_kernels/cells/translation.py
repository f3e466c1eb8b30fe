"""Turns a cell, which is plain Python, into a part that kernels can call.

The part's class is built from a record of the cell's code and of every value that the code names,
and is named by a digest of that record. So the disk cache serves a cell from any script or
notebook, and never one that has changed. The cell's own class is left as it is.
"""

import dis
import functools
import hashlib
import inspect
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .. import elementary
from ..machine import Part, inline
from . import base

_NUMBERS = bool, int, float, np.bool_, np.integer, np.floating
_METHODS = ["forward", "backward"]
_DECLARED = [name for name in inspect.get_annotations(base.Cell) if name not in _METHODS]

Named = dict[str, Any]

_classes: dict[str, type[Part]] = {}


class _Elementary(NamedTuple):
    name: str


class _Module(NamedTuple):
    members: Named


class _Function(NamedTuple):
    code: CodeType
    values: Named  # of its global and free variables

    def __repr__(self) -> str:
        return repr((_instructions(self.code), self.values))


def as_part(cell: base.Cell) -> Any:
    """A part with the cell's declarations, methods and settings."""
    methods, settings = _members(cell)
    declared = {name: getattr(cell, name) for name in _DECLARED}
    record = repr((type(cell).__name__, declared, methods))
    if record not in _classes:
        members = declared | {name: _rebuilt(method) for name, method in methods.items()}
        members["_n_terms"] = 2 * cell.n_gates + cell.n_states  # the vectors that `forward` takes
        members["__module__"] = __name__  # which makes its compiled code fit for the cache
        members["__qualname__"] = f"Cell_{hashlib.sha256(record.encode()).hexdigest()}"
        _classes.setdefault(record, type(type(cell).__name__, (Part,), members))
    part = _classes[record]()
    vars(part).update(settings)
    return part


def _members(cell: base.Cell) -> tuple[Named, Named]:
    """The methods that `forward` and `backward` lead to, and the numbers that any of them reads."""
    methods: Named = {}
    settings: Named = {}
    names = _METHODS.copy()
    for name in names:  # which grows
        if name in methods or name in _DECLARED or not hasattr(cell, name):
            continue
        value = getattr(cell, name)
        if isinstance(value, MethodType) and value.__self__ is cell:
            methods[name] = _recorded(value.__func__, name, [])
            names += _names(value.__code__, "LOAD_ATTR", "LOAD_METHOD")
        elif isinstance(value, _NUMBERS) and not name.startswith("_"):
            settings[name] = value
        else:
            raise ValueError(
                f"{type(cell).__name__} uses self.{name} ({type(value).__name__}), but compiled "
                "code sees only methods, and numbers whose names have no leading underscore"
            )
    return methods, settings


def _recorded(value: Any, name: str, attributes: list[str]) -> Any:
    """What compiled code takes from a value. Of a module, that is these attributes."""
    if value is base.tanh or value is base.sigmoid:
        return _Elementary(value.__name__)
    if isinstance(value, FunctionType):
        code, wanted = value.__code__, _names(value.__code__, "LOAD_ATTR", "LOAD_METHOD")
        known = value.__globals__
        named = {each: known[each] for each in _names(code, "LOAD_GLOBAL") if each in known}
        free = [each.cell_contents for each in value.__closure__ or ()]
        named |= dict(zip(code.co_freevars, free, strict=True))
        return _Function(code, {each: _recorded(named[each], each, wanted) for each in named})
    if isinstance(value, ModuleType):
        return _Module(_module_members(value, attributes))
    if _is_numeric(value) or isinstance(value, BuiltinFunctionType | np.ufunc):
        return value
    raise ValueError(
        f"a cell's code uses {name} ({type(value).__name__}), but it may use only numbers, "
        "tuples of them and plain functions"
    )


def _module_members(module: ModuleType, attributes: list[str]) -> Named:
    members = {}
    for name in attributes:
        others = [other for other in attributes if other != name]
        try:
            members[name] = _recorded(getattr(module, name), name, others)
        except (AttributeError, ValueError):  # the code reads this attribute of something else
            continue
    return members


def _is_numeric(value: Any) -> bool:
    return all(map(_is_numeric, value)) if type(value) is tuple else isinstance(value, _NUMBERS)


def _rebuilt(recorded: Any) -> Any:
    """The value that a record stands for, with kernels in place of functions."""
    if isinstance(recorded, _Elementary):
        return getattr(elementary, recorded.name)
    if isinstance(recorded, _Module):
        module = ModuleType("module")
        vars(module).update({name: _rebuilt(each) for name, each in recorded.members.items()})
        return module
    if isinstance(recorded, _Function):
        values = {name: _rebuilt(each) for name, each in recorded.values.items()}
        closure = tuple(CellType(values[name]) for name in recorded.code.co_freevars)
        return inline(FunctionType(recorded.code, values | {"__name__": __name__}, closure=closure))
    return recorded


@functools.cache
def _names(code: CodeType, *operations: str) -> list[str]:
    """Those that these operations load, in the code and in any function nested in it."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    nested = [_names(each, *operations) for each in code.co_consts if isinstance(each, CodeType)]
    return sorted(set(own).union(*nested))


def _instructions(code: CodeType) -> tuple[Any, ...]:
    """All that the code does, and not where it stands in its file."""
    constants = [_instructions(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_argcount, code.co_names, code.co_freevars, constants
