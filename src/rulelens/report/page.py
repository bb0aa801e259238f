"""What a report shows, as plain data, and how that is gathered."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rulelens.audit.findings import Audit
from rulelens.data.samples import spread
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.features.space import FeatureSpace
from rulelens.modalities.showing import Viewer
from rulelens.reasons.explaining import Explainer
from rulelens.reasons.reason import Reason
from rulelens.report.cards import Cards, FeatureCard, RuleCard
from rulelens.report.html import render
from rulelens.report.measures import cues_note, error_note
from rulelens.report.one_page import OnePage
from rulelens.rules.model import Case
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Basis, Point, Scores, widest_first
from rulelens.rules.wording import Clause, class_text
from rulelens.runtime.progress import task


@dataclass(frozen=True)
class Extent:
    """How much a page holds. It stays small enough to mail, however many rules there are."""

    examples: bool = True
    detailed: int = 150
    listed: int = 5000
    traced: int = 800
    samples_in_a_group: int = 5


@dataclass(frozen=True)
class SampleCard:
    name: str
    """Its file, or its row in the given samples. Empty for one of the kept samples."""
    group: str
    label: str | None
    reason: Reason


@dataclass(frozen=True)
class Level:
    """One rule set of the page. A traced explanation has two."""

    space: FeatureSpace
    rules: RuleSet
    scores: Scores
    curve: tuple[Point, ...]


@dataclass(frozen=True)
class Content:
    viewer: Viewer
    levels: tuple[Level, ...]
    """The rules of the cards, and then any that were traced from them."""
    whole: OnePage | None
    """The rules of the cards, if they are meant to be read whole. Each then has its card."""
    cards: tuple[RuleCard, ...]
    features: tuple[FeatureCard, ...]
    samples: tuple[SampleCard, ...]
    origin: str
    """Where the samples on the page come from: "test ", "training ", or "" if from both."""
    examples: Literal["shown", "left out", "not at hand"]
    detailed: int
    """So many cards have pictures and examples."""
    audit: Audit | None
    facts: tuple[tuple[str, str], ...]
    others: tuple[FeatureCard, ...] = ()
    """Concepts that go with a class, although no rule tests them."""

    @property
    def noun(self) -> str:
        return self.viewer.noun

    def name(self, label: int) -> str:
        return class_text(self.levels[0].rules.class_names[label])

    @property
    def clauses(self) -> list[Clause]:
        return [part.clause for card in self.cards for part in card.clauses]

    @property
    def widest(self) -> list[list[RuleCard]]:
        """The cards of each class that has any."""
        groups: dict[int, list[RuleCard]] = {}
        for card in self.cards:
            groups.setdefault(card.rule.label, []).append(card)
        return [groups[label] for label in sorted(groups)]


def page(
    record: Record,
    kept: Activations | None,
    test: Activations | None,
    basis: Basis,
    extent: Extent,
    audit: Audit | None = None,
) -> str:
    """`kept` gives the pictures. Single samples come from `test`, whose `basis` is given."""
    top, viewer = record.parent or record, record.extractor.modality.viewer
    activations, shown = kept, test
    if record.parent:
        activations, shown = (own and own.through(top.extractor.space) for own in (kept, test))
    shown = shown or activations
    cards = Cards(top.rules, top.extractor.space, viewer, activations, extent.examples, shown)
    detailed = set(widest_first(top.rules, extent.detailed))
    whole = OnePage.of(top, top.held_out or top.training)
    most = extent.listed if whole is None else extent.detailed if whole.unit == "word" else None
    listed = widest_first(top.rules, most)
    with task("Writing the report", len(listed) + 1) as advance:
        made = []
        for number in listed:
            made.append(cards.full(number) if number in detailed else cards.plain(number))
            advance(1)
        if record.parent:
            traced = Cards(record.rules, record.extractor.space, viewer, kept, extent.examples)
            made = _with_traced(made, record, traced, extent)
        samples: tuple[SampleCard, ...] = ()
        if extent.examples and activations and shown:
            samples = _samples(top, activations, shown, extent.samples_in_a_group, test is not None)
        content = Content(
            viewer=viewer,
            levels=tuple(
                Level(own.extractor.space, own.rules, own.held_out or own.training, own.curve)
                for own in (record.parent, record)
                if own
            ),
            whole=whole,
            cards=tuple(made),
            features=cards.features(),
            samples=samples,
            origin={"test": "test ", "training": "training "}.get(basis, ""),
            examples="left out" if not extent.examples else "shown" if kept else "not at hand",
            detailed=len(detailed),
            audit=audit,
            facts=_facts(record),
            others=cards.others(),
        )
        return render("page.html", page=content)


def _with_traced(
    made: list[RuleCard], record: Record, cards: Cards, extent: Extent
) -> list[RuleCard]:
    children: dict[int | None, list[int]] = {}
    for number, rule in enumerate(record.rules):
        children.setdefault(rule.parent, []).append(number)
    each = (
        max(4, extent.traced // len(made)) if len(record.rules) > extent.traced else extent.traced
    )
    room, found = extent.traced, []
    for card in made:
        own = children.get(card.number, [])[: min(each, room)]
        room -= len(own)
        traced = tuple(map(cards.pictured, own))
        found.append(replace(card, match=record.matches[card.number], traced=traced))
    return found


def _samples(
    record: Record, activations: Activations, shown: Activations, count: int, numbered: bool
) -> tuple[SampleCard, ...]:
    """A few of each kind, so that the failures are as easy to see as the successes."""
    rules, labels, explainer = record.rules, shown.labels, Explainer(record.rules, activations)
    decisions = rules.decide(shown.features)
    cases, same = decisions.cases, decisions.classes == shown.classes
    wrong = shown.classes != (shown.classes if labels is None else labels)
    groups = {
        "The rules explain the model's answer": (cases == Case.AGREE) & same,
        "The model is wrong": wrong,
        "The rules contradict the model": (cases == Case.AGREE) & ~same,
        "The rules conflict": cases == Case.CONFLICT,
        "No rule fires": cases == Case.NONE,
    }
    if Case.NONE not in rules.model.cases:
        groups = {
            "The page gives the model's answer": same & ~wrong,
            "The page and the model disagree": ~same,
            "The model is wrong": wrong,
        }
    free, cards = np.ones(len(same), bool), []
    for group, members in groups.items():
        rows = np.flatnonzero(members & free)
        for row in rows[spread(len(rows), count)].tolist():
            free[row] = False
            reason = explainer.reason(shown.only(np.array([row])))
            label = None if labels is None else rules.class_names[labels[row]]
            name = shown.names[row] if shown.names else str(row) * numbered
            cards.append(SampleCard(name, group, label, reason))
    return tuple(cards)


def _facts(record: Record) -> tuple[tuple[str, str], ...]:
    options, wiring = (record.parent or record).options, record.extractor.wiring
    given = {name: value for name, value in vars(options).items() if value}
    given = {name: value for name, value in given.items() if name not in ("method", "seed")}
    if wiring.threshold is not None:
        given["threshold"] = wiring.threshold
    if wiring.scaling and wiring.scaling != type(wiring.scaling)():
        given |= {name: value for name, value in vars(wiring.scaling).items() if value}
    method = options.method + (f", traced by {record.options.method}" if record.parent else "")
    listed = ", ".join(f"{name} = {value}" for name, value in given.items())
    space = record.extractor.space
    cut = "Cut", f"{wiring.cut} ({wiring.n_features:,} features)"
    return (
        ("Model fingerprint", record.model.short),
        *([("Outputs", wiring.reading)] if wiring.reading else []),
        *([("Error", note)] if (note := error_note(record.held_out or record.training)) else []),
        ("Input shape", " x ".join(map(str, wiring.input_shape))),
        cut if space.movable else ("Features", space.subject),
        *([("Shuffled", cues_note(record))] if record.broken_cues else []),
        ("Method", method),
        ("Options", listed or "the defaults"),
        ("Seed", str(options.seed)),
        ("Samples searched", f"{record.training.samples:,}"),
        ("Versions", ", ".join(f"{name} {version}" for name, version in record.versions.items())),
    )
