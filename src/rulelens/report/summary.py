"""Scores and the widest rules, in the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from rulelens.report.measures import measured_on, measures
from rulelens.report.plain import rule_as_dict, scores_as_dict
from rulelens.report.terminal import Printable, literal, percent, plural, rule_block, table
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Scores

MOST_CLASSES = 20


@dataclass(frozen=True)
class Summary(Printable):
    rules: RuleSet
    scores: Scores
    cut: str
    shown: int | None = 10
    """How many rules to show; None for all."""

    def as_dict(self) -> dict[str, Any]:
        rules = [rule_as_dict(self.rules, self.rules[at], at) for at in self._widest()]
        return {"cut": self.cut, "scores": scores_as_dict(self.scores), "rules": rules}

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        rules = self.rules
        length = sum(len(rule.conditions) for rule in rules) / len(rules)
        place = "the input" if self.cut == "input" else f"the features before layer {self.cut!r}"
        size = f"{plural(len(rules), 'rule')} of {length:.1f} conditions on average"
        yield literal(f"{size}, on {place}.", "bold")
        yield Text(
            f"Measured on {measured_on(self.scores)}.", "" if self.scores.held_out else "red"
        )
        yield ""
        rows = [(name, percent(v), Text(text, "dim")) for name, v, text in measures(self.scores)]
        yield table(("", "", ""), rows, left=3)
        yield ""
        yield from self._classes()
        chosen = self._widest()
        for number in chosen:
            yield ""
            yield rule_block(rules, rules[number], f"Rule {number}")
        if chosen and len(chosen) < len(rules):
            yield Text(f"\n... and {plural(len(rules) - len(chosen), 'more rule')}.", "dim")

    def _classes(self) -> Iterator[RenderableType]:
        present = [own for own in self.scores.per_class if own.samples or own.rules]
        shown = present
        if len(present) > MOST_CLASSES:
            shown = sorted(present, key=lambda own: (not own.samples, own.explained))[:MOST_CLASSES]
        rows = [
            (own.name, f"{own.rules:,}", f"{own.samples:,}", *map(percent, shares))
            for own in shown
            for shares in [(own.fidelity, own.explained, own.coverage)]
        ]
        yield table(
            ("network's class", "rules", "samples", "fidelity", "explained", "coverage"), rows
        )
        if shown is not present:
            yield Text(f"These are the {MOST_CLASSES} least explained of {len(present):,}.", "dim")

    def _widest(self) -> list[int]:
        """Each class's widest rule before any class's second, so that a rare class is shown too."""
        turns: dict[int, int] = {}
        order = []
        for number, rule in enumerate(self.rules):
            order.append((min(turns.get(rule.label, 0), 1), number))
            turns[rule.label] = 1
        return sorted(number for _, number in sorted(order)[: self.shown])
