"""Why one sample got its class: in the terminal, in a notebook, and as a chart."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from rulelens.errors import ModelError, OptionError
from rulelens.reasons.belief import Belief
from rulelens.reasons.counterfactual import Counterfactual
from rulelens.reasons.reason import Reason
from rulelens.reasons.working import Addition, Line, Working
from rulelens.report.highlight import highlight_lines
from rulelens.report.terminal import (
    clause_text,
    lined,
    lines,
    literal,
    points_text,
    rule_block,
    table,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BAR, MOST_RULES = 16, 6
LOCAL = "Local rule, made for this sample"


@lines.register
def _lines(reason: Reason) -> Iterator[RenderableType]:
    yield literal(reason.headline, "bold")
    if highlight := reason.highlight:
        yield ""
        yield from highlight_lines(highlight)
    yield from _tried(reason)
    yield from _working(reason, reason.working) if reason.working else _rules(reason)
    if reason.working and reason.label is not None and reason.weighed:
        yield ""
        yield literal(f"What each adds to the model's own {reason.added_to}", "bold")
        yield _evidence(reason)
    elif reason.evidence and not reason.working:
        yield ""
        yield _evidence(reason)
    if reason.baseline and (reason.weighed or not reason.working):
        yield Text(reason.baseline, "dim")


@lines.register
def _counterfactual(found: Counterfactual) -> Iterator[RenderableType]:
    yield Text("What would have to differ", "bold")
    heading, *rows = found.rows
    yield table(heading, rows, left=len(heading))
    yield from (literal(note, "dim") for note in found.notes)


@lines.register
def _belief(belief: Belief) -> Iterator[RenderableType]:
    yield literal(belief.text, "bold")
    yield literal(belief.verdict, "green" if belief.holds else "red")
    yield ""
    yield table(belief.rows[0], belief.rows[1:], left=2)
    if belief.note:
        yield literal(belief.note, "dim")


def _tried(reason: Reason) -> Iterator[RenderableType]:
    """What the model itself showed of a table's row."""
    if anchor := reason.anchor:
        yield Text("\nA reason that holds", "bold")
        if anchor.parts:
            yield table(anchor.rows[0], anchor.rows[1:], left=3)
        yield from map(literal, anchor.sentences)
        yield ""
        if reason.counterfactual:
            yield from _counterfactual(reason.counterfactual)
        else:
            yield Text("What would have to differ", "bold")
    if reason.note:
        yield literal(reason.note, "" if anchor else "dim")
    if anchor and (reason.working or reason.rules):
        yield Text(f"\nHow the {'page answers' if reason.working else 'rules answer'}", "bold")


def _rules(reason: Reason) -> Iterator[RenderableType]:
    for number, rule in zip(reason.numbers[:MOST_RULES], reason.rules, strict=False):
        yield ""
        yield rule_block(reason.rules, rule, LOCAL if rule.local else f"Rule {number}")
    if more := reason.numbers[MOST_RULES:]:
        yield Text(f"\nThese fire as well: {', '.join(map(str, more))}", "dim")


def _working(reason: Reason, working: Working) -> Iterator[RenderableType]:
    for own in working.shown(reason.label):
        yield ""
        yield _addition(own, f" for {working.name(own.label)}" * (len(working.sums) > 1))
    if working.sums:
        yield literal(working.rest(reason.label), "dim")
    if working.lines:
        rows = [
            ("" if at else str(line.number), "yes" if check.holds else "no", *cells)
            for line in working.lines
            for at, (check, cells) in enumerate(zip(line.checks, _checks(line), strict=False))
        ]
        yield ""
        yield lined(("line", "holds", "here", "if"), rows, 3)
    if reason.local:
        yield ""
        yield rule_block(reason.rules, reason.local, LOCAL)


def _addition(own: Addition, whose: str) -> RenderableType:
    rows: list[tuple[str | Text, ...]] = [("", "", str(own.start), "", f"start{whose}")]
    for line, total in own.steps:
        first, *more = _checks(line)
        rows.append((str(line.number), points_text(line.points or 0), str(total), *first))
        rows += [("", "", "", *cells) for cells in more]
    rows.append(("", "", Text(str(own.total), "bold"), "", literal(f"total{whose}", "bold")))
    return lined(("line", "points", "sum", "here", "because"), rows, 4)


def _checks(line: Line) -> list[tuple[str, Text]]:
    """The sample's value and the words, for each clause."""
    found = [(own.value, clause_text(own.clause, at > 0)) for at, own in enumerate(line.checks)]
    return found or [("", Text("always"))]


def _evidence(reason: Reason) -> RenderableType:
    rows = []
    for item in reason.notable:
        share = item.contribution
        length = round(BAR * abs(share or 0) / reason.largest)
        bar = Text("-" * length, "red") if item.against else Text("+" * length, "green")
        rows.append((item.caption, "" if share is None else f"{share:+.3f}", bar))
    return table(("evidence", "contribution" * reason.weighed, ""), rows, left=3)


def notebook(reason: Reason) -> str:
    from rulelens.report.html import framed, render

    return framed(render("sample.html", reason=reason), 560)


def figure(reason: Reason) -> "Figure":
    from rulelens.report import plots

    if (working := reason.working) and working.sums:
        best = working.sums[0]
        names = [" and ".join(c.clause.words for c in own.checks) or "always" for own in best.lines]
        points = [best.start, *(own.points or 0 for own in best.lines)]
        axis = f"points for {working.name(best.label)}"
        return plots.bars(["start", *names], points, axis, reason.headline)
    if reason.label is None:
        raise ModelError("Contributions need the model. Pass it to rulelens.load.")
    if not reason.weighed:
        raise OptionError(
            "This reason has no contributions to draw: no rule fires, or the model cannot be "
            "asked about one of these features alone. Print the reason instead."
        )
    axis = f"contribution to the model's {reason.added_to}"
    title = f'"{"".join(reason.pieces).strip()[:200]}"' if reason.pieces else reason.headline
    values = [item.contribution or 0 for item in reason.notable]
    return plots.bars([item.caption for item in reason.notable], values, axis, title)
