"""The words and phrases that enough texts share for rules to use them."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.samples import spread
from rulelens.errors import DataError, PreprocessingWarning
from rulelens.features.words.space import LONGEST_PHRASE, START, Word, runs
from rulelens.rules import words as reading
from rulelens.rules.words import Words, words_of, written
from rulelens.runtime.deadline import in_time, step
from rulelens.runtime.foreign import reported_as
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared

# Counting in more characters than this finds only words that are too rare to be listed.
MOST_CHARACTERS = 10_000_000
# Under a time limit, parting the texts takes this share of it; counting takes a few times as long.
PARTING_SHARE, FEWEST_COUNTED = 0.04, 500
MOST_WORDS, MOST_PHRASES, LONGEST = 12_000, 4_000, 3
# A phrase is tried if it comes so many times as often as its parts would meet by chance.
LEAST_LIFT = 1.5
# From this share of their letters on, texts count as written without spaces.
UNSPACED_SHARE, SURVEYED = 0.3, 200
# Stands for a character or a token that was lost on the way here.
LOST = "\ufffd"
REMEDY = "Pass tokenizer=, a function that parts a text into a list of its words"


@dataclass(frozen=True)
class Splitter:
    """Parts a text into the pieces that are swapped, and from which phrases are made."""

    tokenizer: Callable[[str], Any] | None = None

    @staticmethod
    def suiting(texts: Sequence[str], tokenizer: Any) -> "Splitter":
        """A `tokenizer` is needed only where spaces do not part the words."""
        some = "".join(texts[at][:1000] for at in spread(len(texts), SURVEYED))
        least = UNSPACED_SHARE * max(sum(map(str.isalpha, some)), 1)
        if len(reading.UNSPACED.findall(some)) < least:
            return Splitter()
        if callable(tokenizer) and not hasattr(tokenizer, "get_vocab"):
            return Splitter(tokenizer)
        if len(re.findall(f"[{reading.among(reading.UNSPACED_LETTERS)}]", some)) >= least:
            raise DataError(
                "These texts are in a script that is written without spaces, such as Thai, so "
                f"their words cannot be found without a tokenizer. {REMEDY}."
            )
        warnings.warn(
            "These texts are written without spaces, so whole words need a tokenizer. Until then "
            f"rules test runs of up to {LONGEST} characters. {REMEDY}, such as jieba.lcut.",
            PreprocessingWarning,
            stacklevel=2,
        )
        return Splitter(_characters)

    @property
    def gap(self) -> str:
        """What stands between two pieces."""
        return "" if self.tokenizer else " "

    def pieces(self, text: str) -> list[str]:
        if self.tokenizer is None:
            return text.split()
        with reported_as(DataError, f"The tokenizer fails on {text[:40]!r}"):
            pieces = list(self.tokenizer(text))
        if not all(isinstance(piece, str) for piece in pieces):
            raise DataError(f"The tokenizer gives no strings for {text[:40]!r}. {REMEDY}.")
        return pieces

    def words(self, text: str) -> Words:
        if self.tokenizer is None:
            return words_of(text)
        return tuple(filter(None, (written(words_of(piece)) for piece in self.pieces(text))))


def shared_words(
    texts: Sequence[str], splitter: Splitter, longest: int = LONGEST
) -> dict[Word, int]:
    """Each with the number of distinct texts that have it, among those that were counted."""
    distinct = list(dict.fromkeys(texts))
    order = np.random.default_rng(0).permutation(len(distinct))
    room = np.cumsum([len(distinct[at]) for at in order]).searchsorted(MOST_CHARACTERS)
    # Texts that differ only in case or spacing are copies too.
    with step("features", PARTING_SHARE):
        rows = in_time(order[: room + 1], FEWEST_COUNTED)
        parted = list(dict.fromkeys((START, *splitter.words(distinct[at])) for at in rows))
    counts: dict[Words, int] = {}
    for size in range(1, longest + 1):
        seen = Counter(
            run
            for words in parted
            for run in set(runs(words, size))
            if size == 1 or (run[1:] in counts and run[:-1] in counts)
        )
        counts |= {run: count for run, count in seen.items() if is_shared(count)}

    places = sum(map(len, parted))

    def wanted(run: Words) -> bool:
        chance = counts[run[:-1]] * counts[run[-1:]] / places
        hyphened = len(run) == 3 and run[1] == "-" and run[0] != START
        marks = [word for word in (run[::2] if hyphened else run) if reading.MARK.match(word)]
        return not marks and counts[run] >= LEAST_LIFT * chance

    ranked = sorted(counts, key=lambda run: (-counts[run], run))
    singles = [run for run in ranked if len(run) == 1 and _visible(run[0])]
    phrases = [run for run in ranked if len(run) > 1 and wanted(run)]
    found: dict[Word, int] = {}
    for run in singles[:MOST_WORDS] + phrases[:MOST_PHRASES]:
        if len(words := words_of(" ".join(run))) <= LONGEST_PHRASE:
            found.setdefault(Word(written(words), run[0] == START), counts[run])
    return found


def require_words(found: dict[Word, int]) -> None:
    if not found:
        raise DataError(
            f"No word occurs in {FEWEST_SHARING} different texts, and rarer ones are never "
            "printed. Give more texts."
        )


def _visible(word: str) -> bool:
    """A joiner between two emoji is a word too, but nobody could read it."""
    return word != LOST and any(map(str.isprintable, word))


def _characters(text: str) -> list[str]:
    """Words of other scripts stay whole, and spaces are kept."""
    return re.findall(f"{reading.WORD.pattern}| ", text)
