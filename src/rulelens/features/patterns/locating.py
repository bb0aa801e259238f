"""What a hidden feature of an image network is: its channel, its place, and what excites it."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.features.patterns.channels import (
    FeatureMap,
    Order,
    correlation,
    find_order,
    last_maps,
)
from rulelens.features.pixels.responses import (
    FEWEST_IMAGES,
    MOST_BANDS,
    Nudger,
    features_of,
    responding,
)
from rulelens.models.network import Network
from rulelens.rules.feature import Pattern, Region

# The map in front of global pooling, pooled, follows the features at least so well.
LEAST_CORRELATION = 0.5
# A deep network responds a little to every pixel. A crop shows this share of its response.
CROP_SHARE = 0.6
SHALLOW = 0.75
# A field of up to this share of the image's side has edges that tell its place.
NARROW = 0.6
# Each image that is changed band by band costs up to 64 runs. The channels at a place share one
# field, so those of a wide layer show in one image what a narrow one's do in many: so many in all.
ENOUGH_CHANNELS = 256
# The values that the network's layers may give in all those runs.
MOST_LAYER_VALUES = 2**28


@dataclass(frozen=True)
class Patterns:
    """Everything is measured on the running network, so it holds for any framework."""

    network: Network
    geometry: Geometry
    images: np.ndarray
    """A few on which the features are active, the most telling first."""
    features: np.ndarray
    """Of those images."""

    def pattern(self, feature: int, middle: float) -> Pattern:
        field = _box(*self._profile(feature), self.geometry)
        if (order := self._order) is None:
            return Pattern(None, "", field, middle)
        return Pattern(order.channel(feature), self._places[order.slot(feature)], field, middle)

    def regions(self, feature: int, images: np.ndarray) -> list[Region]:
        """The part of each image that the feature looks at. After pooling, where it peaks."""
        if self._order is None or self._map is None:
            return [_crop(*self._profile(feature), self.geometry)] * len(images)
        maps = self._map.read(images)[:, self._order.channel(feature)]
        peaks = np.unravel_index(maps.reshape(len(maps), -1).argmax(1), maps.shape[1:])
        down, across = self._map_profiles
        height = maps.shape[1]
        return [
            _crop(down[:, row], across[:, height + column], self.geometry)
            for row, column in zip(*peaks, strict=True)
        ]

    @cached_property
    def _maps(self) -> list[FeatureMap]:
        return last_maps(self.network, self.images)

    @cached_property
    def _order(self) -> Order | None:
        return find_order(self.features, self._maps)

    @cached_property
    def _slots(self) -> np.ndarray:
        assert self._order
        return self._order.slots(self.network.wiring.n_features)

    @cached_property
    def _places(self) -> list[str]:
        """For each slot, words that no other has."""
        assert self._order
        if poolings := self._order.poolings:
            return _numbered([f"overall, {how}" if how else "overall" for how in poolings])
        ways = zip(*map(self._profile, self._slots[:, 0]), strict=True)
        centres = np.column_stack([_centres(np.array(profiles)) for profiles in ways])
        return _numbered(_places(centres, self.geometry))

    @cached_property
    def _nudged(self) -> int:
        """How many of the images are changed."""
        values = sum(math.prod(layer.gives) for layer in self.network.layers() if layer.gives)
        affordable = MOST_LAYER_VALUES // (2 * MOST_BANDS * (values + self.geometry.size))
        enough = math.ceil(ENOUGH_CHANNELS / (self._order.channels if self._order else 1))
        return min(max(affordable, FEWEST_IMAGES), enough)

    @cached_property
    def _profiles(self) -> tuple[np.ndarray, np.ndarray]:
        nudger = Nudger(self.geometry, self.images, features_of(self.network, slice(None)))
        down, across = nudger.profiles(self._nudged, "Placing the features")
        if self._order is None:
            # A feature that is off wakes for a few bands at most, and they are not all its field.
            awake = (self.features[: self._nudged] > self.features.min(0)).any(0)
            down, across = down * awake, across * awake
        return down / down.max(0).clip(1e-30), across / across.max(0).clip(1e-30)

    def _profile(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        """All channels at one place share a receptive field, and together show all of it."""
        order = self._order
        if order and order.poolings:
            return np.ones(self.geometry.height), np.ones(self.geometry.width)
        together = self._slots[order.slot(feature)] if order else [feature]
        down, across = self._profiles
        return down[:, together].mean(1), across[:, together].mean(1)

    @cached_property
    def _map(self) -> FeatureMap | None:
        """After global pooling, the layer whose channels, pooled, best follow the features."""
        if not (self._order and self._order.poolings):
            return None
        features = self.features[:, self._slots[0]]
        best, most = None, LEAST_CORRELATION
        for found in self._maps[::-1]:
            if found.channels == self._order.channels:
                maps = found.values
                for pooled in (maps.mean((2, 3)), maps.max((2, 3))):
                    if (fit := correlation(pooled, features)) >= most:
                        best, most = found, fit
        return best

    @cached_property
    def _map_profiles(self) -> tuple[np.ndarray, np.ndarray]:
        """The responses of each row of the map, then of each column, to the image's bands."""
        found = self._map
        assert found is not None

        def lines(images: np.ndarray) -> np.ndarray:
            return found.read(images).reshape(len(images), -1)

        shape, joined = found.values.shape[1:], []
        nudger = Nudger(self.geometry, self.images, lines)
        for profile in nudger.profiles(min(self._nudged, FEWEST_IMAGES)):
            cells = profile.reshape(len(profile), *shape).mean(1)
            joined.append(np.hstack([cells.mean(2), cells.mean(1)]))
        return joined[0], joined[1]


def _places(centres: np.ndarray, geometry: Geometry) -> list[str]:
    """The ninth that holds each (row, column), and where several share one, which each is.

    >>> _places(np.array([[1, 1], [1, 3.5], [1, 4.5], [4, 4]]), Geometry(9, 9))
    ['at the top left', 'at the top, a little left', 'at the top, a little right', 'in the centre']
    """
    ninths = np.array([geometry.place(*at) if np.isfinite(at).all() else "" for at in centres])
    places = ninths.astype(object)
    for ninth in set(ninths.tolist()) - {""}:
        own = centres[ninths == ninth]
        if len(own) == 1:
            continue
        offsets = own - own.mean(0)
        steps = np.round(offsets / np.abs(offsets).max().clip(1e-9)).astype(int)
        ways = [(("", "down", "up")[a], ("", "right", "left")[b]) for a, b in steps]
        words = [f"a little {' and '.join(filter(None, way))}" * any(way) for way in ways]
        # "At the top, a little down" would read as a contradiction.
        sides = ("top" in ninth or "bottom" in ninth, "left" in ninth or "right" in ninth)
        if len(set(words)) < len(words) or steps[:, sides].any():
            words = [f"near row {row:.0f}, column {column:.0f}" for row, column in own]
        elif len(own) == len(centres) and not any(sides):
            # The fields of a small map all cover most of the image, and lean to its corners.
            ways = [(("", "bottom", "top")[a], ("", "right", "left")[b]) for a, b in steps]
            return [f"towards the {' '.join(filter(None, w))}" if any(w) else ninth for w in ways]
        places[ninths == ninth] = [f"{ninth}, {more}" if more else ninth for more in words]
    return list(places)


def _numbered(places: list[str]) -> list[str]:
    """Two poolings of one field, say, differ in nothing else that can be told."""
    counts, seen, found = Counter(places), Counter[str](), []
    for place in places:
        seen[place] += 1
        found.append(f"{place} (measure {seen[place]})".strip() if counts[place] > 1 else place)
    return found


def _centres(profiles: np.ndarray) -> np.ndarray:
    """The middles of narrow fields; of wide ones, where their response is centred.

    All are taken alike, since a wide field that the image's side cuts off only looks narrow.

    >>> _centres(np.array([[3, 1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 1]])).tolist()
    [0.5, nan, 2.5]
    >>> _centres(np.array([[3, 1, 0, 0], [1, 1, 1, 1]])).tolist()
    [0.25, 1.5]
    """
    inside, side = responding(profiles.T).T, profiles.shape[1]
    first, last, known = inside.argmax(1), side - 1 - inside[:, ::-1].argmax(1), inside.any(1)
    if (last - first)[known].max(initial=0) < NARROW * side:
        return np.where(known, (first + last) / 2, np.nan)
    return np.where(known, profiles @ np.arange(side) / profiles.sum(1).clip(1e-30), np.nan)


def _box(down: np.ndarray, across: np.ndarray, geometry: Geometry) -> Region:
    rows, columns = (np.flatnonzero(responding(profile)).tolist() for profile in (down, across))
    if not rows or not columns:
        return geometry.whole
    return Region(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)


def _crop(down: np.ndarray, across: np.ndarray, geometry: Geometry) -> Region:
    """The receptive field or, where that is nearly the whole image, the heart of it."""
    box = _box(down, across, geometry)
    area = (box.bottom - box.top) * (box.right - box.left)
    if area <= SHALLOW * geometry.height * geometry.width or not (np.ptp(down) and np.ptp(across)):
        return box
    (top, bottom), (left, right) = _heart(down), _heart(across)
    return Region(top, left, bottom, right)


def _heart(profile: np.ndarray) -> tuple[int, int]:
    """The shortest stretch that holds most of the response."""
    totals = np.r_[0, np.cumsum(profile)]
    ends = totals.searchsorted(totals + CROP_SHARE * totals[-1])
    lengths = np.where(ends < len(totals), ends - np.arange(len(totals)), len(totals))
    return int(lengths.argmin()), int(ends[lengths.argmin()])
