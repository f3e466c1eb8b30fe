"""What became of the rows, and how the models did."""

from collections.abc import Mapping

import numpy as np

from .._forecasting.files.faults import counted, listed, quoted
from .._forecasting.tables.date_forms import has_year
from .._forecasting.tables.panel import Panel
from .._forecasting.tables.scores import Scores
from .._runtime.rows import Matrix
from .messages import say, warn
from .state import State

_MOST_NAMED = 5
_FAULTS = "missing_targets", "missing_inputs", "outliers"
_COUNTS = {
    "absent": ("Filled {} with missing values", "absent row"),
    "skipped": ("Skipped {} not later than the last one learned", "row"),
    "repeated": ("Left out {} in favour of another with the same time stamp", "row"),
    "set_aside": ("Set aside {} with a time stamp far ahead of the rest", "row"),
    "open": ("Left {} open for late or restated values", "row"),
    "expired": ("Dropped {}", "silent id"),
}


def summarise_times(state: State, counts: Mapping[str, int]) -> None:
    if step := state.panel.step:
        say(f"Time step: {step}")
    for name, (sentence, noun) in _COUNTS.items():
        if counts.get(name, 0) > 0:
            say(sentence.format(counted(counts[name], noun)))
    if counts.get("skipped") and not has_year(state.notes.time_format or "%Y"):
        warn(
            "the time stamps have no full date, so new rows may have passed for learned "
            "ones. Start a state with the date in --time too, or without --time"
        )


def compare(panel: Panel, target: int, scores: Scores, n_steps: int | None = None) -> Matrix:
    """Say how a target did, one step ahead or up to `n_steps`. Returns how badly each id did."""
    what = quoted(panel.schema.targets[target]) + f", 1 to {n_steps} steps ahead" * bool(n_steps)
    rival = "the seasonal naive forecast" if n_steps else "repeating the last value"
    (ours, theirs, share), ratios = scores.pooled(), scores.ratios
    verdict = f"error {ours:.4g} (RMSE), against {theirs:.4g} for {rival}"
    verdict += f"; the {100 * panel.template.level:g}% intervals held {share:.1%}" * bool(
        share >= 0
    )
    say(f"{what}: {'too few values to measure the error' if np.isnan(ours) else verdict}")
    if panel.schema.id and (n_worse := int(np.sum(ratios > 1))):
        worst = panel.timeline.names[np.argsort(-ratios)[: min(n_worse, _MOST_NAMED)]].astype(str)
        say(f"  {counted(n_worse, 'id')} did worse than that, most of all {listed(worst.tolist())}")
    return ratios


def summarise(panel: Panel, n_new_rows: int) -> Matrix:
    """Say the errors and counts of all rows, in any run. Returns how badly each id has done."""
    report, horizon, badness = panel.report(), panel.template.horizon, []
    n_ids, n_rows = len(panel.timeline.names), int(report["rows"].sum())
    streams = f" in {counted(n_ids, 'stream')}" if panel.schema.id else ""
    so_far = f"; the figures below cover all {n_rows:,} so far" if n_rows > n_new_rows else ""
    say(f"Learned {counted(n_new_rows, 'row')}{streams}{so_far}")
    for j in range(len(panel.schema.targets)):
        badness.append(compare(panel, j, Scores.of_report(report, j, ahead=False)))
        if horizon > 1:
            badness[j] = compare(panel, j, Scores.of_report(report, j, ahead=True), horizon)
    say(", ".join(counted(report[name].sum(), name[:-1].replace("_", " ")) for name in _FAULTS))
    return np.asarray(np.max(badness, axis=0))
