"""Whatever can be saved is a header and some arrays, in a file and in a pickle alike."""

import inspect
import sys
import warnings
from typing import TYPE_CHECKING, Any, Self

from .._runtime.arrays import Arrays
from . import files
from .files import Header, PathLike
from .migrations import FORMAT_VERSION

if TYPE_CHECKING:
    from .. import Fleet, Model, TableForecaster

# Keys of the header that a layer above has added, and that the model only carries along.
_CARRIED = ("cli",)


class Subclass:
    """What a user's subclass adds to one of ours. A pickle can hold it, and a file cannot."""

    def __init__(self, kind: type, attributes: dict[str, Any]) -> None:
        self.kind, self.attributes = kind, attributes

    def as_json(self) -> None:
        base = public_type(self.kind).__name__
        warnings.warn(
            f"a file holds no code, so this {self.kind.__name__} will load as a plain {base}: "
            "pickle it to keep its class",
            stacklevel=2,
        )


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("fastrnn.")


def public_type(kind: type) -> type:
    """The nearest class that `load` knows."""
    return next(base for base in kind.__mro__ if base.__module__.startswith("fastrnn._"))


class Saveable:
    """Something that can be saved, pickled and copied.

    A subclass of ours annotates its attributes on the class, to tell them from a user's.
    """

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

    def __reduce__(self) -> tuple[Any, ...]:
        header, arrays = snapshot_of(self)
        if "subclass" not in header:
            return rebuild, (header, arrays)
        # As the pickle's state, the attributes may refer back to this object.
        added, header["subclass"] = header["subclass"], Subclass(type(self), {})
        return rebuild, (header, arrays), added.attributes


def added_attributes(thing: Saveable) -> dict[str, Any]:
    """Those that a user's subclass has set."""
    if _is_ours(type(thing)):
        return {}
    bases = filter(_is_ours, type(thing).__mro__)
    ours = {name for base in bases for name in inspect.get_annotations(base)}
    return {name: value for name, value in vars(thing).items() if name not in ours}


def snapshot_of(thing: Saveable) -> tuple[Header, Arrays]:
    own, arrays = thing._snapshot()
    kind = type(thing)
    header = {"format": FORMAT_VERSION, "type": public_type(kind).__name__, **thing._carried, **own}
    if not _is_ours(kind):
        header["subclass"] = Subclass(kind, added_attributes(thing))
    return header, arrays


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
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{source} is damaged: {error!r}") from error
    thing._carried = {key: header[key] for key in _CARRIED if key in header}
    if subclass := header.get("subclass"):
        thing.__class__ = subclass.kind
        vars(thing).update(subclass.attributes)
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
        If the file is damaged, or comes from a newer fastrnn.
    """
    return rebuild(*files.read(path), path)
