"""From a concept's matches on a grid of patches to the pixels where it lies."""

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.rules.feature import Region

# A crop's side, as a share of the image's shorter one. A thing is known by what is round it.
CROP_SHARE = 0.4
# An edit of more than this share of an image would be another image.
MOST_COVERED = 0.3
# The width of an edit's soft edge, as a share of the shorter side.
SOFTNESS = 0.08


def crop_at(matches: np.ndarray, geometry: Geometry) -> Region:
    """The square around the place that matches best. `matches` are (row, column)."""
    from scipy.ndimage import gaussian_filter

    smooth = gaussian_filter(matches, min(matches.shape) * CROP_SHARE / 6, mode="nearest")
    peak = np.array(np.unravel_index(smooth.argmax(), matches.shape))
    sides = np.array([geometry.height, geometry.width])
    side = max(round(CROP_SHARE * sides.min()), 1)
    corner = np.round((peak + 0.5) * sides / matches.shape - side / 2).clip(0, sides - side)
    top, left = map(int, corner)
    return Region(top, left, top + side, left + side)


def patches_of(matches: np.ndarray, least: float, most: float) -> np.ndarray:
    """For (image, row, column), which patches have the concept: at most the best of each image."""
    best = np.quantile(matches, 1 - most, axis=(1, 2), keepdims=True)
    return (matches > least) & (matches >= best)


def as_pixels(patches: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Each pixel takes the value of its patch."""
    rows, columns = patches.shape[1:]
    down = np.arange(geometry.height) * rows // geometry.height
    return patches[:, down][:, :, np.arange(geometry.width) * columns // geometry.width]


def as_mask(regions: list[Region], geometry: Geometry) -> np.ndarray:
    masks = np.zeros((len(regions), geometry.height, geometry.width), bool)
    for mask, own in zip(masks, regions, strict=True):
        mask[own.top : own.bottom, own.left : own.right] = True
    return masks


def softened(masks: np.ndarray) -> np.ndarray:
    """From 1 within each (image, row, column) mask to 0 a little way outside it."""
    from scipy.ndimage import uniform_filter

    width = max(round(SOFTNESS * min(masks.shape[1:])), 1)
    return (2 * uniform_filter(masks.astype(np.float32), (1, width, width))).clip(0, 1)


def transplanted(
    images: np.ndarray, donors: np.ndarray, masks: np.ndarray, geometry: Geometry
) -> np.ndarray:
    """Each image with its donor's pixels in its mask. A hard edge would be a cue of its own."""
    edited = np.array(images, order="C")
    pictures = geometry.pictures(edited)
    change = geometry.pictures(donors).astype(np.float32) - pictures
    mixed = pictures + softened(masks)[..., None] * change
    pictures[:] = mixed if edited.dtype.kind == "f" else mixed.round()
    return edited


def emptied(images: np.ndarray, masks: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Each image with its mask filled by the mean colour of the rest."""
    empty = np.array(images, np.float32, order="C")
    for picture, mask in zip(geometry.pictures(empty), masks, strict=True):
        picture[mask] = picture[~mask].mean(0)
    return empty


def likest(
    images: np.ndarray, donors: np.ndarray, masks: np.ndarray, geometry: Geometry
) -> np.ndarray:
    """For each image, the donor that looks most like it outside the mask, so that little else
    comes with the edit. `masks` broadcast to (image, donor, row, column)."""
    step = max(min(geometry.height, geometry.width) // 14, 1)
    some = slice(step // 2, None, step)
    own, theirs = (geometry.pictures(x)[:, some, some].astype(np.float32) for x in (images, donors))
    outside = ~masks[..., some, some]
    distances = (abs(own[:, None] - theirs).mean(4) * outside).sum((2, 3))
    return (distances / outside.sum((2, 3)).clip(1)).argmin(1)
