"""Texts as token ids, and token ids as words."""

import warnings
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np

from rulelens.data.texts.encodings import IDS, MASK, TYPES, Encoding
from rulelens.data.texts.splitting import plain, split_words
from rulelens.errors import DataError, OptionError, TruncationWarning
from rulelens.runtime.foreign import reported_as
from rulelens.runtime.limits import require_memory

PADDING, UNKNOWN = "<padding>", "<unknown>"
PADDING_TOKENS = ("<pad>", "[pad]", "<padding>", "_pad", "pad_token", "")
UNKNOWN_TOKENS = ("<unk>", "[unk]", "<oov>", "[oov]", "<unknown>", "_unk")
# Without a given length, texts are padded no further. A filter needs a few tokens in the shortest.
LONGEST, SHORTEST = 512, 8
MOST_TOKENS = 2_000_000
MOSTLY = 0.75
ABSENT = ("None", "nan", "<NA>")
# Byte-level vocabularies spell the bytes that do not print as the characters from 256 on.
UNPRINTED = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
BYTES = {chr(256 + at): byte for at, byte in enumerate(UNPRINTED)}
BYTE_SPACE = chr(256 + 32)


@dataclass(frozen=True)
class Vocabulary:
    """A model's vocabulary, in the order of its ids."""

    vocabulary: tuple[str, ...]
    padding: int | None
    unknown: int | None
    own_tokenizer: bool = False
    """Whether texts need the user's tokenizer, which a rule file cannot hold."""
    pad_left: bool = False
    marks: tuple[int, ...] = ()
    """Tokens such as [CLS], which the tokenizer adds to every text."""
    opening: int = 0
    closing: int = 0
    """So many marks begin and end each text. They stay when it is cut."""
    cut_left: bool = False

    def __post_init__(self) -> None:
        if not all(0 <= at < len(self.vocabulary) for at in self._special):
            raise ValueError("a special token is not in the vocabulary")

    @staticmethod
    def of(vocabulary: Any, tokenizer: Any) -> "Vocabulary":
        if isinstance(vocabulary, Vocabulary):
            return vocabulary
        if vocabulary is None and not hasattr(tokenizer, "get_vocab"):
            raise OptionError("Give vocabulary= as well, so that token ids can be shown as words.")
        tokens = _listed(tokenizer.get_vocab() if vocabulary is None else vocabulary)
        # In capitals these are no words, though "pad" is one.
        lowered = [f"<{t.lower()}>" if t in ("PAD", "UNK", "OOV") else t.lower() for t in tokens]

        # A tokenizer.json keeps these in dicts, and transformers in attributes.
        pads, cuts = (_settings(tokenizer, name) for name in ("padding", "truncation"))

        def special(declared: Any, usual: Sequence[str]) -> int | None:
            found = (lowered.index(token) for token in usual if token in lowered)
            return next(found, None) if declared is None else int(declared)

        words = Vocabulary(
            tokens,
            special(getattr(tokenizer, "pad_token_id", pads.get("pad_id")), PADDING_TOKENS),
            special(getattr(tokenizer, "unk_token_id", None), UNKNOWN_TOKENS),
            own_tokenizer=tokenizer is not None,
            pad_left=getattr(tokenizer, "padding_side", pads.get("direction")) == "left",
            cut_left=getattr(tokenizer, "truncation_side", cuts.get("direction")) == "left",
        )
        opening, closing = words.frame(tokenizer)
        marks = tuple(sorted({*opening, *closing} - {words.padding}))
        return replace(words, marks=marks, opening=len(opening), closing=len(closing))

    def frame(self, tokenizer: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """What the tokenizer puts before and after every text."""
        word = next((token for token in reversed(self.vocabulary) if token.isalpha()), "a")
        with suppress(DataError):  # A tokenizer need not take an empty text.
            empty, full = (self.encoding(text, tokenizer).tokens for text in ("", word))
            shared = sum(1 for _ in takewhile(bool, map(eq, empty, full)))
            return empty[:shared], empty[shared:]
        return (), ()

    def fits(self, tokenizer: Any) -> bool:
        """Whether the tokenizer, if it lists its tokens, gives them these ids."""
        listed = tokenizer.get_vocab() if hasattr(tokenizer, "get_vocab") else {}
        same = sum(self.vocabulary[at : at + 1] == (token,) for token, at in listed.items())
        # A vocabulary may spell a few special tokens in its own way.
        return same >= MOSTLY * min(len(listed), len(self.vocabulary))

    def encode(self, texts: Sequence[str], tokenizer: Any, length: int | None) -> np.ndarray:
        """Ids, padded or cut to `length`; by default, to that of the longest text."""
        found = self.encodings(texts, tokenizer)
        longest = max(text.width for text in found)
        return self.laid_out(found, length or min(max(longest, SHORTEST), LONGEST))

    def encodings(self, texts: Sequence[str], tokenizer: Any) -> list[Encoding]:
        if self.own_tokenizer and tokenizer is None:
            raise DataError(
                "These rules read texts through a tokenizer. Pass it to load, or pass ids."
            )
        return [self.encoding(text, tokenizer) for text in texts]

    def encoding(self, text: str, tokenizer: Any, pair: str | None = None) -> Encoding:
        if tokenizer is None:
            return Encoding(self._lookup(split_words(text, self._index)))
        with reported_as(DataError, f"The tokenizer fails on {text[:40]!r}"):
            call = tokenizer if callable(tokenizer) else tokenizer.encode
            # transformers would log that a long text is going to fail, though it will be cut.
            quiet = {"verbose": False} if hasattr(tokenizer, "model_max_length") else {}
            found = call(text, **quiet) if pair is None else call(text, pair, **quiet)
        if hasattr(found, "type_ids") and not isinstance(found, Mapping):
            # These always have types, also for models that were never given any.
            types = found.type_ids if any(found.type_ids) else None
            return Encoding.of(found.ids, found.attention_mask, types)
        if isinstance(found, Mapping) and (MASK in found or TYPES in found):
            return Encoding.of(found[IDS], found.get(MASK), found.get(TYPES))
        ids = np.ravel(found[IDS] if isinstance(found, Mapping) else getattr(found, "ids", found))
        if ids.dtype.kind in "UO":
            return Encoding(self._lookup(ids.tolist()))
        return Encoding.stripped(ids, self.padding)

    def laid_out(self, texts: Sequence[Encoding], length: int) -> np.ndarray:
        """Padded or cut to `length`."""
        sizes = [len(text.tokens) for text in texts]
        if cut := sum(size > length for size in sizes):
            end = "last" if self.cut_left else "first"
            message = f"{cut:,} of {len(texts):,} texts were cut to their {end} {length} tokens"
            warnings.warn(
                f"{message}; the longest has {max(sizes):,}.", TruncationWarning, stacklevel=2
            )
        rows = [
            text.ids
            if text.width == length and text.padding == self.padding
            else self.cut(text.tokens, length)
            for text in texts
        ]
        return padded(rows, length, self.padding, self.pad_left)

    def cut(self, tokens: tuple[int, ...], length: int) -> tuple[int, ...]:
        """At most so many tokens, with marks such as [CLS] and [SEP] in their places."""
        if len(tokens) <= length:
            return tokens
        front = self.opening if self.cut_left else length - self.closing
        front = min(max(front, 0), length)
        return tokens[:front] + tokens[len(tokens) - length + front :]

    def require_known(self, ids: np.ndarray) -> None:
        if ids.ndim != 2 or ids.min() < 0 or ids.max() >= len(self.vocabulary) or (ids % 1).any():
            raise DataError(
                f"Each sample must be a row of token ids from 0 to {len(self.vocabulary) - 1:,}, "
                f"but the data has shape {ids.shape} and values from {ids.min()} to {ids.max()}."
            )

    def real(self, ids: np.ndarray) -> np.ndarray:
        """Which ids stand for words."""
        # Much quicker than np.isin on a single text, as edits ask.
        return (np.asarray(ids)[..., None] != np.asarray(self._special)).all(-1)

    @property
    def _special(self) -> list[int]:
        return [at for at in (self.padding, self.unknown, *self.marks) if at is not None]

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
        >>> Vocabulary(("dull", "##ish", "so"), None, None).phrase(["so", "dull", "##ish"])
        'so dullish'
        """
        text = self._decoded("".join(self._pieces(tokens)))
        return text.strip() if self._marker != "##" or text[:1] in " " else f"-{text}"

    def ids_of(self, text: str, tokenizer: Any) -> list[int]:
        return list(self.encoding(text, tokenizer).tokens)

    def phrase_ids(self, phrase: str, tokenizer: Any) -> tuple[int, ...]:
        """As inside a text: without marks, and after a space where that is part of a token."""
        ids = self.ids_of(" " * (self._marker == BYTE_SPACE) + phrase.strip(), tokenizer)
        return tuple(ids[self.opening : len(ids) - self.closing])

    def _lookup(self, tokens: Sequence[str]) -> tuple[int, ...]:
        fallback = self.padding if self.unknown is None else self.unknown
        ids = (self._index.get(token, fallback) for token in tokens)
        return tuple(token for token in ids if token is not None)

    @cached_property
    def _index(self) -> dict[str, int]:
        """Each token's id; also under its plain spelling, unless another token has that."""
        own = {token: at for at, token in reversed(list(enumerate(self.vocabulary)))}
        return {plain(token): at for token, at in own.items() if token[:1].isalpha()} | own

    @cached_property
    def _marker(self) -> str:
        """How the vocabulary marks parts of words, if it does."""
        markers = ("##", BYTE_SPACE, "\u2581")
        counts = {m: sum(token.startswith(m) for token in self.vocabulary) for m in markers}
        return next((m for m in markers if 50 * counts[m] > len(self.vocabulary)), "")


def padded(
    rows: Sequence[Sequence[int]], length: int, padding: int | None, left: bool
) -> np.ndarray:
    if padding is None and min(map(len, rows)) < length:
        raise DataError("The vocabulary has no padding token. Name that token '<pad>'.")
    require_memory(8 * len(rows) * length, f"{len(rows):,} texts of up to {length:,} tokens")
    ids = np.full((len(rows), length), padding or 0, np.int64)
    for target, row in zip(ids, rows, strict=True):
        start = (length - len(row)) * left
        target[start : start + len(row)] = row
    return ids


def as_texts(inputs: Any) -> list[str] | None:
    """The inputs as a list of strings, if that is what they are. A missing text is an empty one."""
    if getattr(inputs, "ndim", 1) != 1 or not (
        isinstance(inputs, list | tuple) or hasattr(inputs, "tolist")
    ):
        return None
    items = list(inputs) if isinstance(inputs, list | tuple) else inputs.tolist()
    absent = (not hasattr(item, "__len__") and str(item) in ABSENT for item in items)
    if not (any(isinstance(item, str) for item in items) or (items and all(absent))):
        return None
    return [
        item if isinstance(item, str) else "" if str(item) in ABSENT else str(item)
        for item in items
    ]


def _settings(tokenizer: Any, name: str) -> Mapping[str, Any]:
    found = getattr(tokenizer, name, None)
    return found if isinstance(found, Mapping) else {}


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
