"""Everything that a page shows, as plain data."""

from dataclasses import dataclass
from typing import Literal

from rulelens.audit.findings import Audit
from rulelens.modalities.pictures import Picture
from rulelens.modalities.showing import Example
from rulelens.reasons.reason import Reason
from rulelens.report.distributions import Distribution
from rulelens.rules.feature import Feature
from rulelens.rules.matches import Match
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Point, Scores
from rulelens.rules.wording import Clause


@dataclass(frozen=True)
class SizedPhrase:
    text: str
    count: int
    contribution: float | None = None
    """To the score of the rule's class."""


@dataclass(frozen=True)
class Crops:
    strong: Picture
    weak: Picture


@dataclass(frozen=True)
class ClauseCard:
    clause: Clause
    feature: Feature
    crops: Crops | None = None
    phrases: tuple[SizedPhrase, ...] = ()
    distribution: Distribution | None = None


@dataclass(frozen=True)
class RuleCard:
    number: int
    rule: Rule
    outcome: str
    clauses: tuple[ClauseCard, ...]
    centroid: Picture | None = None
    typical: tuple[Example, ...] = ()
    disputed: tuple[Example, ...] = ()
    """Covered samples to which the network gives another class."""
    match: Match | None = None
    traced: tuple["RuleCard", ...] = ()

    def size(self, phrase: SizedPhrase) -> float:
        """From 0 to 1, against the strongest phrase of the card."""
        largest = max(abs(own.contribution or 0) for part in self.clauses for own in part.phrases)
        return abs(phrase.contribution or 0) / largest if largest else 0.3


@dataclass(frozen=True)
class FeatureCard:
    index: int
    feature: Feature
    rules: tuple[int, ...]
    crops: Crops | None
    phrases: tuple[str, ...]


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

    subject: str
    rules: RuleSet
    scores: Scores
    curve: tuple[Point, ...]


@dataclass(frozen=True)
class Content:
    kind: Literal["image", "text", "table"]
    levels: tuple[Level, ...]
    """The rules of the cards, and then any that were traced from them."""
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

    @property
    def noun(self) -> str:
        return {"image": "image", "text": "text", "table": "sample"}[self.kind]

    @property
    def widest(self) -> list[list[RuleCard]]:
        """The cards of each class that has any."""
        groups: dict[int, list[RuleCard]] = {}
        for card in self.cards:
            groups.setdefault(card.rule.label, []).append(card)
        return [groups[label] for label in sorted(groups)]
