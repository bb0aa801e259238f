"""Copies of texts with some of their words swapped, on which the model shows what it heeds."""

from collections.abc import Iterable, Mapping

import numpy as np

from rulelens.features.words.counting import Splitter
from rulelens.features.words.space import Word

SWAPPED = 0.3
# Fewer copies of one text show little of how they differ.
SMALLEST_FAMILY = 4


def families(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """For each of so many copies, the row that it is made from."""
    return np.sort(np.resize(rng.permutation(rows)[: max(count // SMALLEST_FAMILY, 1)], count))


def swapped(
    texts: Iterable[str], counts: Mapping[Word, int], splitter: Splitter, rng: np.random.Generator
) -> list[str]:
    """One copy of each. The new words are drawn without regard to the text or its class."""
    known = [word for word in counts if not word.first]
    # The error of a sum is least if each word is tried as the root of its frequency.
    chances = np.sqrt([counts[word] for word in known]) / [len(word.words) for word in known]
    ends, copies = np.cumsum(chances / chances.sum())[:-1], []
    for text in texts:
        pieces = splitter.pieces(text) or [""]
        lots = rng.random(len(pieces))
        places = np.flatnonzero(lots < SWAPPED) if lots.min() < SWAPPED else [lots.argmin()]
        for at, new in zip(places, ends.searchsorted(rng.random(len(places))), strict=True):
            pieces[at] = known[new].phrase
        copies.append(splitter.gap.join(pieces))
    return copies
