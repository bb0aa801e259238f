"""One pass over the texts finds the concepts of several layers, and the words they peak at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.concepts.dictionary import Dictionary, Positions
from rulelens.features.concepts.texts.layers import WordLayer, word_vectors
from rulelens.features.phrases.segments import Segments
from rulelens.features.shards import Shard, results
from rulelens.models.network import Network
from rulelens.runtime.privacy import is_shared
from rulelens.runtime.workers import Workers

MOST_CONCEPTS, FEWEST_CONCEPTS, WORDS_FOR_A_CONCEPT = 200, 12, 60
# Vectors are held until there are so many words, and a part of those is clustered.
HELD_WORDS, CLUSTERED_WORDS = 24_000, 10_000
TOKENS_IN_A_SHARD = 2**14

Part = tuple[np.ndarray, list[Positions], np.ndarray]


@dataclass(frozen=True, eq=False)
class Survey:
    """What the concepts of one layer do in some distinct texts."""

    layer: WordLayer
    dictionary: Dictionary
    words: Segments
    scores: np.ndarray
    peaks: np.ndarray
    """For each text and concept, the best match. It is -1 in a text without words."""
    winners: np.ndarray
    """Which of the `words` has that match."""
    medians: np.ndarray
    """The median match of the text's words."""
    sums: np.ndarray
    """For each kind of word and each concept, the sum of its matches."""

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.words.kinds)

    @cached_property
    def quotable(self) -> np.ndarray:
        """The kinds of word that enough texts share, each in its commonest letter case."""
        words, found = self.words, dict[str, int]()
        shared = np.flatnonzero(is_shared(words.counts()))
        for kind in shared[np.argsort(-self.counts[shared], kind="stable")]:
            if words.spaced(first := words.firsts[kind]):
                found.setdefault(words.text(first).casefold(), kind)
        return np.array(list(found.values()), int)

    @cached_property
    def spreads(self) -> np.ndarray:
        """For each concept, how far a text's median match rises with its best: 0 to about 1."""
        worded = np.unique(self.words.rows)
        peaks, medians = (own[worded] - own[worded].mean(0) for own in (self.peaks, self.medians))
        return (peaks * medians).sum(0) / (peaks**2).sum(0).clip(1e-12)

    def usual(self, kinds: np.ndarray, concept: int) -> np.ndarray:
        return self.sums[kinds, concept] / self.counts[kinds]

    def elsewhere(self, concept: int) -> np.ndarray:
        """For each text, how well its winner matches in its other places. NaN if it has none."""
        kinds, peaks = self.words.kinds[self.winners[:, concept]], self.peaks[:, concept]
        others = np.where((self.counts[kinds] > 1) & (peaks > -1), self.counts[kinds] - 1, np.nan)
        return (self.sums[kinds, concept] - peaks) / others


def surveys(
    network: Network, words: Segments, layers: Sequence[WordLayer], rng: np.random.Generator,
    workers: Workers,
) -> list[Survey]:  # fmt: skip
    """The texts must be in a random order, since the concepts are made from the first ones."""
    texts, shards = words.texts, _shards(words)
    job = partial(_read, network, words.words, layers)
    stream = results(job, shards, workers, "Finding concepts", len(texts))
    held: list[Part] = []
    for parts in stream:
        held += parts
        if sum(own[0].mask.sum() for _, own, _ in held) >= HELD_WORDS:
            break
    scores = np.empty((len(texts), held[0][2].shape[1]), held[0][2].dtype)
    found = []
    for at, layer in enumerate(layers):
        dictionary = _clustered(words, [(rows, own[at]) for rows, own, _ in held], rng)
        shape = len(texts), len(dictionary)
        sums = np.zeros((len(words.firsts), len(dictionary)), np.float32)
        peaks, winners = np.empty(shape, np.float32), np.empty(shape, np.int32)
        found.append(Survey(layer, dictionary, words, scores, peaks, winners, peaks.copy(), sums))
    for rows, positions, answers in chain(held, chain.from_iterable(stream)):
        scores[rows] = answers
        for survey, own in zip(found, positions, strict=True):
            _note(survey, rows, own)
    return found


def _shards(words: Segments) -> Iterator[Shard]:
    """Of few enough tokens that their vectors can be held."""
    sizes = (words.texts != words.words.padding).sum(1)
    numbers = np.cumsum(sizes) // TOKENS_IN_A_SHARD
    for rows in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(numbers)) + 1):
        yield Shard(words.texts[rows], rows)


def _read(
    network: Network, words: Vocabulary, layers: Sequence[WordLayer], shard: Shard
) -> list[Part]:
    parts = word_vectors(network, words, layers, np.asarray(shard.samples))
    return [(shard.rows[rows], positions, scores) for rows, positions, scores in parts]


def _clustered(
    words: Segments, parts: Sequence[tuple[np.ndarray, Positions]], rng: np.random.Generator
) -> Dictionary:
    """A common word is drawn less often than it occurs, or "the" would get a dozen concepts."""
    vectors = np.concatenate([own.vectors[own.mask] for _, own in parts])
    kinds = np.concatenate(
        [words.kinds[_places(words, rows, own)[own.mask]] for rows, own in parts]
    )
    chances = np.bincount(kinds)[kinds] ** -0.5
    drawn = rng.choice(len(kinds), min(len(kinds), CLUSTERED_WORDS), False, chances / chances.sum())
    count = int(np.clip(len(kinds) // WORDS_FOR_A_CONCEPT, FEWEST_CONCEPTS, MOST_CONCEPTS))
    return Dictionary.clustered(np.nan_to_num(vectors[drawn], posinf=0, neginf=0), count, rng)


def _note(survey: Survey, rows: np.ndarray, positions: Positions) -> None:
    from scipy import sparse

    words, mask = survey.words, positions.mask
    matches = np.where(mask[..., None], survey.dictionary.matches(positions.vectors), -1)
    places = _places(words, rows, positions)
    survey.peaks[rows] = matches.max(1)
    survey.winners[rows] = np.take_along_axis(places, matches.argmax(1), 1)
    middles = mask.shape[1] - 1 - mask.sum(1) // 2  # Padding is sorted first.
    survey.medians[rows] = np.sort(matches, axis=1)[np.arange(len(rows)), middles]
    kinds, members = np.unique(words.kinds[places[mask]], return_inverse=True)
    entries = np.ones(len(members), np.float32), (members, np.arange(len(members)))
    survey.sums[kinds] += sparse.csr_array(entries, (len(kinds), len(members))) @ matches[mask]


def _places(words: Segments, rows: np.ndarray, positions: Positions) -> np.ndarray:
    """For each position, its number among all the words."""
    places = words.rows.searchsorted(rows)[:, None] + np.arange(positions.mask.shape[1])
    return places.clip(max=len(words) - 1)
