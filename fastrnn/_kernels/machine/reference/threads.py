"""Primitives with which threads take turns."""

import threading
import time

import numpy as np

from .tensors import array_at

_swapping = threading.Lock()


def atomic_load(address: int) -> int:
    return int(array_at(address, 1, np.int64)[0])


def atomic_store(address: int, value: int) -> None:
    array_at(address, 1, np.int64)[0] = value


def compare_and_swap(address: int, old: int, new: int) -> int:
    with _swapping:
        if (found := atomic_load(address)) == old:
            atomic_store(address, new)
    return found


def nap() -> None:
    time.sleep(1e-4)
