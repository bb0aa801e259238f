"""Cues in images, and the one edit of those that cover a part: pasting from another image."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import Samples
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.edits import Mark, Opposer, Pair
from rulelens.rules.feature import Region

# Large images are compared in cells, so many along a side.
MOST_CELLS = 56
# What covers more of an image than this is no mark: pasting it would swap the subject.
LARGEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class ImageMark(Mark):
    geometry: Geometry

    leaves_seam = may_echo = True

    @property
    def mask(self) -> np.ndarray:
        """The pixels that are its own in every image."""
        return np.zeros((self.geometry.height, self.geometry.width), bool)

    def place(self, sample: np.ndarray) -> Region:
        return self.geometry.whole

    def places(self, before: np.ndarray, after: np.ndarray) -> tuple[Region, Region]:
        changed = np.argwhere(self.geometry.pictures((before != after)[None])[0].any(2))
        if not len(changed):
            return self.geometry.whole, self.geometry.whole
        box = Region(*changed.min(0).tolist(), *(changed.max(0) + 1).tolist())
        return box, box


class Patch(ImageMark):
    """A part of an image. Its kinds differ in how they find it, and are all edited alike."""

    @abstractmethod
    def where(self, images: np.ndarray) -> np.ndarray:
        """Its pixels in each image, or one mask for all. Without it, those most like it."""

    @property
    def opaque(self) -> bool:
        """Whether it has the same shade on any ground."""
        return False

    def put(self, images: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return pasted(self.geometry, images, donors, self.where(donors), not self.opaque)

    def take(self, images: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return pasted(self.geometry, images, donors, self.where(images))

    def spared(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The edit may also have brought it along, from a donor that had it just there."""
        masks = self.where(before) | self.where(after)
        return pasted(self.geometry, after, before, masks, levelled=False)


class RovingPatch(Patch):
    """One whose place differs from image to image."""

    def sham_put(
        self, images: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """The same pixels are pasted over, but from an image without it."""
        return pasted(self.geometry, images, likes, self.where(donors), not self.opaque)

    def sham_take(
        self, images: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """The same donor is pasted in, but where another image has it."""
        return pasted(self.geometry, images, donors, self.where(likes) & ~self.where(images))

    def opposer(self, extractor: FeatureExtractor, samples: Samples) -> Opposer:
        """Both copies lose their own first, or the number of marks would still tell the class."""
        draw = self.donors(extractor, samples)

        def oppose(first: np.ndarray, second: np.ndarray, rng: Generator) -> Pair:
            having, lacking = draw(True, len(first), rng), draw(False, len(first), rng)
            first, second = self.take(first, lacking, rng), self.take(second, lacking, rng)
            return self.put(first, having, rng), second

        return oppose


def pasted(
    geometry: Geometry, images: np.ndarray, donors: np.ndarray, masks: np.ndarray,
    levelled: bool = True,
) -> np.ndarray:  # fmt: skip
    """Images with their donors' pixels under some masks, of which one may serve for all.

    A `levelled` patch is shifted to the brightness around it. Pasted as it is, one from a darker
    image would itself be a mark.
    """
    changed = np.array(images, order="C")
    pictures, sources = geometry.pictures(changed), geometry.pictures(donors)
    at = np.nonzero(np.broadcast_to(masks, pictures.shape[:3]))
    patch = sources[at].astype(np.float32)
    if levelled:
        patch += shifts(pictures, sources, widened(masks) & ~masks)[at[0]]
    pictures[at] = within_range(patch, images, donors)
    return changed


def shifts(pictures: np.ndarray, sources: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """For each picture and channel, how much brighter than its source it is under its mask."""
    return _medians(pictures, masks) - _medians(sources, masks)


def within_range(values: np.ndarray, images: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Edited values as such images can hold them."""
    values = values.clip(min(images.min(), donors.min()), max(images.max(), donors.max()))
    return values if images.dtype.kind == "f" else np.rint(values)


def widened(masks: np.ndarray, pixels: int = 1) -> np.ndarray:
    from scipy.ndimage import maximum_filter

    return maximum_filter(masks, 2 * pixels + 1, axes=(-2, -1))


def cell_side(geometry: Geometry) -> int:
    return math.ceil(max(geometry.height, geometry.width) / MOST_CELLS)


def in_pixels(cells: np.ndarray, cell: int, geometry: Geometry, axis: int = 0) -> np.ndarray:
    """Values for cells, whose rows lie along `axis`, repeated for each of their pixels."""
    for at, size in enumerate((geometry.height, geometry.width), axis):
        cells = cells.take(np.minimum(np.arange(size) // cell, cells.shape[at] - 1), at)
    return cells


def _medians(pictures: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """For each picture and channel, the median under its mask; or zero."""
    flat = masks.reshape(len(masks), -1)
    counts = flat.sum(1)[:, None, None]
    order = np.argsort(~flat, axis=1, kind="stable")[:, : max(counts.max(), 1)]
    values = pictures[np.arange(len(pictures))[:, None], *np.divmod(order, masks.shape[2])]
    values = np.sort(np.where(np.arange(order.shape[1])[:, None] < counts, values, np.inf), axis=1)
    low, high = (np.take_along_axis(values, at // 2, 1) for at in ((counts - 1).clip(0), counts))
    return np.where(counts > 0, (low + high) / 2, 0)[:, 0]
