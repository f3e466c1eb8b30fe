"""Which column is what."""

import re
from collections.abc import Sequence

from click import ClickException

from .._forecasting.files.faults import listed, quoted
from .._forecasting.files.hints import Roles
from .._forecasting.files.kinds import Kind, folded
from .._forecasting.files.layout import FileLayout
from .messages import say, warn
from .options import Options

_COUNTER_NAME = re.compile(r"#|i|n|t|n[or]\.?|idx?|index|instant|row|sample|step|unnamed: 0")
# More than the hours of a day, which also count up for a while.
_ROWS_TO_SHOW_A_COUNTER = 25


def position(name: str, names: Sequence[str], is_asked: bool = False) -> int:
    """Where a column is. Letter case and spacing count only where they tell two columns apart.

    A name that comes again has its number added, as in "temp (3)", so alone it cannot be asked for.
    """
    bare = [other.removesuffix(f" ({j + 1})" * is_asked) for j, other in enumerate(names)]
    found = [j for j, other in enumerate(bare) if other == name or names[j] == name]
    found = found or [j for j, other in enumerate(bare) if folded(other) == folded(name)]
    if not found:
        raise ClickException(f"there is no column {quoted(name)}; there are {listed(names)}")
    if len(found) > 1:
        numbers = " and ".join(str(j + 1) for j in found)
        raise ClickException(
            f"columns {numbers} are both named {quoted(name)}: give its number, or rename one"
        )
    return found[0]


def _resolve(given: Sequence[str], names: list[str]) -> list[str]:
    """The columns' own names, from the names or numbers that the user gave."""

    def own_name(name: str) -> str:
        is_number = name.isdecimal() and name not in names and 0 < int(name) <= len(names)
        return names[int(name) - 1 if is_number else position(name, names, is_asked=True)]

    return list(dict.fromkeys(map(own_name, given)))


def _is_counter(layout: FileLayout, j: int, ids: Sequence[str] = ()) -> bool:
    """Whether a column counts all the rows, or each id's. A long one may end in a bad row."""
    cells, name = layout.sample[j], layout.names[j]
    is_long = len(cells) >= _ROWS_TO_SHOW_A_COUNTER
    cells = cells[:-1] if is_long else cells
    if not all(re.fullmatch(r"[0-9]{1,18}(\.0)?", cell) for cell in cells):
        return False
    is_unnamed = layout.header is not None and not "".join(layout.header.cells[j : j + 1])
    if not (is_long or is_unnamed or _COUNTER_NAME.fullmatch(folded(name))):
        return False
    counts = [int(cell.removesuffix(".0")) for cell in cells]
    groups = [counts]
    for owners in (layout.sample[layout.names.index(own)] for own in ids):
        by_id: dict[str, list[int]] = {}
        for owner, count in zip(owners, counts, strict=False):
            by_id.setdefault(owner, []).append(count)
        if 2 * len(by_id) <= len(counts) and not _go_up_by_one(counts):
            groups = list(by_id.values())
    return all(map(_go_up_by_one, groups))


def _go_up_by_one(counts: list[int]) -> bool:
    return counts == list(range(counts[0], counts[0] + len(counts)))


def _may_be_the_target(layout: FileLayout, j: int, ids: Sequence[str]) -> bool:
    return len(layout.sample[j]) < 2 or not _is_counter(layout, j, ids)


def choose_roles(layout: FileLayout, options: Options, may_grow: bool) -> Roles:
    """The roles for a new model. If the sample `may_grow`, a column of NA counts as numeric."""
    names = layout.names
    given = options.targets, options.inputs, options.time, [options.id] if options.id else []
    targets, inputs, time, ids = (_resolve(role, names) for role in given)
    taken = {*targets, *inputs, *time, *ids}
    free = [j for j, name in enumerate(names) if name not in taken]
    numeric_kinds = (Kind.NUMBER, Kind.MISSING) if may_grow else (Kind.NUMBER,)
    numeric = [j for j in free if layout.kinds[j] in numeric_kinds]
    if not targets:
        blank = [j for j in free if layout.kinds[j] in (Kind.MISSING, Kind.EMPTY)]
        choices = [j for j in numeric if _may_be_the_target(layout, j, ids)] or blank
        if not choices:
            held = {
                j: "only a count of the rows" if j in numeric else layout.kinds[j] for j in free
            }
            found = ", ".join(f"{quoted(names[j])} holds {held[j]}" for j in free[-10:])
            raise ClickException(
                f"no column of numbers is left to predict{found and ': '}{found}. Give --target"
            )
        last = choices[-1]
        numeric = [j for j in numeric if j != last]
        targets = [names[position(names[last].removesuffix(f" ({last + 1})"), names, True)]]
    if options.all_inputs:
        inputs += [names[j] for j in numeric if not _is_counter(layout, j)]
    dates = [names[j] for j in free if layout.kinds[j] is Kind.DATE]
    labels = time or [name for name in dates if name not in targets][:2]
    return _checked(Roles(targets, inputs, time, ids, labels, names))


def undecided(layout: FileLayout, roles: Roles, options: Options) -> list[str]:
    """The columns that may yet change `roles`: empty ones, or a target that may be a counter."""
    target = layout.names.index(roles.targets[0])
    if not options.targets and _is_counter(layout, target):
        return roles.targets
    after_target = len(layout.names) if options.targets else target
    pairs = list(zip(layout.names, layout.kinds, strict=True))
    rivals = pairs if options.all_inputs else pairs[after_target:]
    return [name for name, kind in rivals if kind is Kind.EMPTY and name not in roles.used]


def match_roles(saved: Roles, names: list[str], options: Options) -> Roles:
    """The roles of a resumed model among these columns. Options may repeat but not change them.

    A table of future inputs, for which no targets are asked, may do without its ids.
    """

    def matched(option: str, given: Sequence[str], known: list[str]) -> list[str]:
        try:
            found = [names[position(name, names)] for name in known]
        except ClickException as error:
            raise ClickException(
                f"{options.state or 'the model'} uses {listed(known)}, but {error}"
            ) from None
        asked = set(_resolve(given, names))
        is_partial = option == "--input" and options.all_inputs and asked <= set(found)
        if given and asked != set(found) and not is_partial:
            raise ClickException(
                f"{options.state} was made with {option} {listed(known) or 'not given'}: "
                f"leave {option} out, or start another state"
            )
        return found

    time = _resolve(options.time, names) or matched("--time", (), saved.time)
    present = {folded(name): name for name in names}
    labels = time or [present[folded(name)] for name in saved.labels if folded(name) in present]
    targets = matched("--target", options.targets, saved.targets)
    inputs = matched("--input", options.inputs, saved.inputs)
    is_shared = not saved.targets and not any(folded(name) in present for name in saved.id)
    ids = [] if is_shared else matched("--id", [options.id] if options.id else [], saved.id)
    return _checked(Roles(targets, inputs, time, ids, labels, names))


def _checked(roles: Roles) -> Roles:
    others = {"an input": roles.inputs, "the time": roles.time, "the id": roles.id}
    for role, names in others.items():
        for name in set(names) & set(roles.targets):
            raise ClickException(f"{quoted(name)} cannot be both a target and {role}")
    return roles


def announce(roles: Roles, layout: FileLayout, options: Options, is_resumed: bool) -> None:
    """Say which columns are used, and why the others are not."""
    say(f"Target: {listed(roles.targets)}")
    say(f"Inputs: {listed(roles.inputs) or 'none'}, besides the target's own past")
    for role, names in ("Time", roles.time), ("Id", roles.id):
        if names:
            say(f"{role}: {listed(names)}")
    left_out: dict[str, list[str]] = {}
    for j, name in enumerate(layout.names):
        if name not in roles.used:
            reason = "a row counter" if _is_counter(layout, j, roles.id) else layout.kinds[j]
            left_out.setdefault(reason, []).append(name)
    for reason, names in left_out.items():
        advice = "; --input or --all-inputs would use them" if reason is Kind.NUMBER else ""
        say(f"Left out: {listed(names)} ({reason}{'' if is_resumed else advice})")
    if options.all_inputs and Kind.NUMBER in left_out:
        warn(f"{options.state} keeps the inputs that it was made with, despite --all-inputs")
