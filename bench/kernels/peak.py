"""The core's multiply-add rate, measured at the vector width that fastrnn compiles for."""

import functools
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from bench.report import vector_bits
from bench.timing import seconds

# Independent sums: enough to hide the latency on any x86 core, and few enough for 16 registers.
CHAINS = 12
# Many short timings, so that one is undisturbed: too low a peak would flatter every share of it.
ROUNDS, REPEATS = 200_000, 3000


@functools.cache
def peak_rate(dtype: str) -> float:
    """Multiply-adds a second, on registers alone."""
    lanes = vector_bits() // np.finfo(dtype).bits

    @intrinsic
    def multiply_add(typing: Any, values: Any, rounds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            vector = ir.VectorType(context.get_value_type(values.dtype), lanes)
            data = context.make_array(values)(context, builder, args[0]).data
            first = builder.bitcast(data, vector.as_pointer())
            places = [builder.gep(first, [cgutils.intp_t(i)]) for i in range(CHAINS + 1)]
            factor, *starts = (builder.load(place, align=1) for place in places)
            sums = [cgutils.alloca_once_value(builder, start) for start in starts]
            with cgutils.for_range(builder, args[1]):
                for total in sums:
                    product = builder.fmul(builder.load(total), factor, flags=("contract",))
                    builder.store(builder.fadd(product, factor, flags=("contract",)), total)
            for total, place in zip(sums, places[1:], strict=True):
                builder.store(builder.load(total), place, align=1)

        return numba.void(values, rounds), generate

    spin = numba.njit(lambda values, rounds: multiply_add(values, rounds))
    values = np.full((CHAINS + 1) * lanes, 0.5, dtype)
    return CHAINS * lanes * ROUNDS / min(seconds(spin, values, ROUNDS) for _ in range(REPEATS))
