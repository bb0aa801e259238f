"""Overviews for the terminal: a whole page, scores with the widest rules, a model's layers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from rulelens.extraction.record import Record
from rulelens.models.cuts import Cut
from rulelens.report.concepts import concept_lines, concepts
from rulelens.report.measures import cues_note, error_note, measured_on, measures, time_note
from rulelens.report.one_page import MOST_CLASSES, OnePage
from rulelens.report.terminal import clause_text, lined, literal, points_text, rule_block, table
from rulelens.rules.plain import match_as_dict, rule_as_dict, scores_as_dict
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Match, Scores, widest_first
from rulelens.rules.wording import class_text, clauses, percent, plural
from rulelens.runtime.viewable import Viewable

WIDEST = 10


@dataclass(frozen=True, repr=False)
class Summary(Viewable):
    """What `print(explanation)` shows: the rules, and how far they hold."""

    record: Record
    scores: Scores
    cut: str
    shown: int | Literal["auto"] | None = "auto"
    """How many rules to show; None for all. "auto" is all of a page, or else the ten widest."""
    matches: tuple[Match, ...] = ()
    reading: str = ""
    """How the model's outputs were read, where they leave a doubt."""

    @property
    def rules(self) -> RuleSet:
        return self.record.rules

    @property
    def page(self) -> OnePage | None:
        return OnePage.of(self.record, self.scores)

    @property
    def chosen(self) -> list[int]:
        """The numbers of the rules that are shown."""
        usual = None if self.page else WIDEST
        return widest_first(self.rules, usual if self.shown == "auto" else self.shown)

    def as_dict(self) -> dict[str, Any]:
        """The same as plain data, which is what `--json` prints."""
        rules, page = self.rules, self.page
        found = {
            "cut": self.cut,
            **(page.as_dict() if page else {}),
            "scores": page.scores_as_dict() if page else scores_as_dict(self.scores),
            "rules": [rule_as_dict(rules, rules[at], at) for at in self.chosen],
        }
        more = {
            "matches": list(map(match_as_dict, self.matches)),
            "reading": self.reading,
            "concepts": {at: asdict(own) for at, own in concepts(rules).items()},
            "own_concepts": (given := self.record.own_concepts) and asdict(given),
            "broken_cues": list(self.record.broken_cues),
            "cut_short": list(self.record.cut_short),
        }
        return found | {name: value for name, value in more.items() if value}

    def __repr__(self) -> str:
        return str(self)

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield from self._whole(page) if (page := self.page) else self._widest()
        yield from concept_lines(self.record)
        for note in filter(None, (error_note(self.scores), cues_note(self.record))):
            yield ""
            yield literal(note, "dim")
        if note := time_note(self.record):
            yield ""
            yield literal(note, "red")

    def _whole(self, page: OnePage) -> Iterator[RenderableType]:
        yield literal(f"{page.title}.", "bold")
        if chosen := set(self.chosen):
            yield ""
            yield from map(literal, page.instructions)
            yield ""
            yield from _words(page, chosen) if page.unit == "word" else [_lines(page, chosen)]
            if left := len(self.rules) - len(chosen):
                yield Text(
                    f"... and {plural(left, 'more line')}, which the answer needs too.", "red"
                )
            yield ""
            yield from (literal(text, "dim") for text in page.key)
        yield Text("\nHow often the answer is the model's (fidelity)", "bold")
        for samples, choices in page.choices.items():
            yield Text(f"On {samples}:")
            rows = [
                [literal(text, "bold" * own.chosen) for text in (f"  {own.name}", own.share)]
                for own in choices
            ]
            yield table(("", ""), rows)
        if page.warning:
            yield literal(page.warning, "red")
        yield ""
        counts = [
            (class_text(own.name), f"{own.samples:,}", percent(own.fidelity))
            for own in page.classes
        ]
        yield table(
            ("the model says", f"times in {page.scores.samples:,}", "so does the page"), counts
        )
        yield from map(literal, page.notes)
        if (scores := self.scores).accuracy is not None:
            yield Text(
                f"The page gives the true label for {percent(scores.accuracy)} of them, and the "
                f"model for {percent(scores.network_accuracy)}."
            )
        if self.matches:
            yield from self._tracing()
        if self.reading:
            yield ""
            yield literal(self.reading, "dim")

    def _widest(self) -> Iterator[RenderableType]:
        rules, space = self.rules, self.record.extractor.space
        length = sum(len(rule.conditions) for rule in rules) / len(rules)
        place = "the input" if self.cut == "input" else f"the features before layer {self.cut!r}"
        size = f"{plural(len(rules), 'rule')} of {length:.1f} conditions on average"
        # What cannot be set in the model is neither its input nor one of its layers.
        yield literal(f"{size}, on {place if space.movable else space.subject}.", "bold")
        yield Text(
            f"Measured on {measured_on(self.scores, self.record.written)}.",
            "" if self.scores.held_out else "red",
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
        chosen = self.chosen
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
            ("the model says", "rules", "samples", "fidelity", "explained", "coverage"), rows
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


def _lines(page: OnePage, chosen: set[int]) -> RenderableType:
    rules, rows = page.rules, list[tuple[str | Text, ...]]()
    for block in page.blocks:
        if block.heading:
            rows += [()] * bool(rows) + [
                ("", "", "", literal(block.heading + ":" * bool(block.lines), "bold"))
            ]
        for number, points in block.lines.items():
            if number in chosen:
                rule = rules[number]
                parts = [
                    clause_text(c, at > 0) for at, c in enumerate(clauses(rule, rules.feature))
                ]
                effect = _agreement(rule) if points is None else points_text(points)
                words = Text("\n").join(parts) or "always"
                rows.append((Text(str(number), "dim"), percent(rule.training.share), effect, words))
    return lined(("line", "holds for", "points" if page.adds else "model agrees", "if"), rows, 3)


def _words(page: OnePage, chosen: set[int]) -> Iterator[RenderableType]:
    for at, block in enumerate(page.blocks):
        if block.heading:
            yield from [""] * bool(at)
            yield literal(block.heading + ":" * bool(block.lines), "bold")
        shown = replace(block, lines={n: own for n, own in block.lines.items() if n in chosen})
        grid = Table.grid(padding=(0, 1))
        grid.add_column(justify="right", min_width=5, no_wrap=True)
        grid.add_column(overflow="fold")
        for points, words in (page.words(shown) or {}).items():
            grid.add_row(points_text(points) + ":", literal(", ".join(words)))
        yield grid


def _agreement(rule: Rule) -> str:
    return f"{rule.stats.agreed:,} of {rule.stats.support:,}"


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
