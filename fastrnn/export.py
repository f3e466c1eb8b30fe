"""Models as object files for C programs, in which they go on learning."""

import errno
import os
from pathlib import Path

from ._export.build import build
from ._export.header import check_name
from ._export.targets import TARGETS
from ._models.model import Model, handle_of
from ._models.network_model import NetworkModel
from ._runtime import checks
from ._saving.files import PathLike, replacing

__all__ = ["to_c"]


def to_c(model: Model, folder: PathLike, *, name: str = "model", target: str = "native") -> None:
    """Write NAME.h and NAME.o, which hold the model with all that it has learned.

    The object allocates nothing, has no global state, and needs only libm, memset and memcpy.
    Exporting takes some seconds, and needs no C compiler.

    Parameters
    ----------
    model
        A learner or a `Frozen`. It is not changed.
    folder
        Where the two files go. It is created if need be, and older files are replaced.
    name
        A C identifier, which begins the names of the files and of all that the header declares.
    target
        "native" for this processor and system, "x86-64" or "aarch64" for any such processor under
        Linux, or "cortex-m7" for that microcontroller with its double-precision unit.

    Raises
    ------
    ValueError
        If the name or the target is not valid, or the model is of another kind or has diverged.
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
    paths = Path(folder, f"{name}.h"), Path(folder, f"{name}.o")
    for path in filter(Path.is_dir, paths):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    header, code = build(model, name, target)
    # Neither file takes an older one's place until both are written.
    with replacing(paths[0]) as header_file:
        header_file.write(header)
        header_file.flush()
        with replacing(paths[1]) as object_file:
            object_file.write(code)
