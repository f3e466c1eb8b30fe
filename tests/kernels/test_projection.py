"""The spectral projection, held to clipping by SVD."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.support import SPECTRA, Checked, with_singular_values

DTYPES = pytest.mark.parametrize("dtype", ["float64", "float32"])
QUICK = settings(max_examples=150, deadline=None, derandomize=True, database=None)
SHAPES = st.tuples(*[st.integers(1, 20) | st.integers(1, 70)] * 2)
SEEDS = st.integers(0, 2**32)


@DTYPES
@pytest.mark.parametrize("spectrum", SPECTRA)
@QUICK
@given(SHAPES, SEEDS, st.sampled_from([0.9, 0.01, 30.0]))
def test_any_spectrum_is_clipped_and_then_followed(dtype, spectrum, shape, seed, radius):
    rng, checked = np.random.default_rng(seed), Checked(shape, dtype, radius)
    checked.become(radius * with_singular_values(SPECTRA[spectrum](min(shape), rng), shape, rng))
    checked.become(checked.matrix + radius * 10 ** rng.uniform(-17, -1) * rng.normal(size=shape))


@DTYPES
@settings(QUICK, max_examples=40)
@given(SHAPES, SEEDS)
def test_small_steps_and_sudden_large_ones(dtype, shape, seed):
    rng, checked = np.random.default_rng(seed), Checked(shape, dtype)
    checked.become(with_singular_values(0.9 * 0.8 ** np.arange(min(shape)), shape, rng))
    for _ in range(40):
        size = rng.choice([1e-6, 1e-3, 2.0], p=[0.3, 0.65, 0.05])
        push = np.outer(*(rng.normal(size=n) / n**0.5 for n in shape))
        checked.become(checked.matrix * (1 + 1e-3) + size * push)


@DTYPES
def test_a_rival_direction_that_the_warm_start_cannot_see(dtype):
    checked = Checked((6, 6), dtype)
    for rival in np.linspace(0.1, 1.2, 200):
        checked.become(np.diag([0.901, rival, 0.1, 0.0, 0.0, 0.0]))


@DTYPES
@pytest.mark.parametrize("n", [1, 2, 9, 33, 130])
def test_matrices_whose_tridiagonal_form_splits(dtype, n):
    identity, ones = np.eye(n), np.ones((n, n))
    blocks = np.kron(np.eye(n), [[1, 0.5], [0.5, 1]])[:n, :n]
    for matrix in (0 * ones, identity, identity[::-1], ones, np.eye(n, k=1), blocks, 1e-30 * ones):
        Checked((n, n), dtype).become(matrix)


@DTYPES
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_is_reported(dtype, bad):
    checked = Checked((5, 3), dtype)
    checked.matrix[4, 1] = bad
    assert not checked.project()
