"""The vector tanh and sigmoid against NumPy's, read through networks of one unit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastrnn as fr


def arguments(dtype):
    """Densely where the functions bend, and then over nearly all magnitudes."""
    magnitudes = np.concatenate([np.linspace(0, 45, 50_000), np.logspace(-30, 30, 5_000)])
    return np.concatenate([magnitudes, -magnitudes]).astype(dtype).astype(float)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_tanh_is_exact_to_rounding(dtype):
    weights = {"W": [[0.0]], "U": [[1.0]], "C": [[1.0]]}
    model = fr.EKF(fr.Elman(1, 1, bias=False), weights=weights, scale=False, dtype=dtype)
    x = arguments(dtype)
    values = model.run(x)
    assert_allclose(values, np.tanh(x), rtol=4 * np.finfo(dtype).eps, atol=0)
    assert np.abs(values).max() == 1
    assert_array_equal(*np.split(np.abs(values), 2))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_gate_is_exact_to_rounding_and_never_amplifies(dtype):
    """With a candidate of 0 and a state of 1, a GRU's output is its update gate."""
    weights = {"W": np.zeros((3, 1, 1)), "U": [[[0.0]], [[1.0]], [[0.0]]], "C": [[1.0]]}
    model = fr.Frozen(fr.GRU(1, 1, bias=False), weights, dtype=dtype)
    model.reset_state(state={"h": [1.0]})
    x = arguments(dtype)
    values = model.simulate(x[:, None, None]).ravel()
    assert_allclose(values, expit(x), rtol=0, atol=2 * np.finfo(dtype).eps)
    assert 0 <= values.min() < 1e-17
    assert values.max() == 1


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_sigmoid_is_exact_to_rounding_even_in_its_tail(dtype):
    network = fr.OutputFeedback(1, 1, input_taps=(0,), output_taps=(), slope=1.0)
    model = fr.RAGD(network, weights={"W": [[1.0]], "V": [[1.0]]}, scale=False, dtype=dtype)
    x, precision = arguments(dtype), np.finfo(dtype)
    assert_allclose(model.run(x), expit(x), rtol=4 * precision.eps, atol=1e3 * precision.tiny)
