"""The words that a text network knows, and their vectors from a GloVe or word2vec text file."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary, split_words
from rulelens.errors import DataError, OptionError, first_line
from rulelens.runtime.files import FilePath
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared
from rulelens.runtime.progress import task

Vectors = dict[str, np.ndarray]

SPECIAL = ("<pad>", "<unk>")
MOST_LEARNED_WORDS = 50_000
# Given vectors are never changed, so those of common words help even if no training text has them.
COMMON_WORDS = 20_000
REMEDY = "Each line must hold a word and then its numbers, with spaces between."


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


def read_vectors(
    path: FilePath, wanted: Set[str], commonest: int = 0, private: Set[str] = frozenset()
) -> dict[str, np.ndarray]:
    """The vectors of the wanted words, and of the file's first `commonest`, in its order.

    Such files run to gigabytes, so this one is read a line at a time. A wanted word that the file
    has only with capitals takes that vector. A `private` word is kept only among the first.
    """
    found: dict[str, np.ndarray] = {}
    capitalised: dict[str, np.ndarray] = {}
    size, sought = 0, set(wanted) - set(private)
    with task("Reading word vectors"):
        for rank, (number, line) in enumerate(_entries(Path(path))):
            size = size or len(line.split()) - 1
            word = line.split(None, 1)[0]
            lower = word.lower()
            if rank < max(commonest, 1) or word in sought or lower in sought:
                vector = _vector(line, size, f"Line {number:,} of {path}")
                if vector is not None and (word in sought or (rank < commonest and word == lower)):
                    found.setdefault(word, vector)
                elif vector is not None and lower in sought:
                    capitalised.setdefault(lower, vector)
    found |= {word: vector for word, vector in capitalised.items() if word not in found}
    if not size:
        raise DataError(f"{path} is empty. {REMEDY}")
    if wanted.isdisjoint(found):
        raise DataError(
            f"{path} has a vector for no word of the texts. Use vectors for their language, or "
            "none, and they will be learned."
        )
    return found


def _entries(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines, but for empty ones and for word2vec's first, which holds two counts."""
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                counts = number == 1 and [part.isdigit() for part in line.split()] == [True, True]
                if line.strip() and not counts:
                    yield number, line
    except UnicodeDecodeError as error:
        raise DataError(
            f"{path} is not UTF-8 text. Unpack it if it is an archive, and save it as text if it "
            "is in word2vec's binary format."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise DataError(f"Cannot read {path}: {cause}.") from error


def _vector(line: str, size: int, place: str) -> np.ndarray | None:
    """None for an entry that is not one word: GloVe's largest file has a few such."""
    if line[0].isspace() and len(line.split()) == size:
        return None
    values = line.split()[1:]
    if len(values) > size > 0 and not _is_number(values[0]):
        return None
    if len(values) != size or not size:
        expected = f", but the first has {size}" if size else ""
        raise DataError(f"{place} has {len(values)} values after its word{expected}. {REMEDY}")
    try:
        vector = np.array(values, np.float64)
    except ValueError:
        odd = next(value for value in values if not _is_number(value))
        raise DataError(f"{place} has {odd[:20]!r} in place of a number. {REMEDY}") from None
    if not (np.abs(vector) <= np.finfo(np.float32).max).all():
        raise DataError(f"{place} has a value that is missing or infinite. {REMEDY}")
    return vector.astype(np.float32)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
