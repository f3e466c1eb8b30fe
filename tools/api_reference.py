"""Writes docs/reference.md from the docstrings: `make docs`."""

import dataclasses
import functools
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from docstring_parser import Docstring, numpydoc

import fastrnn

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
INTRODUCTION = """# API reference

`make docs` generates this page from the docstrings, which `help()` shows too. To change it, edit
those."""


@dataclasses.dataclass(frozen=True)
class Item:
    """A public class, function, method or property."""

    name: str
    thing: Any

    @property
    def title(self) -> str:
        return f"class `{self.name}`" if inspect.isclass(self.thing) else f"`{self.name}`"

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def link(self) -> str:
        anchor = re.sub("[.`]", "", self.title).lower().replace(" ", "-")
        return f"[`{self.short_name}`](#{anchor})"

    @functools.cached_property
    def docstring(self) -> Docstring:
        return numpydoc.parse(inspect.getdoc(self.thing) or "")

    @property
    def signature(self) -> inspect.Signature | None:
        if not callable(self.thing):
            return None
        found = inspect.signature(self.thing)
        return found.replace(parameters=[p for p in found.parameters.values() if p.name != "self"])

    def members(self) -> Iterator["Item"]:
        """The methods and properties that fastrnn gives a class, with the inherited ones."""
        bases = inspect.getmro(self.thing) if inspect.isclass(self.thing) else ()
        names = {name for base in bases if _is_ours(base) for name in vars(base)}
        for name in sorted(name for name in names if not name.startswith("_")):
            member = getattr(self.thing, name)
            is_property = isinstance(member, property | functools.cached_property)
            if _is_ours(member) if callable(member) else is_property:
                yield Item(f"{self.name}.{name}", member)


def _is_ours(thing: Any) -> bool:
    return getattr(thing, "__module__", "").startswith("fastrnn")


def modules() -> list[ModuleType]:
    names = [each.name for each in pkgutil.iter_modules(fastrnn.__path__) if each.name[0] != "_"]
    return [fastrnn, *(importlib.import_module(f"fastrnn.{name}") for name in names)]


def items(module: ModuleType) -> list[Item]:
    """The module's classes, each after its bases, and then its functions."""
    named = {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    found = [Item(name, getattr(thing, "py_func", thing)) for name, thing in named.items()]

    def ancestry(item: Item) -> tuple[bool, list[str]]:
        bases = getattr(item.thing, "__mro__", ())
        return not bases, [base.__name__ for base in reversed(bases) if base in named.values()]

    return sorted((item for item in found if callable(item.thing)), key=ancestry)


def _prose(text: str | None) -> str:
    """Fence the doctests, which Markdown would take for quotations."""
    return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", (text or "").strip(), flags=re.M)


def _call(name: str, signature: inspect.Signature) -> str:
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    call = f"{name}{inspect.Signature(bare)}"
    return textwrap.fill(call, 96, subsequent_indent="    ", break_long_words=False)


def _sections(docstring: Docstring) -> Iterator[str]:
    yield _prose(docstring.description)
    titles = {"param": "Parameters", "other_param": "Other parameters", "attribute": "Attributes"}
    sections: dict[str, list[str]] = {}
    for entry in docstring.meta:
        name = getattr(entry, "arg_name", None) or getattr(entry, "return_name", None)
        kind, text = getattr(entry, "type_name", None), entry.description or ""
        if entry.args[0] == "returns" and not text:  # a line of prose, which is parsed as a type
            text = ": ".join(filter(None, (name, kind)))
        elif name or kind:
            label = f"`{name}` ({kind})" if name and kind else f"`{name or kind}`"
            text = f"- {label}: {textwrap.indent(text, '  ').strip()}".removesuffix(": ")
        else:
            text = _prose(f"{getattr(entry, 'snippet', None) or ''}\n{text}") + "\n"
        title = titles.get(entry.args[0], entry.args[0].replace("_", " ").capitalize())
        sections.setdefault(title, []).append(text)
    for title, entries in sections.items():
        yield f"**{title}**"
        yield "\n".join(entries).strip()


def _describe(item: Item, heading: str) -> Iterator[str]:
    yield f"{heading} {item.title}"
    if item.signature is not None:
        yield f"```text\n{_call(item.short_name, item.signature)}\n```"
    yield from _sections(item.docstring)


def _blocks() -> Iterator[str]:
    yield INTRODUCTION
    for module in modules():
        yield f"- `{module.__name__}`: {', '.join(item.link for item in items(module))}"
    homes: dict[Any, Item] = {}  # an inherited member is described where it first appears
    for module in modules():
        yield f"## `{module.__name__}`"
        yield _prose(inspect.getdoc(module))
        for item in items(module):
            yield from _describe(item, "###")
            members = list(item.members())
            first = [homes.setdefault(getattr(m.thing, "__func__", m.thing), m) for m in members]
            if inherited := [home.link for home in first if home not in members]:
                yield f"It also has {', '.join(inherited)}."
            for member in members:
                if member in first:
                    yield from _describe(member, "####")


def render() -> str:
    """The whole page."""
    return "\n\n".join(filter(None, _blocks())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8", newline="\n")
