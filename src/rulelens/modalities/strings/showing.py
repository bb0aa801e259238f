"""Texts as they were written, with the words marked that rules test."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.space import Span
from rulelens.modalities.showing import Example, Viewer, marked
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet

# An example shows so many characters on either side of its first mark.
CONTEXT = 200


class StringsViewer(Viewer):
    """A piece of a text is one character."""

    noun, sought = "text", "a word"

    def marked(
        self, sample: np.ndarray, place: Sequence[Span], answer: str, activations: Activations
    ) -> Example:
        return Example(answer, None, text=_excerpt(sample[0], place))

    def pieces(self, sample: Activations) -> tuple[str, ...]:
        return tuple(sample.inputs(slice(1))[0, 0])

    def wording(self, feature: Feature, value: float, sample: Activations, span: Span) -> str:
        return feature.lacking if span is None else sample.inputs(slice(1))[0, 0][slice(*span)]

    def _contents(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> Iterable[dict[str, Any]]:
        wanted = [condition.feature for condition in rule.conditions if condition.op == ">="]
        chosen = activations.only(rows)
        spans = activations.extractor.space.spans(wanted, chosen, activations)
        return ({"text": text} for text in map(_excerpt, chosen.inputs(slice(None))[:, 0], spans))


def _excerpt(text: str, spans: Sequence[Span]) -> tuple[tuple[str, str], ...]:
    found = sorted(filter(None, spans))
    first, last = found[0] if found else (0, CONTEXT)
    start, end = max(first - CONTEXT, 0), last + CONTEXT
    pieces = ["…" * (start > 0), *text[start:end], "…" * (end < len(text))]
    return marked(pieces, [((a - start + 1, b - start + 1), 1.0) for a, b in found])
