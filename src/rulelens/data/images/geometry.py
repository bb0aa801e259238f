"""Where the values of a sample lie in its image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.models.backend import Layer
from rulelens.models.layout import Shape, channels_last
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

    @staticmethod
    def of(shape: Shape, layers: Sequence[Layer] = ()) -> "Geometry | None":
        """The image that samples of this shape hold, if they can be one.

        The first convolution among a model's `layers` settles which axis holds the channels.

        >>> Canvas.of((32, 48, 3))
        Canvas(height=32, width=48, channels=3, channels_last=True)
        """
        if len(shape) == 2:
            geometry = Geometry(shape[0], shape[1])
        elif len(shape) != 3:
            return None
        elif _channels_last(shape, layers):
            geometry = Geometry(shape[0], shape[1], shape[2], channels_last=True)
        else:
            geometry = Geometry(shape[1], shape[2], shape[0])
        return geometry if min(geometry.height, geometry.width) > 1 else None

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


def _channels_last(shape: Shape, layers: Sequence[Layer]) -> bool:
    first = next((layer for layer in layers if layer.role == "convolution"), None)
    if first and first.takes == shape:
        return first.channels_last
    if first and len(first.takes or ()) == 3 and shape[0] != shape[2]:
        count = (first.takes or ())[2 * first.channels_last]
        if count in (shape[0], shape[2]):
            return count == shape[2]
    if first and first.takes in ((shape[2], *shape[:2]), (*shape[1:], shape[0])):
        return not first.channels_last
    return channels_last(shape)


def within(region: Region, channel: int | None = None) -> tuple[Any, ...]:
    """The index of a region in one picture."""
    channels = slice(None) if channel is None else channel
    return slice(region.top, region.bottom), slice(region.left, region.right), channels
