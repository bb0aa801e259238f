"""The features of rules on an image itself: its pixels or, if it is large, the means of blocks."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.meaning.canvas import Canvas
from rulelens.networks.network import as_matrix
from rulelens.rules.feature import Region

# Up to 64 x 64 in grey, or 36 x 36 in colour, a single pixel still says something.
MOST_SINGLE_VALUES = 4096
BLOCKS_ACROSS = 14
COLOURS = {3: ("red", "green", "blue"), 4: ("red", "green", "blue", "alpha")}


@dataclass(frozen=True)
class Pixels:
    """With `block` 1, the values of the input in their own order.

    Otherwise, for each square block by rows, the mean of each channel; in colour, then also the
    mean of them all. Blocks at the lower and right edges may be smaller.
    """

    canvas: Canvas
    block: int

    def __post_init__(self) -> None:
        if self.block < 1:
            raise ValueError("a block has no pixels")

    @staticmethod
    def suiting(canvas: Canvas) -> "Pixels":
        if canvas.size <= MOST_SINGLE_VALUES:
            return Pixels(canvas, 1)
        return Pixels(canvas, math.ceil(max(canvas.height, canvas.width) / BLOCKS_ACROSS))

    @property
    def n_features(self) -> int:
        return math.prod(self._layout)

    def of(self, batch: np.ndarray) -> np.ndarray:
        if self.block == 1:
            return as_matrix(batch)
        canvas = self.canvas
        rows, columns = (np.arange(0, size, self.block) for size in (canvas.height, canvas.width))
        sums = np.add.reduceat(canvas.pictures(batch), rows, axis=1, dtype=np.float64)
        sums = np.add.reduceat(sums, columns, axis=2)
        areas = np.outer(np.diff(rows, append=canvas.height), np.diff(columns, append=canvas.width))
        means = sums / areas[:, :, None]
        if canvas.channels > 1:
            means = np.concatenate([means, means.mean(3, keepdims=True)], axis=3)
        return means.reshape(len(batch), -1).astype(np.float32)

    def spot(self, feature: int) -> tuple[Region, int | None]:
        """The pixels that a feature measures, and in which channel. None stands for them all."""
        index = [int(part) for part in np.unravel_index(feature, self._layout)]
        if self.block == 1 and not self.canvas.channels_last:
            index = [*index[1:], index[0]]
        top, left, channel = index[0] * self.block, index[1] * self.block, index[2]
        bottom = min(top + self.block, self.canvas.height)
        region = Region(top, left, bottom, min(left + self.block, self.canvas.width))
        return region, channel if 1 < self.canvas.channels > channel else None

    def name(self, feature: int) -> str:
        """
        >>> Pixels(Canvas(28, 28), 1).name(30), Pixels(Canvas(40, 40, 3), 16).name(9)
        ('pixel (1, 2)', 'mean green of rows 0-15, columns 32-39')
        """
        region, channel = self.spot(feature)
        colours = COLOURS.get(self.canvas.channels)
        colour = "" if channel is None else colours[channel] if colours else f"channel {channel}"
        if self.block == 1:
            return f"{colour and colour + ' of '}pixel ({region.top}, {region.left})"
        rows, columns = f"{region.top}-{region.bottom - 1}", f"{region.left}-{region.right - 1}"
        return f"mean {colour or 'brightness'} of rows {rows}, columns {columns}"

    @cached_property
    def _layout(self) -> tuple[int, ...]:
        canvas = self.canvas
        if self.block == 1:
            return canvas.shape
        down, across = (math.ceil(size / self.block) for size in (canvas.height, canvas.width))
        return down, across, canvas.channels + (canvas.channels > 1)
