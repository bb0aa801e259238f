"""Finding words in a text in the exports, exactly as `rules/words.py` does.

Both write a text as its words with one space round each, in which a phrase is then a substring.
"""

import sys
from collections.abc import Iterable
from functools import cache
from string import ascii_lowercase, digits

from rulelens.rules.exports.sql_syntax import string
from rulelens.rules.feature import Feature
from rulelens.rules.words import MARK, RESPELLED, SINGLES, SPACES, Ranges, lowered, words_of

PYTHON = f'''\
# A word ends at one of the SPACES. Each of the SINGLES, such as "!", is a word by itself.
SPACES = {[list(own) for own in SPACES]}
SINGLES = {[list(own) for own in SINGLES]}
RESPELLED = str.maketrans({RESPELLED!a})
KINDS = {{}}


def _kind(char):
    if char not in KINDS:
        space, single = (any(a <= ord(char) <= b for a, b in own) for own in (SPACES, SINGLES))
        KINDS[char] = "space" if space else "single" if single else "letter"
    return KINDS[char]


def _spaced(text, reach=None):
    """The words in lower case, each between spaces. An apostrophe between letters is a letter."""
    text = " " + (text[:reach] if isinstance(text, str) else "").translate(RESPELLED).lower() + " "
    parts = []
    for before, char, after in zip(text, text[1:], text[2:]):
        inside = char == "'" and _kind(before) == _kind(after) == "letter"
        kind = "letter" if inside else _kind(char)
        parts.append(char if kind == "letter" else f" {{char}} " if kind == "single" else " ")
    return " " + " ".join(word for word in "".join(parts).split(" ") if word) + " "


'''
# A step of the query passes over these without looking at each.
PLAIN = string(f"{ascii_lowercase}{digits} ")


def needle(feature: Feature) -> str:
    return f" {' '.join(words_of(feature.phrase))} "


def sql_test(feature: Feature, words: str, has: bool) -> str:
    """`words` is the column that `sql_words` gave."""
    test = ("= 1" if has else "<> 1") if feature.first else "> 0" if has else "= 0"
    return f"INSTR({words}, {string(needle(feature))}) {test}"


def sql_words(cell: str, features: Iterable[Feature]) -> str:
    """The engines share no regular expressions, so a recursive query walks along the text."""
    char, rest = "SUBSTR(rest, 1, 1)", "SUBSTR(rest, 2)"
    text = f"COALESCE(CAST({cell} AS TEXT), '')"
    features = list(features)
    if reach := max(feature.reach for feature in features):
        text = f"SUBSTR({text}, 1, {reach:d})"
    for old, new in RESPELLED.items():
        text = f"REPLACE({text}, {string(old)}, {string(new)})"
    # SQLite's LOWER knows only ASCII. Other letters matter only if a tested word has them.
    letters = set("".join(map(needle, features)))
    cases = "".join(
        f"\n        WHEN {char} = {string(capital)} THEN {string(_apart(small))}"
        for capital, small in _capitals().items()
        if small in letters
    )
    plain = f"SUBSTR(rest, 2, LENGTH(rest) - 1 - LENGTH(LTRIM({rest}, {PLAIN})))"
    # In lower case, A and B are free to stand for the two sides of a space.
    return f"""(
    WITH RECURSIVE walk(done, rest) AS (
      SELECT CAST('' AS TEXT), ' ' || LOWER({text}) || ' '
      UNION ALL
      SELECT done || CASE
        WHEN {_within(char, SPACES)} THEN ' '
        WHEN {char} = '''' AND SUBSTR(done, -1) <> ' '
          AND NOT ({_within("SUBSTR(rest, 2, 1)", (*SPACES, *SINGLES))}) THEN {char}{cases}
        WHEN {_within(char, SINGLES)} THEN ' ' || {char} || ' '
        ELSE {char} END || {plain},
        LTRIM({rest}, {PLAIN})
      FROM walk WHERE rest <> ''
    )
    SELECT REPLACE(REPLACE(REPLACE(done, ' ', 'AB'), 'BA', ''), 'AB', ' ') FROM walk WHERE rest = ''
  )"""


def _apart(char: str) -> str:
    return f" {char} " if MARK.match(char) else char


def _within(char: str, ranges: Ranges) -> str:
    return " OR ".join(f"UNICODE({char}) BETWEEN {low} AND {high}" for low, high in ranges)


@cache
def _capitals() -> dict[str, str]:
    chars = map(chr, range(128, min(sys.maxunicode, 0x1FFFF)))
    return {char: lowered(char) for char in chars if char.lower() != char and char not in RESPELLED}
