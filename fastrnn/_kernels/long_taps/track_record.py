"""What one output's recent errors say about its long taps."""

from ..machine import Part, inline, state

RATE = 0.02  # at which the sums fade, in a block
# The network's squared error over the filter's: up to the first ratio it answers alone, and from
# the second the filter does. A network that only chases noise is never clearly the better.
CLEAR_LEAD, NO_LEAD = 0.6, 0.85
CHANCE = 0.03  # the squared correlation of errors and guesses that noise can give
TINY = 1e-300


class TrackRecord(Part):
    """Weighted sums over the last few thousand rows."""

    def __init__(self) -> None:
        self.rows, self.errors = state(), state()
        self.squares, self.networks_squares = state(), state()  # of errors
        self.guesses_squares, self.products = state(), state()  # the latter of errors and guesses

    @inline
    def observe(self, weight: float, guess: float, error: float, networks_error: float) -> None:
        """`guess` is centred."""
        self.rows += weight
        self.errors += weight * error
        self.squares += weight * error * error
        self.networks_squares += weight * networks_error * networks_error
        self.guesses_squares += weight * guess * guess
        self.products += weight * guess * error

    @inline
    def fade(self, n_blocks: float) -> None:
        keep = 1 - RATE * n_blocks
        self.rows *= keep
        self.rescale(keep, keep)

    @inline
    def rescale(self, of_errors: float, of_squares: float) -> None:
        self.errors *= of_errors
        self.squares *= of_squares
        self.networks_squares *= of_squares
        self.guesses_squares *= of_squares
        self.products *= of_squares

    @inline
    def filters_share(self) -> float:
        """In the answer."""
        ratio = self.networks_squares / (self.squares + TINY)
        return float(min(max((ratio - CLEAR_LEAD) / (NO_LEAD - CLEAR_LEAD), 0.0), 1.0))

    @inline
    def evidence_of_change(self) -> float:
        """From 0 to 1. Errors follow the guesses once the plant has changed, and noise does not."""
        correlation = self.products**2 / (self.guesses_squares * self.squares + TINY)
        return float(max(correlation - CHANCE, 0.0))

    @inline
    def is_biased(self) -> bool:
        """Whether the errors' mean makes up most of their power."""
        return bool(2 * self.errors**2 > self.rows * self.squares)
