"""Parting a text into words, for a network that has a vocabulary and no tokenizer."""

import html
import re
import unicodedata
from collections.abc import Collection

# Marks that count as words even where the vocabulary lacks them. Any other is then left out.
USUAL_MARKS = '.,!?;:()"'
AROUND = re.compile(r'^([("]*)(.*?)([.,!?;:)"]*)$', re.DOTALL)
# That pattern takes quadratic time.
LONGEST_WORD = 200
# For a text with "a" for each letter and "0" for each digit. isn't, well-made and 3.5 are words.
WORD_OR_MARK = re.compile(r"(?:[a0]|(?<=[a0])[-'_](?=[a0])|(?<=0)[.,:/](?=0))+|--+|.")
ADDRESS = re.compile(r"\w@\w|://|^www\.")
TAG = re.compile(
    r"</?(?:br|p|div|span|b|i|u|em|strong|a|hr|li|ul|ol|h[1-6])(?:\s[^<>]{0,200})?/?>", re.I
)
JOINERS = "\u200c\u200d"
ENTITY = re.compile(r"&#?\w+;")
TYPED = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u00b4\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033", '"')
    | dict.fromkeys("\u2013\u2014\u2015", "--")
    | dict.fromkeys("\u2010\u2011\u2012\u2212", "-")
    # Soft hyphens, byte order marks and the like do not show, and part no words.
    | dict.fromkeys("\u00ad\ufeff\u2060\u200e\u200f\ufe0f", "")
    | {"\u200b": " "}
)


def split_words(text: str, known: Collection[str] = ()) -> list[str]:
    """Words, in lower case and parted from their punctuation, unless `known` as they are.

    >>> split_words('Dull, "so" DULL... isn\\'t it?')
    ['dull', ',', '"', 'so', '"', 'dull', '.', '.', '.', "isn't", 'it', '?']
    >>> split_words("good,bad<br />3.5 stars")
    ['good', ',', 'bad', '3.5', 'stars']
    """
    # A vocabulary with pieces of tags was made from texts that kept them.
    if "<" in text and "<br" not in known and "/><br" not in known:
        text = TAG.sub(lambda tag: f" {tag[0]} " if tag[0] in known else " ", text)
    return [word for piece in text.split() for word in _words(piece, known) if word]


def plain(text: str) -> str:
    """As it would be typed on a keyboard."""
    if "&" in text:
        text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text if text.isascii() else unicodedata.normalize("NFKC", text.translate(TYPED))


def _words(piece: str, known: Collection[str], retyped: bool = False) -> list[str]:
    """Each step is taken only if the one before gave no known word."""
    if piece in known or piece.lower() in known or (piece.isalnum() and piece.isascii()):
        return [_cased(piece, known)]
    parts = AROUND.match(piece) if len(piece) < LONGEST_WORD else None
    before, word, after = parts.groups() if parts else ("", piece, "")
    if _cased(word, known) in known:
        return [*before, _cased(word, known), *after]
    if not retyped and (typed := plain(piece)) != piece:
        return [word for part in typed.split() for word in _words(part, known, retyped=True)]
    return [*before, *_inner_words(word, known), *after]


def _inner_words(word: str, known: Collection[str]) -> list[str]:
    if ADDRESS.search(word):
        return [word.lower()]
    kinds = "".join(map(_kind, word))
    parts = [_cased(word[slice(*found.span())], known) for found in WORD_OR_MARK.finditer(kinds)]
    if not known:
        return parts
    if not any(part in known and part not in USUAL_MARKS for part in parts):
        return [word.lower()]
    return [
        part for part in parts if part in known or part in USUAL_MARKS or _kind(part[0]) in "a0"
    ]


def _cased(word: str, known: Collection[str]) -> str:
    return word if word in known else word.lower()


def _kind(char: str) -> str:
    """Unlike `isalpha`, this counts accents and the vowel signs of Indian scripts as letters."""
    letter = unicodedata.category(char)[0] in "LMN" or char in JOINERS
    return "0" if char.isdigit() else "a" if letter else char
