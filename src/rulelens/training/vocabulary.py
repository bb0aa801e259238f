"""The words that a text network knows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary, split_words
from rulelens.errors import DataError, OptionError
from rulelens.runtime.files import FilePath
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared
from rulelens.training.vectors import read_vectors

Vectors = dict[str, np.ndarray]

SPECIAL = ("<pad>", "<unk>")
MOST_LEARNED_WORDS = 50_000
# Given vectors are never changed, so those of common words help even if no training text has them.
COMMON_WORDS = 20_000


def words_of(texts: list[str], path: FilePath | None) -> tuple[Vocabulary, Vectors]:
    """A vocabulary for the texts, and its vectors if there is a file of them.

    It is saved, so it shows no word that few texts have: not even by which of a file's it keeps.
    """
    distinct = {tuple(split_words(text)) for text in texts}
    holders = Counter(word for words in distinct for word in set(words))
    rare = {word for word, count in holders.items() if not is_shared(count)}
    vectors = {} if path is None else read_vectors(path, holders.keys(), COMMON_WORDS, rare)
    shared = sorted(holders.keys() - rare, key=lambda word: (-holders[word], word))
    known = [word for word in vectors or shared[:MOST_LEARNED_WORDS] if word not in SPECIAL]
    if not known:
        raise DataError(
            f"No word occurs in {FEWEST_SHARING} different texts, so none can be learned. Give "
            "more texts, with spaces between their words."
        )
    return Vocabulary.of([*SPECIAL, *known], None), vectors


def given_words(vocabulary: Sequence[str], path: FilePath | None) -> tuple[Vocabulary, Vectors]:
    words = Vocabulary.of(vocabulary, None)
    if words.padding:
        raise OptionError(f"The vocabulary has its padding at id {words.padding}. Move it to 0.")
    return words, {} if path is None else read_vectors(path, set(words.vocabulary[1:]))
