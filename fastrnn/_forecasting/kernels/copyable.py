"""A part whose whole state can be copied in compiled code."""

from typing import Any

from ..._kernels.machine import (
    Part,
    Tensor,
    address,
    inline,
    kernel,
    matrix_at,
    most_state_bytes,
    relocate,
    state,
    vectors,
)


class Copyable(Part):
    """State is laid out in the order of declaration, so all of it lies between two empty buffers.

    A subclass calls `__init__` before it declares anything, and `seal` after.
    """

    def __init__(self) -> None:
        self.first = state(0)

    def seal(self) -> None:
        self.last = state(0)

    def size_in_floats(self) -> int:
        return most_state_bytes(self) // 8

    @inline
    def address(self) -> int:
        return int(address(self.first))

    @kernel
    def copy_to(self, start: int) -> None:
        size = (address(self.last) - self.address()) // 8
        source, copy = matrix_at(self.address(), 1, size)[0], matrix_at(start, 1, size)[0]
        for j in vectors(source):
            copy[j] = source[j]

    @inline
    def fork(self, room: Tensor) -> Any:
        """The same part, on a copy of its state in `room`."""
        self.copy_to(address(room))
        return relocate(self, address(room) - self.address())
