"""The units of a text network, each worded by the phrases that excite it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.activations import Activations
from rulelens.features.phrases.filters import Filters, synthetic_texts, varied_rows
from rulelens.features.phrases.lexicon import Lexicon
from rulelens.features.phrases.winners import Phrase, Winners, quoting
from rulelens.features.space import Span, Units
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.deadline import optional
from rulelens.runtime.progress import task

# Up to so many activations, one pass locates all the units that a convolution gives.
MOST_LOCATED = 2**26


@dataclass(frozen=True)
class PhraseUnits(Units):
    words: Vocabulary = field(compare=False)

    subject = "kinds of phrase"
    introduction = (
        "The model has learned to recognise kinds of phrase. "
        "The quoted ones are examples of each kind."
    )

    def feature(self, index: int, activations: Activations) -> Feature:
        middle = self.middle(index, activations)
        kind = replace(self.filters(activations).filter(index), middle=middle)
        return Feature(f"feature {index}", filter=kind)

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        rules = super().described(rules, activations)
        with task("Finding the phrases"), optional():
            winners = self.winners(rules.tested, activations)
            return quoting(rules, lambda *both: ((p.text, p.count) for p in winners.typical(*both)))
        return rules

    def spans(
        self, features: Sequence[int], samples: Activations, known: Activations | None
    ) -> list[list[Span]]:
        extractor = samples.extractor

        def survey() -> Filters:
            texts = synthetic_texts(self.words, extractor.wiring.input_shape[0])
            return Filters(extractor.network, self.words, texts)

        texts = samples.inputs(slice(None))
        if known and len(texts) > 1:
            located = self._located(texts, features, known)
        else:
            filters = self.filters(known) if known else extractor.remembered(Filters, survey)
            located = filters.locate(texts, features)
        return [[(start, end) if end else None for start, end in own] for own in located.tolist()]

    def phrase_effects(
        self, rule: Rule, condition: Condition, activations: Activations, row: int
    ) -> list[float]:
        found = self.winners([condition.feature], activations).typical(rule, condition)
        known = {phrase.text: phrase.activation for phrase in found}
        values = np.array(
            [0, *(known.get(text, condition.threshold) for text, _ in condition.phrases)]
        )
        rows, columns = (np.full(len(values), at) for at in (row, condition.feature))
        zero, *scores = activations.probe().moved(rows, columns, values)[:, rule.label].tolist()
        return [score - zero for score in scores]

    def phrases(self, rule: Rule, activations: Callable[[], Activations]) -> list[list[Phrase]]:
        winners = self.winners(sorted({c.feature for c in rule.conditions}), activations())
        return [winners.of_condition(rule, condition) for condition in rule.conditions]

    def filters(self, activations: Activations) -> Filters:
        def survey() -> Filters:
            texts = activations.inputs(varied_rows(activations.hidden))
            return Filters(activations.extractor.network, self.words, texts)

        return activations.remembered(Filters, survey)

    def winners(self, units: list[int], activations: Activations) -> Winners:
        """Where these units peak in each text."""

        def none_yet() -> Winners:
            texts = activations.inputs(slice(None))
            return Winners(self.words, texts, activations.hidden, {}, activations.distinct)

        found, filters = activations.remembered(Winners, none_yet), self.filters(activations)
        if missing := {unit for unit in units if unit not in found.spans}:
            if not found.spans and found.features.size <= MOST_LOCATED:
                missing.update(filter(filters.cheap, range(self.size)))
            located = self._located(found.texts, sorted(missing), activations)
            found.spans.update(zip(sorted(missing), located.swapaxes(0, 1), strict=True))
        return found

    def _located(self, texts: np.ndarray, units: Sequence[int], known: Activations) -> np.ndarray:
        """For each of many texts and each unit, a span. No word is blanked out for this."""

        def survey() -> Lexicon:
            distinct = known.inputs(np.flatnonzero(known.distinct))
            return Lexicon.of(known.extractor.network, self.words, distinct)

        filters, wanted = self.filters(known), np.array(units, int)
        cheap = np.array(list(map(filters.cheap, units)), bool)
        spans = np.zeros((len(texts), len(units), 2), np.int32)
        spans[:, cheap] = filters.locate(texts, wanted[cheap].tolist())
        if not cheap.all():
            lexicon = known.remembered(Lexicon, survey)
            spans[:, ~cheap] = lexicon.locate(texts, wanted[~cheap].tolist())
        return spans
