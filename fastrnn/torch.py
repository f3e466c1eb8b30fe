"""Weights to and from PyTorch. Only `to_torch` imports it, and needs the extra `torch`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._models.engines import Weights
from ._models.frozen import Frozen
from ._models.network_model import NetworkModel
from ._models.networks import GRU, LSTM, Elman, has_cell_of
from ._runtime.extras import needs

__all__ = ["from_torch", "to_torch"]

# For each of our networks, PyTorch's name for it and the place of each of our gates among its own.
_KINDS: dict[type, tuple[str, list[int]]] = {
    Elman: ("RNN", [0]),
    GRU: ("GRU", [0, 1, 2]),
    LSTM: ("LSTM", [2, 0, 1, 3]),
}
_SIGNS_OF_MORE = {
    "weight_ih_l1": "is stacked (num_layers > 1)",
    "weight_ih_l0_reverse": "is bidirectional",
    "weight_hr_l0": "has a projection (proj_size)",
}


def _arrays(name: str, module: Any, matrices: list[str], biases: list[str]) -> Weights:
    """The parameters of a module or a state dict. A bias that it lacks is zero."""
    entries = module.state_dict() if hasattr(module, "state_dict") else module
    if not isinstance(entries, Mapping):
        raise ValueError(f"{name} must be a module or its state dict, not {type(module).__name__}")
    for key, trouble in _SIGNS_OF_MORE.items():
        if key in entries:
            raise ValueError(f"{name} {trouble}, which fastrnn's networks cannot represent")
    if not set(matrices) <= set(entries) <= {*matrices, *biases}:
        raise ValueError(f"{name} must have the entries {matrices + biases}, not {list(entries)}")
    arrays = {key: _as_array(value) for key, value in entries.items()}
    first = arrays[matrices[0]]
    for key, array in arrays.items():
        if array.ndim != (2 if key in matrices else 1) or len(array) != len(first):
            raise ValueError(f"{name} has a {key} of shape {array.shape}, which does not fit")
    return {key: np.zeros(len(first), first.dtype) for key in biases} | arrays


def _as_array(value: Any) -> Any:
    if hasattr(value, "detach"):  # NumPy lacks some of PyTorch's half precisions
        value = value.detach().cpu()
        value = value if value.element_size() == 8 else value.float()
        return value.numpy()
    return np.asarray(value)


def from_torch(rnn: Any, linear: Any) -> Frozen:
    """Make a `Frozen` that predicts `linear(rnn(X)[0])`.

    `fr.TBPTT(frozen.network, weights=frozen.weights)` then goes on learning, in the same units.

    Parameters
    ----------
    rnn
        A one-layer, one-way `nn.RNN`, `nn.LSTM` or `nn.GRU`, or its state dict. A state dict does
        not show an `nn.RNN`'s nonlinearity, which must be tanh.
    linear
        The `nn.Linear` that reads its outputs, or the state dict of that.

    Returns
    -------
    The model, in double precision if the weights are and otherwise in single. Its network has
    `skip=True`, since the last column of D holds the linear layer's bias.
    """
    if getattr(rnn, "nonlinearity", "tanh") != "tanh":
        raise ValueError("rnn has the ReLU nonlinearity, and fastrnn's Elman network has only tanh")
    cell = _arrays("rnn", rnn, ["weight_hh_l0", "weight_ih_l0"], ["bias_hh_l0", "bias_ih_l0"])
    head = _arrays("linear", linear, ["weight"], ["bias"])
    (n_rows, n_h), n_x = cell["weight_hh_l0"].shape, cell["weight_ih_l0"].shape[1]
    kind = next((k for k, (_, gates) in _KINDS.items() if len(gates) * n_h == n_rows), None)
    if kind is None:
        raise ValueError(f"rnn has {n_rows} rows for {n_h} units, so it is no RNN, LSTM or GRU")
    if head["weight"].shape[1] != n_h:
        raise ValueError(f"linear takes {head['weight'].shape[1]} inputs, but rnn has {n_h} units")

    gates = _KINDS[kind][1]
    by_gate = {key: array.reshape(len(gates), n_h, -1)[gates] for key, array in cell.items()}
    W, U, bias, recurrent_bias = (
        by_gate[f"{key}_l0"] for key in ("weight_hh", "weight_ih", "bias_ih", "bias_hh")
    )
    weights, extras = {}, {}
    if kind is GRU:  # the last gate's recurrent bias is inside the reset gate
        weights["b"], extras["recurrent_bias"] = recurrent_bias[2, :, 0].copy(), True
        recurrent_bias[2] = 0
    U = np.concatenate([U, bias + recurrent_bias], axis=2)
    weights |= {"W": W[0], "U": U[0]} if kind is Elman else {"W": W, "U": U}
    C = head["weight"]
    weights |= {"C": C, "D": np.column_stack([np.zeros((len(C), n_x)), head["bias"]])}
    dtype = "float32" if W.dtype in (np.float16, np.float32) else "float64"
    return Frozen(kind(n_x, n_h, len(C), skip=True, **extras), weights, dtype=dtype)


def to_torch(model: Any) -> tuple[Any, Any]:
    """Make PyTorch modules with a model's present weights.

    PyTorch has two biases for each gate, of which only the sum matters. All of it goes into
    `bias_ih_l0`, apart from a GRU's recurrent bias.

    Parameters
    ----------
    model
        A learner or a `Frozen`, on an `Elman`, `LSTM` or `GRU`. If the network has a skip, the
        inputs' columns of D must be zero, since a linear layer sees only the units. It must have no
        taps or long taps. Its scaling is folded into the weights.

    Returns
    -------
    `(rnn, linear)`, such that `linear(rnn(X)[0])` is what the model predicts on a new sequence.
    With cross-entropy that is the logits.
    """
    network: Any = model.network if isinstance(model, NetworkModel) else None
    name, gates = next((v for kind, v in _KINDS.items() if has_cell_of(kind, network)), ("", []))
    if not name:
        raise ValueError(f"model must be a learner or Frozen on Elman, LSTM or GRU, not {model!r}")
    if network.long_taps or network.taps > 1:
        kind = "long_taps" if network.long_taps else "taps"
        raise ValueError(f"the network has {kind}, and PyTorch's cells see only the present row")
    weights, n_x, n_h = model.weights, network.n_inputs, network.n_hidden
    D = weights.get("D", np.zeros((network.n_outputs, n_x)))
    if D[:, :n_x].any():
        raise ValueError("the skip weights D act on the inputs, which nn.Linear does not see")
    W, U = (weights[k].reshape(len(gates), n_h, -1)[np.argsort(gates)] for k in "WU")
    units = model.scaling
    by_input = U[..., :n_x] / units.input_scale
    bias = U[..., n_x:].sum(axis=2) - by_input @ units.input_centre
    recurrent_bias = np.zeros((len(gates), n_h))
    recurrent_bias[-1] = weights.get("b", 0.0)
    with needs("torch"):
        import torch

    def build(kind: Any, sizes: tuple[int, int], **entries: Any) -> Any:
        dtype = getattr(torch, model.dtype)
        module = kind(*sizes, dtype=dtype, device="meta")  # which draws no random numbers
        tensors = {key: torch.tensor(array, dtype=dtype) for key, array in entries.items()}
        module.load_state_dict(tensors, assign=True)
        return module

    rnn = build(
        getattr(torch.nn, name),
        (n_x, n_h),
        weight_hh_l0=np.concatenate(W),
        weight_ih_l0=np.concatenate(by_input),
        bias_ih_l0=bias.ravel(),
        bias_hh_l0=recurrent_bias.ravel(),
    )
    C = units.target_scale[:, None] * weights["C"]
    offset = units.target_centre + units.target_scale * D[:, n_x:].sum(axis=1)
    return rnn, build(torch.nn.Linear, (n_h, network.n_outputs), weight=C, bias=offset)
