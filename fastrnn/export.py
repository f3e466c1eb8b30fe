"""Models as object files for C programs, in which they go on learning."""

import contextlib
import errno
import os
from pathlib import Path
from typing import Any

from ._export import layout
from ._export.build import SUFFIXES, build
from ._export.header import check_name
from ._export.targets import TARGETS
from ._models.model import Model, handle_of
from ._models.network_model import NetworkModel
from ._runtime import checks
from ._saving.files import PathLike, read, replacing
from ._saving.snapshots import rebuild

__all__ = ["from_c", "to_c"]


def to_c(model: Model, folder: PathLike, *, name: str = "model", target: str = "native") -> None:
    """Write NAME.h and NAME.o, which hold the model with all that it has learned.

    The object allocates nothing, has no global state, and needs only libm, memset and memcpy.
    Exporting takes some seconds, and needs no C compiler. A third file, NAME.layout, is for
    `from_c`.

    Parameters
    ----------
    model
        A learner or a `Frozen`. It is not changed.
    folder
        Where the files go. It is created if need be, and older files are replaced.
    name
        A C identifier, which begins the names of the files and of all that the header declares.
    target
        "native" for this processor and system, "x86-64" or "aarch64" for any such processor under
        Linux, "cortex-m7", "cortex-m4f", "cortex-m33" or "riscv32" for a microcontroller, or
        "wasm32" for WebAssembly.

    Raises
    ------
    ValueError
        If the name or the target is not valid, or the model is of another kind or has diverged.
    RuntimeError
        If the model cannot be compiled, as in a frozen application.
    """
    if not isinstance(model, NetworkModel):
        raise ValueError(
            f"only a learner or a Frozen can be exported, not a {type(model).__name__}"
        )
    if handle_of(model).has_diverged:
        raise ValueError(f"this {type(model).__name__} has diverged, so its export could not run")
    check_name(name)
    target = checks.choice("target", target, TARGETS)

    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder, name + suffix) for suffix in SUFFIXES]
    for path in filter(Path.is_dir, paths):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    contents = build(model, name, target)
    # No file takes an older one's place until all are written.
    with contextlib.ExitStack() as stack:
        for path, content in zip(paths, contents, strict=True):
            file = stack.enter_context(replacing(path))
            file.write(content)
            file.flush()


def from_c(folder: PathLike, state: Any, *, name: str = "model") -> Model | Any:
    """Make the model whose state a C program holds, with all that it has learned there.

    Parameters
    ----------
    folder
        Where `to_c` wrote NAME.layout for the object that the program was linked with. The export
        may be for any target.
    state
        All the bytes of a NAME_state, as `bytes` or any other buffer.
    name
        The name that was given to `to_c`.

    Returns
    -------
    A learner or a `Frozen`, which goes on where the program stopped.

    Raises
    ------
    ValueError
        If the bytes have the wrong length, come from another export, or hold an index that is out
        of range.
    """
    check_name(name)
    try:
        given = memoryview(state).tobytes()
    except TypeError:
        raise ValueError(
            f"state must be the bytes of a {name}_state, not a {type(state).__name__}: "
            "for a file, use pathlib.Path(...).read_bytes()"
        ) from None
    path = Path(folder, f"{name}.layout")
    header, arrays = read(path)
    try:
        reason = layout.objection(header, given)
        arrays = arrays if reason else layout.unpack(header, arrays, given)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or was not written by to_c: {error!r}") from error
    if reason:
        raise ValueError(f"this state does not fit {path}: {reason}")
    return rebuild(header, arrays, f"this state of {path}")
