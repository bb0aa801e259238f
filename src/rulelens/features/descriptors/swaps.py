"""Edits that give an image one aspect of another: its colours, its exposure, its grain or a part.

Taking the aspect from a real image keeps it near what the model knows, and moves a cue just as far
as it differs between the classes, whatever it is.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

from rulelens.features.descriptors.confirming import Swap, like, telling
from rulelens.features.descriptors.frame import Frame
from rulelens.features.descriptors.planes import FINE_SIDE
from rulelens.features.descriptors.regions import BORDER, CELLS, CORNERS, HALVES, SIDES
from rulelens.features.pixels.normalisation import LUMINANCE, Mixes

PIXELS = (1, 2, 3)
# A spread or a mean under this is none, and cannot be scaled up.
FAINT = 1e-3
# An edit makes many copies, which for so many values stay in the cache.
VALUES_AT_ONCE = 2**17


Edit = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the levels of some images and of as many others, to those of the edited ones."""


def swaps_for(frame: Frame, mixes: Mixes, images: np.ndarray, classes: np.ndarray) -> list[Swap]:
    """`mixes` is all that the model sees of the channels, if that is known."""
    count, found = frame.channels, list[Swap]()

    def changing(aspect: str, edit: Edit) -> Swap:
        return Swap(aspect, partial(_edited, frame, edit))

    if count > 1:
        usual: list[Mixes] = [((1 / count,) * count,), *[(LUMINANCE,)] * (count == 3)]
        seen = [mixes] if mixes else usual
        found += [changing("the colours", partial(_colours, one)) for one in seen]
        found.append(changing("the colour cast", partial(_level, (1, 2))))
        found += [_taking(f"channel {at}", np.arange(count) == at) for at in range(count)]
    found += [
        changing("the brightness", partial(_level, PIXELS)),
        changing("the contrast", _contrast),
        changing("the exposure", _exposure),
        changing("the fine detail", _detail),
        changing("the position", _position),
    ]
    if (mask := telling(frame.levels(images), classes, FAINT).any(2, keepdims=True)).any():
        found.append(_taking("the pixels that give the class away", np.asarray(mask)))
    for place in (CELLS[0], CELLS[4], CELLS[-5], CELLS[-1], CORNERS, *SIDES, BORDER, *HALVES):
        mask = place.mask(frame.height, frame.width)[..., None]
        found.append(_taking(f"what is {place.where}", mask))
    return found


def _taking(aspect: str, mask: np.ndarray) -> Swap:
    return Swap(aspect, partial(_part, mask))


def _edited(frame: Frame, edit: Edit, images: np.ndarray, others: np.ndarray) -> np.ndarray:
    edited = np.empty_like(images, np.result_type(images, np.float32))
    spans = np.subtract(frame.white, frame.black, dtype=np.float32)
    step = max(VALUES_AT_ONCE // math.prod(images.shape[1:]), 1)
    for part in (slice(start, start + step) for start in range(0, len(images), step)):
        own = frame.levels(images[part])
        change = edit(own, frame.levels(others[part])).clip(0, 1) - own
        edited[part] = images[part] + change * spans
    return like(images, edited)


def _part(mask: np.ndarray, images: np.ndarray, others: np.ndarray) -> np.ndarray:
    edited = images.copy("K")
    np.copyto(edited, others, where=mask)
    return edited


def _colours(mixes: Mixes, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The other's colours with the same mixes, as far as the range of values has room for them."""
    seen = np.array(mixes, np.float32)
    grey = len(seen) == 1 and (seen >= 0).all()
    # Making up the difference in grey leaves the other's colours just as they are.
    undoing = np.ones_like(seen.T) / seen.sum() if grey else np.linalg.pinv(seen)
    change = (other - own) - (other - own) @ seen.T @ undoing.T
    room = np.where(change > 0, 1 - own, own)
    shares = np.divide(room, np.abs(change), out=np.ones_like(own), where=np.abs(change) > room)
    return own + change * shares.min(3, keepdims=True)


def _level(axes: tuple[int, ...], own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return own + (other - own).mean(axes, keepdims=True)


def _contrast(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    mean = own.mean(PIXELS, keepdims=True)
    gain = other.std(PIXELS, keepdims=True) / own.std(PIXELS, keepdims=True).clip(FAINT)
    return mean + (own - mean) * gain


def _exposure(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return own * (other.mean(PIXELS, keepdims=True) / own.mean(PIXELS, keepdims=True).clip(FAINT))


def _detail(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Noise, blur and compression, at the scale at which fine texture is measured."""
    side = 2 * max(round(np.sqrt(np.prod(own.shape[1:3])) / FINE_SIDE), 1) + 1
    return other + ndimage.uniform_filter(own - other, (1, side, side, 1), mode="nearest")


def _position(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Shifted by whole pixels, so that what stands out lies where it does in the other."""
    shifts = np.rint(_centres(own) - _centres(other)).astype(int)
    rows, columns = (
        (np.arange(side) + shift[:, None]).clip(0, side - 1)
        for side, shift in zip(own.shape[1:3], shifts, strict=True)
    )
    return own[np.arange(len(own))[:, None, None], rows[:, :, None], columns[:, None]]


def _centres(levels: np.ndarray) -> np.ndarray:
    grey = levels.mean(3)
    weights = (grey - np.median(grey, (1, 2), keepdims=True)) ** 2 + FAINT**2
    profiles = weights.sum(2), weights.sum(1)
    return np.array([own @ np.arange(own.shape[1]) / own.sum(1) for own in profiles])
