"""The named parts of an image. They are shares of its sides, so they suit any size."""

from dataclasses import dataclass

import numpy as np

Span = tuple[float, float]
Box = tuple[Span, Span]
ALL: Span = (0, 1)


@dataclass(frozen=True, eq=False)
class Place:
    key: str
    where: str
    """In words, such as "at the top left". Empty for the whole image."""
    boxes: tuple[Box, ...]
    """Each is (top, bottom), (left, right), from 0 to 1. They do not overlap."""

    def mask(self, height: int, width: int) -> np.ndarray:
        """Which pixels of an image of this size belong to it."""
        mask = np.zeros((height, width), bool)
        for box in self.slices(height, width):
            mask[box] = True
        return mask

    def slices(self, height: int, width: int) -> list[tuple[slice, slice]]:
        return [(_pixels(down, height), _pixels(across, width)) for down, across in self.boxes]


def _pixels(span: Span, side: int) -> slice:
    """At least one pixel. The ends are rounded from their own side, so that mirror images match."""
    start = min(round(round(span[0] * side, 6)), side - 1)
    return slice(start, max(side - round(round((1 - span[1]) * side, 6)), start + 1))


def _box(key: str, where: str, down: Span, across: Span) -> Place:
    return Place(key, where, ((down, across),))


def _band(key: str, where: str, outer: float, inner: float) -> Place:
    """What lies between two distances from the sides."""
    near, far = (outer, inner), (1 - inner, 1 - outer)
    long, short = (outer, 1 - outer), (inner, 1 - inner)
    return Place(key, where, ((near, long), (far, long), (short, near), (short, far)))


def _grid(spans: tuple[Span, ...], names: list[list[str]]) -> tuple[Place, ...]:
    return tuple(
        _box(_key(where), where, down, across)
        for down, row in zip(spans, names, strict=True)
        for across, where in zip(spans, row, strict=True)
    )


def _key(where: str) -> str:
    words = where.replace(",", "").split()
    return "_".join(word for word in words if word not in ("at", "in", "on", "the", "and", "of"))


# Neighbours overlap, so that a thing which lies on their boundary is whole in one of them.
THIRDS: tuple[Span, ...] = ((0, 0.4), (0.3, 0.7), (0.6, 1))
FIFTHS: tuple[Span, ...] = ((0, 0.22), (0.18, 0.42), (0.38, 0.62), (0.58, 0.82), (0.78, 1))

WHOLE = _box("whole", "", ALL, ALL)
NINTHS = _grid(
    THIRDS,
    [
        ["at the top left", "at the top centre", "at the top right"],
        ["at the middle left", "in the central area", "at the middle right"],
        ["at the bottom left", "at the bottom centre", "at the bottom right"],
    ],
)
CELLS = _grid(
    FIFTHS,
    [
        [
            "in the top left corner",
            "at the very top, left of centre",
            "at the very top, in the middle",
            "at the very top, right of centre",
            "in the top right corner",
        ],
        [
            "at the far left, above the middle",
            "above and left of the centre",
            "just above the centre",
            "above and right of the centre",
            "at the far right, above the middle",
        ],
        [
            "at the far left, halfway down",
            "just left of the centre",
            "at the very centre",
            "just right of the centre",
            "at the far right, halfway down",
        ],
        [
            "at the far left, below the middle",
            "below and left of the centre",
            "just below the centre",
            "below and right of the centre",
            "at the far right, below the middle",
        ],
        [
            "in the bottom left corner",
            "at the very bottom, left of centre",
            "at the very bottom, in the middle",
            "at the very bottom, right of centre",
            "in the bottom right corner",
        ],
    ],
)
HALVES = (
    _box("upper_half", "in the upper half", (0, 0.5), ALL),
    _box("lower_half", "in the lower half", (0.5, 1), ALL),
    _box("left_half", "in the left half", ALL, (0, 0.5)),
    _box("right_half", "in the right half", ALL, (0.5, 1)),
)
ROWS = (
    _box("top_third", "in the top third", (0, 1 / 3), ALL),
    _box("middle_row", "at mid-height", (0.4, 0.6), ALL),
    _box("bottom_third", "in the bottom third", (2 / 3, 1), ALL),
)
COLUMNS = (
    _box("left_third", "in the left third", ALL, (0, 1 / 3)),
    _box("middle_column", "down the middle", ALL, (0.4, 0.6)),
    _box("right_third", "in the right third", ALL, (2 / 3, 1)),
)
CENTRE = NINTHS[4]
RING = _band("ring", "midway between centre and border", 0.14, 0.3)
BORDER = _band("border", "along the border", 0, 0.14)
SIDES = (
    _box("top_side", "along the top", (0, 0.14), ALL),
    _box("bottom_side", "along the bottom", (0.86, 1), ALL),
    _box("left_side", "along the left side", ALL, (0, 0.14)),
    _box("right_side", "along the right side", ALL, (0.86, 1)),
)
CORNERS = Place(
    "corners",
    "in the four corners",
    tuple((down, across) for down in FIFTHS[::4] for across in FIFTHS[::4]),
)

INSIDE = _box("inside", "away from the border", (0.14, 0.86), (0.14, 0.86))
LARGE = (WHOLE, RING, BORDER, CORNERS, *HALVES, *NINTHS)
# Where a single thing can be said to be. Nobody looks for a stroke in a ring.
BOXES = (WHOLE, *HALVES, *NINTHS, *ROWS, *COLUMNS, *CELLS)
EVERYWHERE = (*LARGE, *ROWS, *COLUMNS, *CELLS)
