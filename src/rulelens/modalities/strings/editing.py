"""The words that rules test, and texts with and without them."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.data.texts.rewriting import with_phrase, without
from rulelens.data.texts.strings import as_column
from rulelens.errors import OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.features.words.space import LONGEST_PHRASE, Word
from rulelens.modalities.editing import Editor
from rulelens.modalities.edits import Candidate, Edit, Mark
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.words import MARK, starts, within, words_of, written
from rulelens.runtime.progress import announce

MOST_PHRASES, MOST_WORDS = 60, 200
# The audit first tries each word on a few texts. Under a limit, fewer words are tried, and less.
SCREENED, LARGEST_TRIAL, CALLS_FOR_A_PHRASE = 40, 400, 200
# The search for contrary evidence takes each word out of at most so many texts.
TEXTS_WITHOUT = 40
NEARLY_ALWAYS = 0.85


@dataclass(frozen=True)
class StringsEditor(Editor):
    most_calls: int | None = None

    has_columns, noun, most_samples = False, "word", 10_000
    scope = (
        "Tried {tried} of the rules: each was deleted from texts that have it, and inserted into "
        "others. {listed}. This cannot see words that no rule tests or that under five texts "
        "share, nor the length, style or word order of a text."
    )

    def largest_trial(self) -> int:
        """A word is taken out of so many texts, and put into as many."""
        if self.most_calls is None:
            return LARGEST_TRIAL
        return min(self.most_calls // (2 * self._most_phrases) - SCREENED, LARGEST_TRIAL)

    @property
    def _most_phrases(self) -> int:
        return min(max((self.most_calls or sys.maxsize) // CALLS_FOR_A_PHRASE, 1), MOST_PHRASES)

    def candidates(self, rules: RuleSet, activations: Activations) -> list[Candidate]:
        """Those that go most clearly with a class."""
        texts, found = activations.inputs(slice(None)), dict[WordEdit, Candidate]()
        ranked = _ranked(rules, activations)[: self._most_phrases]
        calls = len(ranked) * 2 * (SCREENED + self.largest_trial())
        announce(f"The model will be asked about at most {calls:,} edited texts.")
        for index, label in ranked:
            feature, having = rules.feature(index), activations.features[:, index] > 0
            edit = WordEdit(Word.of(feature))
            longer = edit.extended(texts[having, 0])
            if longer != edit and activations.shared(rows := longer.has(texts)):
                edit, having = longer, rows
            users = (at for at, r in enumerate(rules) for c in r.conditions if c.feature == index)
            found.setdefault(edit, Candidate(edit, label, having, tuple(users)))
        return list(found.values())

    def evidence(self, rules: RuleSet, activations: Activations) -> list[Mark]:
        """The commonest words."""
        common = sorted(rules.tested, key=lambda at: -int(activations.features[:, at].sum()))
        features = [rules.feature(at) for at in common[:MOST_WORDS]]
        calls = len(features) * TEXTS_WITHOUT
        announce(f"It will also be asked about at most {calls:,} texts that lack a common word.")
        return [WordEdit(Word.of(own)) for own in features]

    def tries_evidence(self, space: FeatureSpace) -> bool:
        """Under a limit on calls, all of them go to the cues."""
        return self.most_calls is None

    def named(self, cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
        if not isinstance(cue, str) or not 0 < len(words_of(cue)) <= LONGEST_PHRASE:
            raise OptionError(f"A cue in texts is a word or a short phrase, not {cue!r}.")
        return cue, WordEdit(Word(cue))

    def carried(self, edit: Edit, extractor: FeatureExtractor) -> Edit | None:
        return edit if isinstance(edit, WordEdit) else None

    def decoded(self, batch: np.ndarray, given: Samples) -> Any:
        return batch[:, 0]


def _ranked(rules: RuleSet, activations: Activations) -> list[tuple[int, int]]:
    """The tested features that enough texts have, each with the class that it goes with."""
    classes, found = activations.classes, []
    usual = np.bincount(classes) / len(classes)
    for index in rules.tested:
        if activations.shared(having := activations.features[:, index] > 0):
            excess = np.bincount(classes[having], minlength=len(usual)) - usual * having.sum()
            found.append((-(excess.max() ** 2) / having.sum(), index, int(excess.argmax())))
    return [(index, label) for _, index, label in sorted(found)]


@dataclass(frozen=True)
class WordEdit(Mark):
    word: Word

    @property
    def text(self) -> str:
        return self.word.phrase + " (at the start)" * self.word.first

    def place(self, sample: np.ndarray) -> list[tuple[int, int]]:
        return self.word.places(sample[0])

    def has(self, texts: np.ndarray) -> np.ndarray:
        return np.array([bool(self.word.places(text)) for text in texts[:, 0]], bool)

    def put(self, texts: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        """At a random place among the words that the model reads."""
        read = [len(within(text, self.word.reach)) / max(len(text), 1) for text in texts[:, 0]]
        shares = rng.random(len(texts)) * read * (not self.word.first)
        pairs = zip(self.take(texts, donors, rng)[:, 0], shares, strict=True)
        return as_column([with_phrase(text, self.word.phrase, share) for text, share in pairs])

    def take(self, texts: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return as_column([without(text, self.word.places(text)) for text in texts[:, 0]])

    def extended(self, texts: Iterable[str]) -> "WordEdit":
        """With the words that nearly always stand beside it, as in a signature."""
        phrase, first = self.word.words, self.word.first
        parted = [words_of(text) for text in texts]
        for leftwards in (False, True):
            while len(phrase) < LONGEST_PHRASE:
                offset = -1 if leftwards else len(phrase)
                near = [(own, at + offset) for own in parted for at in starts(own, phrase, first)]
                beside = Counter(own[at] for own, at in near if 0 <= at < len(own))
                word, count = max(beside.items(), key=lambda pair: pair[1], default=("", 0))
                if count < max(NEARLY_ALWAYS * len(near), 2) or (MARK.match(word) and word != "-"):
                    break
                phrase = (word, *phrase) if leftwards else (*phrase, word)
        return WordEdit(replace(self.word, phrase=written(phrase)))

    def overlaps(self, other: Edit) -> bool:
        if not isinstance(other, WordEdit):
            return False
        ours, theirs = set(self.word.words), set(other.word.words)
        return ours <= theirs or theirs <= ours
