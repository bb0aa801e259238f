"""What a report shows, as plain data, and how that is gathered."""

from dataclasses import dataclass, replace
from typing import Literal

from rulelens.audit.findings import Audit
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.modalities.showing import Viewer
from rulelens.report.calculator import Calculator
from rulelens.report.cards import Cards, FeatureCard, RuleCard
from rulelens.report.facts import facts
from rulelens.report.html import render
from rulelens.report.one_page import OnePage
from rulelens.report.samples import SampleCard, sample_cards
from rulelens.report.sheet import Sheet, whole_sheet, widest_sheet
from rulelens.report.trust import Trust
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Basis, widest_first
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
class Content:
    """In the order of the reader's questions."""

    record: Record
    """The rules of the cards. Any that were traced from them are in `trust` and the cards."""
    sheet: Sheet
    others: tuple[FeatureCard, ...]
    """Concepts that go with a class, although no rule tests them."""
    trust: Trust
    audit: Audit | None
    calculator: Calculator | None
    samples: tuple[SampleCard, ...]
    cards: tuple[RuleCard, ...]
    features: tuple[FeatureCard, ...]
    facts: tuple[tuple[str, str], ...]
    origin: str
    """Where the samples on the page come from: "test ", "training ", or "" if from both."""
    examples: Literal["shown", "left out", "not at hand"]
    detailed: int
    """So many cards have pictures and examples."""

    @property
    def rules(self) -> RuleSet:
        return self.record.rules

    @property
    def viewer(self) -> Viewer:
        return self.record.extractor.modality.viewer

    @property
    def noun(self) -> str:
        return self.viewer.noun

    @property
    def whole(self) -> bool:
        """Whether the rules are meant to be read whole."""
        return self.trust.whole

    @property
    def unit(self) -> str:
        """What one rule is called."""
        return "line" if self.whole else "rule"

    @property
    def clauses(self) -> list[Clause]:
        return [part.clause for card in self.cards for part in card.clauses]

    def name(self, label: int) -> str:
        return class_text(self.rules.class_names[label])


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
    known, shown = kept, test or kept
    if record.parent:
        known, shown = (own and own.through(top.extractor.space) for own in (known, shown))
    scores = top.scores
    whole, calculator = OnePage.of(top, scores), Calculator.of(record)
    cards = Cards(top.rules, top.extractor.space, viewer, known, extent.examples, shown)
    detailed = set(widest_first(top.rules, extent.detailed))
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
        if extent.examples and known and shown:
            samples = sample_cards(cards, shown, extent.samples_in_a_group, calculator)
        scored = test if basis != "training" else None
        content = Content(
            record=top,
            sheet=whole_sheet(whole, cards) if whole else widest_sheet(made, cards),
            others=cards.others(),
            trust=Trust(OnePage(top, scores), bool(whole), record.parent and record, scored),
            audit=audit,
            calculator=calculator,
            samples=samples,
            cards=tuple(made),
            features=() if whole else cards.features(),
            facts=facts(record),
            origin={"test": "test ", "training": "training "}.get(basis, ""),
            examples="left out" if not extent.examples else "shown" if kept else "not at hand",
            detailed=len(detailed),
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
