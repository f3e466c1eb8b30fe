"""What a fleet expects of the place where its streams live."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from .._runtime.arrays import Arrays
from .._runtime.blocks import Block
from .._runtime.handle import Handle
from .._runtime.rows import Matrix
from .ids import Id, Ids, Indices


class Visits(NamedTuple):
    """One call's work. Row i of each matrix goes to, or comes from, the stream of the i-th id."""

    ids: Ids
    inputs: Matrix
    targets: Matrix | None
    out: Matrix  # NaN on the way in
    mode: int
    length: int = 1  # the rows of a stream that each row of a matrix holds

    def of_rows(self, rows: Indices) -> "Visits":
        """Some of these visits, with matrices of their own."""
        targets = None if self.targets is None else self.targets[rows]
        ids, inputs, out = Ids(self.ids.of_rows(rows)), self.inputs[rows], self.out[rows]
        return self._replace(ids=ids, inputs=inputs, targets=targets, out=out)


class Backend(Protocol):
    """Streams by id. The fleet checks every argument, and holds its lock around every call.

    A call that raises an `Exception` has changed nothing. An unknown id stands for the template,
    and becomes a stream only if it is moved on.
    """

    @property
    def ids(self) -> Collection[Id]:
        """In the order in which they came."""

    def compile(self) -> None: ...

    def visit(self, visits: Visits, progress: bool) -> Indices:
        """Returns what the entry gave for each visit, or OK if its stream had failed before."""

    def visit_few(self, ids: Ids, block: Block, mode: int) -> list[int] | None:
        """`visit` for the rows in a block, or None if the backend has no quicker way for them."""

    def failed(self) -> list[Id]: ...

    def read(self, name: Id, into: Handle) -> None:
        """Copy a stream's state into a new handle. Raises KeyError for an unknown id."""

    def write(self, name: Id, source: Handle) -> None:
        """Start or replace a stream."""

    def remove(self, name: Id) -> None: ...

    def export(self, names: list[Id], wanted: Collection[str]) -> Arrays:
        """The wanted saved arrays, under "streams.", and "failed". Their first axis is `names`."""

    def adopt(self, names: list[Id], arrays: Arrays) -> None:
        """Start or replace streams with all that `export` can give."""
