"""What kind of images a set holds, which decides the descriptors that a person can judge in them.

A photograph has no strokes to count, and nobody can say how blotchy a digit is.
"""

import numpy as np

from rulelens.features.descriptors.figures import TONES, Tone, figure, ink, main_shape
from rulelens.features.descriptors.planes import Planes, means
from rulelens.features.descriptors.regions import BORDER, WHOLE
from rulelens.features.descriptors.strokes import strokes

# A kind of figure is described if this share of the images has it, so a set can have both tones.
COMMON = 0.35
# Shading is described unless this share of the images are strokes on a spotless background.
NEARLY_ALL = 0.9
# A figure leaves most of the border free, or it is the background.
MOST_OF_BORDER = 0.25
# It is crisp, or even spotless, if half of the background is within this share of its contrast.
CRISP, SPOTLESS = 0.03, 0.005
# It is made of strokes if it has at most so many pixels for each of their middle lines.
WIDEST_STROKE = 8
# It is a blob if its main piece is this much of it.
MAIN_PIECE = 0.7
# Channels that differ by less than this are one grey.
LEAST_COLOUR = 0.01


def traits(planes: Planes) -> set[str]:
    """The values of `Family.needs` that these images meet."""
    found, plain = {""}, 0.0
    for tone in TONES:
        kinds = _kinds(planes, tone)
        plain += kinds.pop("spotless").mean()
        found |= {f"{tone} {kind}" for kind, has in kinds.items() if has.mean() >= COMMON}
    if plain < NEARLY_ALL:
        found.add("shading")
    if np.ptp(planes.channels, axis=0).max() >= LEAST_COLOUR:
        found.add("colour" if planes.frame.channels == 3 else "channels")
        found |= {"true colour"} if planes.frame.true_colour else set()
    return found


def _kinds(planes: Planes, tone: Tone) -> dict[str, np.ndarray]:
    mask = planes.once(figure, tone)
    area, border = means(mask, (WHOLE, BORDER))
    present = (area > 0) & (border <= MOST_OF_BORDER)
    stray = np.abs(planes.once(ink, tone))

    def background_within(level: float) -> np.ndarray:
        return present & (means(stray <= level, (WHOLE,))[0] >= (1 - area) / 2)

    lines = np.logical_or.reduce(list(planes.once(strokes, tone).values()))
    thin = present & (area <= WIDEST_STROKE * means(lines, (WHOLE,))[0])
    whole = present & (means(planes.once(main_shape, tone), (WHOLE,))[0] >= MAIN_PIECE * area)
    return {
        "shape": whole,
        "blob": whole & ~thin,
        "strokes": thin,
        "outline": thin | background_within(CRISP),
        "spotless": thin & background_within(SPOTLESS),
    }
