"""Edits that give an image one aspect of another: its colours, its exposure, its grain or a part.

Taking the aspect from a real image keeps it within what the model knows, and moves a cue just as
far as it differs between the classes, whatever it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from rulelens.features.descriptors.frame import Frame
from rulelens.features.descriptors.planes import FINE_SIDE, SIDE
from rulelens.features.descriptors.regions import BORDER, CELLS, CORNERS, HALVES, ALL, Place

LUMINANCE = (0.299, 0.587, 0.114)
PIXELS = (1, 2, 3)
Mixes = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Swap:
    aspect: str
    """What is taken from the other image, such as "the colours"."""
    edit: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """From the levels of some images and of as many others, to those of the edited ones."""


def swaps_for(frame: Frame, mixes: Mixes = ()) -> list[Swap]:
    count, swaps = frame.channels, []
    if count > 1:
        greys = [mixes] if mixes else [[(1 / count,) * count]] + [[LUMINANCE]] * (count == 3)
        swaps += [Swap("the colours", partial(_colours, np.array(grey))) for grey in greys]
        swaps += [Swap(f"channel {at}", partial(_channel, at)) for at in range(count)]
        swaps.append(Swap("the cast", partial(_level, (1, 2))))
    swaps += [
        Swap("the brightness", partial(_level, PIXELS)),
        Swap("the contrast", _contrast),
        Swap("the exposure", _exposure),
        Swap("the fine detail", _detail),
        Swap("the position", _position),
    ]
    sides = [Place("", f"along the {n} side", (b,)) for n, b in dict(top=((0, .14), ALL), bottom=((.86, 1), ALL), left=(ALL, (0, .14)), right=(ALL, (.86, 1))).items()]
    places = (CELLS[0], CELLS[4], CELLS[20], CELLS[24], CORNERS, *sides, BORDER, *HALVES)
    return swaps + [Swap(f"what is {place.where}", partial(_part, place)) for place in places]


def swapped(frame: Frame, images: np.ndarray, others: np.ndarray, swaps: Sequence[Swap]) -> np.ndarray:
    own, theirs = frame.levels(images), frame.levels(others)
    edited = own
    for swap in swaps:
        edited = swap.edit(edited, theirs).clip(0, 1)
    values = images + (edited - own) * np.subtract(frame.white, frame.black, dtype=np.float32)
    whole = images.dtype.kind != "f"
    return (np.rint(values) if whole else values).astype(images.dtype)


def _colours(mixes: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    unseen = np.eye(own.shape[3]) - np.linalg.pinv(mixes) @ mixes
    if len(mixes) == 1:
        unseen = np.eye(own.shape[3]) - mixes.T / mixes.sum()
    change = (other - own) @ unseen.astype(np.float32)
    room = np.where(change > 0, 1 - own, own) / np.abs(change).clip(1e-6)
    return own + change * np.where(np.abs(change) > 1e-6, room, 1).min(3, keepdims=True).clip(0, 1)


def _channel(channel: int, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(np.arange(own.shape[3]) == channel, other, own)


def _level(axes: tuple[int, ...], own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return own + (other - own).mean(axes, keepdims=True)


def _contrast(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    mean = own.mean(PIXELS, keepdims=True)
    gain = other.std(PIXELS, keepdims=True) / own.std(PIXELS, keepdims=True).clip(1e-3)
    return mean + (own - mean) * gain


def _exposure(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return own * other.mean(PIXELS, keepdims=True) / own.mean(PIXELS, keepdims=True).clip(1e-3)


def _detail(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    side = 2 * max(round(np.sqrt(np.prod(own.shape[1:3])) / FINE_SIDE), 1) + 1
    return other + ndimage.uniform_filter(own - other, (1, side, side, 1), mode="nearest")


def _position(own, other):
    def centre(x):
        g = x.mean(3); w = (g - np.median(g, (1, 2), keepdims=True)) ** 2 + 1e-9
        return np.stack([(w.sum(3 - a) * np.arange(g.shape[a])).sum(1) / w.sum((1, 2)) for a in (1, 2)], 1)
    shifts = np.rint(centre(own) - centre(other)).astype(int)
    rows, columns = ((np.arange(n) + shifts[:, a, None]).clip(0, n - 1) for a, n in enumerate(own.shape[1:3]))
    return own[np.arange(len(own))[:, None, None], rows[:, :, None], columns[:, None]]


def _part(place: Place, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(place.mask(*own.shape[1:3])[..., None], other, own)
