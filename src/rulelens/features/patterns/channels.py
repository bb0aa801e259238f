"""Which channel of the last convolution each hidden feature comes from.

Shapes cannot tell: 32 maps of 2 x 2 flatten to as many values as 2 maps of 8 x 8. So each possible
order is held against the maps' own values.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from rulelens.models.backend import Layer
from rulelens.models.cuts import body_layers
from rulelens.models.network import Network

LAST_MAPS = 6
# The values of several layers that are read in one run and held.
MOST_HELD = 2**26
# Pooling inside `forward` has no layer to read, so windows of these sides are tried in its place.
WINDOWS = (2, 3, 4, 5)
TRIED_SLOTS = 12
# An order holds if in each slot the features correlate so well with their channels, and this
# share of them with no other channel better. From `EXACT` on, nothing further is tried.
LEAST_FIT, LEAST_OWN, EXACT = 0.7, 0.7, 0.999
AVERAGE, PEAK = "on average", "at its peak"


class Readings:
    """What some layers give on a few images. One run reads as many as there is room for."""

    def __init__(self, network: Network, images: np.ndarray, layers: list[Layer]) -> None:
        self.network, self._images = network, images
        self._sizes = {layer.name: len(images) * math.prod(layer.gives or ()) for layer in layers}
        self._held: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._held:
            names = [name, *(own for own in self._sizes if own not in (name, *self._held))]
            totals = accumulate(self._sizes[own] for own in names)
            names, self._held = names[: max(1, sum(own <= MOST_HELD for own in totals))], {}
            self._held = dict(zip(names, self.network.results(self._images, names), strict=True))
        return self._held[name]


@dataclass(frozen=True)
class FeatureMap:
    """What a layer gives, with the channels of the last convolution."""

    name: str
    channels: int
    axis: int
    """That of the channels, in one sample."""
    readings: Readings

    @staticmethod
    def of(layer: Layer, axis: int, readings: Readings) -> "FeatureMap":
        return FeatureMap(layer.name, (layer.gives or ())[axis], axis, readings)

    @property
    def values(self) -> np.ndarray:
        """As (image, channel, row, column), on the images that it was found with."""
        return np.moveaxis(self.readings[self.name], 1 + self.axis, 1)

    def read(self, images: np.ndarray) -> np.ndarray:
        """The same on others."""
        (values,) = self.readings.network.results(images, [self.name])
        return np.moveaxis(values, 1 + self.axis, 1)


@dataclass(frozen=True)
class Order:
    """Features run through the channels, `stride` at a time. A slot has one of each channel."""

    channels: int
    stride: int = 1
    poolings: tuple[str, ...] = ()
    """If every slot is pooled over the whole image, how each is."""

    def channel(self, feature: int) -> int:
        return feature // self.stride % self.channels

    def slots(self, n_features: int) -> np.ndarray:
        """The features, as (slot, channel)."""
        by_channel = np.arange(n_features).reshape(-1, self.channels, self.stride)
        return by_channel.swapaxes(1, 2).reshape(-1, self.channels)

    def slot(self, feature: int) -> int:
        return feature // (self.stride * self.channels) * self.stride + feature % self.stride


def last_maps(network: Network, images: np.ndarray) -> list[FeatureMap]:
    """The latest first. There are none if a dense layer mixes them before the cut."""
    layers = body_layers(network)
    maps = [layer for layer in layers if len(layer.gives or ()) == 3 and not _flat(layer)]
    convolutions = [layer for layer in maps if layer.role == "convolution"]
    if not convolutions or any(layer.dense for layer in layers[layers.index(maps[-1]) :]):
        return []
    # A residual block is listed where it begins, and so is an activation that it runs twice.
    at = maps.index(convolutions[-1])
    alike = [layer for layer in maps[:at][-LAST_MAPS:] if layer.gives == maps[at].gives]
    after = maps[at + 1 :][-LAST_MAPS:]
    readings = Readings(network, images, [*alike, maps[at], *after][::-1])
    made = FeatureMap.of(maps[at], 2 * maps[at].channels_last, readings)

    def likeness(later: FeatureMap) -> float:
        if later.channels != made.channels:
            return LEAST_FIT
        means = (found.values.mean((2, 3)) for found in (made, later))
        return correlation(*(own - own.mean(1, keepdims=True) for own in means))

    found = [FeatureMap.of(layer, made.axis, readings) for layer in (*alike, maps[at])]
    for layer in after:
        # Joining maps adds channels, and a permutation moves them to another axis.
        ways = [FeatureMap.of(layer, (made.axis + turn) % 3, readings) for turn in range(3)]
        likely = ways[:1] * (ways[0].channels > made.channels)
        likely += [way for way in ways if way.channels == made.channels]
        widest = max(ways, key=lambda way: way.channels)
        if not likely and widest.channels > made.channels:
            likely = [widest]
        found += [max(likely, key=likeness)] if len(likely) > 1 else likely
    return found[::-1]


def find_order(features: np.ndarray, maps: list[FeatureMap]) -> Order | None:
    """Of equally good orders, that with the fewest channels: two poolings of one are still one."""
    count = features.shape[1]
    if any(found.channels == count for found in maps):
        return Order(count, poolings=("",))
    features = _standard(features)
    best, most = None, 0.0
    for channels in sorted({found.channels for found in maps if count % found.channels == 0}):
        each = count // channels
        trials = [_Trial(Order(channels, s), features) for s in range(1, each + 1) if each % s == 0]
        values = (found.values for found in maps if found.channels == channels)
        for pooling, summary in _summaries(values):
            for trial in trials:
                trial.compare(pooling, summary)
            if any(trial.fit >= EXACT for trial in trials):
                break
        trial = max(trials, key=lambda trial: trial.fit)
        if trial.holds and trial.fit > most + (1 - EXACT):
            pooled = len(trial.poolings) == each and all(trial.poolings)
            best, most = Order(channels, trial.order.stride, (*trial.poolings,) * pooled), trial.fit
    return best


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(0), second - second.mean(0)
    return float(
        (first * second).sum() / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-30)
    )


class _Trial:
    """For some slots of one order, the summary of the maps that each follows best so far."""

    def __init__(self, order: Order, features: np.ndarray) -> None:
        values = features[:, order.slots(features.shape[1])]
        alive = np.flatnonzero(values.any((0, 2)))
        tried = alive[np.linspace(0, len(alive) - 1, min(len(alive), TRIED_SLOTS)).astype(int)]
        self.order, self.poolings = order, [""] * len(tried)
        self._values = values[:, tried].transpose(2, 1, 0)  # (channel, slot, image)
        self._followed, self._fits = np.zeros_like(self._values), np.zeros(len(tried))

    def compare(self, pooling: str, summary: np.ndarray) -> None:
        """`summary` is standardised, as (channel, image, place)."""
        fits = np.abs(self._values @ summary).sum(0) / self._values.any(2).sum(0)[:, None]
        for slot in np.flatnonzero(fits.max(1) > self._fits + (1 - EXACT) / 10):
            self._fits[slot], self.poolings[slot] = fits[slot].max(), pooling
            self._followed[:, slot] = summary[:, :, fits[slot].argmax()]

    @property
    def fit(self) -> float:
        return float(self._fits.mean()) if len(self._fits) else 0.0

    @property
    def holds(self) -> bool:
        for slot, fit in enumerate(self._fits):
            across = np.abs(self._values[:, slot] @ self._followed[:, slot].T)
            own = across.diagonal() >= EXACT * across.max(1)
            if fit < LEAST_FIT or own[self._values[:, slot].any(1)].mean() < LEAST_OWN:
                return False
        return True


def _summaries(maps: Iterator[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """What a slot might hold: all of a map pooled, one of its places, or a window pooled."""
    from scipy import ndimage

    def laid_out(values: np.ndarray) -> np.ndarray:
        return _standard(values.reshape(*values.shape[:2], -1)).swapaxes(0, 1)

    for given in maps:
        for values in [given] + [given.clip(0)] * bool(given.min() < 0):
            yield AVERAGE, laid_out(values.mean((2, 3)))
            yield PEAK, laid_out(values.max((2, 3)))
            yield "", laid_out(values)
            for side in WINDOWS:
                for pool in (ndimage.maximum_filter, ndimage.uniform_filter):
                    yield "", laid_out(pool(values, (1, 1, side, side)))


def _standard(values: np.ndarray) -> np.ndarray:
    """Centred and of length 1 along the first axis, so that products are correlations."""
    centred = (values - values.mean(0)).astype(np.float32) * (np.ptp(values, axis=0) > 0)
    return centred / np.linalg.norm(centred, axis=0).clip(1e-30)


def _flat(layer: Layer) -> bool:
    return sum(size > 1 for size in layer.gives or ()) < 2
