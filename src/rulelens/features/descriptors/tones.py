"""Brightness, contrast, edges and texture, on the mean of the channels."""

from collections.abc import Sequence

import numpy as np

from rulelens.features.descriptors.family import Family, mean_of, peak_of
from rulelens.features.descriptors.planes import Planes, means, peaks, shifter, smoothed, spreads
from rulelens.features.descriptors.regions import (
    BORDER,
    CENTRE,
    CORNERS,
    EVERYWHERE,
    HALVES,
    LARGE,
    WHOLE,
    Place,
)
from rulelens.features.descriptors.wording import Degree

# For each direction of an edge: its words, and the way across it, with a length of 1.
EDGES = {
    "horizontal": ("horizontal edges", (1.0, 0.0)),
    "vertical": ("vertical edges", (0.0, 1.0)),
    "rising": ("edges slanting like /", (0.5**0.5, 0.5**0.5)),
    "falling": ("edges slanting like \\", (0.5**0.5, -(0.5**0.5))),
}


def _grey(planes: Planes) -> np.ndarray:
    return planes.grey


def _darkest(planes: Planes, places: Sequence[Place]) -> np.ndarray:
    return -peaks(-planes.grey, places)


def _contrast(planes: Planes, places: Sequence[Place]) -> np.ndarray:
    return spreads(planes.grey, places)


def _slopes(planes: Planes) -> tuple[np.ndarray, np.ndarray]:
    at = shifter(planes.grey, 1)
    return at(1, 0) - at(-1, 0), at(0, 1) - at(0, -1)


def _steepness(planes: Planes) -> np.ndarray:
    down, right = planes.once(_slopes)
    return np.sqrt(down * down + right * right)


def _edges(planes: Planes, y: float, x: float) -> np.ndarray:
    """The slope across a direction, less that along it: 0 for an edge 45 degrees off, or more."""
    down, right = planes.once(_slopes)
    return (np.abs(y * down + x * right) - np.abs(x * down - y * right)).clip(0)


def _amount(things: str) -> Degree:
    return Degree(f"richer in {things}", f"poorer in {things}")


def _standing_out(plane: np.ndarray, reach: int) -> np.ndarray:
    """How far each pixel lies beyond both neighbours, down and across. On an edge, it does not."""
    at, found = shifter(plane, reach), np.zeros_like(plane)
    for one, other in ((at(-reach, 0), at(reach, 0)), (at(0, -reach), at(0, reach))):
        between = np.minimum(np.maximum(plane, np.minimum(one, other)), np.maximum(one, other))
        found += np.abs(plane - between)
    return found


def _grain(planes: Planes) -> np.ndarray:
    return _standing_out(planes.fine, 1)


def _blotches(planes: Planes) -> np.ndarray:
    return _standing_out(smoothed(planes.grey), 2)


def _unlike_mirror(planes: Planes, axis: int) -> np.ndarray:
    return np.abs(planes.grey - np.flip(planes.grey, axis))


def _beside(key: str, first: Place, second: Place, subject: str, needs: str = "shading") -> Family:
    def measure(planes: Planes, places: Sequence[Place]) -> np.ndarray:
        one, other = means(planes.grey, (first, second))
        return (one - other)[None]

    return Family(key, measure, (WHOLE,), Degree("brighter", "darker", subject), needs)


def _asymmetry(key: str, axis: int, halves: str) -> Family:
    wording = Degree(f"less symmetric {halves}", f"more symmetric {halves}")
    return Family(key, mean_of(_unlike_mirror, axis), (WHOLE,), wording, "shading")


SHADED = (
    ("brightest_spot", peak_of(_grey), Degree("brighter", "darker", "the brightest spot{at} is")),
    ("darkest_spot", _darkest, Degree("brighter", "darker", "the darkest spot{at} is")),
    ("contrast", _contrast, Degree("higher in contrast{at}", "lower in contrast{at}")),
    ("edges", mean_of(_steepness), _amount("edges{at}")),
    (
        "strongest_edge",
        peak_of(_steepness),
        Degree("stronger", "weaker", "the strongest edge{at} is"),
    ),
    ("fine_texture", mean_of(_grain), Degree("more finely textured{at}", "smoother{at}")),
    ("blotches", mean_of(_blotches), Degree("more blotchy{at}", "less blotchy{at}")),
    *(
        (f"{key}_edges", mean_of(_edges, *across), _amount(f"{name}{{at}}"))
        for key, (name, across) in EDGES.items()
    ),
)
FAMILIES = (
    Family("brightness", mean_of(_grey), EVERYWHERE, Degree("brighter{at}", "darker{at}")),
    *(Family(key, measure, LARGE, wording, "shading") for key, measure, wording in SHADED),
    _beside("centre_less_border", CENTRE, BORDER, "compared with the border, the centre is"),
    _beside(
        "corners_less_border", CORNERS, BORDER, "compared with the whole border, the corners are"
    ),
    _beside(
        "top_less_bottom", HALVES[0], HALVES[1], "compared with the lower half, the upper half is"
    ),
    _beside(
        "left_less_right", HALVES[2], HALVES[3], "compared with the right half, the left half is"
    ),
    _asymmetry("left_right_asymmetry", 1, "from left to right"),
    _asymmetry("top_bottom_asymmetry", 0, "from top to bottom"),
)
