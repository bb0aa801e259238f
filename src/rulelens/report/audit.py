"""An audit in the terminal, and the sentences and tables that the report shares with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rich.console import RenderableType
from rich.text import Text

from rulelens.audit.findings import Audit, Protected, Proxy, Treatment, WeakSpot
from rulelens.report.cues import cue_lines
from rulelens.report.terminal import finding, lines, literal, table
from rulelens.rules.rate import Rate
from rulelens.rules.wording import class_text, percent

NO_LABELS = "Not examined: this needs true labels."
NO_WEAK_SPOTS = "No short rule was confirmed under which the model is wrong twice as often."
NO_CONTRARY = (
    "Of the words or conditions that the rules use, the model counts none clearly against what "
    "the labels say."
)
NOT_MOVABLE = (
    "Not examined: what these rules test cannot be changed alone. Audit rules on the units."
)
NO_PROXIES = "Nothing that was examined stands in for it on its own."
NO_TREATMENT = "No group, or pair of groups, was confirmed to get a class far less often."
NO_VERDICT = (
    "This is evidence, and no verdict: a gap can have a fair cause, and equal rates can hide an "
    "unfair one. Brackets hold 95% intervals. Groups of under five samples are left out."
)


@dataclass(frozen=True)
class GroupTable:
    """One table on the groups of a protected column."""

    headers: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


def no_contrary(audit: Audit) -> str:
    if audit.contrary is not None:
        return NO_CONTRARY
    return NO_LABELS if audit.weak_spots is None else NOT_MOVABLE


def with_interval(rate: Rate) -> str:
    """
    >>> with_interval(Rate(30, 100)), with_interval(Rate())
    ('30.0% [21.9, 39.6]', '-')
    """
    low, high = (100 * end for end in rate.interval())
    return f"{percent(rate.share)} [{low:.1f}, {high:.1f}]" if rate.total else "-"


def spot_text(spot: WeakSpot) -> str:
    answer, label = class_text(spot.answer), class_text(spot.label)
    proof = (
        f"Confirmed on samples that did not find the rule: {spot.confirmed}, and at least "
        f"{percent(spot.interval[0])}."
        if spot.confirmed.total
        else "It stands out more than luck would explain. But it took all the samples to find it, "
        "so on new ones the share may be lower."
    )
    return (
        f"The model is wrong on {spot.errors}, against {percent(spot.elsewhere)} elsewhere. "
        f"These are {percent(spot.of_all_errors)} of its errors; in {spot.mistaken.count:,} it "
        f"says {answer} where the label is {label}. {proof}"
    )


def effect_text(column: Protected) -> str:
    if column.effect is None:
        return "The model does not take this column, so any gap comes through what it does take."
    if not column.effect.total:
        return "There was no other value to try."
    return f"Another value in this column alone changes {column.effect} of the answers."


def proxy_text(proxy: Proxy) -> str:
    effect = (
        proxy.effect and f" Changing it alone turns {percent(proxy.effect.share)} of the answers."
    )
    return (
        f"Where {proxy.text}, {proxy.group} in {proxy.inside}, against "
        f"{percent(proxy.outside.share)} elsewhere.{effect or ''}"
    )


def treatment_text(found: Treatment) -> str:
    gets = f"The model gives {class_text(found.outcome)} to {found.gets}"
    if not found.tried:
        return (
            f"{gets}, and to {found.others} of the others. This was counted and not tried, since "
            "the model does not read all that marks the group."
        )
    return (
        f"{gets}; with the protected values of others, to {found.others}. Of other samples that "
        f"get it, {found.lost} lose it when they are put into the group."
    )


def group_tables(column: Protected) -> list[GroupTable]:
    if not (groups := column.groups):
        return []
    names = tuple(map(class_text, groups[0].answers))
    titles = [f"{group.text} ({group.samples:,})" for group in groups]

    def made(title: str, headers: Iterable[str], cells: Iterable[Iterable[str]]) -> GroupTable:
        rows = ((text, *own) for text, own in zip(titles, cells, strict=True))
        return GroupTable((title, *headers), tuple(rows))

    answers = (map(with_interval, group.answers.values()) for group in groups)
    found = [made("The model says", names, answers)]
    if groups[0].errors:
        errors = (
            map(with_interval, (own.errors or Rate(), *own.missed.values())) for own in groups
        )
        headers = "in all", *(f"if the label is {name}" for name in groups[0].answers)
        found.append(made("It is wrong", headers, errors))
    if column.effect and column.effect.count:
        # One sample makes several of these trials, so they have counts and no intervals.
        turned = (map(str, group.turned.values()) for group in groups)
        found.append(made("Another value turns it", (f"to {name}" for name in names), turned))
    return found


@lines.register
def audit_lines(audit: Audit) -> Iterator[RenderableType]:
    yield from cue_lines(audit)
    if audit.protected:
        yield from _protected_lines(audit)

    yield Text("\nWeak spots: where the model is often wrong", "bold")
    for spot in audit.weak_spots or ():
        yield from finding(f"IF {spot.text}", spot_text(spot), "cyan")
    if not audit.weak_spots:
        yield NO_LABELS if audit.weak_spots is None else NO_WEAK_SPOTS

    yield Text("\nContrary evidence: what the model reads against the labels", "bold")
    rows = [
        (c.text, class_text(c.favours), *map(str, (c.raises, c.labelled, c.others_labelled)))
        for c in audit.contrary or ()
    ]
    headers = "evidence", "counts for", "raises its score", "so labelled with it", "without it"
    yield table(headers, rows, left=2) if rows else no_contrary(audit)


def _protected_lines(audit: Audit) -> Iterator[RenderableType]:
    for column in audit.protected.values():
        yield Text.assemble("\n", literal(f"Protected column: {column.name}", "bold"))
        yield Text(effect_text(column) + "\n")
        for own in group_tables(column):
            yield from (table(own.headers, own.rows), "")
        for proxy in column.proxies:
            title = f"{proxy.column} stands in for it, with strength {proxy.strength:.2f}"
            yield from finding(title, proxy_text(proxy), "cyan")
        if not column.proxies:
            yield NO_PROXIES
    yield Text("\nGroups that are treated differently", "bold")
    for found in audit.treated:
        yield from finding(f"IF {found.text}", treatment_text(found), "cyan")
    if not audit.treated:
        yield NO_TREATMENT
    yield Text(NO_VERDICT, "dim")
