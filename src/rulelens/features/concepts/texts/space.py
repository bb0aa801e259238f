"""The features of rules on a text network's concepts, each shown by its words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.activations import Activations
from rulelens.features.concepts.dictionary import Positions
from rulelens.features.concepts.space import Concepts
from rulelens.features.concepts.texts.layers import WordLayer, by_text, word_vectors
from rulelens.features.phrases.segments import Segments, body_of, spelled
from rulelens.features.phrases.winners import Phrase, Winners, quoting
from rulelens.features.space import Span
from rulelens.models.network import Network
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Filter
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.progress import task


@dataclass(frozen=True)
class Example:
    text: str
    count: int
    """The surveyed texts that have it."""
    level: float
    """The concept's value that it can be relied on for, when it is put into a text."""


@dataclass(frozen=True)
class Wording:
    """How one concept is shown."""

    name: str
    examples: tuple[Example, ...]
    contexts: tuple[str, ...] = ()
    ceiling: float = 1.0
    """A stronger match counts as this one, so that no threshold lies beyond the examples."""


@dataclass(frozen=True)
class TextConcepts(Concepts):
    layer: WordLayer
    wordings: tuple[Wording, ...]
    words: Vocabulary = field(compare=False)

    # A text can then be shown with each word's points.
    adds_up = True
    introduction = (
        "Each line is about a kind of word that the model has learned, and quotes examples. They "
        "were tried in other texts. The model reads a word in its context, so one that is negated "
        "or meant otherwise may not count."
    )

    def __post_init__(self) -> None:
        if len(self.wordings) != len(self.dictionary):
            raise ValueError("the concepts and their words differ in number")

    def positions(self, at_cut: np.ndarray, batch: np.ndarray) -> Positions:
        """From one vector for each word of the texts."""
        return by_text(at_cut, Segments.of(self.words, batch).rows, len(batch))

    def as_given(self, batch: np.ndarray) -> list[str]:
        return [spelled(self.words, body_of(self.words, text)) for text in batch]

    def read(self, network: Network, batch: np.ndarray) -> tuple[Positions, np.ndarray]:
        rows, found, scores = zip(
            *word_vectors(network, self.words, [self.layer], batch), strict=True
        )
        order = np.argsort(np.concatenate(rows))
        return Positions.joined([own for (own,) in found])[order], np.concatenate(scores)[order]

    def measure(self, network: Network, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, scores = self._each(network, batch, self.dictionary.values)
        return self.capped(values), scores

    def capped(self, values: np.ndarray) -> np.ndarray:
        return np.minimum(values, np.array([own.ceiling for own in self.wordings], np.float32))

    def only(self, columns: Sequence[int]) -> "TextConcepts":
        wordings = tuple(self.wordings[at] for at in columns)
        return TextConcepts(self.dictionary.only(columns), self.layer, wordings, self.words)

    def feature(self, index: int, activations: Activations) -> Feature:
        own = self.wordings[index]
        longest = max((len(example.text.split()) for example in own.examples), default=1)
        return replace(
            super().feature(index, activations),
            name=own.name,
            filter=Filter(longest, self.dictionary.directions[index].pooling == "peak"),
            examples=tuple(example.text for example in own.examples),
            contexts=own.contexts,
        )

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        def quotes(_: Rule, condition: Condition) -> Iterable[tuple[str, int]]:
            examples = self.wordings[condition.feature].examples
            return [(own.text, own.count) for own in examples if own.level >= condition.threshold]

        rules, features = super().described(rules, activations), {}
        # Of two thresholds on one concept, the lower then reads "even faintly".
        for at in rules.tested:
            used = (c.threshold for rule in rules for c in rule.conditions if c.feature == at)
            if (own := rules.feature(at)).filter:
                features[at] = replace(own, filter=replace(own.filter, middle=max(used)))
        return quoting(replace(rules, features={**rules.features, **features}), quotes)

    def spans(
        self, features: Sequence[int], samples: Activations, known: Activations | None
    ) -> list[list[Span]]:
        """The word that matches best, unless even that is no match."""
        located = self._located(features, samples).tolist()
        return [[(start, end) if end else None for start, end in own] for own in located]

    def winners(self, concepts: list[int], activations: Activations) -> Winners:
        """Where the concepts peak in each text. One pass of the network finds them all."""

        def locate() -> Winners:
            with task("Finding the words"):
                located = self._located(range(self.n_features), activations).swapaxes(0, 1)
            texts, spans = activations.inputs(slice(None)), dict(enumerate(located))
            return Winners(self.words, texts, activations.features, spans, activations.distinct)

        return activations.remembered(Winners, locate)

    def phrases(self, rule: Rule, activations: Callable[[], Activations]) -> list[list[Phrase]]:
        winners = self.winners([], activations())
        return [winners.of_condition(rule, condition) for condition in rule.conditions]

    def _located(self, features: Sequence[int], samples: Activations) -> np.ndarray:
        """For each text and concept, a start and an end. Both are 0 where it has no place."""
        texts, dictionary = samples.inputs(slice(None)), self.dictionary.only(features)
        floors = np.array([own.floor for own in dictionary.directions], np.float32)

        def best(positions: Positions) -> np.ndarray:
            matches = np.where(positions.mask[..., None], dictionary.matches(positions.vectors), -2)
            return np.where(matches.max(1) > floors, matches.argmax(1), -1)

        numbers = self._each(samples.extractor.network, texts, best)[0]
        words = Segments.of(self.words, texts)
        places = np.where(
            numbers < 0, -1, numbers + words.rows.searchsorted(range(len(texts)))[:, None]
        )
        return np.vstack([np.c_[words.starts, words.ends], [0, 0]])[places]

    def _each(
        self, network: Network, texts: np.ndarray, of: Callable[[Positions], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Something of each text's vectors, and its scores. Few vectors are held at a time."""
        parts = word_vectors(network, self.words, [self.layer], texts)
        rows, found, scores = zip(*((r, of(own), s) for r, (own,), s in parts), strict=True)
        order = np.argsort(np.concatenate(rows))
        return np.concatenate(found)[order], np.concatenate(scores)[order]


@dataclass(frozen=True)
class SurveyedConcepts(TextConcepts):
    """While rules are being made: the texts that were surveyed are not run again."""

    known: Mapping[bytes, tuple[np.ndarray, np.ndarray]] = field(compare=False)
    """By its `key`, the values and the scores of each."""

    @staticmethod
    def key(text: np.ndarray) -> bytes:
        return text.astype(np.int32).tobytes()

    def measure(self, network: Network, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = [self.known.get(self.key(text)) for text in batch]
        if new := [at for at, own in enumerate(found) if own is None]:
            for at, *measured in zip(new, *super().measure(network, batch[new]), strict=True):
                found[at] = tuple(measured)
        values, scores = map(np.array, zip(*found, strict=True))
        return values, scores
