"""Every public name explains itself, and the reference page says the same."""

import inspect
import re
from typing import Any

import pytest

from tools import api_reference


def faults(item):
    if not item.docstring.short_description:
        yield "has no docstring"
    if item.signature is None:
        return
    parameters = set(item.signature.parameters)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in item.signature.parameters.values())
    for entry in item.docstring.params:
        names = set(re.findall(r"\w+", entry.arg_name))
        unknown = names - item.signature.parameters.keys()
        if unknown and entry.args[0] == "param" and not takes_any:
            yield f"explains {sorted(unknown)}, which it does not take"
        parameters -= names if entry.description else set()
    if parameters:
        yield f"does not explain {sorted(parameters)}"
    returned = item.signature.return_annotation
    if not inspect.isclass(item.thing) and returned in (Any, "Any", inspect.Signature.empty):
        yield "has no real return type"


@pytest.mark.parametrize("module", api_reference.modules(), ids=lambda module: module.__name__)
def test_every_parameter_is_explained_and_every_result_has_a_type(module):
    items = api_reference.items(module)
    distinct = {each.thing: each for item in items[::-1] for each in (item, *item.members())}
    found = [f"{item.name} {fault}" for item in distinct.values() for fault in faults(item)]
    assert not found, "\n".join(found)


def test_the_check_finds_each_kind_of_fault():
    def function(explained, listed, forgotten) -> Any:
        """Do something.

        Parameters
        ----------
        explained, renamed : int
            What they mean.
        listed : int
        """

    assert list(faults(api_reference.Item("function", function))) == [
        "explains ['renamed'], which it does not take",
        "does not explain ['forgotten', 'listed']",
        "has no real return type",
    ]


def test_the_reference_page_is_up_to_date():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.render(), "Run `make docs`."


def test_a_result_is_shown_as_prose_unless_it_has_a_type():
    page = api_reference.render()
    assert "**Returns**\n\nWhat `predict(x)` would have given.\n" in page
    assert "**Returns**\n\n- `Constants`: The bounds and the rates.\n" in page
