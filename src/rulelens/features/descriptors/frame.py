"""How the images' numbers are read: their size, and which values are black and white."""

import math
from dataclasses import dataclass

import numpy as np

from rulelens.errors import DataError

IMAGENET_MEAN, IMAGENET_SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
USUAL_RANGES = ((0.0, 1.0), (0.0, 255.0), (-0.5, 0.5), (-1.0, 1.0))
# Resizing overshoots a range by a little. Data that fills under half of one has some other range.
OVERSHOOT, LEAST_FILL = 0.02, 0.5
# Channels are on one scale if the dimmest reaches this share of the brightest.
ALIKE = 0.2
# This share of the values may lie beyond each end, or one hot pixel would make all else black.
STRAY = 1e-4
MOST_PIXELS = 2**19


@dataclass(frozen=True)
class Frame:
    """All that a rule file must hold, beside the keys, to measure an image again."""

    height: int
    width: int
    black: tuple[float, ...]
    """For each channel, the value that is read as 0. Lower ones are too."""
    white: tuple[float, ...]
    """For each channel, the value that is read as 1. Higher ones are too."""

    def __post_init__(self) -> None:
        if min(self.height, self.width, self.channels) < 1:
            raise ValueError("an image has no pixels")
        ranges = zip(self.black, self.white, strict=True)
        if not all(-math.inf < low < high < math.inf for low, high in ranges):
            raise ValueError("black is not below white")

    @staticmethod
    def of(images: np.ndarray) -> "Frame":
        """A usual range if the images fit one, or else their own."""
        require_images(images)
        if not images.size:
            raise DataError("There are no images to describe. Pass at least one.")
        height, width, channels = images.shape[1:]
        values = finite(images).reshape(-1, channels)
        if len(values) > MOST_PIXELS:
            values = values[np.random.default_rng(0).integers(len(values), size=MOST_PIXELS)]
        values = values.astype(np.float64)
        low, high = np.quantile(values, [STRAY, 1 - STRAY], axis=0)
        rare = low == high
        low, high = np.where(rare, values.min(0), low), np.where(rare, values.max(0), high)
        black, white = _usual_range(low, high) or _own_range(low, high)
        return Frame(height, width, tuple(black.tolist()), tuple(white.tolist()))

    @property
    def channels(self) -> int:
        return len(self.black)

    @property
    def true_colour(self) -> bool:
        """Whether colours can be named. Stretching each channel by itself would change them."""
        alike = len(set(self.black)) == len(set(self.white)) == 1
        return self.channels == 3 and (alike or np.allclose((self.black, self.white), _imagenet()))

    def levels(self, images: np.ndarray) -> np.ndarray:
        """The images as they are measured and should be shown: from 0 for black to 1 for white."""
        self.require(images)
        ends = np.array([self.black, self.white])
        # Where the ends are exact in single precision, that gives the same levels sooner.
        with np.errstate(over="ignore"):
            black, white = single if ((single := ends.astype(np.float32)) == ends).all() else ends
        # With the channels first, each step runs along whole rows, which is several times as fast.
        planes = np.moveaxis(finite(images), 3, 0)
        levels = np.empty(planes.shape, np.float32)
        spans = (ends[1] - ends[0]).astype(np.float32)
        for plane, level, low, high, span in zip(planes, levels, black, white, spans, strict=True):
            np.subtract(plane.clip(low, high), low, out=level, casting="same_kind")
            level /= span
        return np.moveaxis(levels, 0, 3)

    def require(self, images: np.ndarray) -> None:
        require_images(images)
        if images.shape[1:] != (shape := (self.height, self.width, self.channels)):
            raise DataError(
                f"The images have (rows, columns, channels) of {images.shape[1:]}, but the "
                f"descriptors were made for {shape}. Prepare them as the training images were."
            )


def require_images(images: np.ndarray) -> None:
    if images.ndim != 4 or images.dtype.kind not in "buif":
        raise DataError(
            f"The images are an array of {images.dtype} with shape {images.shape}. "
            "Pass numbers, as (image, row, column, channel)."
        )


def finite(images: np.ndarray) -> np.ndarray:
    if images.dtype.kind == "f" and not np.isfinite(images).all():
        raise DataError("An image has missing or infinite values. Fill them in, or leave it out.")
    return images


def _imagenet() -> tuple[np.ndarray, np.ndarray]:
    return -IMAGENET_MEAN / IMAGENET_SPREAD, (1 - IMAGENET_MEAN) / IMAGENET_SPREAD


def _own_range(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Three channels of light share one, which keeps their hues. Others each have their own."""
    if len(low) == 3 and low.min() >= 0 and high.min() >= ALIKE * high.max():
        low, high = np.zeros(3), np.full(3, high.max())
    return low, np.where(high > low, high, low + 1)


def _usual_range(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    ranges = [(np.full_like(low, a), np.full_like(low, b)) for a, b in USUAL_RANGES]
    for black, white in ranges + [_imagenet()] * (len(low) == 3):
        start, end = (
            ((low - black) / (white - black)).min(),
            ((high - black) / (white - black)).max(),
        )
        if start >= -OVERSHOOT and end <= 1 + OVERSHOOT and end - start >= LEAST_FILL:
            return black, white
    return None
