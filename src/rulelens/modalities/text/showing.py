"""Texts, with the phrases marked that rules respond to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.activations import Activations
from rulelens.features.space import Span
from rulelens.modalities.showing import Example, Viewer, marked
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet


@dataclass(frozen=True)
class TextViewer(Viewer):
    words: Vocabulary

    noun, sought = "text", "a phrase"

    def marked(
        self, sample: np.ndarray, place: Sequence[Span], answer: str, activations: Activations
    ) -> Example:
        return Example(answer, None, text=self._marked(sample, place))

    def pieces(self, sample: Activations) -> tuple[str, ...]:
        return tuple(self.words.shown(self.words.tokens(sample.inputs(slice(1))[0])))

    def wording(self, feature: Feature, value: float, sample: Activations, span: Span) -> str:
        if span is None:
            return f"nothing from {feature.title}"
        return self.words.whole_words(self.words.tokens(sample.inputs(slice(1))[0]), *span)

    def _contents(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> Iterable[dict[str, Any]]:
        wanted = [condition.feature for condition in rule.conditions if condition.op == ">="]
        texts = activations.only(rows)
        spans = activations.extractor.space.spans(wanted, texts, activations)
        return ({"text": text} for text in map(self._marked, texts.inputs(slice(None)), spans))

    def _marked(self, ids: np.ndarray, spans: Sequence[Span]) -> tuple[tuple[str, str], ...]:
        pieces = self.words.shown(self.words.tokens(ids))
        return marked(pieces, [(span, 1.0) for span in spans if span])
