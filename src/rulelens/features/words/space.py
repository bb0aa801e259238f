"""The features of rules on words: 1 where a text has a word or phrase, and 0 where it has not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.space import FeatureSpace, Span
from rulelens.rules import words as reading
from rulelens.rules.feature import TEXT, Feature
from rulelens.search.sparse.rows import SparseRows

# Stands before a text's first word, so that its start is a phrase like any other.
START = ""
LONGEST_PHRASE = 32


@dataclass(frozen=True)
class Word:
    """A word or a phrase, as it is printed. If `first`, it counts only at the start of a text."""

    phrase: str
    first: bool = False
    reach: int = 0
    """If not zero, it is sought only in so many characters of a text."""

    @staticmethod
    def of(feature: Feature) -> "Word":
        return Word(feature.phrase, feature.first, feature.reach)

    def __post_init__(self) -> None:
        if not 0 < len(self.words) <= LONGEST_PHRASE:
            raise ValueError(f"a phrase must have from 1 to {LONGEST_PHRASE} words")

    @cached_property
    def words(self) -> reading.Words:
        return reading.words_of(self.phrase)

    @property
    def key(self) -> reading.Words:
        return (START,) * self.first + self.words

    def places(self, text: str) -> list[tuple[int, int]]:
        return reading.places(reading.within(text, self.reach), self.words, self.first)

    def feature(self, column: str = TEXT) -> Feature:
        name = f'{column} {"starts with" if self.first else "has"} "{self.phrase}"'
        return Feature(
            name, flag=True, phrase=self.phrase, first=self.first, reach=self.reach, column=column
        )


@dataclass(frozen=True)
class Words(FeatureSpace):
    words: tuple[Word, ...]

    movable = False
    subject = "words"
    assurance = "Each word was tried on the model, by swapping it into texts and out of them."

    def __post_init__(self) -> None:
        if len(self._columns) != len(self.words):
            raise ValueError("a word is listed twice")
        if len({word.reach for word in self.words}) > 1:
            raise ValueError("the words are sought in different parts of a text")

    @property
    def reach(self) -> int:
        return self.words[0].reach if self.words else 0

    @property
    def introduction(self) -> str:  # type: ignore[override]
        return (
            "A word counts once, however often a text has it, and in any letter case. "
            + "A text that has a phrase also has each of its words. "
            * any(len(word.words) > 1 for word in self.words)
            + f"Only a text's first {self.reach:,} characters count: the model reads about so far. "
            * bool(self.reach)
        ).strip()

    @property
    def n_features(self) -> int:
        return len(self.words)

    def of(self, batch: np.ndarray) -> np.ndarray:
        features = np.zeros((len(batch), self.n_features), np.uint8)
        for row, text in zip(features, batch[:, 0], strict=True):
            row[self.found_in(text)] = 1
        return features

    def sparsely(self, texts: Iterable[str]) -> SparseRows:
        return SparseRows.of(list(map(self.found_in, texts)), self.n_features)

    def found_in(self, text: str) -> list[int]:
        words, columns = (START, *reading.words_of(reading.within(text, self.reach))), self._columns
        return sorted(
            columns[key] for size in self._sizes for key in columns.keys() & runs(words, size)
        )

    def only(self, columns: Sequence[int]) -> "Words":
        return Words(tuple(self.words[at] for at in columns))

    def feature(self, index: int, activations: Activations) -> Feature:
        return self.words[index].feature()

    def spans(
        self, features: Sequence[int], samples: Activations, known: Activations | None
    ) -> list[list[Span]]:
        """In characters."""
        return [
            [next(iter(self.words[at].places(text)), None) for at in features]
            for text in samples.inputs(slice(None))[:, 0]
        ]

    @cached_property
    def _columns(self) -> dict[reading.Words, int]:
        return {word.key: at for at, word in enumerate(self.words)}

    @cached_property
    def _sizes(self) -> set[int]:
        return set(map(len, self._columns))


def runs(words: Sequence[str], size: int) -> Iterable[reading.Words]:
    """Every stretch of so many words."""
    return zip(*(words[at:] for at in range(size)), strict=False)
