"""Taking words out of a text, and putting others in."""

import re
from collections.abc import Collection, Iterable
from functools import reduce

from rulelens.rules.words import UNSPACED, WORD, lowered

# Between two words, or beside a character that is one by itself.
GAP = re.compile(rf"\s+|(?<={UNSPACED.pattern})")


def without(text: str, places: Iterable[tuple[int, int]]) -> str:
    """The rest closes up, but two words never become one.

    >>> without("a dull film, dull", [(2, 6), (13, 17)]), without("so-so", [(2, 3)])
    ('a film,', 'so so')
    """
    for start, end in sorted(places, reverse=True):
        text = _joined(text[:start], text[end:])
    return text


def with_phrase(text: str, phrase: str, share: float) -> str:
    """Put in after this share of its words.

    >>> with_phrase("a film", "dull", 0.5), with_phrase("好看", "不", 0)
    ('a dull film', '不好看')
    """
    gaps = sorted({0, len(text), *(gap.start() for gap in GAP.finditer(text))})
    at = gaps[min(int(share * len(gaps)), len(gaps) - 1)]
    return _joined(_joined(text[:at], phrase), text[at:])


def rewritten(text: str, gained: Iterable[str], lost: Collection[str]) -> str:
    """Without some single words, and with others at its end.

    >>> rewritten("Late, and late again", ["refund"], {"late"})
    ', and again refund'
    """
    found = WORD.finditer(lowered(text)) if lost else ()
    return reduce(_joined, gained, without(text, (own.span() for own in found if own[0] in lost)))


def _joined(front: str, back: str) -> str:
    front, back = front.rstrip(" "), back.lstrip(" ")
    close = not (front and back) or (UNSPACED.match(front[-1]) and UNSPACED.match(back[0]))
    return front + back if close else f"{front} {back}"
