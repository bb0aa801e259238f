"""A test of a descriptor in plain words. There are three kinds: degrees, things and counts.

Each is given the direction of the test, its threshold, and the share of the training images that
lie below the threshold. That is counted `finely` where two thresholds would read alike.
"""

import math
import re
from dataclasses import dataclass

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SEVERAL = 2


@dataclass(frozen=True)
class Degree:
    """What every image has more or less of. It is only ever compared, since "dark" alone would be
    false of the darkest images in a pale set."""

    higher: str
    """Such as "brighter in the four corners"."""
    lower: str
    subject: str = ""
    """Such as "the dark shape is", where it is not the image that is compared."""

    def words(self, above: bool, threshold: float, share: float, finely: bool) -> str:
        """Never with "not": "not smaller than 9 in 10" is read as "among the largest tenth"."""
        side, beaten = (self.higher, share) if above else (self.lower, 1 - share)
        if self.subject:
            return f"{self.subject} {side} than in {images(beaten, finely)}"
        return f"{side} than {images(beaten, finely)}"


@dataclass(frozen=True)
class Thing:
    """What an image may lack. The value is then 0, and otherwise at least `least`."""

    name: str
    """Such as "closed loop in the upper half"."""
    least: float
    more: str = "stronger"
    less: str = "weaker"

    def words(self, above: bool, threshold: float, share: float, finely: bool) -> str:
        one = f"{'an' if self.name[0] in 'aeiou' else 'a'} {self.name}"
        if threshold <= self.least:
            return one if above else f"no {self.name}"
        if above:
            return f"{one} ({self.more} than in {images(share, finely)})"
        return f"no {self.name} (or {self.less} than in {images(1 - share, finely)})"


@dataclass(frozen=True)
class Count:
    """A whole number, which needs no comparison. It is 0 unless there are several."""

    noun: str
    arranged: str = ""
    """How two or more of them lie, such as " side by side"."""

    def words(self, above: bool, threshold: float, share: float, finely: bool) -> str:
        count = max(math.ceil(threshold), SEVERAL)
        number = NUMBERS[count] if count < len(NUMBERS) else count
        return f"{'at least' if above else 'fewer than'} {number} {self.noun}s{self.arranged}{{at}}"


Wording = Degree | Thing | Count


def placed(words: str, where: str) -> str:
    """Fill in the place. The whole image has no words, and then what leads up to them goes too.

    >>> placed("darker{at}", "at the top"), placed("a tip{, at}", "")
    ('darker at the top', 'a tip')
    """
    return re.sub(r"\{(.*?)at\}", lambda gap: where and f"{gap[1] or ' '}{where}", words)


def images(share: float, finely: bool = False) -> str:
    """A share in round numbers, which are never all or none.

    >>> images(0.88), images(0.1), images(0.96), images(0.004)
    ('9 images in 10', '1 image in 10', '96 images in 100', '4 images in 1,000')
    >>> images(0.52), images(0.52, finely=True)
    ('half the images', '52 images in 100')
    """
    rarer = min(share, 1 - share)
    whole = 10 if rarer >= 0.08 and not finely else 100 if rarer >= 0.008 else 1000
    count = min(max(round(share * whole), 1), whole - 1)
    if (count, whole) == (5, 10):
        return "half the images"
    return f"{count} image{'s' * (count > 1)} in {whole:,}"
