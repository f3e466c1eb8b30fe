"""A far value is believed once others bear it out."""

from ..machine import Part, inline, kernel, state

FAR = 12.0  # deviations from the mean
# So many different values are proof, and each usual row between two takes back this much of one.
FAR_PROOF, FAR_LAPSE = 2.5, 0.002
WILD_PROOF, WILD_LAPSE = 8.0, 0.1
ALIKE = 50.0  # the ratio within which two jumps are of a size
LATELY = 8.0  # rows, within which an input must show in a target


class Doubt(Part):
    """Far values need a few more within some hundreds of rows, and wild ones a flood of them.

    A value that only comes again may be an error code, and proves nothing.
    """

    def __init__(self, n: int) -> None:
        self.latest, self.earlier = state(n, registers=0), state(n, registers=0)  # far values
        self.row = state(n, registers=0, initial=-LATELY)  # of the latest
        self.any_row = state((), initial=-LATELY)  # of the latest in any column
        self.jump = state(n, registers=0)  # the latest, of a column that was constant
        self.n_far, self.n_wild = state(n, registers=0), state(n, registers=0)

    @kernel
    def believes(self, i: int, value: float, row: int, needs_flood: bool) -> bool:
        n_between, is_news = (
            row - self.row[i] - 1,
            value != self.latest[i] and value != self.earlier[i],
        )
        if value != self.latest[i]:
            self.earlier[i], self.latest[i] = self.latest[i], value
        n_far = max(self.n_far[i] - FAR_LAPSE * n_between, 0.0) + (is_news and not needs_flood)
        n_wild = max(self.n_wild[i] - WILD_LAPSE * n_between, 0.0) + (is_news and needs_flood)
        is_proven = is_news and (n_wild >= WILD_PROOF if needs_flood else n_far >= FAR_PROOF)
        self.n_far[i], self.n_wild[i] = min(n_far, FAR_PROOF + 1), 0.0 if is_proven else n_wild
        self.row[i] = self.any_row = row
        return bool(is_proven)

    @inline
    def has_seen_its_like(self, i: int, jump: float) -> bool:
        """Whether the last jump was of about this size. It then remembers this one."""
        last, self.jump[i] = self.jump[i], abs(jump)
        return bool(abs(jump) < ALIKE * last and last < ALIKE * abs(jump))

    @inline
    def was_far(self, i: int, row: int) -> bool:
        return bool(row - self.row[i] < LATELY)

    @inline
    def was_any_far(self, row: int) -> bool:
        return bool(row - self.any_row < LATELY)

    @inline
    def is_one_level(self, i: int) -> bool:
        """Whether its far values have lately been all the same, as an open valve's are."""
        return bool(self.n_far[i] + self.n_wild[i] <= 1)
