"""The features of rules on a text itself: whether it holds any phrase of a list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.activations import Activations
from rulelens.features.phrases.winners import KEPT_PHRASES, Winners, quoting
from rulelens.features.space import FeatureSpace, Span
from rulelens.models.probe import Probe
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Filter
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.privacy import is_shared

LONGEST_PHRASE = 3
MOST_PHRASES = 1000
# A phrase must make reaching the threshold this much surer than it is in any text, and be the
# winner in this share of its texts that do.
LEAST_GAIN, LEAST_CREDIT = 0.6, 0.5
ID_BITS = 21


@dataclass(frozen=True)
class PhraseList:
    """Phrases that take hidden feature `source` to `threshold`, as ids, the surest first."""

    source: int
    threshold: float
    phrases: tuple[tuple[int, ...], ...]
    counts: tuple[int, ...]
    """For each phrase, the training texts that hold it."""

    def __post_init__(self) -> None:
        fits = all(
            0 < len(p) <= LONGEST_PHRASE and 0 <= min(p) <= max(p) < 2**ID_BITS - 1
            for p in self.phrases
        )
        if not fits or not self.phrases or self.source < 0:
            raise ValueError("a phrase list is malformed")


@dataclass(frozen=True)
class PhraseLists(FeatureSpace):
    """A feature for each list: 1 if the text holds one of its phrases, else 0."""

    lists: tuple[PhraseList, ...]
    words: Vocabulary = field(compare=False)

    subject, from_zero = "lists of phrases", True

    @property
    def n_features(self) -> int:
        return len(self.lists)

    def of(self, texts: np.ndarray) -> np.ndarray:
        known, members = self._index
        return ((_holding(texts, known) @ members).toarray() > 0).astype(np.float32)

    def feature(self, index: int, activations: Activations) -> Feature:
        phrases = self.lists[index].phrases
        kind = Filter(max(map(len, phrases)), True, listed=len(phrases))
        return Feature(f"list {index}", filter=kind)

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        def quotes(_: Rule, condition: Condition) -> Iterable[tuple[str, int]]:
            own, words = self.lists[condition.feature], self.words
            texts = (words.phrase([words.vocabulary[at] for at in ids]) for ids in own.phrases)
            return zip(texts, own.counts[:KEPT_PHRASES], strict=False)

        return quoting(super().described(rules, activations), quotes)

    def usable(self, activations: Activations) -> np.ndarray:
        """Each list was made of phrases that the model responds to."""
        return np.flatnonzero(np.ptp(activations.features, axis=0))

    def responses(self, units: list[int], activations: Activations) -> np.ndarray:
        return np.array([own.source for own in self.lists], int)[:, None] == units

    def moved(self, sample: Activations, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A list counts as the hidden feature that it came from."""
        sources = np.array([self.lists[index].source for index in features])
        probe = Probe(sample.extractor.network, sample.hidden, sample.scores)
        return probe.moved(0 * features, sources, values)

    def spans(
        self, features: Sequence[int], samples: Activations, known: Activations | None
    ) -> list[list[Span]]:
        return [[self.span(at, text) for at in features] for text in samples.inputs(slice(None))]

    def span(self, feature: int, text: np.ndarray) -> Span:
        """Where the text holds the list's surest phrase among those that it does hold."""
        ids = text.tolist()
        places = {
            tuple(ids[at : at + n]): at
            for n in range(1, LONGEST_PHRASE + 1)
            for at in reversed(range(len(ids)))
        }
        found = next((phrase for phrase in self.lists[feature].phrases if phrase in places), None)
        return None if found is None else (places[found], places[found] + len(found))

    @cached_property
    def _index(self) -> tuple[np.ndarray, Any]:
        from scipy import sparse

        keys = np.array([_key(phrase) for own in self.lists for phrase in own.phrases], np.int64)
        owners = np.repeat(np.arange(len(self.lists)), [len(own.phrases) for own in self.lists])
        known, rows = np.unique(keys, return_inverse=True)
        return known, sparse.csr_array((np.ones(len(keys), np.float32), (rows, owners)))


def phrase_lists(winners: Winners, wanted: Sequence[tuple[int, float]]) -> PhraseLists:
    """A list for each (feature, threshold) that has one.

    Most whole n-grams never come again, so a part of one is listed where that part alone is a sure
    sign. Lists are saved, so a phrase that few distinct texts share is in none.
    """
    texts = np.where(winners.words.real(winners.texts), winners.texts, -1).astype(np.int64)
    known = np.unique(_keys(texts))
    known = known[known > 0]
    holding = _holding(texts, known).tocsc()
    totals = np.diff(holding.indptr)
    eligible = is_shared(holding.T @ winners.originals.astype(np.float32))
    lists = []
    for feature, threshold in wanted:
        reached = winners.features[:, feature] >= threshold
        rows = np.flatnonzero(reached & (winners.spans[feature][:, 1] > 0))
        credit = _holding(winners.windows(feature, rows), known).sum(0)
        hits = holding.T @ reached.astype(np.float32)
        located = len(rows) / max(reached.sum(), 1)
        usual = reached.mean()
        sure = (hits >= (usual + LEAST_GAIN * (1 - usual)) * totals) & (
            credit >= np.maximum(1, LEAST_CREDIT * located * hits)
        )
        candidates = np.flatnonzero(sure & eligible)
        free = reached.copy()
        chosen: list[int] = []
        for at in candidates[np.argsort(-hits[candidates], kind="stable")]:
            own = holding.indices[holding.indptr[at] : holding.indptr[at + 1]]
            if free[own].any() and len(chosen) < MOST_PHRASES:
                free[own] = False
                chosen.append(at)
        excess = holding.T @ (winners.features[:, feature] - threshold) / (totals + 10)
        chosen.sort(key=lambda at: -excess[at])
        if chosen:
            phrases = tuple(map(_phrase, known[chosen].tolist()))
            lists.append(PhraseList(feature, threshold, phrases, tuple(totals[chosen].tolist())))
    return PhraseLists(tuple(lists), winners.words)


def _key(phrase: Sequence[int]) -> int:
    return sum((token + 1) << (ID_BITS * at) for at, token in enumerate(phrase))


def _phrase(key: int) -> tuple[int, ...]:
    return ((key & (2**ID_BITS - 1)) - 1, *_phrase(key >> ID_BITS)) if key else ()


def _keys(texts: np.ndarray) -> np.ndarray:
    """For each text, the key of each of its phrases; 0 for one with an id of -1 in it."""
    ids = texts.astype(np.int64) + 1
    keys = [ids]
    for length in range(1, min(LONGEST_PHRASE, ids.shape[1])):
        shorter, last = keys[-1][:, :-1], ids[:, length:]
        keys.append(np.where((shorter > 0) & (last > 0), shorter + (last << (ID_BITS * length)), 0))
    return np.hstack(keys)


def _holding(texts: np.ndarray, known: np.ndarray) -> Any:
    """A sparse matrix: 1 where a text holds one of the sorted `known` phrases."""
    from scipy import sparse

    keys = _keys(texts)
    columns = known.searchsorted(keys)
    rows, places = np.nonzero(np.r_[known, -1][columns] == keys)
    found = sparse.csr_array(
        (np.ones(len(rows), bool), (rows, columns[rows, places])), (len(texts), len(known))
    )
    return found.astype(np.float32)
