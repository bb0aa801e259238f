"""A card for each rule and feature of a report, with what the kept samples show of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.space import FeatureSpace
from rulelens.modalities.pictures import Picture, strip
from rulelens.modalities.showing import Example, Viewer, typical_rows
from rulelens.report.concepts import effects, untested
from rulelens.report.distributions import Distribution, distribution
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Match
from rulelens.rules.wording import Clause, class_text, clauses

CROPS, ON_A_SIDE, PHRASES_OF_A_CONDITION = 4, 3, 3
CONCEPT_CROPS, WHOLES, CONCEPT_SIDE = 6, 2, 96
# A mean of fewer images than this shows the images themselves.
FEWEST_IN_A_MEAN = 20


@dataclass(frozen=True)
class SizedPhrase:
    text: str
    count: int
    contribution: float | None = None
    """To the score of the rule's class."""


@dataclass(frozen=True)
class ConceptCard:
    effects: tuple[str, ...]
    """What putting it in and taking it out did to the model's answers, in sentences."""
    crops: Picture | None = None
    wholes: Picture | None = None
    """A strip of whole images, lit where it lies."""


@dataclass(frozen=True)
class ClauseCard:
    clause: Clause
    feature: Feature
    region: Picture | None = None
    sides: Sequence[Picture | None] = ()
    """A strip of images that just fail, and one of those that just pass, where there are any."""
    crops: Sequence[Picture] = ()
    """A strip of those where the feature is strong, and one of those where it is weak."""
    concept: ConceptCard | None = None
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
    region: Picture | None
    crops: Sequence[Picture]
    phrases: tuple[str, ...]
    concept: ConceptCard | None = None


@dataclass(frozen=True)
class Cards:
    rules: RuleSet
    space: FeatureSpace
    viewer: Viewer
    activations: Activations | None
    examples: bool
    """Whether single samples, or parts of them, may be shown."""
    shown: Activations | None = None
    """Where examples come from: the samples that were scored, so that they fit the figures."""
    _crops: dict[int, Sequence[Picture]] = field(default_factory=dict)
    _concepts: dict[int, ConceptCard] = field(default_factory=dict)

    def plain(self, number: int) -> RuleCard:
        """The words and the figures alone."""
        rule, feature = self.rules[number], self.rules.feature
        parts = (
            ClauseCard(
                own,
                feature(own.feature),
                self.viewer.region(self.space, own.feature),
                concept=self._concept(own.feature),
            )
            for own in clauses(rule, feature)
        )
        return RuleCard(number, rule, outcome(self.rules, rule), tuple(parts))

    def pictured(self, number: int) -> RuleCard:
        card = self.plain(number)
        # A concept lies anywhere, so the mean of its images is a blur.
        if (activations := self.activations) is None or any(own.concept for own in card.clauses):
            return card
        covered = activations.checksums[card.rule.fires(activations.features)]
        if not self.examples and len(np.unique(covered)) < FEWEST_IN_A_MEAN:
            return card
        return replace(card, centroid=self.viewer.centroid(self.rules, card.rule, activations))

    def full(self, number: int) -> RuleCard:
        card, activations = self.pictured(number), self.activations
        if activations is None:
            return card
        parts = [self._detailed(part, card.rule, activations) for part in card.clauses]
        card = replace(card, clauses=tuple(parts))
        if not self.examples or (shown := self.shown) is None:
            return card
        rows = np.flatnonzero(card.rule.fires(shown.features))
        agrees = shown.classes[rows] == card.rule.label
        typical, disputed = (
            self.viewer.examples(self.rules, card.rule, shown, rows[side])
            for side in (agrees, ~agrees)
        )
        return replace(card, typical=typical, disputed=disputed)

    def others(self) -> tuple[FeatureCard, ...]:
        """Concepts that go with a class, although no rule tests them."""
        return tuple(
            FeatureCard(at, self.rules.feature(at), (), None, (), (), self._concept(at))
            for at in untested(self.rules)
        )

    def features(self) -> tuple[FeatureCard, ...]:
        """The most used first. Only features of detailed cards have crops."""
        users: dict[int, dict[int, None]] = {}
        phrases: dict[int, dict[str, None]] = {}
        for number, rule in enumerate(self.rules):
            for condition in rule.conditions:
                users.setdefault(condition.feature, {})[number] = None
                texts = (text for text, _ in condition.phrases[:PHRASES_OF_A_CONDITION])
                phrases.setdefault(condition.feature, {}).update(dict.fromkeys(texts))
        return tuple(
            FeatureCard(
                at,
                self.rules.feature(at),
                tuple(users[at]),
                self.viewer.region(self.space, at),
                self._crops.get(at, ()),
                tuple(phrases[at])[:6],
                self._concept(at),
            )
            for at in sorted(users, key=lambda at: (-len(users[at]), at))
        )

    def _concept(self, index: int) -> ConceptCard | None:
        if self.rules.feature(index).concept is None:
            return None
        if index not in self._concepts:
            card = ConceptCard(effects(self.rules, index, self.viewer.noun))
            shown = self.activations if self.examples else None
            if found := shown and self.viewer.sightings(index, CONCEPT_CROPS, shown):
                strips = (strip(own, CONCEPT_SIDE) for own in (found.crops, found.wholes[:WHOLES]))
                card = ConceptCard(card.effects, *strips)
            self._concepts[index] = card
        return self._concepts[index]

    def _detailed(self, part: ClauseCard, rule: Rule, activations: Activations) -> ClauseCard:
        conditions, index = part.clause.conditions, part.clause.feature
        if conditions[0].phrases:
            return replace(part, phrases=self._phrases(conditions[0], rule, activations))
        if part.concept and part.concept.crops:
            return part
        if self.examples and index not in self._crops:
            crops = self.viewer.crops(index, part.feature, CROPS, activations)
            self._crops[index] = [strip(side) for side in crops]
        if self._crops.get(index):
            return replace(part, crops=self._crops[index])
        if self.examples and (sides := self.viewer.either_side(conditions, ON_A_SIDE, activations)):
            part = replace(part, sides=[strip(side) if side else None for side in sides])
        values, own = activations.features[:, index], activations.classes == rule.label
        spread = distribution(part.feature, conditions, values, own, activations.checksums)
        return replace(part, distribution=spread)

    def _phrases(
        self, condition: Condition, rule: Rule, activations: Activations
    ) -> tuple[SizedPhrase, ...]:
        """Each with what it adds to the score of the rule's class, in a typical covered text."""
        covered, effects = np.flatnonzero(rule.fires(activations.features)), []
        for row in typical_rows(activations, self.rules, covered, 1):
            effects = activations.extractor.space.phrase_effects(rule, condition, activations, row)
        pairs = zip_longest(condition.phrases, effects)
        return tuple(SizedPhrase(text, count, effect) for (text, count), effect in pairs)


def outcome(rules: RuleSet, rule: Rule) -> str:
    """What follows THEN."""
    name = class_text(rules.class_names[rule.label])
    return name if rule.points is None else f"{rule.points:+d} for {name}"
