"""Where the values of a sample lie in its image."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.networks.layout import MOST_CHANNELS, Shape
from rulelens.rules.feature import Region


@dataclass(frozen=True)
class Canvas:
    height: int
    width: int
    channels: int = 1
    channels_last: bool = False

    def __post_init__(self) -> None:
        if min(self.height, self.width, self.channels) < 1:
            raise ValueError("an image has no pixels")

    @staticmethod
    def of(shape: Shape) -> "Canvas | None":
        """The image that samples of this shape hold, if they can be one.

        >>> Canvas.of((32, 48, 3))
        Canvas(height=32, width=48, channels=3, channels_last=True)
        """
        if len(shape) == 2:
            canvas = Canvas(shape[0], shape[1])
        elif len(shape) != 3:
            return None
        elif shape[2] < shape[0] and (shape[2] <= MOST_CHANNELS or shape[0] == shape[1]):
            canvas = Canvas(shape[0], shape[1], shape[2], channels_last=True)
        else:
            canvas = Canvas(shape[1], shape[2], shape[0])
        return canvas if min(canvas.height, canvas.width) > 1 else None

    @property
    def shape(self) -> Shape:
        if self.channels_last:
            return self.height, self.width, self.channels
        return self.channels, self.height, self.width

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def whole(self) -> Region:
        return Region(0, 0, self.height, self.width)

    def pictures(self, batch: np.ndarray) -> np.ndarray:
        """The batch as (image, row, column, channel). Writing to it changes a contiguous batch."""
        images = batch.reshape(len(batch), *self.shape)
        return images if self.channels_last else np.moveaxis(images, 1, 3)

    def place(self, row: float, column: float) -> str:
        """In words, the ninth of the image that holds a point."""
        down = ("top", "", "bottom")[min(2, int(3 * (row + 0.5) / self.height))]
        across = ("left", "", "right")[min(2, int(3 * (column + 0.5) / self.width))]
        return (
            f"at the {down} {across}".replace("  ", " ").strip()
            if down or across
            else "in the centre"
        )


def within(region: Region, channel: int | None = None) -> tuple[Any, ...]:
    """The index of a region in one picture."""
    channels = slice(None) if channel is None else channel
    return slice(region.top, region.bottom), slice(region.left, region.right), channels
