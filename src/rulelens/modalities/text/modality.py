"""Texts, as strings or as rows of token ids, for a network with a vocabulary."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.data.tables.profiles import MOST_ROWS, grown
from rulelens.data.texts.encodings import as_encodings
from rulelens.data.texts.vocabulary import Vocabulary, as_texts
from rulelens.errors import DataError, OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.phrases.lists import phrase_lists
from rulelens.features.phrases.space import PhraseUnits
from rulelens.features.space import FeatureSpace
from rulelens.modalities.asking import FeatureRequest, Features
from rulelens.modalities.setup import Setup
from rulelens.modalities.strings.opening import on_words
from rulelens.modalities.text.base import Texts, require_fitting
from rulelens.modalities.text.concepts import on_concepts
from rulelens.modalities.text.editing import TextEditor
from rulelens.modalities.text.showing import TextViewer
from rulelens.modalities.text.token_ids import ids_for
from rulelens.models.network import Wiring
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.privacy import FEWEST_SHARING
from rulelens.runtime.progress import task

LISTS_FOR_A_FILTER = 4


@dataclass(frozen=True)
class Text(Texts):
    words: Vocabulary
    tokenizer: Any = field(default=None, compare=False)
    blank: float = 0.1
    """The share of the texts that had no known word. The default is for files that do not say."""

    def encode(
        self, extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None
    ) -> tuple[FeatureExtractor, Any]:
        raw, backend = as_texts(inputs), extractor.model.backend if extractor.model else None
        if texts := self.words.encodings(raw, self.tokenizer) if raw else as_encodings(inputs):
            least = extractor.wiring.input_shape[0]
            inputs = ids_for(texts, self.words, extractor.feed, least, backend)
        return extractor, inputs

    def as_batch(self, sample: Any, wiring: Wiring) -> Any:
        if isinstance(sample, str):
            return [sample]
        return sample if as_texts(sample) else super().as_batch(sample, wiring)

    def conform(self, batch: np.ndarray, extractor: FeatureExtractor) -> np.ndarray:
        # Phrase lists and a pooling network take texts of any length.
        self.words.require_known(batch)
        return batch

    def stable(self, batch: np.ndarray, wiring: Wiring) -> np.ndarray:
        width = wiring.input_shape[0]
        return batch[:, -width:] if self.words.pad_left else batch[:, :width]

    def settings(self, wiring: Wiring) -> dict[str, Any]:
        length = wiring.input_shape[0]
        return {"vocabulary": self.words, "tokenizer": self.tokenizer, "text_length": length}

    def equipped(self, model: Any, setup: Setup) -> Self:
        require_fitting(self.words, setup.tokenizer)
        return replace(self, tokenizer=setup.tokenizer)

    def plainest_features(self, extractor: FeatureExtractor) -> Features:
        return "concepts"

    def with_features(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        if request.kind not in ("concepts", "words"):
            return super().with_features(request, extractor, samples)
        found = request.kind == "concepts" and on_concepts(request, extractor, samples, self.words)
        return found or on_words(request, extractor, samples)

    def units(self, count: int) -> PhraseUnits:
        return PhraseUnits(count, self.words)

    def input_features(
        self, extractor: FeatureExtractor, samples: Samples, named: bool
    ) -> FeatureSpace:
        raise OptionError(
            "Token ids are no quantities, so a text network cannot be cut at its input. Use trace."
        )

    @property
    def editor(self) -> TextEditor:
        return TextEditor(self.words, self.tokenizer)

    @property
    def viewer(self) -> TextViewer:
        return TextViewer(self.words)

    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        with task("Listing phrases"):
            winners = self.units(parents.n_features).winners(parents.tested, whole.only(searched))
            lists = phrase_lists(winners, _thresholds(parents))
        if not lists.lists:
            raise DataError(
                f"No phrase that decides a rule occurs in {FEWEST_SHARING} different texts, so "
                "none can be listed. Trace on more texts."
            )
        return lists

    def summarised(
        self, rules: RuleSet, whole: Activations, usable: np.ndarray | None
    ) -> tuple[RuleSet, Self]:
        return rules, replace(self, blank=round(float(self._blanks(whole.samples).mean()), 2))

    def doubts(
        self, extractor: FeatureExtractor, samples: Samples, tested: Collection[int], asked: bool
    ) -> list[str]:
        blanks = self._blanks(samples)
        found = f"{blanks.mean():.0%} of the texts are empty, or have no word that the model knows."
        return [found] if grown(blanks.sum(), len(blanks), self.blank) else []

    def _blanks(self, samples: Samples) -> np.ndarray:
        ids = np.asarray(samples[spread(len(samples), MOST_ROWS)])
        return self.words.real(ids).reshape(len(ids), -1).sum(1) == 0


def _thresholds(rules: RuleSet) -> list[tuple[int, float]]:
    """For each tested feature, a few of the thresholds that rules put on it."""
    used: dict[int, list[float]] = {}
    for rule in rules:
        for condition in rule.conditions:
            used.setdefault(condition.feature, []).append(condition.threshold)
    shares = (np.arange(LISTS_FOR_A_FILTER) + 0.5) / LISTS_FOR_A_FILTER
    return [
        (feature, float(threshold))
        for feature in sorted(used)
        for threshold in np.unique(np.quantile(used[feature], shares, method="inverted_cdf"))
    ]
