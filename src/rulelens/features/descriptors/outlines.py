"""What the outline of a crisp figure has: loops, hollows and tips."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from rulelens.features.descriptors.family import Family, Measure, at_least, peak_of, sum_of
from rulelens.features.descriptors.figures import TONES, Tone, figure, holes
from rulelens.features.descriptors.planes import Planes, shifter
from rulelens.features.descriptors.regions import BOXES, COLUMNS, ROWS, WHOLE, Place
from rulelens.features.descriptors.wording import SEVERAL, Count, Thing

# In pixels of about 28 x 28. Less is a pinhole, or a dent in the side of a stroke.
LEAST_LOOP, LEAST_HOLLOW = 2, 3
# For each side: the axis that leads to it, and the way along that from it.
SIDES = {"top": (0, 1), "bottom": (0, -1), "left": (1, 1), "right": (1, -1)}
# The pixels about four steps from one, in order round it.
QUARTER = ((0, 4), (1, 4), (2, 3), (3, 3), (3, 2), (4, 1))
HALF_RING = QUARTER + tuple((right, -down) for down, right in QUARTER)
RING = HALF_RING + tuple((-down, -right) for down, right in HALF_RING)
# Seen from a tip, the figure fills one arc of the ring, of at most 105 degrees.
WIDEST_TIP = 7
POINTING = {"up": "top", "down": "bottom", "left": "left", "right": "right"}


def _loops(planes: Planes, tone: Tone) -> np.ndarray:
    """The area inside each loop, at its centre. A large one reaches into places where it is not."""
    mask = planes.once(figure, tone)
    labels = holes(mask)
    pixels = np.flatnonzero(labels)
    _, owners, areas = np.unique(labels.ravel()[pixels], return_inverse=True, return_counts=True)
    image, row, column = (
        np.rint(np.bincount(owners, along) / areas).astype(int)
        for along in np.unravel_index(pixels, labels.shape)
    )
    found = np.zeros(mask.shape, np.float32)
    np.maximum.at(found, (row, column, image), areas * (areas >= LEAST_LOOP))
    return found


def _is_loop(planes: Planes, tone: Tone) -> np.ndarray:
    return planes.once(_loops, tone) > 0


def _walls(planes: Planes, tone: Tone) -> dict[str, np.ndarray]:
    """For each side, the pixels from which a straight line to it meets the figure."""
    walls = {}
    for side, (axis, way) in SIDES.items():
        walls[side] = planes.once(figure, tone).copy()
        for before, line in pairwise(walls[side].swapaxes(0, axis)[::way]):
            line |= before
    return walls


def _hollow(planes: Planes, tone: Tone, opening: str) -> np.ndarray:
    walls = planes.once(_walls, tone)
    one, two, three = (wall for side, wall in walls.items() if side != opening)
    hollow = one & two & three & ~walls[opening]
    # Without its outermost layer, a long, shallow dent is nothing.
    return hollow & np.roll(hollow, SIDES[opening][1], SIDES[opening][0])


def _tips(planes: Planes, tone: Tone) -> dict[str, np.ndarray]:
    """The ends of strokes, and sharp corners. One that points aslant points two ways."""
    mask = planes.once(figure, tone)
    at = shifter(mask.view(np.int8), 4)
    ring = [at(*step) for step in RING]
    filled, arcs = np.zeros((2, *mask.shape), np.int8)
    behind = np.zeros((2, *mask.shape), np.int8)
    for index, (pixel, (down, right)) in enumerate(zip(ring, RING, strict=True)):
        filled += pixel
        arcs += pixel > ring[index - 1]
        behind[0] += pixel * np.int8(down)
        behind[1] += pixel * np.int8(right)
    tips = mask & (arcs == 1) & (filled <= WIDEST_TIP)
    # Within 56 degrees of the direction.
    return {
        side: tips & (3 * way * behind[axis] > 2 * np.abs(behind[1 - axis]))
        for side, (axis, way) in SIDES.items()
    }


def _tip(planes: Planes, tone: Tone, pointing: str) -> np.ndarray:
    return planes.once(_tips, tone)[POINTING[pointing]]


def _any_tip(planes: Planes, tone: Tone) -> np.ndarray:
    return np.logical_or.reduce(list(planes.once(_tips, tone).values()))


def _crossings(tone: Tone, axis: int) -> Measure:
    """The most separate runs of the figure along any one line of a place."""

    def measure(planes: Planes, places: Sequence[Place]) -> np.ndarray:
        mask = planes.once(figure, tone)
        boxes = [place.slices(*mask.shape[:2])[0] for place in places]
        lines = mask.swapaxes(0, axis)
        runs = (lines[1:] > lines[:-1]).sum(0, np.int32) + lines[0]
        # A count must hold on two lines side by side, or a jagged edge would add to it.
        runs = np.minimum(runs, np.maximum(np.roll(runs, 1, 0), np.roll(runs, -1, 0)))
        return np.array([runs[box[1 - axis]].max(0) for box in boxes])

    return at_least(SEVERAL, measure)


def _families(tone: Tone) -> Iterator[Family]:
    needs = f"{tone} outline"
    yield Family(
        f"{tone}_loop",
        peak_of(_loops, tone),
        BOXES,
        Thing(f"closed {tone} loop{{, with its middle at}}", LEAST_LOOP, "larger", "smaller"),
        needs,
    )
    wording = Count(f"closed {tone} loop")
    yield Family(
        f"{tone}_loop_count", at_least(SEVERAL, sum_of(_is_loop, tone)), (WHOLE,), wording, needs
    )
    for side in SIDES:
        yield Family(
            f"{tone}_hollow_to_{side}",
            at_least(LEAST_HOLLOW, sum_of(_hollow, tone, side)),
            BOXES,
            Thing(
                f"hollow in the {tone} shape, open to the {side}{{, at}}",
                LEAST_HOLLOW,
                "more of it",
                "less of it",
            ),
            needs,
        )
    for way in POINTING:
        tip = Thing(f"{tone} tip pointing {way}{{, at}}", 1)
        yield Family(f"{tone}_tip_{way}", peak_of(_tip, tone, way), BOXES, tip, needs)
    yield Family(
        f"{tone}_tip", peak_of(_any_tip, tone), BOXES, Thing(f"{tone} tip{{at}}", 1), needs
    )
    for key, axis, places, way in (
        ("across", 1, ROWS, "side by side"),
        ("down", 0, COLUMNS, "one above another"),
    ):
        wording = Count(f"{tone} stroke", f" {way}")
        yield Family(
            f"{tone}_strokes_{key}", _crossings(tone, axis), places, wording, f"{tone} strokes"
        )


FAMILIES = tuple(family for tone in TONES for family in _families(tone))
