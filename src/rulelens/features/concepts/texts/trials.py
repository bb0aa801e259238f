"""Putting words into other texts, to see what a layer makes of them there."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rulelens.features.concepts.dictionary import Positions
from rulelens.features.concepts.texts.layers import WordLayer, word_vectors
from rulelens.features.phrases.segments import Ids, Segments, framed
from rulelens.models.network import Network

# A host gives a phrase so many words of context, and takes this many phrases.
WORDS_FOR_A_PHRASE, PHRASES_IN_A_HOST = 6, 2


def inserted(
    network: Network, words: Segments, layer: WordLayer, phrases: Sequence[Ids],
    rng: np.random.Generator, together: int = PHRASES_IN_A_HOST,
) -> Positions:  # fmt: skip
    """For each phrase, the vectors of its words, at a random place in a part of a random text."""
    vocabulary, order = words.words, rng.permutation(len(phrases))
    room = words.texts.shape[1] - vocabulary.opening - vocabulary.closing
    together = together if room >= 2 * together * WORDS_FOR_A_PHRASE else 1
    bodies, spans = list[Ids](), np.empty((len(phrases), 3), int)
    for start in range(0, len(order), together):
        guests, body = order[start : start + together], list[int]()
        host = _host(words, room - sum(len(phrases[at]) for at in guests), len(guests), rng)
        for at, part in zip(guests, np.array_split(np.arange(len(host)), len(guests)), strict=True):
            # A text's first word may lack the space that would part it from one in front.
            place = rng.integers(min(len(part), 1), len(part) + 1)
            body += [token for own in part[:place] for token in host[own]]
            spans[at] = len(bodies), len(body), len(body) + len(phrases[at])
            body += [*phrases[at], *(token for own in part[place:] for token in host[own])]
        bodies.append(tuple(body))
    texts = framed(vocabulary, words.texts[words.rows[0]], bodies)
    # Where each body begins in its row.
    fronts = np.array([room - min(len(body), room) for body in bodies]) * vocabulary.pad_left
    spans[:, 1:] += vocabulary.opening + fronts[spans[:, :1]]

    found, parts = Segments.of(vocabulary, texts), {}
    for rows, (positions,), _ in word_vectors(network, vocabulary, [layer], texts):
        for at in np.flatnonzero(np.isin(spans[:, 0], rows)):
            row, start, end = spans[at]
            own = slice(*found.rows.searchsorted([row, row + 1]))
            places = np.flatnonzero((found.starts[own] < end) & (found.ends[own] > start))
            vectors = positions.vectors[rows.searchsorted(row), places][None]
            parts[int(at)] = Positions(vectors, np.ones(vectors.shape[:2], bool))
    return Positions.joined([parts[at] for at in range(len(phrases))])


def _host(words: Segments, room: int, guests: int, rng: np.random.Generator) -> list[Ids]:
    """The first words of a text, each with the punctuation after it, in at most so many tokens."""
    row = words.rows[rng.integers(len(words))]
    first, end = words.rows.searchsorted([row, row + 1])
    edges = np.r_[words.starts[first:end], words.ends[end - 1]][: guests * WORDS_FOR_A_PHRASE + 1]
    edges = edges[edges - edges[0] <= room]
    return [tuple(words.texts[row, a:b].tolist()) for a, b in pairwise(edges)]
