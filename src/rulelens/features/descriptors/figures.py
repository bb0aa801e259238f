"""Parting an image into its background and what stands out from that, lighter or darker."""

from typing import Literal

import numpy as np
from scipy import ndimage

from rulelens.features.descriptors.planes import Planes, peaks
from rulelens.features.descriptors.regions import INSIDE

Tone = Literal["bright", "dark"]
TONES: tuple[Tone, ...] = ("bright", "dark")

# A figure must stand out from the background by this share of the range from black to white.
LEAST_CONTRAST = 0.06
# Its outline lies so far from the background to its strongest point. A half breaks faint strokes.
OUTLINE = 0.4


def ink(planes: Planes, tone: Tone) -> np.ndarray:
    """0 for the background, and 1 for the strongest point of the figure. All 0 without one.

    The background is the border's lower quartile, and the strongest point is sought away from the
    border, so that a lens's dark rim is taken for neither.
    """
    plane = planes.grey if tone == "bright" else -planes.grey
    rim = np.concatenate([plane[0], plane[-1], plane[1:-1, 0], plane[1:-1, -1]])
    plane = plane - np.sort(rim.T, 1)[:, len(rim) // 4]
    (contrast,) = peaks(plane, (INSIDE,))
    return plane * ((contrast >= LEAST_CONTRAST) / contrast.clip(LEAST_CONTRAST))


def figure(planes: Planes, tone: Tone) -> np.ndarray:
    return planes.once(ink, tone) >= OUTLINE


def main_shape(planes: Planes, tone: Tone) -> np.ndarray:
    """The piece of the figure with the most pixels away from the border."""
    labels = _pieces(planes.once(figure, tone), diagonals=True)
    inner = labels[:, INSIDE.mask(*labels.shape[1:])]
    sizes = np.bincount(inner.ravel(), minlength=1)
    sizes[0] = 0
    largest = inner[np.arange(len(inner)), sizes[inner].argmax(1), None, None]
    return _as_plane((labels == largest) & (largest > 0))


def holes(mask: np.ndarray) -> np.ndarray:
    """A number for each patch that the mask encloses, and 0 elsewhere, as (image, row, column)."""
    open_ground = np.pad(~mask, ((1, 1), (1, 1), (0, 0)), constant_values=True)
    labels = _pieces(open_ground, diagonals=False)
    return (labels * (labels != labels[:, :1, :1]))[:, 1:-1, 1:-1]


def filled(mask: np.ndarray) -> np.ndarray:
    return mask | _as_plane(holes(mask) > 0)


def _pieces(mask: np.ndarray, diagonals: bool) -> np.ndarray:
    """A number for each connected piece, as (image, row, column)."""
    height, width, count = mask.shape
    # The images lie side by side, with a gap. Labelling costs most for each row that it begins.
    strip = np.zeros((height, count, width + 1), bool)
    strip[:, :, :width] = mask.swapaxes(1, 2)
    touching = ndimage.generate_binary_structure(2, 1 + diagonals)
    labels = ndimage.label(strip.reshape(height, -1), touching)[0]
    return labels.reshape(strip.shape)[:, :, :width].swapaxes(0, 1)


def _as_plane(masks: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(masks.transpose(1, 2, 0))
