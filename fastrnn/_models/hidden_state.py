"""Between a network's state as users see it and the buffers of its engine."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._kernels.machine import Memory
from .._runtime.handle import Handle
from .._runtime.rows import Matrix, as_floats
from . import rollouts
from .engines import Weights
from .networks import CellNetwork, Network, OutputFeedback


def _shapes(network: Network) -> dict[str, tuple[int, ...]]:
    if isinstance(network, OutputFeedback):
        return {
            "inputs": (max(network.input_taps, default=0), network.n_inputs),
            "outputs": (max(network.output_taps, default=0), network.n_outputs),
        }
    assert isinstance(network, CellNetwork)
    n_earlier = max(network.taps, network.long_taps) - 1
    units = dict.fromkeys("hc"[: network.cell().n_states], (network.n_hidden,))
    return {**units, **({"inputs": (n_earlier, network.n_inputs)} if n_earlier else {})}


def _frame(stage: Any, name: str) -> Any:
    return {"inputs": stage.inputs.frame, "outputs": stage.targets.frame}.get(name)


def read_scaled(handle: Handle, network: Network) -> Weights:
    """The state as the network has it."""
    stage, memory, shapes = handle.root.model, handle.memory, _shapes(network)
    context = stage.context
    if isinstance(network, OutputFeedback):
        histories = {"inputs": context.past_inputs, "outputs": context.past_outputs}
        return {name: h.recent(memory, shapes[name][0])[:, 0] for name, h in histories.items()}
    # A learner that predicts from a replay has its state only once it has replayed.
    rollouts.simulate(handle, np.empty((0, handle.n_inputs)))
    earlier = memory[context.earlier][::-1].copy()
    if stage.filter.weights and len(earlier) < shapes["inputs"][0]:
        earlier = stage.filter.present.recent(memory)[-shapes["inputs"][0] :]
    parts = [*memory[stage.rollout.start].copy(), earlier]
    return dict(zip(shapes, parts, strict=False))


def read(handle: Handle, network: Network) -> Weights:
    state = read_scaled(handle, network)
    for name, values in state.items():
        if frame := _frame(handle.root.model, name):
            state[name] = handle.memory[frame.centre] + handle.memory[frame.scale] * values
    return state


def scaled(handle: Handle, network: Network, outputs: Any, state: Any) -> Weights:
    """Check the arguments of `reset_state`, and give what they set in the network's units."""
    shapes, stage = _shapes(network), handle.root.model
    if outputs is not None:
        if state is not None:
            raise ValueError("give outputs or state, not both")
        if not isinstance(network, OutputFeedback):
            raise ValueError("outputs can be set only for a learner on an OutputFeedback network")
        depth, _, width = stage.context.past_outputs.ring.shape
        given = np.atleast_1d(as_floats("outputs", outputs))
        parts = {"outputs": _checked(stage, "outputs", given, [(width,), (depth, width)])}
    elif state is None:
        return {}
    elif not isinstance(state, Mapping) or set(state) != set(shapes):
        found = list(state) if isinstance(state, Mapping) else type(state).__name__
        raise ValueError(f"state must be a dict with the keys {list(shapes)}, not {found}")
    else:
        parts = {n: _checked(stage, f"state[{n!r}]", state[n], [s]) for n, s in shapes.items()}
    return {name: _scale(handle.memory, _frame(stage, name), v) for name, v in parts.items()}


def _scale(memory: Memory, frame: Any, values: Matrix) -> Matrix:
    if frame is None:
        return values
    is_tame = (memory[frame.low] <= values) & (values <= memory[frame.high])
    tamed = (np.where(is_tame, values, 0.0) - memory[frame.centre]) * memory[frame.gain]
    return np.where(is_tame, tamed, memory[frame.usual])


def to_buffers(stage: Any, parts: Weights) -> dict[Any, Any]:
    """The values that buffers must take for a sequence to start from this scaled state."""
    values: dict[Any, Any] = {}
    for context in (stage.rule.engine, stage.context):  # which differ if targets come late
        if "h" in parts:
            values |= context.starting_from(np.array([parts[n] for n in "hc" if n in parts]))
            if "inputs" in parts:
                values[context.earlier] = parts["inputs"][::-1][: context.earlier.shape[0]]
                values |= stage.filter.starting_after(parts["inputs"])
            continue
        for name, rows in parts.items():
            values |= getattr(context, f"past_{name}").holding(np.atleast_2d(rows)[:, None])
    return values


def _checked(stage: Any, name: str, given: Any, shapes: list[tuple[int, ...]]) -> Matrix:
    values = as_floats(name, given)
    if values.shape not in shapes:
        allowed = " or ".join(map(str, shapes))
        raise ValueError(f"{name} must have shape {allowed}, not {values.shape}")
    if not np.all(np.abs(values) <= stage.rule.largest):
        raise ValueError(f"{name} must be finite in {stage.rule.engine.x.dtype}")
    return values
