"""What a word is. Rules, their exports and the report all read a text in this one way.

A word is a run of characters that are neither spaces nor marks, and may have apostrophes inside
it. A mark, such as "!" or an emoji, is a word by itself, and so is each character of a script that
is written without spaces. Letter case does not count, nor the shape of an apostrophe. A text has a
phrase if it has the phrase's words one after another.

Characters are told apart by ranges of code points, not by Unicode's tables, which SQLite lacks and
which differ from one Python to the next.
"""

import re
from collections.abc import Iterable, Sequence

Ranges = Sequence[tuple[int, int]]
Words = tuple[str, ...]

# With the control characters, and those of no width.
SPACES: Ranges = (
    (0x00, 0x20), (0x7F, 0xA0), (0x2000, 0x200B), (0x200E, 0x200F), (0x2028, 0x202F),
    (0x205F, 0x206F), (0x3000, 0x3000), (0xFE00, 0xFE0F), (0xFEFF, 0xFEFF),
)  # fmt: skip
# ASCII and Latin-1; Armenian, Arabic, Indian and Ethiopic stops; symbols; wide forms; emoji.
MARKS: Ranges = (
    (0x21, 0x2F), (0x3A, 0x40), (0x5B, 0x5E), (0x60, 0x60), (0x7B, 0x7E), (0xA1, 0xA9),
    (0xAB, 0xB4), (0xB6, 0xB9), (0xBB, 0xBF), (0xD7, 0xD7), (0xF7, 0xF7), (0x589, 0x589),
    (0x60C, 0x60C), (0x61B, 0x61F), (0x6D4, 0x6D4), (0x964, 0x965), (0x1361, 0x1368),
    (0x2010, 0x2027), (0x2030, 0x205E), (0x20A0, 0x2125), (0x212C, 0x2BFF), (0x3001, 0x303F),
    (0xFF01, 0xFF0F), (0xFF1A, 0xFF20), (0xFFFD, 0xFFFD), (0x1F000, 0x1FAFF),
)  # fmt: skip
# Chinese and Japanese, where a character means something by itself.
IDEOGRAPHS: Ranges = ((0x3040, 0x30FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF))
# Thai, Lao, Tibetan, Burmese and Khmer, where it does not.
UNSPACED_LETTERS: Ranges = ((0xE00, 0x109F), (0x1780, 0x17FF))
SINGLES: Ranges = (*MARKS, *IDEOGRAPHS, *UNSPACED_LETTERS)
# Replaced before a text is put in lower case. The curly apostrophe; the dotted I, whose small form
# would be two characters; and the sigmas, whose small form would depend on their place.
RESPELLED = {"\u2019": "'", "\u0130": "i", "\u03a3": "\u03c3", "\u03c2": "\u03c3"}


def among(*groups: Ranges) -> str:
    """The inside of a character class. Python's and JavaScript's patterns both take it."""
    return "".join(f"{_spelled(a)}-{_spelled(b)}" for ranges in groups for a, b in ranges)


def _spelled(code: int) -> str:
    return f"\\u{code:04x}" if code < 0x10000 else chr(code)


_RUN = f"[^{among(SPACES, SINGLES)}]+"
WORD = re.compile(f"{_RUN}(?:'{_RUN})*|[^{among(SPACES)}]")
MARK = re.compile(f"[{among(MARKS)}]")
UNSPACED = re.compile(f"[{among(IDEOGRAPHS, UNSPACED_LETTERS)}]")


def lowered(text: str) -> str:
    """Each character stays in its place."""
    for old, new in () if text.isascii() else RESPELLED.items():
        text = text.replace(old, new)
    return text.lower()


def words_of(text: str) -> Words:
    """
    >>> words_of("Isn't it 'well-made'? Très!")
    ("isn't", 'it', "'", 'well', '-', 'made', "'", '?', 'très', '!')
    """
    return tuple(WORD.findall(lowered(text)))


def within(text: str, reach: int) -> str:
    """The part that counts: so many characters, or all of it if that is zero."""
    return text[: reach or None]


def places(text: str, phrase: Words, first: bool = False) -> list[tuple[int, int]]:
    """The characters from and to which the text has the phrase; with `first`, at its start.

    >>> places("A gem, a GEM.", ("a", "gem"))
    [(0, 5), (7, 12)]
    """
    if phrase[0] not in (text := lowered(text)):
        return []
    found = list(WORD.finditer(text))
    begins = starts(tuple(word[0] for word in found), phrase, first)
    return [(found[at].start(), found[at + len(phrase) - 1].end()) for at in begins]


def starts(words: Words, phrase: Words, first: bool = False) -> list[int]:
    """The numbers of the words at which the phrase begins."""
    tried = range(1 if first else len(words))
    return [at for at in tried if words[at : at + len(phrase)] == phrase]


def written(words: Iterable[str]) -> str:
    """A phrase as it is printed. `words_of` gives its words back.

    >>> written(["a", "well", "-", "made"]), written("好看")
    ('a well-made', '好看')
    """
    text = ""
    for word in words:
        close = "-" in (word, text[-1:]) or UNSPACED.match(word) or UNSPACED.match(text[-1:])
        text += word if close or not text else f" {word}"
    return re.sub(r"(?<=\w)\u03c3\b", "\u03c2", text)
