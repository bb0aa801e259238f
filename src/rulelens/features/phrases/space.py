"""The units of a text network, each worded by the phrases that excite it."""

from dataclasses import dataclass, replace

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.activations import Activations
from rulelens.features.phrases.filters import Filters, varied_rows
from rulelens.features.phrases.winners import Winners, quoting, winning_spans
from rulelens.features.units import Units, median
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.progress import task

# Up to so many activations, one pass locates all the units that a convolution gives.
MOST_LOCATED = 2**26


@dataclass(frozen=True)
class PhraseUnits(Units):
    words: Vocabulary

    def feature(self, index: int, activations: Activations) -> Feature:
        middle = median(activations.features[:, index])
        kind = replace(self.filters(activations).filter(index), middle=middle)
        return Feature(f"feature {index}", filter=kind)

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        rules = super().described(rules, activations)
        with task("Finding the phrases"):
            winners = self.winners(rules.tested, activations)
            return quoting(rules, lambda *both: ((p.text, p.count) for p in winners.typical(*both)))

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
            found.spans.update(winning_spans(filters, found.texts, found.features, sorted(missing)))
        return found
