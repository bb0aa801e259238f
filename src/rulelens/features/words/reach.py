"""How far into a text the model reads. Transformers and sentence encoders ignore the rest."""

from collections.abc import Callable, Sequence

import numpy as np

# So many of the longest texts are tried, and the place of the cut is halved so many times.
TRIED, HALVINGS = 5, 10
CALLS = TRIED * (2 + HALVINGS)
# A cut is at a number of tokens, so in characters it differs between texts, by at most this factor.
MOST_SPREAD = 2.0
# Scores are logarithms. Padding and batching move them by less than this.
TOLERANCE = 1e-4


def longest(texts: Sequence[str]) -> list[str]:
    return sorted(dict.fromkeys(texts), key=len)[-TRIED:]


def reach(scores: Callable[[list[str]], np.ndarray], texts: list[str]) -> int:
    """The characters after which other wording changes no score. Zero if there is no such place.

    Labels alone cannot show it, since they also stay the same by chance.
    """

    def ending(lengths: np.ndarray, turn: int) -> np.ndarray:
        others = texts[turn:] + texts[:turn]
        parts = zip(texts, lengths, others, strict=True)
        found = scores([f"{text[:length]} {other}" for text, length, other in parts])
        return found.clip(-1e4)

    def same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (abs(first - second) <= TOLERANCE).all(-1)

    low, high = np.zeros(len(texts), int), np.array([len(text) for text in texts])
    usual = ending(high, 1)
    if same(usual[:, None], usual).sum() > len(texts) or not same(usual, ending(high, 2)).all():
        return 0
    for _ in range(min(HALVINGS, int(high.max()).bit_length() - 1)):
        middle = (low + high) // 2
        ignored = same(usual, ending(middle, 1))
        low, high = np.where(ignored, low, middle), np.where(ignored, middle, high)
    # The third digit would be chance.
    return int(float(f"{np.median(high):.2g}")) if high.max() <= MOST_SPREAD * high.min() else 0
