"""The features of rules on an image itself: its pixels or, if it is large, the means of blocks."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.features.activations import Activations
from rulelens.features.averages import distribution
from rulelens.features.pixels.normalisation import Normalisation
from rulelens.features.pixels.probe import BlockProbe
from rulelens.features.pixels.responses import Nudger, features_of, pixel_responses, telling_rows
from rulelens.features.space import FeatureSpace
from rulelens.models.backend import INPUT
from rulelens.models.network import as_matrix
from rulelens.models.probe import Probe
from rulelens.rules.feature import Distribution, Feature, Region

# Up to 64 x 64 in grey, or 36 x 36 in colour, a single pixel still says something.
MOST_SINGLE_VALUES = 4096
BLOCKS_ACROSS = 14
# Each value costs a run of the model in every reason, and an image costs far more than a row.
STRATA, MOST_AVERAGED = 4, 2000


@dataclass(frozen=True)
class Pixels(FeatureSpace):
    """With `block` 1, the values of the input in their own order.

    Otherwise, for each square block by rows, the mean of each channel; in colour, then also the
    mean of them all. Blocks at the lower and right edges may be smaller. With a `normalisation`,
    all that is taken from the normalised image.
    """

    geometry: Geometry = field(compare=False)
    block: int
    normalisation: Normalisation | None = None

    def __post_init__(self) -> None:
        if self.block < 1:
            raise ValueError("a block has no pixels")
        if any(len(mix) != self.geometry.channels for mix in self._normal.mixes):
            raise ValueError("a mix of colours does not fit the image")

    @staticmethod
    def suiting(geometry: Geometry) -> "Pixels":
        if geometry.size <= MOST_SINGLE_VALUES:
            return Pixels(geometry, 1)
        return Pixels(geometry, math.ceil(max(geometry.height, geometry.width) / BLOCKS_ACROSS))

    @property
    def n_features(self) -> int:
        return math.prod(self._layout)

    @property
    def subject(self) -> str:
        return "pixels" if self.block == 1 else "blocks of pixels"

    def of(self, batch: np.ndarray) -> np.ndarray:
        geometry = self._seen
        if self.normalisation:
            pictures = self.normalisation.of(self.geometry.pictures(batch))
            batch = np.empty((len(batch), *geometry.shape), np.float32)
            geometry.pictures(batch)[:] = pictures
        if self.block == 1:
            return as_matrix(batch)
        rows, columns = (
            np.arange(0, size, self.block) for size in (geometry.height, geometry.width)
        )
        sums = np.add.reduceat(geometry.pictures(batch), rows, axis=1, dtype=np.float64)
        sums = np.add.reduceat(sums, columns, axis=2)
        areas = np.outer(
            np.diff(rows, append=geometry.height), np.diff(columns, append=geometry.width)
        )
        means = sums / areas[:, :, None]
        if self._with_mean:
            means = np.concatenate([means, means.mean(3, keepdims=True)], axis=3)
        return means.reshape(len(batch), -1).astype(np.float32)

    def feature(self, index: int, activations: Activations) -> Feature:
        return Feature(self.name(index))

    def distribution(self, index: int, activations: Activations) -> Distribution:
        return distribution(activations, index, STRATA, MOST_AVERAGED)

    def probe(self, activations: Activations, seed: int = 0) -> Probe | BlockProbe:
        if self.block == 1 and not self.normalisation:
            return super().probe(activations, seed)
        network = activations.extractor.network
        network = network.cut_at(INPUT, network.wiring.input_shape)
        return BlockProbe(network, self, activations.features, activations.inputs)

    def responses(self, units: list[int], activations: Activations) -> np.ndarray:
        images = activations.inputs(telling_rows(activations.hidden[:, units]))
        nudger = Nudger(self.geometry, images, features_of(activations.extractor.network, units))
        varying = np.ptp(activations.features, axis=0) > 0
        return pixel_responses(nudger, self, varying) & varying[:, None]

    def region(self, index: int, feature: Feature) -> Region:
        return self._place(index)[0]

    def spot(self, feature: int) -> tuple[Region, int | None]:
        """The pixels that a feature measures, and its main channel. None stands for them all."""
        region, channel = self._place(feature)
        if channel is not None and (mixes := self._normal.mixes):
            return region, int(np.abs(mixes[channel]).argmax())
        return region, channel

    def shift(self, batch: np.ndarray, features: np.ndarray, amounts: np.ndarray) -> None:
        """Change each image so that one of its features rises by an amount."""
        pictures = self.geometry.pictures(batch)
        steps = self._normal.steps(pictures)
        for picture, own, feature, amount in zip(pictures, steps, features, amounts, strict=True):
            region, channel = self._place(feature)
            picture[within(region)] += amount * (own.sum(0) if channel is None else own[channel])

    def name(self, feature: int) -> str:
        """
        >>> Pixels(Geometry(28, 28), 1).name(30), Pixels(Geometry(40, 40, 3), 16).name(9)
        ('pixel (1, 2)', 'mean green of rows 0-15, columns 32-39')
        """
        region, channel = self._place(feature)
        colour = "" if channel is None else self._normal.colour(channel, self.geometry.channels)
        if self.block == 1:
            name = f"{colour and colour + ' of '}pixel ({region.top}, {region.left})"
        else:
            rows, columns = f"{region.top}-{region.bottom - 1}", f"{region.left}-{region.right - 1}"
            name = f"mean {colour or 'brightness'} of rows {rows}, columns {columns}"
        return self._normal.worded(name)

    def _place(self, feature: int) -> tuple[Region, int | None]:
        """With the channel of the normalised image."""
        index = [int(part) for part in np.unravel_index(feature, self._layout)]
        if self.block == 1 and not self.geometry.channels_last:
            index = [*index[1:], index[0]]
        top, left, channel = index[0] * self.block, index[1] * self.block, index[2]
        bottom = min(top + self.block, self.geometry.height)
        region = Region(top, left, bottom, min(left + self.block, self.geometry.width))
        return (
            region,
            channel if self.geometry.channels > 1 and channel < self._seen.channels else None,
        )

    @property
    def _normal(self) -> Normalisation:
        return self.normalisation or Normalisation()

    @cached_property
    def _seen(self) -> Geometry:
        return replace(self.geometry, channels=len(self._normal.mixes) or self.geometry.channels)

    @property
    def _with_mean(self) -> bool:
        return self.geometry.channels > 1 and not self._normal.mixes

    @cached_property
    def _layout(self) -> tuple[int, ...]:
        geometry = self._seen
        if self.block == 1:
            return geometry.shape
        down, across = (math.ceil(size / self.block) for size in (geometry.height, geometry.width))
        return down, across, geometry.channels + self._with_mean
