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
from rulelens.report.steps import Step, pictured_steps, steps_of
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Match
from rulelens.rules.wording import Clause, class_text, clauses

CROPS, CROP_SIDE, PHRASES_OF_A_CONDITION = 4, 72, 3
CONCEPT_CROPS, WHOLES, CONCEPT_SIDE = 4, 2, 112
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
    steps: tuple[Step, ...] = ()
    """The values that fail and that pass, if pictures show them."""
    crops: Sequence[Picture] = ()
    """A strip of those where the feature is strong, and one of those where it is weak."""
    concept: ConceptCard | None = None
    phrases: tuple[SizedPhrase, ...] = ()
    distribution: Distribution | None = None

    @property
    def pictured(self) -> bool:
        """Whether it has more to show than its words."""
        shown = self.region, self.steps, self.crops, self.concept, self.phrases, self.distribution
        return any(shown)

    @property
    def largest(self) -> float:
        """The contribution of its strongest phrase."""
        return max((abs(own.contribution or 0) for own in self.phrases), default=0)

    @property
    def wanted(self) -> tuple[bool, bool]:
        """Whether it takes the strong `crops`, and whether it takes the weak ones."""
        ops = {own.op for own in self.clause.conditions}
        return ops == {">="}, ops == {"<"}


@dataclass(frozen=True)
class RuleCard:
    number: int
    rule: Rule
    outcome: str
    clauses: tuple[ClauseCard, ...]
    centroid: Picture | None = None
    typical: tuple[Example, ...] = ()
    disputed: tuple[Example, ...] = ()
    """Covered samples to which the model gives another class."""
    match: Match | None = None
    traced: tuple["RuleCard", ...] = ()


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
    _clauses: dict[Clause, ClauseCard] = field(default_factory=dict)

    def about(self, rules: RuleSet) -> "Cards":
        """For other rules on the same features."""
        return replace(self, rules=rules)

    def plain(self, number: int) -> RuleCard:
        """The words and the figures alone."""
        rule = self.rules[number]
        parts = map(self._worded, clauses(rule, self.rules.feature))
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
        parts = [self.detailed(part.clause, card.rule) for part in card.clauses]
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
            FeatureCard(at, self.rules.feature(at), (), None, (), (), self.concept(at))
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
                self.concept(at),
            )
            for at in sorted(users, key=lambda at: (-len(users[at]), at))
        )

    def concept(self, index: int) -> ConceptCard | None:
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

    def clause(self, clause: Clause) -> ClauseCard:
        """With the pictures by which a reader can tell whether it holds."""
        if clause not in self._clauses:
            part, index, known = self._worded(clause), clause.feature, self.activations
            if known and self.examples and self.viewer.draws:
                if not part.concept and index not in self._crops:
                    crops = self.viewer.crops(index, part.feature, CROPS, known)
                    self._crops[index] = [strip(side, CROP_SIDE) for side in crops]
                steps = self.steps([clause])
                steps = steps if any(step.strip for step in steps) else ()
                part = replace(part, crops=self._crops.get(index, ()), steps=steps)
            self._clauses[clause] = part
        return self._clauses[clause]

    def steps(self, tests: Sequence[Clause]) -> tuple[Step, ...]:
        """Those that some tests of one feature tell apart."""
        feature, known = self.rules.feature(tests[0].feature), self.activations
        if known and self.examples and self.viewer.draws:
            return tuple(pictured_steps(feature, tests, known))
        return tuple(steps_of(feature, tests, known))

    def detailed(self, clause: Clause, rule: Rule) -> ClauseCard:
        """With its phrases or its pictures, or else with how its values are spread."""
        part, conditions, known = self.clause(clause), clause.conditions, self.activations
        if known is None or part.crops or (part.concept and part.concept.crops):
            return part
        if conditions[0].phrases:
            return replace(part, phrases=self._phrases(conditions[0], rule, known))
        values, own = known.features[:, clause.feature], known.classes == rule.label
        spread = distribution(part.feature, conditions, values, own, known.checksums)
        return replace(part, distribution=spread)

    def _worded(self, clause: Clause) -> ClauseCard:
        index = clause.feature
        region = self.viewer.region(self.space, index)
        return ClauseCard(clause, self.rules.feature(index), region, concept=self.concept(index))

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
