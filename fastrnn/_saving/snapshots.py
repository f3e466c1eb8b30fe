"""Whatever can be saved is a header and some arrays, in a file and in a pickle alike."""

import contextlib
import functools
import inspect
import sys
import warnings
from typing import TYPE_CHECKING, Any, Self

from .._runtime.arrays import Arrays
from . import attributes, files
from .files import Header, PathLike
from .migrations import FORMAT_VERSION

if TYPE_CHECKING:
    from .. import Fleet, Model, TableForecaster


class MissingClassError(ImportError, ValueError):
    """A file is whole, but names a class of the user's that this process does not have."""


class Subclass:
    """What a user adds to one of our objects. A file holds only the plain values."""

    def __init__(self, kind: type, attributes: dict[str, Any]) -> None:
        self.kind, self.attributes = kind, attributes

    def as_json(self) -> dict[str, Any]:
        encoded = {}
        for name, value in self.attributes.items():
            with contextlib.suppress(TypeError, RecursionError):
                encoded[name] = attributes.encode(value)
        losses = [] if _is_ours(self.kind) else [f"as a plain {public_type(self.kind).__name__}"]
        if left_out := [name for name in self.attributes if name not in encoded]:
            losses.append(f"without its attributes {left_out}")
        if losses:
            warnings.warn(
                f"a file holds no code, so this {self.kind.__name__} will load "
                f"{', '.join(losses)}: pickle it to keep it whole",
                stacklevel=2,
            )
        return encoded


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("fastrnn.")


def public_type(kind: type) -> type:
    """The nearest class that `load` knows."""
    return next(base for base in kind.__mro__ if base.__module__.startswith("fastrnn._"))


class Saveable:
    """Something that can be saved, pickled and copied.

    A subclass of ours annotates its attributes on the class, to tell them from a user's.
    """

    _foreign_keys: tuple[str, ...] = ()  # of the header: others write them, and this carries them
    _carried: Header = {}  # noqa: RUF012 (replaced, never changed)

    def _snapshot(self) -> tuple[Header, Arrays]:
        """A consistent copy of everything that affects later results."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, header: Header, arrays: Arrays) -> Self:
        raise NotImplementedError

    @classmethod
    def _migrate(cls, header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
        """A snapshot of the header's format, as the next format would have it."""
        return header, arrays

    def save(self, path: PathLike) -> None:
        """Write the whole state to a file, for `fastrnn.load`.

        Parameters
        ----------
        path
            The file's name, with any suffix. An old file stays whole until the new one is.
        """
        files.write(path, *snapshot_of(self))

    def _carry(self, header: Header) -> None:
        self._carried = {key: header[key] for key in self._foreign_keys if key in header}

    def _full_snapshot(self) -> tuple[Header, Arrays]:
        own, arrays = self._snapshot()
        kind, added = type(self), added_attributes(self)
        header = {"format": FORMAT_VERSION, "type": public_type(kind).__name__, **self._carried}
        if added or not _is_ours(kind):
            header["subclass"] = Subclass(kind, added)
        return header | own, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        header, arrays = self._full_snapshot()
        if "subclass" not in header:
            return rebuild, (header, arrays)
        # As the pickle's state, the attributes may refer back to this object.
        added, header["subclass"] = header["subclass"], Subclass(type(self), {})
        return rebuild, (header, arrays), added.attributes

    def __setstate__(self, added: dict[str, Any]) -> None:
        set_attributes(self, added)


@functools.cache
def _our_attributes(kind: type) -> set[str]:
    return {
        name for base in filter(_is_ours, kind.__mro__) for name in inspect.get_annotations(base)
    }


def added_attributes(thing: Saveable) -> dict[str, Any]:
    """Those that a user has set. On an object of our own class, the private ones are ours."""
    kind: type = type(thing)
    if _is_ours(kind):
        return {name: value for name, value in vars(thing).items() if not name.startswith("_")}
    state: Any = object.__getstate__(thing)
    everything = state[0] | state[1] if isinstance(state, tuple) else state  # with `__slots__`
    return {name: value for name, value in everything.items() if name not in _our_attributes(kind)}


def set_attributes(thing: Saveable, added: dict[str, Any]) -> None:
    for name, value in added.items():
        if inspect.ismemberdescriptor(getattr(type(thing), name, None)):  # a slot
            object.__setattr__(thing, name, value)
        else:
            vars(thing)[name] = value


def snapshot_of(thing: Saveable) -> tuple[Header, Arrays]:
    return thing._full_snapshot()


def saved_type(header: Header) -> Any:
    return getattr(sys.modules["fastrnn"], header["type"])


def migrate(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    if header["format"] < 1:
        raise ValueError(f"there is no format {header['format']}")
    for version in range(header["format"], FORMAT_VERSION):
        header, arrays = saved_type(header)._migrate(header, arrays)
        header = header | {"format": version + 1}
    return header, arrays


def rebuild(header: Header, arrays: Arrays, source: PathLike = "the pickle") -> Any:
    """The object that a snapshot of any format was taken of. Pickles name this function."""
    if header["format"] > FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {header['format']}, newer than the {FORMAT_VERSION} "
            "that this fastrnn reads: upgrade fastrnn"
        )
    try:
        thing = saved_type(header)._restore(*migrate(header, arrays))
        if isinstance(subclass := header.get("subclass"), dict):  # from a file
            added = {name: attributes.decode(value) for name, value in subclass.items()}
            subclass = Subclass(type(thing), added)
    except MissingClassError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{source} is damaged: {error!r}") from error
    thing._carry(header)
    if subclass:
        if not _is_ours(subclass.kind):
            base, thing = thing, object.__new__(subclass.kind)
            vars(thing).update(vars(base))
        set_attributes(thing, subclass.attributes)
    return thing


def load(path: PathLike) -> "Model | Fleet | TableForecaster | Any":
    """Open what a `save` wrote. It resumes where it stopped.

    Parameters
    ----------
    path
        A file from this release or any earlier one.

    Returns
    -------
    The model, `Fleet` or `TableForecaster` that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, comes from a newer fastrnn, or has a cell of your own whose network
        you have not yet defined or imported.
    """
    return rebuild(*files.read(path), path)
