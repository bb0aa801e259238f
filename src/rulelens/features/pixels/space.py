"""The features of rules on an image itself: its pixels or, if it is large, the means of blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.data.samples import Samples, spread
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.pixels.invariances import Watched, normalisation_for
from rulelens.features.pixels.normalisation import Normalisation
from rulelens.features.pixels.responses import (
    MOST_IMAGES,
    Nudger,
    features_of,
    responding,
    telling_rows,
)
from rulelens.features.space import FeatureSpace
from rulelens.models.backend import INPUT
from rulelens.models.network import Network, as_matrix
from rulelens.models.probe import LOWEST_SCORE, Probe
from rulelens.rules.feature import Feature, Region
from rulelens.runtime.deadline import optional

# Up to 64 x 64 in grey, or 36 x 36 in colour, a single pixel still says something.
MOST_SINGLE_VALUES = 4096
BLOCKS_ACROSS = 14
IMAGES_AT_ONCE = 32
# The images that are changed to see what the model ignores: so many, of so many values if possible.
FEWEST_WATCHED, MOST_WATCHED, WATCHED_VALUES = 8, 64, 2**21
# They are chosen among so many times more, so that a rare class is there too.
CHOICE = 8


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

    strata, most_averaged = 4, 2000  # An image costs the model far more than a row does.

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
        sides = geometry.height, geometry.width
        rows, columns = (np.arange(0, side, self.block) for side in sides)
        sums = np.add.reduceat(geometry.pictures(batch), rows, axis=1, dtype=np.float64)
        sums = np.add.reduceat(sums, columns, axis=2)
        areas = np.outer(np.diff(rows, append=sides[0]), np.diff(columns, append=sides[1]))
        means = sums / areas[:, :, None]
        if self._with_mean:
            means = np.concatenate([means, means.mean(3, keepdims=True)], axis=3)
        return means.reshape(len(batch), -1).astype(np.float32)

    def feature(self, index: int, activations: Activations) -> Feature:
        return Feature(self.name(index))

    def probe(self, activations: Activations, seed: int = 0) -> "Probe | BlockProbe":
        if self.block == 1 and not self.normalisation:
            return super().probe(activations, seed)
        network = activations.extractor.network
        network = network.cut_at(INPUT, network.wiring.input_shape)
        return BlockProbe(network, self, activations.features, activations.inputs)

    def responses(self, units: list[int], activations: Activations) -> np.ndarray:
        images = activations.inputs(telling_rows(activations.hidden[:, units]))
        nudger = Nudger(self.geometry, images, features_of(activations.extractor.network, units))
        return self.responding(nudger, activations.features)

    def responding(self, nudger: Nudger, features: np.ndarray) -> np.ndarray:
        """For each feature and each measured value, whether that responds.

        Only features that vary are tried. The mean of all channels counts where each of them does.
        """
        spots, channels = list(map(self.spot, range(self.n_features))), self.geometry.channels
        derived = np.array([channel is None and channels > 1 for _, channel in spots])
        varying = np.ptp(features, axis=0) > 0
        tried = np.flatnonzero(varying & ~derived)
        sizes = nudger.responses([within(*spots[at]) for at in tried], "Probing the pixels")
        found = np.zeros((len(spots), sizes.shape[1]), bool)
        found[tried] = responding(sizes)
        for feature in np.flatnonzero(derived):
            found[feature] = found[feature - channels : feature].all(0)
        return found & varying[:, None]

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
        single = self.geometry.channels > 1 and channel < self._seen.channels
        return region, channel if single else None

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


@dataclass(frozen=True)
class BlockProbe:
    """The search's oracle for features that cannot be turned back into an image."""

    network: Network
    pixels: Pixels
    features: np.ndarray
    images: Callable[[np.ndarray], np.ndarray]
    """The images of some rows."""
    cheap: bool = False

    def responsive(self) -> np.ndarray:
        def margins(images: np.ndarray) -> np.ndarray:
            scores = self.network.forward(images)[1].clip(LOWEST_SCORE)
            return scores - scores.mean(1, keepdims=True)

        rows = np.unique(np.linspace(0, len(self.features) - 1, MOST_IMAGES).astype(int))
        model = Watched(self.network, self.pixels.geometry, self.images(rows))
        # A model that gives only classes shows a response only on the border between two.
        images = model.images if model.graded else model.as_images(model.pictures)
        nudger = Nudger(self.pixels.geometry, images, margins)
        return np.any(self.pixels.responding(nudger, self.features), axis=1)

    def effective(self, columns: np.ndarray, edges: list[np.ndarray]) -> list[np.ndarray]:
        """Trying each stair would take a pass of the whole network, so all of them count."""
        return [np.ones(len(steps), bool) for steps in edges]

    def scores_of(self, features: np.ndarray, share: float = 1) -> np.ndarray:
        return np.full((len(features), 1), np.nan)

    def moved(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The scores of the given samples, each with one block shifted to a new mean."""
        shifts, scores = values - self.features[rows, columns], []
        for start in range(0, len(rows), IMAGES_AT_ONCE):
            part = slice(start, start + IMAGES_AT_ONCE)
            images = np.array(self.images(rows[part]), np.float32, order="C")
            self.pixels.shift(images, columns[part], shifts[part])
            scores.append(self.network.forward(images)[1])
        return np.concatenate(scores)


def pixels_for(
    geometry: Geometry,
    extractor: FeatureExtractor,
    samples: Samples,
    block: int | None = None,
    classes: np.ndarray | None = None,
) -> Pixels:
    """Pixels or blocks as the model sees them. `classes` are its own, if known."""
    size = block or Pixels.suiting(geometry).block
    with optional():
        images = _watched(geometry, extractor, samples, classes)
        seen = normalisation_for(extractor.network, geometry, images, size, fixed=block is not None)
        return Pixels(geometry, *seen)
    return Pixels(geometry, size)


def _watched(
    geometry: Geometry, extractor: FeatureExtractor, samples: Samples, classes: np.ndarray | None
) -> np.ndarray:
    """A few images, for which the classes take turns."""
    count = int(np.clip(WATCHED_VALUES // geometry.size, FEWEST_WATCHED, MOST_WATCHED))
    rows = np.arange(len(samples)) if classes is not None else spread(len(samples), CHOICE * count)
    classes = Activations.of(extractor, samples, rows=rows).classes if classes is None else classes
    turns = np.empty(len(rows))
    for label in np.unique(classes):
        turns[classes == label] = np.random.default_rng(0).permutation((classes == label).sum())
    chosen = np.sort(rows[np.argsort(turns, kind="stable")[:count]])
    return extractor.conform(samples[chosen])
