"""A batch of images at the size at which it is measured, and sums over its parts.

A plane is an array of (row, column, image). With the image last, every step is the same few
operations on each image in the same order, so no value depends on the rest of the batch. A dense
matrix product, or `sum` on floats, would not keep that promise.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from rulelens.features.descriptors.frame import Frame
from rulelens.features.descriptors.regions import Place

# Shapes are measured on about 28 x 28 square pixels: what one sees in a thumbnail.
SIDE = 28
# Texture and thin lines are measured on up to four times that, each way.
FINE_SIDE = 112
# A line and its two flanks must fit across even a long, narrow image.
LEAST_SIDE = 9

Kept = TypeVar("Kept")
Shifter = Callable[[int, int], np.ndarray]


class Planes:
    def __init__(self, frame: Frame, images: np.ndarray) -> None:
        self.frame = frame
        self._levels = frame.levels(images).transpose(3, 1, 2, 0)
        self._kept: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def channels(self) -> list[np.ndarray]:
        return [resized(plane, *working_size(self.frame, SIDE)) for plane in self._levels]

    @cached_property
    def grey(self) -> np.ndarray:
        return _mean(self.channels)

    @cached_property
    def fine(self) -> np.ndarray:
        """The grey image with its details. A small image is not enlarged."""
        size, own = working_size(self.frame, FINE_SIDE), (self.frame.height, self.frame.width)
        return resized(_mean(list(self._levels)), *(size if size[0] < own[0] else own))

    def once(self, make: Callable[..., Kept], *arguments: Any) -> Kept:
        """`make(self, *arguments)`, kept for the other descriptors that need it."""
        if (key := (make, *arguments)) not in self._kept:
            self._kept[key] = make(self, *arguments)
        return self._kept[key]


def working_size(frame: Frame, side: int) -> tuple[int, int]:
    """With the image's proportions, so that angles stay true."""
    sides = frame.height, frame.width
    scale = max(side / math.sqrt(math.prod(sides)), LEAST_SIDE / min(sides))
    return round(frame.height * scale), round(frame.width * scale)


def resized(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """It may still lie in memory image by image. That is changed only once it has fewer rows."""
    plane = _along_first(plane.swapaxes(1, 2), height).transpose(2, 0, 1)
    return np.ascontiguousarray(_along_first(plane, width).swapaxes(0, 1))


def _along_first(values: np.ndarray, side: int) -> np.ndarray:
    if side == len(values):
        return values
    flat = _resizing(len(values), side) @ values.reshape(len(values), -1)
    return flat.reshape(side, *values.shape[1:])


@lru_cache(maxsize=16)
def _resizing(old: int, new: int) -> sparse.csr_array:
    """Each new pixel is the mean of what it covers, and covers at least one old pixel's width."""
    middles, reach = (np.arange(new)[:, None] + 0.5) * old / new, max(old / new, 1) / 2
    starts = np.arange(old)
    shares = (np.minimum(middles + reach, starts + 1) - np.maximum(middles - reach, starts)).clip(0)
    return sparse.csr_array((shares / shares.sum(1, keepdims=True)).astype(np.float32))


def _mean(planes: Sequence[np.ndarray]) -> np.ndarray:
    return sum(planes[1:], planes[0]) / np.float32(len(planes))


def shifter(plane: np.ndarray, reach: int, continued: bool = True) -> Shifter:
    """Gives each pixel's neighbour so far down and to the right. Past the sides, the outermost
    pixels are continued, or else there is 0."""
    height, width = plane.shape[:2]
    rows, columns = (np.arange(-reach, side + reach).clip(0, side - 1) for side in (height, width))
    wide = plane[rows[:, None], columns]
    if not continued:
        wide[:reach] = wide[-reach:] = wide[:, :reach] = wide[:, -reach:] = 0
    return lambda down, right: wide[reach + down :, reach + right :][:height, :width]


def smoothed(plane: np.ndarray) -> np.ndarray:
    """Blurred with the weights 1, 2, 1 each way."""
    at = shifter(plane, 1)
    at = shifter(at(-1, 0) + at(1, 0) + 2 * plane, 1)
    return (at(0, -1) + at(0, 1) + 2 * at(0, 0)) / 16


def sums(plane: np.ndarray, places: Sequence[Place]) -> np.ndarray:
    """As (place, image), like the three below."""
    members, _ = _members(tuple(places), *plane.shape[:2])
    return members @ plane.reshape(-1, plane.shape[2]).astype(np.float32, copy=False)


def means(plane: np.ndarray, places: Sequence[Place]) -> np.ndarray:
    return sums(plane, places) / _members(tuple(places), *plane.shape[:2])[1]


def spreads(plane: np.ndarray, places: Sequence[Place]) -> np.ndarray:
    """The standard deviations. In single precision, rounding would pass for spread."""
    members, sizes = _members(tuple(places), *plane.shape[:2])
    values = plane.reshape(-1, plane.shape[2]).astype(np.float64)
    variances = members @ (values * values) / sizes - (members @ values / sizes) ** 2
    return np.sqrt(variances.clip(0))


@lru_cache(maxsize=256)
def _members(places: tuple[Place, ...], height: int, width: int) -> tuple[Any, np.ndarray]:
    masks = np.array([place.mask(height, width).ravel() for place in places], np.float32)
    return sparse.csr_array(masks), masks.sum(1, keepdims=True)


def peaks(plane: np.ndarray, places: Sequence[Place]) -> np.ndarray:
    found = np.empty((len(places), plane.shape[2]), plane.dtype)
    strips: dict[tuple[int, int], np.ndarray] = {}
    for peak, boxes in zip(found, _boxes(tuple(places), *plane.shape[:2]), strict=True):
        for number, (rows, columns) in enumerate(boxes):
            if (key := (rows.start, rows.stop)) not in strips:
                strips[key] = plane[rows].max(0)
            own = strips[key][columns].max(0)
            peak[:] = np.maximum(peak, own) if number else own
    return found


@lru_cache(maxsize=256)
def _boxes(places: tuple[Place, ...], height: int, width: int) -> list[list[tuple[slice, slice]]]:
    return [place.slices(height, width) for place in places]
