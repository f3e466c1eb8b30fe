"""What the rollouts of every network share."""

from ..machine import Part, Tensor, inline

WIDTH = 32  # rollouts that run side by side, one to a lane


class Rollout(Part):
    """Runs up to `WIDTH` jobs side by side, so that each step is a few matrix products.

    A job is a candidate sequence or, for derivatives, a candidate and one of its inputs at one
    step. `X`, `logits` and `slopes` have a row for each step of each candidate. `X` is in the
    user's units, and the others are scaled. A subclass has:

    `begin(context)`
        Takes the present state, and changes nothing of it.
    `simulate(engine, X, logits, n_steps, first, count)`
        Fills the logits of `count` candidates, from number `first` on.
    `differentiate(engine, X, logits, slopes, n_steps, first, count)`
        Given the logits, fills the slopes of that many jobs. A row of `slopes` holds, for each
        output, its derivative by each input at each step.
    """

    needs_logits = True  # or else `differentiate` comes first, and finds the long taps' guesses


@inline
def job(number: int, n_steps: int, n_inputs: int) -> tuple[int, int]:
    """The first row of a job's candidate, and which of its steps' inputs the job varies."""
    return number // (n_steps * n_inputs) * n_steps, number % (n_steps * n_inputs)


@inline
def store_lane(row: Tensor, values: Tensor, lane: int, start: int, spacing: int) -> None:
    for o in range(len(values)):
        row[start + o * spacing] = values[o, lane]
