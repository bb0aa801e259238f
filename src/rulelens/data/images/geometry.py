"""Where the values of a sample lie in its image."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.rules.feature import Region


@dataclass(frozen=True)
class Geometry:
    height: int
    width: int
    channels: int = 1
    channels_last: bool = False

    def __post_init__(self) -> None:
        if min(self.height, self.width, self.channels) < 1:
            raise ValueError("an image has no pixels")

    @property
    def shape(self) -> tuple[int, ...]:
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
        sides = f"{down} {across}".strip()
        return f"at the {sides}" if sides else "in the centre"


def within(region: Region, channel: int | None = None) -> tuple[Any, ...]:
    """The index of a region in one picture."""
    channels = slice(None) if channel is None else channel
    return slice(region.top, region.bottom), slice(region.left, region.right), channels
