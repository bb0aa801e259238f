"""Copies of texts with some of their words swapped, on which the model shows what it heeds."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rulelens.features.words.counting import Splitter
from rulelens.features.words.space import Word
from rulelens.runtime.workers import checkpoint

# Each swapped word is a trial, so a tight budget wants many. The rest keeps the copy a sentence.
SWAPPED = 0.6
# Only differences among the copies of one text are used, so one copy's worth is lost on each text.
SMALLEST_FAMILY = 10


class Stock(NamedTuple):
    """The words that are put in, and where the chance of each but the last ends."""

    words: list[Word]
    ends: np.ndarray

    @staticmethod
    def of(counts: Mapping[Word, int]) -> "Stock":
        known = [word for word in counts if not word.first]
        # The error of a sum is least if each word is tried as the root of its frequency.
        chances = np.sqrt([counts[word] for word in known]) / [len(word.words) for word in known]
        return Stock(known, np.cumsum(chances / chances.sum())[:-1])


def families(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """For each of so many copies, the row that it is made from."""
    return np.sort(np.resize(rng.permutation(rows)[: max(count // SMALLEST_FAMILY, 1)], count))


def swapped(
    texts: Iterable[str], stock: Stock, splitter: Splitter, rng: np.random.Generator
) -> list[str]:
    """One copy of each. The new words are drawn without regard to the text or its class."""
    (known, ends), copies = stock, []
    for text in texts:
        checkpoint()
        pieces = splitter.pieces(text) or [""]
        lots = rng.random(len(pieces))
        places = np.flatnonzero(lots < SWAPPED) if lots.min() < SWAPPED else [lots.argmin()]
        for at, new in zip(places, ends.searchsorted(rng.random(len(places))), strict=True):
            pieces[at] = known[new].phrase
        copies.append(splitter.gap.join(pieces))
    return copies
