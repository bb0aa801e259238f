"""A card for each rule and feature of a report, with what the kept samples show of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.phrases.lists import PhraseLists
from rulelens.modalities.image.gallery import Gallery, typical_rows
from rulelens.modalities.image.pictures import strip
from rulelens.reasons.reason import marked
from rulelens.report.content import ClauseCard, Crops, FeatureCard, RuleCard, SizedPhrase
from rulelens.report.distributions import distribution
from rulelens.report.example import Example
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import Clause, class_text, clauses, value_text

CROPS, EXAMPLES, IMAGE_EXAMPLES = 4, 3, 6
# A mean of fewer images than this shows the images themselves.
FEWEST_IN_A_MEAN = 20


@dataclass(frozen=True)
class Cards:
    rules: RuleSet
    activations: Activations | None
    examples: bool
    """Whether single samples, or parts of them, may be shown."""
    shown: Activations | None = None
    """Where examples come from: the samples that were scored, so that they fit the figures."""
    _crops: dict[int, Crops] = field(default_factory=dict)

    def plain(self, number: int) -> RuleCard:
        """The words and the figures alone."""
        rule = self.rules[number]
        parts = [
            ClauseCard(c, self.rules.feature(c.feature)) for c in clauses(rule, self.rules.feature)
        ]
        return RuleCard(number, rule, class_text(self.rules.class_names[rule.label]), tuple(parts))

    def pictured(self, number: int) -> RuleCard:
        card = self.plain(number)
        if self.activations is None or self._gallery is None:
            return card
        covered = self._gallery.covered(card.rule)
        enough = self.examples or self.activations.count_distinct(covered) >= FEWEST_IN_A_MEAN
        return replace(card, centroid=self._gallery.centroid(card.rule) if enough else None)

    def full(self, number: int) -> RuleCard:
        card, activations = self.pictured(number), self.activations
        if activations is None:
            return card
        parts = [self._detailed(part, card.rule, activations) for part in card.clauses]
        card = replace(card, clauses=_sized(parts))
        if not self.examples or (shown := self.shown) is None:
            return card
        rows = np.flatnonzero(card.rule.fires(shown.features))
        agrees = shown.observed.classes[rows] == card.rule.label
        count = IMAGE_EXAMPLES if self._gallery else EXAMPLES
        typical, disputed = (
            self._examples(card, shown, typical_rows(shown, self.rules, rows[side], count))
            for side in (agrees, ~agrees)
        )
        return replace(card, typical=typical, disputed=disputed)

    def features(self) -> tuple[FeatureCard, ...]:
        """The most used first. Only features of detailed cards have crops."""
        users: dict[int, dict[int, None]] = {}
        phrases: dict[int, dict[str, None]] = {}
        for number, rule in enumerate(self.rules):
            for condition in rule.conditions:
                users.setdefault(condition.feature, {})[number] = None
                texts = (text for text, _ in condition.phrases[:EXAMPLES])
                phrases.setdefault(condition.feature, {}).update(dict.fromkeys(texts))
        return tuple(
            FeatureCard(
                at,
                self.rules.feature(at),
                tuple(users[at]),
                self._crops.get(at),
                tuple(phrases[at])[:6],
            )
            for at in sorted(users, key=lambda at: (-len(users[at]), at))
        )

    @cached_property
    def _gallery(self) -> Gallery | None:
        return (
            Gallery(self.rules, self.activations)
            if self.activations and self.activations.extractor.geometry
            else None
        )

    def _detailed(self, part: ClauseCard, rule: Rule, activations: Activations) -> ClauseCard:
        clause, index = part.clause, part.clause.feature
        if clause.conditions[0].phrases:
            return replace(part, phrases=self._phrases(clause, rule, activations))
        if part.feature.pattern and self._gallery and self.examples:
            if index not in self._crops:
                self._crops[index] = Crops(*map(strip, self._gallery.crops(index, CROPS)))
            return replace(part, crops=self._crops[index])
        values, own = activations.features[:, index], activations.observed.classes == rule.label
        kinds = activations.checksums
        return replace(
            part, distribution=distribution(part.feature, clause.conditions, values, own, kinds)
        )

    def _phrases(
        self, clause: Clause, rule: Rule, activations: Activations
    ) -> tuple[SizedPhrase, ...]:
        """Each with what it adds to the score of the rule's class, in a typical covered text."""
        (condition,) = clause.conditions
        typical = typical_rows(
            activations, self.rules, np.flatnonzero(rule.fires(activations.features)), 1
        )
        if activations.extractor.view or not len(typical):
            return tuple(SizedPhrase(text, count) for text, count in condition.phrases)
        found = activations.extractor.space.winners([condition.feature], activations).typical(
            rule, condition
        )
        known = {phrase.text: phrase.activation for phrase in found}
        values = np.array(
            [0, *(known.get(text, condition.threshold) for text, _ in condition.phrases)]
        )
        rows, columns = (np.full(len(values), at) for at in (typical[0], condition.feature))
        zero, *scores = activations.probe().moved(rows, columns, values)[:, rule.label].tolist()
        pairs = zip(condition.phrases, scores, strict=True)
        return tuple(SizedPhrase(text, count, score - zero) for (text, count), score in pairs)

    def _examples(
        self, card: RuleCard, activations: Activations, rows: np.ndarray
    ) -> tuple[Example, ...]:
        names, labels = self.rules.class_names, activations.labels
        found = []
        for row in rows.tolist():
            label = None if labels is None else names[labels[row]]
            example = Example(names[activations.observed.classes[row]], label)
            if self._gallery:
                example = replace(
                    example,
                    picture=self._gallery.dotted(
                        self._gallery.geometry.pictures(activations.inputs(np.array([row])))[0],
                        [card.rule],
                    ),
                )
            elif activations.extractor.words:
                example = replace(example, text=_text(card.rule, activations, row))
            else:
                values = activations.features[row]
                cells = (
                    value_text(part.feature, float(values[part.clause.feature]))
                    for part in card.clauses
                )
                example = replace(example, cells=tuple(cells))
            found.append(example)
        return tuple(found)


def _text(rule: Rule, activations: Activations, row: int) -> tuple[tuple[str, str], ...]:
    """A text, with the phrases marked that the rule asks for."""
    words, view, ids = (
        activations.extractor.words,
        activations.extractor.view,
        activations.inputs(np.array([row]))[0],
    )
    assert words
    wanted = [condition.feature for condition in rule.conditions if condition.op == ">="]
    if isinstance(view, PhraseLists):
        spans = [view.span(feature, ids) for feature in wanted]
    else:
        located = activations.extractor.space.winners(wanted, activations).spans
        spans = [tuple(located[feature][row]) for feature in wanted]
    return marked(words.shown(words.tokens(ids)), [(span, 1.0) for span in spans if span])


def _sized(parts: Sequence[ClauseCard]) -> tuple[ClauseCard, ...]:
    largest = max((abs(p.contribution or 0) for part in parts for p in part.phrases), default=0)
    if not largest:
        return tuple(parts)
    return tuple(
        replace(
            part,
            phrases=tuple(
                replace(p, size=abs(p.contribution or 0) / largest) for p in part.phrases
            ),
        )
        for part in parts
    )
