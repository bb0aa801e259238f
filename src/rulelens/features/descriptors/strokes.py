"""Strokes and thin lines. They differ from both their sides, and an edge from only one."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from rulelens.features.descriptors.family import Family, Measure, at_least, sum_of
from rulelens.features.descriptors.figures import TONES, Tone, figure, ink
from rulelens.features.descriptors.planes import Planes, shifter, smoothed, sums
from rulelens.features.descriptors.regions import BOXES, LARGE, Place
from rulelens.features.descriptors.wording import Thing

# A stroke stands out from both its flanks by this share of the figure's contrast.
LEAST_STROKE = 0.15
# It has a direction if that fits this well beside the best, so one that lies between two has both.
NEARLY_BEST = 0.85
# With fewer pixels of its middle line in a place, it only touches that, or is the turn of a bend.
LEAST_LENGTH = 2
# A thin line, such as a hair, is seen from this share of the range from black to white.
LEAST_LINE = 0.04
# Shorter ones, in sides of the image and all together, turn up in any texture.
LEAST_LINES = 0.15

# For each direction: its words, a step along it, one across it, and how many of those lead to the
# flank of a thin stroke and of a thick one.
DIRECTIONS = {
    "horizontal": ("horizontal stroke", (0, 1), (1, 0), (3, 4)),
    "vertical": ("vertical stroke", (1, 0), (0, 1), (3, 4)),
    "rising": ("stroke slanting like /", (-1, 1), (1, 1), (2, 3)),
    "falling": ("stroke slanting like \\", (1, 1), (-1, 1), (2, 3)),
}


def strokes(planes: Planes, tone: Tone) -> dict[str, np.ndarray]:
    """For each direction, the middle lines of strokes that run so for five pixels."""
    plane = smoothed(planes.once(ink, tone))
    at, fits, crests = shifter(plane, 4, continued=False), {}, {}
    for direction, (_, (down, right), (y, x), (near, far)) in DIRECTIONS.items():
        faintest = reduce(np.minimum, [at(n * down, n * right) for n in range(-2, 3)])
        flanks = [
            np.minimum(at(n * near * y, n * near * x), at(n * far * y, n * far * x))
            for n in (1, -1)
        ]
        fits[direction] = faintest - np.maximum(*flanks)
        # A slanting stroke has one pixel of middle line in each row, like a vertical one.
        y = 0 if x else y
        crests[direction] = (plane >= at(y, x)) & (plane > at(-y, -x))
    enough = np.maximum(reduce(np.maximum, fits.values()) * NEARLY_BEST, LEAST_STROKE)
    # A dot fits all directions alike.
    worst = reduce(np.minimum, fits.values())
    enough = np.maximum(enough, worst + LEAST_STROKE)
    inked = planes.once(figure, tone)
    return {way: _joined((fit >= enough) & crests[way] & inked) for way, fit in fits.items()}


def _joined(mask: np.ndarray) -> np.ndarray:
    """Without lone pixels, which are the corners of other strokes."""
    at = shifter(mask, 1, continued=False)
    around = [at(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
    return mask & reduce(np.logical_or, around)


def _stroke(planes: Planes, tone: Tone, direction: str) -> np.ndarray:
    return planes.once(strokes, tone)[direction]


def _thin_lines(planes: Planes, tone: Tone) -> np.ndarray:
    """The pixels that stand out from both flanks, as do their neighbours along some direction."""
    plane = planes.fine if tone == "bright" else -planes.fine
    at, lowered = shifter(plane, 4), plane - np.float32(LEAST_LINE)
    found = np.zeros(plane.shape, bool)
    for _, (down, right), (y, x), _ in DIRECTIONS.values():
        # With near flanks alone, the gap between two dark lines would be a bright one. Of two far
        # ones either will do, since the next line may lie on the other.
        far = [np.minimum(at(3 * n * y, 3 * n * x), at(4 * n * y, 4 * n * x)) for n in (1, -1)]
        flanks = reduce(np.maximum, [at(2 * y, 2 * x), at(-2 * y, -2 * x), *far])
        crest = shifter(lowered >= flanks, 3)
        found |= reduce(np.logical_and, [crest(n * down, n * right) for n in range(-3, 4)])
    return found


def _length_of_lines(tone: Tone) -> Measure:
    def measure(planes: Planes, places: Sequence[Place]) -> np.ndarray:
        lines = planes.once(_thin_lines, tone)
        return sums(lines, places) / math.sqrt(math.prod(lines.shape[:2]))

    return at_least(LEAST_LINES, measure)


def _families(tone: Tone) -> Iterator[Family]:
    for direction, (name, *_) in DIRECTIONS.items():
        yield Family(
            f"{tone}_{direction}_stroke",
            at_least(LEAST_LENGTH, sum_of(_stroke, tone, direction)),
            BOXES,
            Thing(f"{tone} {name}{{at}}", LEAST_LENGTH, "more of it", "less of it"),
            f"{tone} strokes",
        )
    yield Family(
        f"thin_{tone}_lines",
        _length_of_lines(tone),
        LARGE,
        Thing(f"thin {tone} line{{at}}", LEAST_LINES, "more of them", "fewer"),
        "shading",
    )


FAMILIES = tuple(family for tone in TONES for family in _families(tone))
