"""The words that a text network knows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rulelens.data.texts import Words, split_words
from rulelens.errors import DataError, OptionError
from rulelens.files import FilePath
from rulelens.training.vectors import read_vectors

Vectors = dict[str, np.ndarray]

SPECIAL = ("<pad>", "<unk>")
# A vector learned from a single use of a word only memorises that text's label.
FEWEST_USES, MOST_LEARNED_WORDS = 2, 50_000
# Given vectors are never changed, so those of common words help even if no training text has them.
COMMON_WORDS = 20_000


def words_of(texts: list[str], path: FilePath | None) -> tuple[Words, Vectors]:
    """A vocabulary for the texts, and its vectors if there is a file of them."""
    uses = Counter(word for text in texts for word in split_words(text))
    vectors = {} if path is None else read_vectors(path, uses.keys(), COMMON_WORDS)
    repeated = (
        word for word, count in uses.most_common(MOST_LEARNED_WORDS) if count >= FEWEST_USES
    )
    known = [word for word in vectors or repeated if word not in SPECIAL]
    if not known:
        raise DataError(
            "No word occurs twice in the texts, so none can be learned. Give more texts, with "
            "spaces between their words."
        )
    return Words.of([*SPECIAL, *known], None), vectors


def given_words(vocabulary: Sequence[str], path: FilePath | None) -> tuple[Words, Vectors]:
    words = Words.of(vocabulary, None)
    if words.padding:
        raise OptionError(f"The vocabulary has its padding at id {words.padding}. Move it to 0.")
    return words, {} if path is None else read_vectors(path, set(words.vocabulary[1:]))
