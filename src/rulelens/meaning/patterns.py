"""What a hidden feature of an image network is: its channel, its place, and what excites it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.meaning.canvas import Canvas
from rulelens.meaning.responses import Nudger, features_of, responding
from rulelens.networks.backend import Layer
from rulelens.networks.cuts import body_layers
from rulelens.networks.network import Network
from rulelens.rules.feature import Pattern, Region

# The map in front of global pooling is sought among so many of the last layers.
LAST_MAPS = 8
LEAST_CORRELATION = 0.5
# A deep network responds a little to every pixel. A crop shows this share of its response.
CROP_SHARE = 0.6
SHALLOW = 0.75


@dataclass(frozen=True)
class _Map:
    """A layer's result, whose places are pooled into the features."""

    name: str
    channels_last: bool

    def read(self, network: Network, images: np.ndarray) -> np.ndarray:
        """As (image, channel, row, column)."""
        (values,) = network.results(images, [self.name])
        return np.moveaxis(values, 3, 1) if self.channels_last else values


@dataclass(frozen=True)
class Patterns:
    """Everything is measured on the running network, so it holds for any framework."""

    network: Network
    canvas: Canvas
    images: np.ndarray
    """A few on which the features are active."""

    def pattern(self, feature: int, middle: float) -> Pattern:
        if self._pooled:
            return Pattern(feature, "overall", self.canvas.whole, middle)
        down, across = self._profile(feature)
        if self._channels is None or not (down.any() and across.any()):
            field = _box(down, across, self.canvas)
            return Pattern(None, "", field, middle)
        place = self.canvas.place(float(_centre(down)), float(_centre(across)))
        return Pattern(int(self._channels[feature]), place, _box(down, across, self.canvas), middle)

    def regions(self, feature: int, images: np.ndarray) -> list[Region]:
        """The part of each image that the feature looks at. After pooling, where it peaks."""
        if not self._pooled or self._map is None:
            return [_crop(*self._profile(feature), self.canvas)] * len(images)
        maps = self._map.read(self.network, images)[:, feature]
        peaks = np.unravel_index(maps.reshape(len(maps), -1).argmax(1), maps.shape[1:])
        down, across = self._map_profiles
        height = maps.shape[1]
        return [
            _crop(down[:, row], across[:, height + column], self.canvas)
            for row, column in zip(*peaks, strict=True)
        ]

    @cached_property
    def _maps(self) -> list[Layer]:
        """The layers that give maps, unless a dense layer mixes those before the cut."""
        layers = body_layers(self.network)
        maps = [layer for layer in layers if len(layer.gives or ()) == 3 and not _flat(layer)]
        last = layers.index(maps[-1]) if maps else 0
        return [] if any(layer.dense for layer in layers[last:]) else maps

    @cached_property
    def _channel_counts(self) -> list[int]:
        shape = (self._maps[-1].gives or ()) if self._maps else ()
        convolutions = [layer.gives for layer in self._maps if layer.role == "convolution"]
        ends = {*shape[:1], *shape[2:]}
        if convolutions and (made := ends & {convolutions[-1][0], convolutions[-1][2]}):  # type: ignore[index]
            ends = made
        return sorted(count for count in ends if self.network.wiring.n_features % count == 0)

    @cached_property
    def _pooled(self) -> bool:
        return self.network.wiring.n_features in self._channel_counts

    @cached_property
    def _profiles(self) -> tuple[np.ndarray, np.ndarray]:
        nudger = Nudger(self.canvas, self.images, features_of(self.network, slice(None)))
        down, across = nudger.profiles("Placing the features")
        return down / down.max(0).clip(1e-30), across / across.max(0).clip(1e-30)

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Each feature's channel and place, by the order of flattening that fits the responses."""
        down, across = self._profiles
        alive = down.any(0) & across.any(0)
        centres = np.c_[_centre(down[:, alive]), _centre(across[:, alive])]
        index = np.arange(down.shape[1])
        best, least = None, 0.5 * centres.var(0).sum() if alive.any() else 0
        for count in self._channel_counts:
            for channels, places in (
                divmod(index, len(index) // count),
                divmod(index, count)[::-1],
            ):
                own = places[alive]
                sums = np.array([np.bincount(own, axis) for axis in centres.T]).T
                spread = (centres - sums[own] / np.bincount(own)[own, None]).var(0).sum()
                if spread < least:
                    best, least = (channels, places), spread
        return best

    @property
    def _channels(self) -> np.ndarray | None:
        return None if self._layout is None else self._layout[0]

    def _profile(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        """All channels at one place share a receptive field, and together show all of it."""
        if self._pooled:
            return np.ones(self.canvas.height), np.ones(self.canvas.width)
        together = (
            [feature] if self._layout is None else self._layout[1] == self._layout[1][feature]
        )
        down, across = self._profiles
        return down[:, together].mean(1), across[:, together].mean(1)

    @cached_property
    def _map(self) -> _Map | None:
        """The layer whose channels, pooled, best follow the features."""
        features = self.network.forward(self.images)[0]
        best, most = None, LEAST_CORRELATION
        for layer in self._maps[-LAST_MAPS:]:
            for axis in (0, 2):
                if (layer.gives or ())[axis] == features.shape[1]:
                    found = _Map(layer.name, axis == 2)
                    maps = found.read(self.network, self.images)
                    for pooled in (maps.mean((2, 3)), maps.max((2, 3))):
                        if (fit := _correlation(pooled, features)) >= most:
                            best, most = found, fit
        return best

    @cached_property
    def _map_profiles(self) -> tuple[np.ndarray, np.ndarray]:
        """The responses of each row of the map, then of each column, to the image's bands."""
        found = self._map
        assert found is not None

        def lines(images: np.ndarray) -> np.ndarray:
            return found.read(self.network, images).reshape(len(images), -1)

        shape = found.read(self.network, self.images[:2]).shape[1:]
        joined = []
        for profile in Nudger(self.canvas, self.images[:2], lines).profiles():
            cells = profile.reshape(len(profile), *shape).mean(1)
            joined.append(np.hstack([cells.mean(2), cells.mean(1)]))
        return joined[0], joined[1]


def _flat(layer: Layer) -> bool:
    return sum(size > 1 for size in layer.gives or ()) < 2


def _centre(profiles: np.ndarray) -> np.ndarray:
    return np.arange(len(profiles)) @ profiles / profiles.sum(0)


def _box(down: np.ndarray, across: np.ndarray, canvas: Canvas) -> Region:
    rows, columns = (np.flatnonzero(responding(profile)).tolist() for profile in (down, across))
    if not rows or not columns:
        return canvas.whole
    return Region(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)


def _crop(down: np.ndarray, across: np.ndarray, canvas: Canvas) -> Region:
    """The receptive field or, where that is nearly the whole image, the heart of it."""
    box = _box(down, across, canvas)
    area = (box.bottom - box.top) * (box.right - box.left)
    if area <= SHALLOW * canvas.height * canvas.width or not (np.ptp(down) and np.ptp(across)):
        return box
    (top, bottom), (left, right) = _heart(down), _heart(across)
    return Region(top, left, bottom, right)


def _heart(profile: np.ndarray) -> tuple[int, int]:
    """The shortest stretch that holds most of the response."""
    totals = np.r_[0, np.cumsum(profile)]
    ends = totals.searchsorted(totals + CROP_SHARE * totals[-1])
    lengths = np.where(ends < len(totals), ends - np.arange(len(totals)), len(totals))
    return int(lengths.argmin()), int(ends[lengths.argmin()])


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(0), second - second.mean(0)
    return float(
        (first * second).sum() / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-30)
    )
