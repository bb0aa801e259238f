"""Sets of rows as bits. A word holds a block of 64 rows, whose codes fill one line of the cache."""

import numpy as np

BLOCK = 64


def packed(flags: np.ndarray) -> np.ndarray:
    """
    >>> packed(np.array([True, False, True])).tolist()
    [5]
    """
    words = np.zeros(-(-len(flags) // BLOCK), "<u8")
    words.view(np.uint8)[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return words


def unpacked(words: np.ndarray) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(bool)


def size(words: np.ndarray) -> int:
    return int(np.bitwise_count(words).sum())


def some_blocks(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """A share of `count` blocks, at random but from all over, since rows may be sorted by class."""
    if (wanted := int(np.ceil(share * count))) >= count:
        return np.arange(count)
    starts = np.arange(wanted + 1) * count // wanted
    return rng.integers(starts[:-1], starts[1:])
