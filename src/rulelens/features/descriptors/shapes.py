"""The size and form of the main bright or dark shape. Without one, each is 0."""

from collections.abc import Callable, Iterator

import numpy as np

from rulelens.features.descriptors.family import Family, Measure
from rulelens.features.descriptors.figures import TONES, Tone, filled, main_shape
from rulelens.features.descriptors.regions import WHOLE
from rulelens.features.descriptors.wording import Degree


def _area(mask: np.ndarray) -> np.ndarray:
    return mask.sum((0, 1), np.int32) / np.prod(mask.shape[:2])


def _height(mask: np.ndarray) -> np.ndarray:
    return mask.any(1).sum(0) / len(mask)


def _width(mask: np.ndarray) -> np.ndarray:
    return _height(mask.swapaxes(0, 1))


def _moments(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The variances of the rows and of the columns, and their covariance."""
    y, x = np.indices(mask.shape[:2], np.float64).reshape(2, -1)
    # Sums of whole numbers are exact, in whatever order the product takes them.
    sums = np.stack([y**0, y, x, y * y, x * x, x * y]) @ mask.reshape(len(y), -1).astype(np.float64)
    y, x, yy, xx, xy = sums[1:] / sums[0].clip(1)
    own = 1 / 12  # The variance of one pixel.
    return yy - y * y + own, xx - x * x + own, xy - x * y


def _elongation(mask: np.ndarray) -> np.ndarray:
    """From 0 for a disc or a square to 1 for a line, whichever way it is turned."""
    yy, xx, xy = _moments(mask)
    return np.sqrt((yy - xx) ** 2 + 4 * xy**2) / (xx + yy)


def _slant(mask: np.ndarray) -> np.ndarray:
    """How far it moves to the right for each step up."""
    yy, _, xy = _moments(mask)
    return -xy / yy


def _raggedness(mask: np.ndarray) -> np.ndarray:
    """How much longer its outer outline is than its box's. In steps down and across, the outline
    of any shape without dents is just as long."""
    solid = np.pad(filled(mask), ((1, 0), (1, 0), (0, 0)))
    outline = (solid[1:] > solid[:-1]).sum((0, 1)) + (solid[:, 1:] > solid[:, :-1]).sum((0, 1))
    box = mask.any(0).sum(0) + mask.any(1).sum(0)
    return (outline - box) / box.clip(1)


def _of_main(measure: Callable[[np.ndarray], np.ndarray], tone: Tone) -> Measure:
    return lambda planes, places: measure(planes.once(main_shape, tone))[None]


def _families(tone: Tone) -> Iterator[Family]:
    for key, measure, higher, lower, needs in (
        ("area", _area, "larger", "smaller", "blob"),
        ("raggedness", _raggedness, "more ragged in outline", "smoother in outline", "blob"),
        ("height", _height, "taller", "shorter", "shape"),
        ("width", _width, "wider", "narrower", "shape"),
        ("elongation", _elongation, "more drawn out", "less drawn out", "shape"),
        ("slant", _slant, "tilted more to the right", "tilted more to the left", "strokes"),
    ):
        wording = Degree(higher, lower, f"the main {tone} shape is")
        yield Family(
            f"{tone}_shape_{key}", _of_main(measure, tone), (WHOLE,), wording, f"{tone} {needs}"
        )


FAMILIES = tuple(family for tone in TONES for family in _families(tone))
