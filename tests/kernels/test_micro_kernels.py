"""The vector functions and products, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastrnn._kernels import elementary, linalg
from fastrnn._kernels.machine import Memory, Part, compile_entry, inline, state, type_of, vectors

DTYPES = pytest.mark.parametrize("dtype", ["float64", "float32"])
SIZES = st.integers(1, 9) | st.integers(1, 140)


def run(part, **arrays):
    memory = Memory(part)
    for name, values in arrays.items():
        memory[getattr(part, name)][...] = values
    compile_entry(type_of(part)).call(*memory.addresses, 0, 0, 0, 0, 0)
    return memory


class Functions(Part):
    def __init__(self, n, dtype):
        self.x, self.out = state(n, dtype, registers=3), state((3, n), dtype, registers=3)

    @inline
    def main(self, a, b, c, d, e):
        for j in vectors(self.x, 3):
            self.out[0, j] = elementary.tanh(self.x[j])
            self.out[1, j] = elementary.sigmoid(self.x[j])
            self.out[2, j] = elementary.exp_negative(-abs(self.x[j]))
        return 0


def functions_of(x):
    part = Functions(len(x), x.dtype)
    return run(part, x=x)[part.out]


@DTYPES
def test_functions_are_accurate_to_a_few_units_in_the_last_place(dtype):
    x = np.concatenate([np.linspace(0, 80, 200_001), np.geomspace(1e-30, 1, 20_000)]).astype(dtype)
    x = np.concatenate([x, -x])
    exact, ulps = x.astype(np.longdouble), 4 * np.finfo(dtype).eps
    tanh, sigmoid, exp = functions_of(x)
    assert_allclose(tanh, np.tanh(exact), rtol=ulps)
    assert_allclose(sigmoid, 1 / (1 + np.exp(-exact)), rtol=0, atol=ulps)
    assert_allclose(exp, np.exp(-abs(exact)), rtol=ulps)


@DTYPES
def test_functions_saturate_and_pass_nan_on(dtype):
    largest = np.finfo(dtype).max
    tanh, sigmoid, exp = functions_of(np.array([0, np.nan, np.inf, -largest, 1e4], dtype))
    assert_array_equal(tanh, [0, np.nan, 1, -1, 1])
    assert_allclose(sigmoid, [0.5, np.nan, 1, 0, 1], rtol=0, atol=1e-17)
    assert_array_equal(exp, [1, np.nan, 0, 0, 0])


class Products(Part):
    def __init__(self, m, k, n, dtype):
        self.a, self.b = state((m, k), dtype), state((k, n), dtype)
        self.product, self.total = state((m, n), dtype), state((m, n), dtype)
        self.flipped, self.gram = state((k, m), dtype), state((n, n), dtype)
        self.row, self.norm = state(n, dtype), state()

    @inline
    def main(self, a, b, c, d, e):
        linalg.transpose(self.flipped, self.a)
        linalg.matmul(self.product, self.flipped.T, self.b)
        linalg.add_matmul(self.total, self.a, self.b)
        linalg.gram(self.gram, self.b)
        linalg.vecmat(self.row, self.a[0], self.b)
        self.norm = linalg.squared_norm(self.gram) + linalg.squared_norm(self.flipped)
        return 0


@DTYPES
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(SIZES, SIZES, SIZES)
def test_products_of_small_integers_are_exact_and_keep_the_padding_zero(dtype, m, k, n):
    rng, part = np.random.default_rng([m, k, n]), Products(m, k, n, dtype)
    a, b, start = (rng.integers(-3, 4, shape) for shape in [(m, k), (k, n), (m, n)])
    memory = run(part, a=a, b=b, total=start, product=np.nan)
    assert_array_equal(memory[part.flipped], a.T)
    assert_array_equal(memory[part.product], a @ b)
    assert_array_equal(memory[part.total], start + a @ b)
    assert_array_equal(memory[part.gram], b.T @ b)
    assert_array_equal(memory[part.row], a[0] @ b)
    assert_allclose(memory[part.norm], np.sum((b.T @ b) ** 2) + np.sum(a**2), rtol=1e-6)
    for buffer in memory.paths:
        memory[buffer][...] = 0
    assert not memory.state.view(dtype).any()
