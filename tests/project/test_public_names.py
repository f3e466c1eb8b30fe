"""Whatever is public stays for good, so any change to it must show in tests/public_names.txt."""

import ast
import dataclasses
import importlib
import inspect
import pkgutil
import re

import fastrnn
from tests import TESTS

PINNED = TESTS / "public_names.txt"


def signature(function):
    """Without annotations."""
    plain = inspect.signature(getattr(function, "py_func", function))
    parameters = [p.replace(annotation=p.empty) for p in plain.parameters.values()]
    return str(plain.replace(parameters=parameters, return_annotation=plain.empty))


def describe(name, thing):
    if inspect.ismodule(thing):
        return
    yield name + signature(thing)
    if not inspect.isclass(thing):
        return
    ours = [base for base in thing.__mro__ if base.__module__.startswith("fastrnn")]
    fields = {f.name for f in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else ()
    for member in sorted({key for base in ours for key in vars(base)}.difference(fields)):
        if not re.match(r"_|set_\w+_request", member):
            value = getattr(thing, member)
            yield f"{name}.{member}{signature(value) if callable(value) else ''}"


def public_surface():
    modules = [m.name for m in pkgutil.iter_modules(fastrnn.__path__) if m.name[0] != "_"]
    for module in map(importlib.import_module, ["fastrnn", *(f"fastrnn.{m}" for m in modules)]):
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def test_type_checkers_and_packagers_see_the_names_that_load():
    (block,) = (n for n in ast.parse(inspect.getsource(fastrnn)).body if isinstance(n, ast.If))
    seen = {"__package__": "fastrnn"}
    exec(compile(ast.Module(block.body, []), "", "exec"), seen)
    public = {name: thing for name, thing in seen.items() if not name.startswith("_")}
    assert public == {name: getattr(fastrnn, name) for name in fastrnn.__all__}


def test_the_public_surface_is_the_pinned_one():
    assert list(public_surface()) == PINNED.read_text().splitlines()
