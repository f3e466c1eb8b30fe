"""Row weights of any size, for rules whose priors suit weights of about one."""

from ..machine import Part, inline, state

MEMORY = 4096.0  # rows


class RelativeWeights(Part):
    def __init__(self) -> None:
        self.count, self.mean = state(), state()

    @inline
    def of(self, weight: float) -> float:
        """A learned row's weight over the running mean, of which it becomes part."""
        self.count = min(self.count + 1, MEMORY)
        if weight == self.mean:
            return 1.0
        self.mean += (weight - self.mean) / self.count
        return float(weight / self.mean) if self.mean else 1.0
