"""WOGD that does less: neighbouring windows share nearly all their rows, so most are skipped."""

from ..engines.window import Window
from ..machine import Part, inline
from .wogd import Wogd, WogdSettings


class StridedWogd(Wogd):
    """Each row takes one cell step and trains the readout. Once in `stride` rows W and U step.

    They step only on a row that teaches, but all rows count, or rare targets would leave the window
    unused. The sequence goes on from the last state, whatever the weights did since.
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
        if learning:
            self.weight = self._weigh(self.weight)
        engine.record(self.y, self.weight)
        self.n_waiting += learning or self.n_waiting > 0  # from the first target since a step
        healthy = True
        if learning:
            self.n_learned += 1
            healthy = self.readout.learn(self)
        if learning and self.n_waiting >= self.stride:
            self.n_waiting = 0
            engine.backpropagate(self.loss)
            healthy &= self.step_recurrence()
        elif self.trace.on:
            self._trace_rest()
        engine.commit()
        return healthy

    @inline
    def _weigh(self, weight: float) -> float:
        return weight

    @inline
    def step_recurrence(self) -> bool:
        healthy: bool = self._descend(self.readout.damping(self))
        if self.trace.on:
            self._trace_step()
        return healthy
