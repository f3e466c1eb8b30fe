"""Which of one stream's buffers another takes, to predict with what the first has learned."""

from .._kernels.machine import Buffer, Lifetime, Memory
from .._kernels.machine.buffers import View
from .._kernels.stage.stage import Stage

_STAGE = "stream.model."
_LEARNERS = f"{_STAGE}rule.", f"{_STAGE}filter."  # of which only the weights are taken


def taken_spans(memory: Memory, stage: Stage) -> list[slice]:
    """The weights, and all that the stage has learned of the rows, in as few pieces as may be.

    The survey comes with the frames. If the taker went on to learn, its own would drag them away.
    """
    of_stage = {
        buffer
        for path, buffer in memory.saved().items()
        if path.startswith(_STAGE) and not path.startswith(_LEARNERS)
    }
    weights = {w.base if isinstance(w, View) else w for w in stage.weights.values()}
    taken = of_stage - {stage.n_ignored, stage.has_met_wild} | weights
    taken.add(stage.targets.frame.scale)  # which the rule holds
    return _joined(memory, {buffer for buffer in taken if buffer.lifetime is Lifetime.STATE})


def _joined(memory: Memory, chosen: set[Buffer]) -> list[slice]:
    spans: list[slice] = []
    is_open = False
    for buffer in sorted(memory.saved().values(), key=lambda buffer: memory.span(buffer).start):
        if not buffer.nbytes:
            continue
        if buffer in chosen:
            span = memory.span(buffer)
            spans.append(slice(spans.pop().start, span.stop) if is_open else span)
        is_open = buffer in chosen
    return spans
