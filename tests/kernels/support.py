"""A projection that is compared with clipping by SVD, and spectra to try it on."""

import numpy as np

from fastrnn._kernels.machine import Memory, Part, compile_entry, inline, state, type_of
from fastrnn._kernels.projection.ball import SpectralBall, Workspace


class Projector(Part):
    def __init__(self, shape, radius, dtype):
        self.stack = state((1, *shape), dtype)
        self.ball = SpectralBall(self.stack, 0, radius, Workspace(self.stack))

    @inline
    def main(self, a, b, c, d, e):
        return int(self.ball.project())


class Checked:
    """A matrix that is projected after every change, and compared with the oracle."""

    def __init__(self, shape, dtype, radius=0.9):
        root = Projector(shape, radius, dtype)
        self.memory, self.radius = Memory(root), radius
        self.matrix, self.call = self.memory[root.stack][0], compile_entry(type_of(root)).call

    def project(self):
        return self.call(*self.memory.addresses, 0, 0, 0, 0, 0)

    def become(self, matrix):
        self.matrix[...] = matrix
        left, values, right = np.linalg.svd(self.matrix.astype(float), full_matrices=False)
        expected = left * np.minimum(values, self.radius) @ right
        assert self.project()
        rounding = 200 * np.finfo(self.matrix.dtype).eps
        error = np.linalg.norm(self.matrix - expected, 2)
        assert error <= rounding * max(values[0], self.radius)
        assert np.linalg.norm(self.matrix.astype(float), 2) <= self.radius * (1 + 4 * rounding)


def with_singular_values(values, shape, rng):
    left, right = (np.linalg.qr(rng.normal(size=(n, len(values))))[0] for n in shape)
    return left * values @ right.T


SPECTRA = {
    "spread": lambda n, rng: rng.uniform(0, 2, n),
    "inside": lambda n, rng: rng.uniform(0, 1, n),
    "one over": lambda n, rng: np.append(rng.uniform(0, 0.8, n - 1), 1.1),
    "repeated": lambda n, rng: rng.choice([0.5, 1.0, 1.3], n),
    "all equal": lambda n, rng: np.full(n, rng.choice([1.0, 1.2])),
    "cluster on the edge": lambda n, rng: 1 + rng.normal(size=n) * 10.0 ** rng.integers(-16, -2),
    "cluster outside": lambda n, rng: 1.5 + rng.normal(size=n) * 10.0 ** rng.integers(-16, -2),
    "graded about the edge": lambda n, rng: 1 + rng.normal(size=n) * 10 ** rng.uniform(-16, -1, n),
    "zeros": lambda n, rng: rng.choice([0.0, 0.0, 1.4], n),
    "huge": lambda n, rng: 10 ** rng.uniform(-8, 8, n),
}
