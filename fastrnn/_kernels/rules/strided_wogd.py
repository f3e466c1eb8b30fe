"""WOGD that does less: neighbouring windows share nearly all their rows, so most are skipped."""

from ..engines.window import Window
from ..machine import Part, inline
from .wogd import Wogd, WogdSettings


class StridedWogd(Wogd):
    """Each row takes one cell step and trains the readout. Every `stride`-th also steps W and U.

    The sequence goes on from the last state that was computed, whatever the weights did since.
    """

    def __init__(
        self,
        engine: Window,
        settings: WogdSettings,
        readout: Part,
        loss: int,
        trace: int,
        stride: int,
    ) -> None:
        super().__init__(engine, settings, readout, loss, trace)
        self.stride = stride
        n_features = engine.U.shape[2] + engine.C.shape[1]
        self.cost = self.cost // stride + 4 * n_features**2 * engine.C.shape[0]

    @inline
    def update(self, learning: bool) -> bool:
        engine = self.engine
        engine.record(self.y, self.weight)
        healthy = True
        if learning:
            self.n_learned += 1
            healthy = self.readout.learn(self)
        if learning and self.n_learned % self.stride == 0:
            engine.backpropagate(self.loss)
            healthy &= self.step_recurrence()
        elif self.trace.on:
            self._trace_rest()
        engine.commit()
        return healthy

    @inline
    def step_recurrence(self) -> bool:
        healthy: bool = self._descend(self.readout.damping(self))
        if self.trace.on:
            self._trace_step()
        return healthy
