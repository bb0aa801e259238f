"""Texts as token ids, and token ids as words."""

import re
import warnings
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.data.samples import as_array, as_samples, is_lazy, is_streamed, spread
from rulelens.errors import DataError, OptionError, TruncationWarning, first_line

PADDING, UNKNOWN = "<padding>", "<unknown>"
PADDING_TOKENS = ("<pad>", "[pad]", "<padding>", "_pad", "pad_token", "")
UNKNOWN_TOKENS = ("<unk>", "[unk]", "<oov>", "[oov]", "<unknown>", "_unk")
# Without a given length, texts are cut here. A filter needs a few tokens even in the shortest.
LONGEST, SHORTEST = 512, 8
MOST_TOKENS = 2_000_000
# Of ids that are not in memory, so many rows show the side on which they are padded.
PADDED_ROWS = 1024
PUNCTUATION = re.compile(r'^([("]*)(.*?)([.,!?;:)"]*)$', re.DOTALL)
ABSENT = ("None", "nan", "<NA>")
# Byte-level vocabularies spell the bytes that do not print as the characters from 256 on.
UNPRINTED = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
BYTES = {chr(256 + at): byte for at, byte in enumerate(UNPRINTED)}
BYTE_SPACE = chr(256 + 32)


@dataclass(frozen=True)
class Words:
    """A model's vocabulary, in the order of its ids."""

    vocabulary: tuple[str, ...]
    padding: int | None
    unknown: int | None
    own_tokenizer: bool = False
    """Whether texts need the user's tokenizer, which a rule file cannot hold."""
    pad_left: bool = False
    marks: tuple[int, ...] = ()
    """Tokens such as [CLS], which the tokenizer adds to every text."""

    def __post_init__(self) -> None:
        if any(
            at is not None and not 0 <= at < len(self.vocabulary)
            for at in (self.padding, self.unknown, *self.marks)
        ):
            raise ValueError("a special token is not in the vocabulary")

    @staticmethod
    def of(vocabulary: Any, tokenizer: Any) -> "Words":
        if isinstance(vocabulary, Words):
            return vocabulary
        if vocabulary is None and not hasattr(tokenizer, "get_vocab"):
            raise OptionError("Give vocabulary= as well, so that token ids can be shown as words.")
        tokens = _listed(tokenizer.get_vocab() if vocabulary is None else vocabulary)
        # In capitals these are no words, though "pad" is one.
        lowered = [f"<{t.lower()}>" if t in ("PAD", "UNK", "OOV") else t.lower() for t in tokens]

        def special(attribute: str, usual: Sequence[str]) -> int | None:
            found = (lowered.index(token) for token in usual if token in lowered)
            declared = getattr(tokenizer, attribute, None)
            return next(found, None) if declared is None else int(declared)

        padding = special("pad_token_id", PADDING_TOKENS)
        unknown, left = (
            special("unk_token_id", UNKNOWN_TOKENS),
            getattr(tokenizer, "padding_side", "") == "left",
        )
        words = Words(tokens, padding, unknown, tokenizer is not None, left)
        with suppress(DataError):  # A tokenizer need not take an empty text.
            words = replace(
                words, marks=tuple(sorted(set(words.ids_of("", tokenizer)) - {padding}))
            )
        return words

    def padded_like(self, inputs: Any, pad_left: bool | None) -> "Words":
        """On the given side; or else on that of the ids, so that raw texts later look like them."""
        if pad_left is None and not as_texts(inputs):
            unread = is_lazy(inputs) or is_streamed(inputs)
            ids = (
                as_samples(inputs)[spread(len(inputs), PADDED_ROWS)] if unread else as_array(inputs)
            )
            if ids.ndim == 2 and ids.size:
                front, back = (ids[:, [0, -1]] == self.padding).sum(0)
                pad_left = bool(front > back) if front != back else None
        return self if pad_left is None else replace(self, pad_left=pad_left)

    def encode(self, texts: Sequence[str], tokenizer: Any, length: int | None) -> np.ndarray:
        """Ids, padded or cut to `length`; by default, to that of the longest text."""
        if self.own_tokenizer and tokenizer is None:
            raise DataError(
                "These rules read texts through a tokenizer. Pass it to load, or pass ids."
            )
        rows = [self.ids_of(text, tokenizer) for text in texts]
        longest = max(map(len, rows))
        length = length or min(max(longest, SHORTEST), LONGEST)
        if cut := sum(len(row) > length for row in rows):
            message = f"{cut:,} of {len(rows):,} texts were cut to their first {length} tokens"
            warnings.warn(
                f"{message}; the longest has {longest:,}.", TruncationWarning, stacklevel=2
            )
        if self.padding is None and min(map(len, rows)) < length:
            raise DataError("The vocabulary has no padding token. Name that token '<pad>'.")
        ids = np.full((len(rows), length), self.padding or 0, np.int64)
        for target, row in zip(ids, rows, strict=True):
            start = max(length - len(row), 0) * self.pad_left
            target[start : start + len(row)] = row[:length]
        return ids

    def require_known(self, ids: np.ndarray) -> None:
        if ids.ndim != 2 or ids.min() < 0 or ids.max() >= len(self.vocabulary) or (ids % 1).any():
            raise DataError(
                f"Each sample must be a row of token ids from 0 to {len(self.vocabulary) - 1:,}, "
                f"but the data has shape {ids.shape} and values from {ids.min()} to {ids.max()}."
            )

    def real(self, ids: np.ndarray) -> np.ndarray:
        """Which ids stand for words."""
        return ~np.isin(
            ids, [at for at in (self.padding, self.unknown, *self.marks) if at is not None]
        )

    def tokens(self, text: np.ndarray) -> list[str]:
        """The tokens of one text. Inside it, the padding id stands for a word that has no other."""
        used = np.flatnonzero(text != self.padding)
        first, last = (used[0], used[-1]) if len(used) else (len(text), -1)
        inside = range(first, len(text)) if self.pad_left else range(last + 1)
        blank = {self.unknown: UNKNOWN} | dict.fromkeys(self.marks, PADDING)
        return [
            (UNKNOWN if at in inside else PADDING)
            if token == self.padding
            else blank.get(token, self.vocabulary[token])
            for at, token in enumerate(text.tolist())
        ]

    def whole_words(self, tokens: Sequence[str], start: int, end: int) -> str:
        """A stretch of a text, widened to the ends of the words that it touches."""
        begins = [
            piece.startswith(" ") or not any(map(str.isalnum, piece))
            for piece in self._pieces(tokens)
        ]
        while start > 0 and not begins[start] and tokens[start - 1] != PADDING:
            start -= 1
        while end < len(tokens) and not begins[end]:
            end += 1
        return self.phrase(tokens[start:end])

    def shown(self, tokens: Sequence[str]) -> list[str]:
        """The pieces of a text that can be highlighted one by one. Padding takes up no room."""
        pieces = zip(tokens, self._pieces(tokens), strict=True)
        return ["" if token == PADDING else self._decoded(piece) for token, piece in pieces]

    def _decoded(self, text: str) -> str:
        if self._marker != BYTE_SPACE:
            return text
        return bytes(BYTES.get(char, ord(char) % 256) for char in text).decode(errors="replace")

    def _pieces(self, tokens: Sequence[str]) -> list[str]:
        """Tokens as they are written, each with a space in front if it begins a word."""
        if self._marker == "##":
            return [token[2:] if token.startswith("##") else f" {token}" for token in tokens]
        if not self._marker:
            return [f" {token}" for token in tokens]
        return [
            f" {t}" if t in (PADDING, UNKNOWN) else t.replace(self._marker, " ") for t in tokens
        ]

    def phrase(self, tokens: Sequence[str]) -> str:
        """
        >>> Words(("dull", "##ish", "so"), None, None).phrase(["so", "dull", "##ish"])
        'so dullish'
        """
        text = self._decoded("".join(self._pieces(tokens)))
        return text.strip() if self._marker != "##" or text[:1] in " " else f"-{text}"

    def ids_of(self, text: str, tokenizer: Any) -> list[int]:
        if tokenizer is None:
            return self._lookup(split_words(text, self._index))
        try:
            found = tokenizer(text) if callable(tokenizer) else tokenizer.encode(text)
        except Exception as error:
            raise DataError(f"The tokenizer fails on {text[:40]!r}: {first_line(error)}") from error
        found = found["input_ids"] if isinstance(found, Mapping) else getattr(found, "ids", found)
        found = np.ravel(found).tolist()
        return self._lookup(found) if found and isinstance(found[0], str) else found

    def _lookup(self, tokens: Sequence[str]) -> list[int]:
        fallback = self.padding if self.unknown is None else self.unknown
        ids = (self._index.get(token, fallback) for token in tokens)
        return [token for token in ids if token is not None]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {token: at for at, token in reversed(list(enumerate(self.vocabulary)))}

    @cached_property
    def _marker(self) -> str:
        """How the vocabulary marks parts of words, if it does."""
        for marker in ("##", BYTE_SPACE, "\u2581"):
            if 50 * sum(token.startswith(marker) for token in self.vocabulary) > len(
                self.vocabulary
            ):
                return marker
        return ""


def split_words(text: str, known: Mapping[str, int] | None = None) -> list[str]:
    """Words, in lower case and parted from the punctuation around them, unless `known` as they are.

    >>> split_words('Dull, "so" DULL... isn\\'t it?')
    ['dull', ',', '"', 'so', '"', 'dull', '.', '.', '.', "isn't", 'it', '?']
    """
    known = known or {}
    words = []
    for piece in text.split():
        parts = PUNCTUATION.match(piece) if len(piece) < 200 else None
        before, word, after = parts.groups() if parts else ("", piece, "")
        if piece in known or piece.lower() in known:
            before, word, after = "", piece, ""
        words += [*before, word if word in known else word.lower(), *after]
    return [word for word in words if word]


def as_texts(inputs: Any) -> list[str] | None:
    """The inputs as a list of strings, if that is what they are. A missing text is an empty one."""
    if getattr(inputs, "ndim", 1) != 1 or not (
        isinstance(inputs, list | tuple) or hasattr(inputs, "tolist")
    ):
        return None
    items = list(inputs) if isinstance(inputs, list | tuple) else inputs.tolist()
    if not any(isinstance(item, str) for item in items):
        return None
    return [
        item if isinstance(item, str) else "" if str(item) in ABSENT else str(item)
        for item in items
    ]


def _listed(vocabulary: Any) -> tuple[str, ...]:
    fault = (
        f"vocabulary must list the tokens by id, or map each token to an id below {MOST_TOKENS:,}."
    )
    listing = isinstance(vocabulary, Sized) and not isinstance(vocabulary, str)
    if not listing or not 0 < len(vocabulary) < MOST_TOKENS:
        raise OptionError(fault)
    if not isinstance(vocabulary, Mapping):
        return tuple(map(str, vocabulary))
    flipped = all(isinstance(value, str) for value in vocabulary.values())
    pairs = [(key, value) if flipped else (value, key) for key, value in vocabulary.items()]
    if not all(str(at).isdecimal() and int(at) < MOST_TOKENS for at, _ in pairs):
        raise OptionError(fault)
    by_id = {int(at): str(token) for at, token in pairs}
    # Keras counts words from 1, and leaves 0 for padding.
    return tuple(by_id.get(at, f"<unused {at}>" if at else "<pad>") for at in range(max(by_id) + 1))
