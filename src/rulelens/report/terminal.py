"""The pieces that every view in the terminal is made of."""

import re
from collections.abc import Iterator, Sequence
from functools import singledispatch

from rich import box
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import Clause, class_text, clauses, percent

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# In ASCII, so that printing works in every encoding.
UNDERLINED_HEAD = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


@singledispatch
def lines(result: object) -> Iterator[RenderableType]:
    """What a result prints. Each type registers its own, in a module that `views` imports."""
    raise NotImplementedError(f"{type(result).__name__} has no view for the terminal")


def literal(text: str, style: str = "") -> Text:
    """A user's words, with no markup read and no control character passed to the terminal."""
    return Text(printable(text), style)


def printable(text: str) -> str:
    """With control characters spelled out, since they could hide or reorder what is shown."""
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def table(headers: Sequence[str], rows: Sequence[Sequence[str | Text]], left: int = 1) -> Table:
    """The first `left` columns are set left, and the rest, being numbers, right."""
    made = Table(box=UNDERLINED_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for at, header in enumerate(headers):
        made.add_column(literal(header), justify="left" if at < left else "right", overflow="fold")
    for row in rows:
        made.add_row(*(literal(cell) if isinstance(cell, str) else cell for cell in row))
    return made


def lined(headers: Sequence[str], rows: Sequence[Sequence[str | Text]], words: int) -> Table:
    """A table of a page's lines. Only the column of `words` is set left, and only it is folded."""
    made = table(headers, rows, left=0)
    for at, column in enumerate(made.columns):
        column.justify, column.no_wrap = ("left", False) if at == words else ("right", True)
    return made


def finding(title: str, text: str, style: str = "bold") -> Iterator[RenderableType]:
    yield literal(title, style)
    yield Padding(literal(text), (0, 0, 0, 3), expand=False)


def clause_text(clause: Clause, joined: bool = False) -> Text:
    """Its words, and its exact test. `joined` is for one that follows another."""
    test = literal(f"  [{clause.test}]" if clause.test else "", "dim")
    return Text.assemble(("AND " * joined, "bold"), literal(clause.words), test)


def points_text(points: int) -> Text:
    return Text(f"{points:+d}", "bold blue" if points > 0 else "bold dark_orange")


def rule_block(rules: RuleSet, rule: Rule, title: str) -> RenderableType:
    """A heading with the rule's figures, then one line for each feature that it tests."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(justify="right", style="bold", min_width=6, no_wrap=True)
    grid.add_column(overflow="fold")
    for at, clause in enumerate(clauses(rule, rules.feature)):
        grid.add_row("AND" if at else "IF", clause_text(clause))
    outcome = literal(class_text(rules.class_names[rule.label]), "bold green")
    grid.add_row("THEN" if rule.conditions else "ALWAYS", outcome)
    block = Table.grid()
    block.add_row(Text.assemble((title, "bold cyan"), (f"  {rule_figures(rule)}", "dim")))
    block.add_row(grid)
    return block


def rule_figures(rule: Rule) -> str:
    stats = rule.stats
    among = f"{stats.samples:,} {'held-out' if rule.held_out else 'training'} samples"
    if not stats.support:
        return f"fires on none of {among}"
    text = (
        f"fires on {stats.support:,} of {among}; the model agrees on {percent(stats.precision)} "
        f"(at least {percent(stats.precision_low)})"
    )
    return text if stats.accuracy is None else f"{text}, the label on {percent(stats.accuracy)}"
