"""What the tests of local and Dask fleets share."""

import numpy as np


def some_ids(n_rows, n_ids=12):
    """Integers and strings, first interleaved and then in long runs."""
    numbers = np.random.default_rng(1).integers(n_ids, size=n_rows)
    numbers[n_rows // 2 :].sort()
    return [n // 2 if n % 2 else str(n // 2) for n in numbers.tolist()]
