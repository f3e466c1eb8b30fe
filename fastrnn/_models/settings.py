"""A model's settings: each is declared once, on its class, with its check."""

import functools
from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar, cast

from .._saving.snapshots import public_type

T = TypeVar("T")

Check = Callable[..., Any]  # of a name, a value and any limits, as those in `checks` are


def _as_given(name: str, value: Any) -> Any:
    return value


class Setting(Generic[T]):
    """A constructor argument, with its check and that check's limits, and a read-only attribute."""

    def __init__(self, check: Check = _as_given, *limits: Any) -> None:
        self._check, self._limits = check, limits

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type | None = None) -> T:
        return cast(T, self if model is None else model._settings[self._name])

    def __set__(self, model: Any, value: Any) -> NoReturn:
        raise AttributeError(f"{self._name} is read-only: build a new model to change it")

    def checked(self, name: str, value: Any) -> Any:
        return self._check(name, value, *self._limits)


class _Derived(property):
    setting: Setting[Any]


def derived(check: Check, *limits: Any) -> Callable[[Callable[[Any], T]], Setting[T]]:
    """Declare a setting whose attribute is this property, which shows what became of it."""

    def declare(read: Callable[[Any], T]) -> Setting[T]:
        attribute = _Derived(read)
        attribute.setting = Setting(check, *limits)
        return cast(Setting[T], attribute)

    return declare


@functools.cache
def _declared(kind: type) -> dict[str, Setting[Any]]:
    members = {name: each for base in kind.__mro__[::-1] for name, each in vars(base).items()}
    return {
        name: member.setting if isinstance(member, _Derived) else member
        for name, member in members.items()
        if isinstance(member, Setting | _Derived)
    }


def checked_settings(model: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a constructor's `locals()` that our class declares, whatever a subclass hides."""
    declared = _declared(public_type(type(model)))
    return {
        name: declared[name].checked(name, value)
        for name, value in arguments.items()
        if name in declared
    }
