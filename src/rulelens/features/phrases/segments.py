"""The whole words in rows of token ids, and rows that are made of such words."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary, padded

Ids = tuple[int, ...]
APOSTROPHES, CLITICS = ("'", "\u2019"), ("s", "t", "d", "m", "re", "ve", "ll")
# A token of a byte-level vocabulary that holds part of a character is shown as this.
BROKEN = "\ufffd"
# Any large odd number will do to tell runs of ids apart by a sum of its powers.
HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Segments:
    """Stretches of some texts, in the order of reading. Each has a row, a start and an end."""

    words: Vocabulary
    texts: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @staticmethod
    def of(words: Vocabulary, texts: np.ndarray) -> "Segments":
        """Every word. Punctuation, padding, marks and unknown tokens belong to none."""
        texts = texts.astype(np.int64, copy=False)
        tokens, places = np.unique(texts, return_inverse=True)
        pieces = words.shown([words.vocabulary[token] for token in tokens.tolist()])
        traits = np.array(list(map(_traits, pieces)), bool).reshape(-1, 4).T
        inside, begins, apostrophe, clitic = traits[:, places.reshape(texts.shape)]
        inside &= words.real(texts)
        # Some tokenizers part "isn't" into three.
        joint = apostrophe[:, 1:-1] & inside[:, :-2] & clitic[:, 2:]
        inside[:, 1:-1] |= joint
        begins[:, 1:-1] &= ~joint
        begins[:, 2:] &= ~joint
        goes_on = inside[:, :-1] & inside[:, 1:] & ~begins[:, 1:]
        rows, starts = np.nonzero(inside & ~np.pad(goes_on, ((0, 0), (1, 0))))
        lasts = np.nonzero(inside & ~np.pad(goes_on, ((0, 0), (0, 1))))[1]
        return Segments(words, texts, rows, starts, lasts + 1)

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, chosen: np.ndarray) -> "Segments":
        parts = (part[chosen] for part in (self.rows, self.starts, self.ends))
        return Segments(self.words, self.texts, *parts)

    def phrases(self, longest: int) -> "Segments":
        """Every run of up to so many words, with nothing between them."""
        joined = (self.rows[1:] == self.rows[:-1]) & (self.starts[1:] == self.ends[:-1])
        runs = np.cumsum(np.r_[False, ~joined])[: len(self)]
        firsts, lasts = np.indices((len(self), longest)).reshape(2, -1)
        lasts = firsts + lasts
        whole = np.r_[runs, np.full(longest, -1)][lasts] == runs[firsts]
        firsts, lasts = firsts[whole], lasts[whole]
        places = self.rows[firsts], self.starts[firsts], self.ends[lasts]
        return Segments(self.words, self.texts, *places)

    @cached_property
    def kinds(self) -> np.ndarray:
        """A number for each segment, which all with the same tokens share."""
        keys, sizes = np.zeros(len(self), np.uint64), self.ends - self.starts
        for offset in range(sizes.max(initial=0)):
            at = np.flatnonzero(sizes > offset)
            tokens = self.texts[self.rows[at], self.starts[at] + offset].astype(np.uint64)
            keys[at] = (keys[at] + tokens + 1) * HASH_BASE
        return np.unique(keys, return_inverse=True)[1]

    @cached_property
    def firsts(self) -> np.ndarray:
        """For each kind, its first segment."""
        return np.unique(self.kinds, return_index=True)[1]

    def counts(self, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each kind, in how many texts it is `among` some segments."""
        pairs = np.unique(self.kinds[among] * len(self.texts) + self.rows[among])
        return np.bincount(pairs // len(self.texts), minlength=len(self.firsts))

    def spaced(self, at: int) -> bool:
        """Whether it stays a word of its own when it is put after another."""
        first = self.words.vocabulary[self.texts[self.rows[at], self.starts[at]]]
        return _traits(self.words.shown([first])[0])[1]

    def strongest(self, values: np.ndarray) -> np.ndarray:
        """Given a value for each segment, the one with the highest in each text that has any."""
        order = np.lexsort((-values, self.rows))
        return order[np.unique(self.rows[order], return_index=True)[1]]

    def ids(self, at: int) -> Ids:
        return tuple(self.texts[self.rows[at], self.starts[at] : self.ends[at]].tolist())

    def text(self, at: int) -> str:
        return spelled(self.words, self.ids(at))


def spelled(words: Vocabulary, ids: Sequence[int]) -> str:
    """
    >>> spelled(Vocabulary(("isn", "'", "t", "fun", "##ny"), None, None), range(5))
    "isn't funny"
    """
    return "".join(closed_up(words.shown([words.vocabulary[at] for at in ids]))).strip()


def closed_up(pieces: Sequence[str]) -> list[str]:
    """The pieces of a text, without the spaces that a tokenizer has put round an apostrophe."""
    pieces = list(pieces)
    for at in range(1, len(pieces) - 1):
        if pieces[at].strip() in APOSTROPHES and pieces[at + 1].strip() in CLITICS:
            pieces[at : at + 2] = pieces[at].strip(), pieces[at + 1].strip()
    return pieces


def body_of(words: Vocabulary, text: np.ndarray) -> Ids:
    """The tokens of a text, without its padding and marks."""
    unsaid = {words.padding, *words.marks}
    return tuple(token for token in text.tolist() if token not in unsaid)


def framed(words: Vocabulary, like: np.ndarray, bodies: Sequence[Ids]) -> np.ndarray:
    """Texts of these tokens, with the marks, the padding and the width of the text `like`."""
    tokens = like[like != words.padding].tolist()
    opening = tuple(takewhile(words.marks.__contains__, tokens))[: words.opening]
    closing = tuple(takewhile(words.marks.__contains__, tokens[::-1]))[: words.closing][::-1]
    rows = [words.cut((*opening, *body, *closing), len(like)) for body in bodies]
    blank = words.unknown if words.padding is None else words.padding
    return padded(rows, len(like), blank or 0, words.pad_left)


def _traits(piece: str) -> tuple[bool, bool, bool, bool]:
    """Whether a token can be in a word, begins one, is an apostrophe, or is what follows one."""
    bare = piece.strip()
    kinds = {unicodedata.category(letter)[0] for letter in bare}
    # In a script without spaces, each token stands for a word.
    wide = bool(bare) and unicodedata.east_asian_width(bare[0]) == "W"
    inside = bool(kinds & set("LMN")) or BROKEN in bare or wide
    return inside, wide or piece[:1] == " ", bare in APOSTROPHES, bare in CLITICS
