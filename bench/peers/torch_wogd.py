"""WOGD in PyTorch on the CPU, with autograd and SVD."""

import numpy as np
import torch

import fastrnn as fr

from . import with_bias

torch.set_num_threads(1)

TORCH_GATE_ORDER = [1, 2, 0, 3]  # i, f, z, o from z, i, f, o


class Elman(torch.nn.RNN):
    """With U x taken out of the loop, which at these sizes beats the built-in forward pass."""

    def forward(self, X: torch.Tensor, anchor: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        W = self.weight_hh_l0
        states = [W.new_zeros(len(W)) if anchor is None else anchor[0]]
        for driven in X @ self.weight_ih_l0.T:
            states.append(torch.addmv(driven, W, states[-1]).tanh())
        return torch.stack(states[1:]), states[-1][None]


class TorchWOGD:
    def __init__(self, model: fr.WOGD) -> None:
        self.model, self.t = model, 0
        W, U, self.C = (torch.tensor(model.weights[name].astype(model.dtype)) for name in "WUC")
        n, n_x, dtype, self.gated = W.shape[-1], U.shape[-1], W.dtype, W.ndim == 3
        layer = torch.nn.LSTM if self.gated else Elman
        self.layer = layer(n_x, n, bias=False, dtype=dtype)
        if self.gated:
            W, U = W[TORCH_GATE_ORDER], U[TORCH_GATE_ORDER]
        self.layer.weight_hh_l0.data = W.reshape(-1, n)
        self.layer.weight_ih_l0.data = U.reshape(-1, n_x)
        length = model.window + model.burn_in
        # Zero rows leave the state at zero, so the window may start full of them.
        self.X = torch.zeros(length, n_x, dtype=dtype)
        self.Y = torch.zeros(length, len(self.C), dtype=dtype)
        self.anchor = None

    def descend(self, weight: torch.Tensor, gradient: torch.Tensor, rate: float) -> None:
        by_gate = (weight - rate * gradient).reshape(-1, self.C.shape[1], weight.shape[1])
        left, values, right = torch.linalg.svd(by_gate, full_matrices=False)
        clipped = (left * values.clamp(max=self.model.max_norm)[:, None]) @ right
        weight.copy_(clipped.reshape(weight.shape))

    def step(self, x: torch.Tensor, y: torch.Tensor) -> np.ndarray:
        model, W, U = self.model, self.layer.weight_hh_l0, self.layer.weight_ih_l0
        self.X, self.Y = torch.vstack([self.X[1:], x]), torch.vstack([self.Y[1:], y])
        H, _ = self.layer(self.X, self.anchor)
        errors = (H @ self.C.T - self.Y)[model.burn_in :]
        dW, dU = torch.autograd.grad(errors.square().sum() / (2 * model.window), [W, U])
        with torch.no_grad():
            self.anchor = self.layer(self.X[:1], self.anchor)[1] if self.gated else H[:1].detach()
            self.descend(W, dW, model.lr_recurrent)
            self.descend(U, dU, model.lr_input)
            h, self.t = H[-1], self.t + 1
            prediction = self.C @ h
            rate = max(model.lr_readout / self.t**0.5, model.min_lr_readout)
            C = self.C - min(rate, 1 / float(h @ h)) * torch.outer(prediction - y, h)
            self.C = C * min(1, model.max_readout_norm / float(C.norm()))
        return prediction.numpy()

    def run(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        rows = zip(torch.tensor(with_bias(self.model.network, X)), torch.tensor(y), strict=True)
        return np.array([self.step(*row) for row in rows])
