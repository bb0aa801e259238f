"""Why one sample got its class: in the terminal, in a notebook, and as a chart."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from rulelens.errors import ModelError
from rulelens.reasons.reason import Reason
from rulelens.report.terminal import lines, literal, rule_block, table
from rulelens.rules.wording import class_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BAR, MOST_RULES = 16, 6
STYLES = {"": "", "for": "bold underline blue", "against": "italic reverse dark_orange"}


@lines.register
def _lines(reason: Reason) -> Iterator[RenderableType]:
    yield literal(reason.headline, "bold")
    if reason.pieces:
        yield ""
        yield Text.assemble(*(literal(text, STYLES[kind]) for text, kind in reason.highlighted))
    for number, rule in zip(reason.numbers[:MOST_RULES], reason.rules, strict=False):
        title = "Local rule, made for this sample" if rule.local else f"Rule {number}"
        yield ""
        yield rule_block(reason.rules, rule, title)
    if more := reason.numbers[MOST_RULES:]:
        yield Text(f"\nThese fire as well: {', '.join(map(str, more))}", "dim")
    if reason.evidence:
        yield ""
        yield _evidence(reason)
    if reason.baseline:
        yield Text(reason.baseline, "dim")
    if reason.turns is not None:
        yield Text("\nChanging one column alone", "bold")
        if reason.turns:
            yield table(reason.what_if[0], reason.what_if[1:], left=3)
        yield literal(reason.what_if_note, "dim")


def _evidence(reason: Reason) -> RenderableType:
    rows = []
    for item in reason.notable:
        share = item.contribution
        length = round(BAR * abs(share or 0) / reason.largest)
        bar = Text("-" * length, "red") if item.against else Text("+" * length, "green")
        rows.append((item.caption, "" if share is None else f"{share:+.3f}", bar))
    return table(("evidence", "" if reason.label is None else "contribution", ""), rows, left=3)


def notebook(reason: Reason) -> str:
    from rulelens.report.html import framed, render

    return framed(render("sample.html", reason=reason), 560)


def figure(reason: Reason) -> "Figure":
    from rulelens.report import plots

    if reason.label is None:
        raise ModelError("Contributions need the model. Pass it to rulelens.load.")
    axis = f"contribution to {class_text(reason.rules.class_names[reason.label])}"
    title = f'"{"".join(reason.pieces).strip()[:200]}"' if reason.pieces else reason.headline
    values = [item.contribution or 0 for item in reason.notable]
    return plots.bars([item.caption for item in reason.notable], values, axis, title)
