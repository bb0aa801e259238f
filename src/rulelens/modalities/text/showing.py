"""Texts, with the phrases marked that rules respond to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.texts.vocabulary import PADDING, Vocabulary
from rulelens.features.activations import Activations
from rulelens.features.phrases.segments import closed_up
from rulelens.features.space import Span
from rulelens.modalities.showing import Example, Viewer, marked
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet

# In tokens.
LONGEST_WHOLE, CONTEXT = 60, 10


@dataclass(frozen=True)
class TextViewer(Viewer):
    words: Vocabulary

    noun, sought = "text", "a phrase"

    def marked(
        self, sample: np.ndarray, place: Sequence[Span], answer: str, activations: Activations
    ) -> Example:
        return Example(answer, None, text=self._marked(sample, place))

    def pieces(self, sample: Activations) -> tuple[str, ...]:
        return tuple(self._pieces(sample.inputs(slice(1))[0]))

    def wording(self, feature: Feature, value: float, sample: Activations, span: Span) -> str:
        tokens = self.words.tokens(sample.inputs(slice(1))[0])
        if not (shown := [at for at in range(*span or (0, 0)) if tokens[at] != PADDING]):
            return f"nothing from {feature.title}"
        return self.words.whole_words(tokens, shown[0], shown[-1] + 1)

    def _contents(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> Iterable[dict[str, Any]]:
        wanted = [condition.feature for condition in rule.conditions if condition.op == ">="]
        texts = activations.only(rows)
        spans = activations.extractor.space.spans(wanted, texts, activations)
        return ({"text": text} for text in map(self._marked, texts.inputs(slice(None)), spans))

    def _marked(self, ids: np.ndarray, spans: Sequence[Span]) -> tuple[tuple[str, str], ...]:
        """A long text keeps only the contexts of its marks."""
        pieces, places = self._pieces(ids), [span for span in spans if span]
        if places and sum(map(bool, pieces)) > LONGEST_WHOLE:
            pieces = _contexts(pieces, places)
        return marked(pieces, [(span, 1.0) for span in places])

    def _pieces(self, ids: np.ndarray) -> list[str]:
        return closed_up(self.words.shown(self.words.tokens(ids)))


def _contexts(pieces: Sequence[str], places: Sequence[tuple[int, int]]) -> list[str]:
    """With dots for the words that are far from every place. A word is kept or left out whole."""
    found, kept = [], True
    for at, piece in enumerate(pieces):
        near, before = any(a - CONTEXT <= at < b + CONTEXT for a, b in places), kept
        if piece and (piece[0] == " " or not piece[0].isascii()):
            kept = near
        kept |= any(a <= at < b for a, b in places)
        found.append(piece if kept else " ..." * before)
    return found
