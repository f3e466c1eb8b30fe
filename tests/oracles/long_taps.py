"""The long taps' filter for one output, with complex numbers, FFTs and every row kept."""

import numpy as np

B = 64


class LongTaps:
    def __init__(self, n_inputs, n_taps):
        self.F, self.f, self.s = np.zeros((n_inputs, n_taps)), 0.0, 0.0
        by_age = np.arange(1, n_taps // B + 1)[:, None] ** -1.25
        self.by_age = by_age / (n_inputs * by_age.sum())
        self.P = 4 * self.by_age * np.ones((n_inputs, 1, B + 1))
        self.centres, self.level, self.count, self.heaviest = np.zeros(n_inputs), 0.0, 0.0, 0.0
        self.noise, self.waiting, self.n_rows = None, None, 0
        self.moments = np.zeros((4, 4))  # of 1, the centred guess, its error and the network's
        self.rows = np.zeros((n_inputs, n_taps + 2 * B))  # oldest first
        self.errors, self.weights = np.zeros(B), np.zeros(B)

    def guess(self, x):
        rows = np.c_[self.rows, x][:, ::-1]
        return self.f + np.sum(self.F * rows[:, : self.F.shape[1]])

    def advance(self, x, y, networks, weight):
        error, place = y - self.guess(x), self.n_rows % B
        self.rows, self.n_rows = np.c_[self.rows, x], self.n_rows + 1
        teaches = weight > 0 and not np.isnan(y)
        if teaches:
            self.step()
            self.heaviest = max(weight, self.heaviest * (1 - 1 / 32_000))
            weight /= self.heaviest
            self.errors[place], self.weights[place] = weight * error, weight
            z = [1, y - error - self.level, error, y - networks]
            self.moments += weight * np.outer(z, z)
            self.count = min(self.count + weight, 32_000)
            self.level += weight / self.count * (y - self.level)
            self.centres += weight / self.count * (x - self.centres)
        if place == B - 1 and self.weights.any():
            self.end_block()
            if teaches:
                self.step()

    def end_block(self):
        (n_inputs, n_taps), share = self.F.shape, self.weights.mean()
        centred = self.rows - self.centres[:, None]
        ends = centred.shape[1] - np.arange(0, n_taps, B)
        X = np.stack([np.fft.rfft(centred[:, end - 2 * B : end]) for end in ends], axis=1)
        E = np.fft.rfft(np.r_[np.zeros(B), self.errors])

        power = np.abs(E) ** 2 + B * 1e-6
        self.noise = power if self.noise is None else 0.8 * self.noise + 0.2 * power
        expected = (self.noise + power) / 2 + np.sum(self.P * np.abs(X) ** 2, axis=(0, 1))
        spilt = np.convolve(
            np.r_[expected[1], expected[:B], expected[B - 1]], [0.1, 1, 0.1], "valid"
        )
        K = self.P * X.conj() * np.r_[1 / spilt, 0]  # the highest frequency is left out

        norms = np.linalg.norm(self.F.reshape(n_inputs, -1, B), axis=2, keepdims=True)
        resting = 0.1 * self.by_age + norms / (norms.sum() + 1e-30)
        M = self.moments
        drift = 0.001 + 0.2 * max(M[1, 2] ** 2 / (M[1, 1] * M[2, 2]) - 0.03, 0)
        self.P += share * (drift * (resting - self.P) - 0.4 * (K * X).real * self.P)
        loudness = np.mean(self.errors**2) / share
        leak = 2e-4 * share * loudness / (loudness + 0.1)
        self.waiting = np.fft.irfft(K * E)[..., :B].reshape(n_inputs, -1) - leak * self.F
        if M[0, 2] ** 2 / (M[0, 0] * M[2, 2]) > 0.5:
            self.count = min(self.count, 1000)
        self.moments *= 1 - 0.02 * share
        self.errors, self.weights = np.zeros(B), np.zeros(B)

    def step(self):
        if self.waiting is not None:
            self.F, self.waiting = self.F + self.waiting, None
            self.f = self.level - self.centres @ self.F.sum(axis=1)
            self.s = np.interp(self.moments[3, 3] / self.moments[2, 2], [0.6, 0.85], [0, 1])
