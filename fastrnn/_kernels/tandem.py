"""Replays two of a fleet's streams at once, so that each fills the other's waits.

A small recurrence spends most of a row waiting for its tanh. Each stream keeps its own sums in
their own order, so its answers are those that it would give alone.
"""

from typing import Any

from .engines.replay import Replay
from .machine import (
    CACHE_LINE,
    Part,
    Static,
    flush_denormals,
    inline,
    matrix_at,
    prefetch,
    relocate,
    relocate_scratch,
    restore_float_mode,
)
from .stage.stage import Stage
from .stream import OK, Stream

_MOST_LINES_A_ROW = 4  # of each upcoming stream; more would wait for memory, and hold the row up


def suits(stream: Stream) -> bool:
    """Several panels already fill each other's waits, and long taps would run twice."""
    engine = stream.model.context if isinstance(stream.model, Stage) else None
    is_small = isinstance(engine, Replay) and isinstance(engine.panels.count, Static)
    return is_small and not stream.model.filter.weights


class Tandem(Part):
    """A root whose state and scratch memory are laid out as the stream's own are."""

    def __init__(self, stream: Stream, state_bytes: int, scratch_bytes: int) -> None:
        """The second stream's scratch memory follows the first's."""
        self.stream, self.state_bytes, self.scratch_bytes = stream, state_bytes, scratch_bytes

    @inline
    def main(self, gap: int, x: int, its_x: int, upcoming: int, its_upcoming: int) -> int:
        """Replay ahead for this stream and the one `gap` bytes on, and fetch the two after them.

        Each stream's own entry must then be called, with the same row.
        """
        one = self.stream.model
        other = relocate_scratch(relocate(one, gap), self.scratch_bytes)
        if one.rule.engine.is_stale and other.rule.engine.is_stale:
            float_mode = flush_denormals()
            for stage, row in ((one, x), (other, its_x)):
                stage.take_inputs(matrix_at(row, 1, stage.n_inputs)[0])
                stage.rule.engine.take_inputs(stage.inputs.row, stage.rule.engine)
            self._replay(one.rule.engine, other.rule.engine, upcoming, its_upcoming)
            restore_float_mode(float_mode)
        return OK

    @inline
    def _replay(self, one: Any, other: Any, upcoming: int, its_upcoming: int) -> None:
        slot, its_slot = one.begin_replay(), other.begin_replay()
        W, its_W = one.panels.hold(one.W), other.panels.hold(other.W)
        n, its_n, fetched = one.n_past + 1, other.n_past + 1, 0
        for age in range(max(n, its_n) - 1, -1, -1):
            if age < n:
                slot = one.replay_row(slot, age, W)
            if age < its_n:
                its_slot = other.replay_row(its_slot, age, its_W)
            end = min(fetched + _MOST_LINES_A_ROW * CACHE_LINE, self.state_bytes)
            while fetched < end:
                prefetch(upcoming + fetched)
                prefetch(its_upcoming + fetched)
                fetched += CACHE_LINE
        one.has_replayed_ahead = other.has_replayed_ahead = 1
