"""Strings as samples."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelens.rules.words import UNSPACED, words_of

SURVEYED, FEWEST_WORDS = 200, 3


def as_column(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """One text in each row. They are objects, since numpy would give each the longest's room."""
    column = np.empty((len(texts), 1), object)
    column[:, 0] = texts
    return column


def as_numbers(column: np.ndarray) -> np.ndarray:
    """A few small numbers for each text, which only its copies share."""
    encoded = (text.encode(errors="surrogatepass") for text in column[:, 0])
    digests = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in encoded)
    return np.frombuffer(digests, "<u2").reshape(len(column), 4)


def is_prose(cells: Sequence[Any]) -> bool:
    """Whether these are free texts, and not names, codes, dates or numbers.

    >>> is_prose(["it came late", "very well packed"]), is_prose(["New York", "2024-01-31 10:00"])
    (True, False)
    """
    some = [cell for cell in cells[:: len(cells) // SURVEYED + 1] if isinstance(cell, str) and cell]
    counts = [sum(word[0].isalpha() for word in words_of(text[:200])) for text in some]
    parted = [" " in text.strip() or bool(UNSPACED.search(text)) for text in some]
    return bool(some) and np.mean(counts).item() >= FEWEST_WORDS and 2 * sum(parted) > len(some)
