"""Copies of texts with some of their words swapped, on which the model shows what it heeds."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rulelens.features.words.counting import Splitter
from rulelens.features.words.space import Word
from rulelens.runtime.workers import checkpoint


class Design(NamedTuple):
    share: float
    """Of a copy's words, those that are swapped."""
    family: int
    """The fewest copies of one text. Only their differences are used, so one's worth is lost."""

    @staticmethod
    def of(copies: int) -> "Design":
        return AMPLE if copies >= MANY_COPIES else SCARCE


# Copies that stay close to real texts choose a short list better. Where they are few, it counts for
# more that each swapped word is a trial.
AMPLE, SCARCE, MANY_COPIES = Design(0.3, 4), Design(0.6, 10), 15_000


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
    sources = rng.permutation(rows)[: max(count // Design.of(count).family, 1)]
    return np.sort(np.resize(sources, count))


def swapped(
    texts: Iterable[str], share: float, stock: Stock, splitter: Splitter, rng: np.random.Generator
) -> list[str]:
    """One copy of each. The new words are drawn without regard to the text or its class."""
    (known, ends), copies = stock, []
    for text in texts:
        checkpoint()
        pieces = splitter.pieces(text) or [""]
        lots = rng.random(len(pieces))
        places = np.flatnonzero(lots < share) if lots.min() < share else [lots.argmin()]
        for at, new in zip(places, ends.searchsorted(rng.random(len(places))), strict=True):
            pieces[at] = known[new].phrase
        copies.append(splitter.gap.join(pieces))
    return copies
