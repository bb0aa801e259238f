"""Overviews for the terminal: the scores with the widest rules, and a model's layers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from rulelens.models.cuts import Cut
from rulelens.report.measures import measured_on, measures
from rulelens.report.terminal import literal, rule_block, table
from rulelens.rules.plain import match_as_dict, rule_as_dict, scores_as_dict
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Match, Scores, widest_first
from rulelens.rules.wording import percent, plural
from rulelens.runtime.viewable import Viewable

MOST_CLASSES = 20


@dataclass(frozen=True)
class Summary(Viewable):
    rules: RuleSet
    scores: Scores
    cut: str
    shown: int | None = 10
    """How many rules to show; None for all."""
    matches: tuple[Match, ...] = ()
    reading: str = ""
    """How the model's outputs were read, where they leave a doubt."""

    def as_dict(self) -> dict[str, Any]:
        chosen = widest_first(self.rules, self.shown)
        rules = [rule_as_dict(self.rules, self.rules[at], at) for at in chosen]
        found = {"cut": self.cut, "scores": scores_as_dict(self.scores), "rules": rules}
        more = {"matches": list(map(match_as_dict, self.matches)), "reading": self.reading}
        return found | {name: value for name, value in more.items() if value}

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        rules = self.rules
        length = sum(len(rule.conditions) for rule in rules) / len(rules)
        place = "the input" if self.cut == "input" else f"the features before layer {self.cut!r}"
        size = f"{plural(len(rules), 'rule')} of {length:.1f} conditions on average"
        yield literal(f"{size}, on {place}.", "bold")
        yield Text(
            f"Measured on {measured_on(self.scores)}.", "" if self.scores.held_out else "red"
        )
        if self.reading:
            yield literal(self.reading, "dim")
        yield ""
        rows = [(name, percent(v), Text(text, "dim")) for name, v, text in measures(self.scores)]
        yield table(("", "", ""), rows, left=3)
        yield ""
        yield from self._classes()
        if self.matches:
            yield from self._tracing()
        chosen = widest_first(self.rules, self.shown)
        for number in chosen:
            yield ""
            origin = "" if rules[number].parent is None else f", from parent {rules[number].parent}"
            yield rule_block(rules, rules[number], f"Rule {number}{origin}")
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

    def _tracing(self) -> Iterator[RenderableType]:
        failed = [str(at) for at, match in enumerate(self.matches) if not match.expressed]
        both, covered, fired = (
            sum(getattr(m, name) for m in self.matches) for name in ("both", "covered", "fired")
        )
        yield Text(
            f"\nThey reproduce their {plural(len(self.matches), 'parent rule')} with precision "
            f"{percent(both / max(fired, 1))} and recall {percent(both / max(covered, 1))}."
        )
        if self.scores.basis == "training" and covered > both:
            yield Text(
                f"{covered - both:,} of the parents' {covered:,} covered samples remain uncovered."
            )
        if failed:
            listed = ", ".join(failed[:MOST_CLASSES]) + ", ..." * (len(failed) > MOST_CLASSES)
            yield Text(
                f"These rules on the input cannot express {len(failed):,} of the parents: {listed}",
                "red",
            )


@dataclass(frozen=True)
class CutList(Viewable):
    cuts: Sequence[Cut]

    def as_dict(self) -> list[dict[str, Any]]:
        return [
            {**asdict(cut), "works": cut.works, "features": cut.n_features} for cut in self.cuts
        ]

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        rows = []
        for cut in self.cuts:
            shape, count = (
                " x ".join(map(str, cut.shape or ())),
                f"{cut.n_features:,}" if cut.shape else "",
            )
            rows.append((cut.name, cut.kind, _verdict(cut), shape, count))
        yield table(("cut", "layer", "works", "takes", "features"), rows, left=3)


def _verdict(cut: Cut) -> Text:
    if cut.default:
        return Text("yes, the default", "bold green")
    return Text("yes", "green") if cut.works else Text(f"no: {cut.problem}", "dim")
