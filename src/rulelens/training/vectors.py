"""Word vectors, from a text file in the format of GloVe or of word2vec."""

import gzip
import zlib
from collections.abc import Iterator, Set
from pathlib import Path

import numpy as np

from rulelens.errors import DataError, first_line
from rulelens.runtime.files import FilePath
from rulelens.runtime.progress import task

REMEDY = "Each line must hold a word and then its numbers, with spaces between."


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
