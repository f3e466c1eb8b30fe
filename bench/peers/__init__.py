"""The same learning rules in other libraries, to time beside fastrnn.

Each peer copies the settings and weights of a fresh fastrnn model, and has a `run(X, y)` that
continues the stream and returns predictions of shape (T, n_outputs). They cover what is timed:
squared loss, a target on every row, and WOGD's default treatment of the readout.
"""

from typing import Any

import numpy as np

# XLA interprets a loop's body one operation at a time unless the loop touches little memory, in
# which case it emits the whole loop as machine code. Raising that limit is a large gain here.
XLA_FLAGS = [
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=40000000",
    "--xla_cpu_multi_thread_eigen=false",
]


def with_bias(network: Any, X: np.ndarray) -> np.ndarray:
    """The rows of X, with the constant input if the network has one."""
    return np.column_stack([X, np.ones(len(X), X.dtype)]) if network.bias else X
