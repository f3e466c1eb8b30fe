"""What the author of a compiled kernel sees: printed values, and short reports of mistakes."""

import gc
import math

import pytest

from fastrnn._kernels.linalg import dot
from fastrnn._kernels.machine import (
    Memory,
    Part,
    compile_entry,
    inline,
    kernel,
    lanes_at,
    state,
    type_of,
    unrolled,
    where,
)


def run_on_a_matrix(function):
    class Caller(Part):
        def __init__(self):
            self.matrix = state((2, 3), initial=[[1, 2, 3], [4, 5, 6]])

        @inline
        def main(self, a, b, c, d, e):
            function(self.matrix)
            return 0

    part = Caller()
    memory = Memory(part)
    compile_entry(type_of(part)).call(*memory.addresses, 0, 0, 0, 0, 0)


@kernel
def talkative(matrix):
    j = lanes_at(matrix, 0, 1)
    print("rows", len(matrix), matrix[1, 2], matrix[0, 0] > 0, j)
    print(matrix, matrix.T[0])
    print(matrix[1, j] * 2.0)


def test_a_kernel_prints_numbers_tensors_and_vectors(capsys):
    run_on_a_matrix(talkative)
    numbers, tensors, vector = capsys.readouterr().out.splitlines()
    assert numbers == "rows 2 6.0 True 0"
    assert tensors == "[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]] [1.0, 4.0]"
    assert vector.startswith("[8.0, 10.0")


@kernel
def unknown_attribute(matrix):
    return matrix.size


@kernel
def too_few_arguments(matrix):
    return dot(matrix[0])


@kernel
def wrong_type(matrix):
    return math.sqrt(matrix)


@kernel
def wrong_type_for_a_primitive(matrix):
    return where(matrix, 1.0, 2.0)


@kernel
def variable_count(matrix):
    return unrolled(len(matrix), wrong_type, ())


@kernel
def wrong_type_further_down(matrix):
    return dot(matrix[0], 3.0)


@pytest.mark.parametrize(
    ("function", "line", "cause"),
    [
        (unknown_attribute, "return matrix.size", "Unknown attribute 'size'"),
        (too_few_arguments, "return dot(matrix[0])", "dot takes exactly these: a, b."),
        (wrong_type, "return math.sqrt(matrix)", "do not fit: sqrt(Tensor(float64x2))"),
        (wrong_type_for_a_primitive, "return where(matrix, 1.0, 2.0)", "do not fit: where("),
        (variable_count, "return unrolled(len(matrix), wrong_type, ())", "at compile time"),
        (wrong_type_further_down, "total += a[j] * b[j]", "do not fit: getitem(float64, Lanes"),
    ],
)
def test_a_mistake_is_shown_with_its_line_and_cause(function, line, cause):
    with pytest.raises(TypeError, match="A kernel does not compile") as caught:
        run_on_a_matrix(function)
    report = str(caught.value).splitlines()
    assert len(report) <= 10
    assert report[-2].strip() == line
    assert cause in report[-1]
    assert f'"{__file__}", line {function.__code__.co_firstlineno + 2},' in str(caught.value)
    assert caught.value.__suppress_context__
    assert gc.isenabled()
